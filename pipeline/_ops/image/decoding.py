"""Decodes image files."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._base import checks
from ..._base.errors import FallBackToPython
from ..._compiler.frontend.arguments import shape_argument
from ..._compiler.frontend.emit import call
from ..._compiler.frontend.state import Untraceable, current_path, traceable
from ..._compiler.ir import SIZE, Op, ops
from ..._runtime.core import leaves
from ..._types.spec import as_dtype
from ..basics import cond
from ..text.common import one_string
from . import pillow

_EXIF_ORIENTATION = Op("exif_orientation", lambda contents: SIZE)
_MAX_PIXELS = 1 << 28
_NO_RECOVERY = 2.0  # an acceptable fraction that no truncated JPEG reaches
_ANY_SIZE = 2**62
_UINT8 = np.dtype(np.uint8)


class _JpegSettings(NamedTuple):
    """In the order of the kernel's parameters."""

    ratio: int = 1
    fancy_upscaling: bool = True
    fast_dct: bool = False
    acceptable_fraction: float = _NO_RECOVERY
    min_side: int = 0


_DEFAULT_JPEG = _JpegSettings()


def _decoder_attrs(
    channels: int | None,
    dtype: np.dtype[Any],
    max_pixels: int,
    jpeg: _JpegSettings = _DEFAULT_JPEG,
    raw_indices: bool = False,
) -> dict[str, Any]:
    wanted = checks.optional_integer("channels", channels, at_least=0, at_most=4) or 0
    if checks.flag("raw_indices", raw_indices) and wanted > 1:
        raise ValueError(f"raw_indices gives one channel, but channels is {wanted}")
    return {
        "channels": 1 if raw_indices else wanted,
        "wide": dtype != _UINT8,
        "jpeg": jpeg,
        "max_pixels": checks.integer("max_pixels", max_pixels, at_least=1),
        "raw_indices": bool(raw_indices),
    }


def _decode(
    contents: Any,
    channels: int | None,
    dtype: np.dtype[Any],
    max_pixels: int,
    jpeg: _JpegSettings = _DEFAULT_JPEG,
    box: Sequence[Any] = (),
    raw_indices: bool = False,
    all_frames: bool = False,
) -> Any:
    """The native codecs give uint16 for any wider dtype, and leave the rest to the caller."""
    contents = one_string("contents", contents)
    attrs = _decoder_attrs(channels, dtype, max_pixels, jpeg, raw_indices)
    try:
        return call(ops.DECODE_IMAGE, contents, *box, shape=(None, None), **attrs)[0]
    except FallBackToPython:
        request = pillow.Request(attrs["channels"], dtype, max_pixels, all_frames, raw_indices)
        pixels = pillow.decode(leaves.encode(contents), request)
    if jpeg.ratio != 1:
        raise ValueError("ratio applies only to a JPEG, in a build with libjpeg-turbo")
    return call(ops.CROP, pixels, *box)[0] if box else pixels


def _upright(pixels: Any, contents: Any, wanted: bool) -> Any:
    if not checks.flag("apply_exif_orientation", wanted):
        return pixels
    contents = one_string("contents", contents)
    try:
        code = call(_EXIF_ORIENTATION, contents)[0]
    except FallBackToPython:
        code = np.int64(pillow.orientation_of(leaves.encode(contents)))
    turned = cond(code >= 5, lambda: pixels.transpose(1, 0, 2), lambda: pixels)
    # Each mask has a bit for every orientation code that flips this axis.
    for axis, codes in enumerate((0b110011000, 0b011001100)):
        (turned,) = call(ops.FLIP_IF, turned, codes >> code & 1 == 1, axis=axis)
    return turned


def _jpeg_settings(
    ratio: int, fancy_upscaling: bool, recovers: bool, acceptable_fraction: float, dct_method: str
) -> _JpegSettings:
    shrink = checks.choice("ratio", checks.integer("ratio", ratio), [1, 2, 4, 8])
    method = checks.choice("dct_method", dct_method, ["", "INTEGER_ACCURATE", "INTEGER_FAST"])
    recovers = checks.flag("try_recover_truncated", recovers)
    fancy = checks.flag("fancy_upscaling", fancy_upscaling)
    enough = float(acceptable_fraction) if recovers else _NO_RECOVERY
    return _JpegSettings(shrink, fancy, method == "INTEGER_FAST", enough)


