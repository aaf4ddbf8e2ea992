"""Reading, parsing and decoding. Each op works in a mapped function, and also on its own."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import _checks
from ._compile import ir
from ._compile.ir import Form, Op
from ._errors import LeftToPython
from ._ops import pillow, sizes
from ._runtime import leaves
from ._spec import as_dtype, as_shape
from ._trace.emit import SIZE, call
from ._trace.state import Untraceable, current_path, traceable
from ._trace.tracer import Kind, Tracer, kind_of

__all__ = [
    "FixedLenFeature",
    "VarLenFeature",
    "decode_and_crop_jpeg",
    "decode_image",
    "decode_jpeg",
    "decode_png",
    "extract_jpeg_shape",
    "parse_single_example",
    "read_file",
]

_READ_FILE = Op("read_file", reads_files=True)
_MAX_PIXELS = 1 << 28
_NEVER = 2.0  # as the share of a truncated JPEG that is enough
#: The shrinking, fancy upsampling, the fast DCT, and that share.
_JpegSettings = tuple[int, bool, bool, float]
_USUAL = (1, True, False, _NEVER)
_ANY_SIZE = 2**62
_UINT8 = np.dtype(np.uint8)
_FEATURE_DTYPES = (leaves.STRING, np.dtype(np.float32), np.dtype(np.int64))


def _one_string(name: str, value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.kind in "OS" and not value.ndim:
        value = value.item()
    if isinstance(value, bytearray | memoryview):
        return bytes(value)
    if kind_of(value) is not Kind.STRING:
        shown = "a traced array" if isinstance(value, Tracer) else f"{value!r:.100}"
        raise TypeError(f"{name} must be one string of bytes, got {shown}")
    return value


@traceable
def read_file(filename: Any, name: str | None = None) -> Any:
    """The whole contents of a file, as `bytes`."""
    path = (
        os.fsencode(filename)
        if type(filename) is not Tracer and isinstance(filename, os.PathLike | str)
        else filename
    )
    return call(_READ_FILE, [_one_string("filename", path)], [], Form(leaves.STRING, ()))[0]


def _decoder_params(
    channels: int | None, dtype: np.dtype[Any], max_pixels: int, jpeg: _JpegSettings = _USUAL
) -> list[Any]:
    wanted = _checks.optional_integer("channels", channels, at_least=0, at_most=4) or 0
    return [
        wanted,
        dtype == np.uint16,
        *jpeg,
        _checks.integer("max_pixels", max_pixels, at_least=1),
    ]


def _decode(
    contents: Any,
    channels: int | None,
    dtype: np.dtype[Any],
    max_pixels: int,
    jpeg: _JpegSettings = _USUAL,
    box: Sequence[Any] = (),
) -> Any:
    contents = _one_string("contents", contents)
    params = _decoder_params(channels, dtype, max_pixels, jpeg)
    form = Form(dtype, (None, None, params[0] or None))
    try:
        return call(ir.DECODE_IMAGE, [contents, *box], params, form)[0]
    except LeftToPython:
        pixels = pillow.decode(leaves.encode(contents), params[0], dtype, max_pixels)
    if jpeg[0] != 1:
        raise ValueError("ratio applies only to a JPEG, in a build with libjpeg-turbo")
    return call(ir.CROP, [pixels, *box], [], form)[0] if box else pixels


def _jpeg_settings(
    ratio: int, fancy_upscaling: bool, recovers: bool, acceptable_fraction: float, dct_method: str
) -> _JpegSettings:
    shrink = _checks.choice("ratio", _checks.integer("ratio", ratio), [1, 2, 4, 8])
    method = _checks.choice("dct_method", dct_method, ["", "INTEGER_ACCURATE", "INTEGER_FAST"])
    recovers = _checks.flag("try_recover_truncated", recovers)
    fancy = _checks.flag("fancy_upscaling", fancy_upscaling)
    return (
        shrink,
        fancy,
        method == "INTEGER_FAST",
        float(acceptable_fraction) if recovers else _NEVER,
    )


@traceable
def decode_image(
    contents: Any,
    channels: int | None = None,
    dtype: Any = np.uint8,
    name: str | None = None,
    expand_animations: bool = False,
    *,
    max_pixels: int = _MAX_PIXELS,
) -> Any:
    """An image file's pixels, as `(height, width, channels)`. The format goes by content.

    JPEG and PNG are decoded natively; BMP, GIF, PPM, TIFF and WebP through Pillow. `channels`
    is 1 (grey), 2 (grey and alpha), 3 (RGB) or 4 (RGBA), or by default what the file has. `dtype`
    is uint8, uint16, or float32 in [0, 1]. With `expand_animations`, a GIF has a first axis
    of frames.
    """
    resolved = as_dtype(dtype)
    if resolved not in (np.uint8, np.uint16, np.float32):
        raise TypeError(f"dtype must be uint8, uint16 or float32, got {dtype!r}")
    stored = np.dtype(np.uint8 if resolved == np.uint8 else np.uint16)
    if _checks.flag("expand_animations", expand_animations) and current_path() is not None:
        raise Untraceable("`expand_animations`, which makes the rank depend on the data")
    if expand_animations and _one_string("contents", contents)[:3] == b"GIF":
        pixels = pillow.decode(contents, channels or 0, stored, max_pixels, all_frames=True)
    else:
        pixels = _decode(contents, channels, stored, max_pixels)
    return pixels.astype(np.float32) / np.float32(65535) if resolved == np.float32 else pixels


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
) -> Any:
    """As `decode_image`, with a JPEG's own settings. By default the pixels are Pillow's.

    `ratio` shrinks by 1, 2, 4 or 8 while decoding. With `try_recover_truncated`, a file that is
    cut short is accepted if it has `acceptable_fraction` of its lines.
    """
    settings = _jpeg_settings(
        ratio, fancy_upscaling, try_recover_truncated, acceptable_fraction, dct_method
    )
    return _decode(contents, channels, _UINT8, max_pixels, settings)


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
    """Decodes only `(top, left, height, width)`. The pixels are those of the whole image."""
    box = sizes.shape_argument("crop_window", crop_window)[0]
    if len(box) != 4:
        raise ValueError(f"crop_window must be (top, left, height, width), got {len(box)} numbers")
    settings = _jpeg_settings(
        ratio, fancy_upscaling, try_recover_truncated, acceptable_fraction, dct_method
    )
    return _decode(contents, channels, _UINT8, max_pixels, settings, box)


@traceable
def extract_jpeg_shape(contents: Any, output_type: Any = np.int32, name: str | None = None) -> Any:
    """`(height, width, channels)` as `decode_image` would give them, from the header alone."""
    dtype = _checks.choice("output_type", as_dtype(output_type).name, ["int32", "int64"])
    contents, params = _one_string("contents", contents), _decoder_params(0, _UINT8, _ANY_SIZE)
    try:
        return np.stack(call(ir.IMAGE_SIZE, [contents], params, *[SIZE] * 3)).astype(dtype)
    except LeftToPython:
        return np.array(decode_image(contents).shape, dtype)


@traceable
def decode_png(
    contents: Any,
    channels: int = 0,
    dtype: Any = np.uint8,
    name: str | None = None,
    *,
    max_pixels: int = _MAX_PIXELS,
) -> Any:
    """As `decode_image`, to uint8 or uint16."""
    if as_dtype(dtype) not in (np.uint8, np.uint16):
        raise TypeError(f"dtype must be uint8 or uint16, got {dtype!r}")
    return _decode(contents, channels, as_dtype(dtype), max_pixels)


class FixedLenFeature(NamedTuple):
    """A feature of one shape. `dtype` is `bytes`, float32 or int64."""

    shape: Any
    dtype: Any
    default_value: Any = None


class VarLenFeature(NamedTuple):
    """A feature of any length, which is parsed as a 1-D array. A missing one is empty."""

    dtype: Any


def _feature_form(key: str, feature: Any) -> tuple[Form, Any]:
    """Its form, and its default or None."""
    if not isinstance(feature, FixedLenFeature | VarLenFeature):
        raise TypeError(
            f"features[{key!r}] must be a FixedLenFeature or VarLenFeature, got {feature!r}"
        )
    dtype = as_dtype(feature.dtype)
    if dtype not in _FEATURE_DTYPES:
        raise TypeError(f"features[{key!r}] must be bytes, float32 or int64, got {feature.dtype!r}")
    if isinstance(feature, VarLenFeature):
        return Form(dtype, (None,)), np.empty(0, dtype)
    shape: Any = as_shape(feature.shape)
    if None in shape or len(shape) > leaves.MAX_RANK:
        raise ValueError(f"features[{key!r}] needs a fixed shape, got {feature.shape!r}")
    if feature.default_value is None:
        return Form(dtype, shape), None
    given = feature.default_value
    default = leaves.as_array(list(given) if isinstance(given, tuple) else given)
    fits = default is not None and default.size == np.prod(shape)
    if (
        default is None
        or not fits
        or default.dtype.hasobject != dtype.hasobject
        or not np.can_cast(default.dtype, dtype, "same_kind")
    ):
        raise ValueError(
            f"the default_value of {key!r} is not {dtype} of shape {shape}: got {given!r}"
        )
    return Form(dtype, shape), default.astype(dtype).reshape(shape)


@traceable
def parse_single_example(
    serialized: Any,
    features: Mapping[str, FixedLenFeature | VarLenFeature],
    example_names: Any = None,
    name: str | None = None,
) -> dict[str, Any]:
    """The named features of a serialized `tf.train.Example`."""
    if not isinstance(features, Mapping) or not features:
        raise ValueError(f"features must be a dict that is not empty, got {features!r}")
    inputs = [_one_string("serialized", serialized)]
    params: list[Any] = []
    forms = []
    for key, feature in features.items():
        if not isinstance(key, str):
            raise TypeError(f"a feature's name must be a str, got {key!r}")
        form, default = _feature_form(key, feature)
        fallback = -1 if default is None else len(inputs)
        params += [key.encode(), len(key.encode()), fallback, None in form.shape]
        inputs += [] if default is None else [default]
        forms.append(form)
    return dict(zip(features, call(ir.PARSE_EXAMPLE, inputs, params, *forms)))