@traceable
def decode_image(
    contents: Any,
    channels: int | None = None,
    dtype: Any = np.uint8,
    name: str | None = None,
    expand_animations: bool = False,
    *,
    max_pixels: int = _MAX_PIXELS,
    apply_exif_orientation: bool = False,
    raw_indices: bool = False,
    min_side: int | None = None,
) -> Any:
    """An image file's pixels, as `(height, width, channels)`. The format goes by content.

    JPEG, PNG and WebP are decoded natively; AVIF, BMP, GIF, JPEG 2000, PPM and TIFF through
    Pillow. HEIC also needs pillow-heif, and deep colour or extra bands may need tifffile and
    imagecodecs. `channels` is 1 (grey), 2 (grey and alpha, not for a JPEG), 3 (RGB) or 4 (RGBA),
    or by default what the file has.

    `dtype` is uint8, uint16 or float32. As float32, integers are divided by their type's largest
    value, and floats are kept. Signed, 32-bit and floating-point samples need float32.

    With `expand_animations`, a GIF, an animated WebP or AVIF, or a TIFF stack has a first axis of
    frames, and the function runs as Python. Otherwise an animation gives its first frame, and a
    stack is an error. An image of over `max_pixels` raises `DataError`. `apply_exif_orientation`
    turns a photo upright. `raw_indices` is for masks and measurements: it gives one channel of a
    palette's indices, or of grey levels as they are stored, and `dtype` may then be int32.

    `min_side` is for large photos that you will shrink. A JPEG is then decoded at a half, a quarter
    or an eighth of its size, the smallest whose sides are both that long. Other formats stay whole.

    >>> jpeg = io.read_file("photos/circle/00.jpg")
    >>> io.decode_image(jpeg, channels=3).shape
    (96, 128, 3)
    """
    resolved = as_dtype(dtype)
    if resolved not in (np.uint8, np.uint16, np.float32, *[np.int32] * bool(raw_indices)):
        raise TypeError(f"dtype must be uint8, uint16 or float32, got {dtype!r}")
    if raw_indices and (resolved == np.float32 or expand_animations):
        raise ValueError("raw_indices needs an integer dtype, and gives only the first frame")
    if checks.flag("expand_animations", expand_animations) and current_path() is not None:
        raise Untraceable("`expand_animations`, which makes the rank depend on the data")
    pixels = _decode(
        contents,
        channels,
        resolved,
        max_pixels,
        _JpegSettings(min_side=checks.optional_integer("min_side", min_side, at_least=1) or 0),
        raw_indices=raw_indices,
        all_frames=expand_animations,
    )
    if pixels.ndim == 3:
        pixels = _upright(pixels, contents, apply_exif_orientation)
    if pixels.dtype == resolved:
        return pixels
    return (
        pixels.astype(np.float32) / np.float32(65535)
        if resolved == np.float32
        else pixels.astype(resolved)
    )


@traceable
def decode_jpeg(
    contents: Any,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: str | None = None,
    *,
    max_pixels: int = _MAX_PIXELS,
    apply_exif_orientation: bool = False,
) -> Any:
    """As `decode_image`, to uint8, with a JPEG's own settings. By default the pixels are Pillow's.

    `ratio` shrinks a JPEG by 1, 2, 4 or 8 while decoding. `fancy_upscaling=False` and
    `dct_method="INTEGER_FAST"` choose libjpeg-turbo's rougher arithmetic. With
    `try_recover_truncated`, a file that is cut short is accepted if it has `acceptable_fraction` of
    its lines.

    >>> jpeg = io.read_file("photos/circle/00.jpg")
    >>> io.decode_jpeg(jpeg, ratio=2).shape
    (48, 64, 3)
    """
    settings = _jpeg_settings(
        ratio, fancy_upscaling, try_recover_truncated, acceptable_fraction, dct_method
    )
    pixels = _decode(contents, channels, _UINT8, max_pixels, settings)
    return _upright(pixels, contents, apply_exif_orientation)


@traceable
def decode_and_crop_jpeg(
    contents: Any,
    crop_window: Any,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: str | None = None,
    *,
    max_pixels: int = _MAX_PIXELS,
) -> Any:
    """Decodes only a `crop_window` of `(top, left, height, width)`, which must lie in the image.

    The other arguments are `decode_jpeg`'s, and the pixels are that part of its result.

    >>> jpeg = io.read_file("photos/circle/00.jpg")
    >>> io.decode_and_crop_jpeg(jpeg, [10, 20, 30, 40]).shape
    (30, 40, 3)
    """
    box = shape_argument("crop_window", crop_window)
    if len(box) != 4:
        raise ValueError(f"crop_window must be (top, left, height, width), got {len(box)} numbers")
    settings = _jpeg_settings(
        ratio, fancy_upscaling, try_recover_truncated, acceptable_fraction, dct_method
    )
    return _decode(contents, channels, _UINT8, max_pixels, settings, box)


@traceable
def extract_jpeg_shape(contents: Any, output_type: Any = np.int32, name: str | None = None) -> Any:
    """`(height, width, channels)` as `decode_image` would give them, in int32 or int64.

    Of a JPEG or a PNG it reads only the header. Any other format is decoded, in Python.

    >>> jpeg = io.read_file("photos/circle/00.jpg")
    >>> io.extract_jpeg_shape(jpeg)
    array([ 96, 128,   3], dtype=int32)
    """
    dtype = checks.choice("output_type", as_dtype(output_type).name, ["int32", "int64"])
    contents, attrs = one_string("contents", contents), _decoder_attrs(0, _UINT8, _ANY_SIZE)
    try:
        return np.stack(call(ops.IMAGE_SIZE, contents, **attrs)).astype(dtype)
    except FallBackToPython:
        return np.array(decode_image(contents, dtype=np.float32).shape, dtype)


@traceable
def decode_png(
    contents: Any,
    channels: int = 0,
    dtype: Any = np.uint8,
    name: str | None = None,
    *,
    max_pixels: int = _MAX_PIXELS,
    apply_exif_orientation: bool = False,
    raw_indices: bool = False,
) -> Any:
    """As `decode_image`, to uint8 or uint16. It too takes any format.

    >>> io.decode_png(io.read_file("mask.png")).shape
    (96, 128, 1)
    """
    if as_dtype(dtype) not in (np.uint8, np.uint16):
        raise TypeError(f"dtype must be uint8 or uint16, got {dtype!r}")
    pixels = _decode(contents, channels, as_dtype(dtype), max_pixels, raw_indices=raw_indices)
    return _upright(pixels, contents, apply_exif_orientation)
