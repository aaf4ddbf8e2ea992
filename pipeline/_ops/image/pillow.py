"""Decodes the image formats that have no native codec."""

import io
import re
import warnings
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._base.errors import DataError
from ..._base.optional import require
from . import high_depth, samples, tiff

_FORMATS = ("AVIF", "BMP", "DIB", "GIF", "HEIF", "JPEG", "JPEG2000", "PNG", "PPM", "TIFF", "WEBP")
#: The brands that follow "ftyp" at the start of a file.
_AVIF = (b"avif", b"avis")
_HEIF = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_DECODE_ERRORS = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError, KeyError)
_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
_NATIVE = {"JPEG": "libjpeg-turbo", "PNG": "libpng"}

_BITS_TAG, _PHOTOMETRIC_TAG, _ORIENTATION_TAG = 0x102, 0x106, 0x112
_SAMPLES_TAG, _PLANAR_TAG, _SAMPLE_FORMAT_TAG = 0x115, 0x11C, 0x153
_PNG_DEPTH = 24  # where its header says how many bits a sample has


class Request(NamedTuple):
    channels: int
    dtype: np.dtype[Any]
    max_pixels: int
    #: An animation or a stack of pages has a first axis for its frames.
    all_frames: bool = False
    raw_indices: bool = False


@cache
def _warn_of_slow_codec(library: str) -> None:
    warnings.warn(
        f"pipeline was built without {library}, so Pillow decodes these images, more slowly; "
        f"install its headers (libjpeg-dev and libpng-dev on Debian) and reinstall",
        stacklevel=2,
    )


def _own_channels(image: Any) -> int:
    if image.format == "GIF":
        return 3
    if image.mode == "P":
        return 4 if "transparency" in image.info else 3
    return 3 if image.mode in ("CMYK", "YCbCr") else len(image.getbands())


def _open(contents: bytes) -> Any:
    pillow = require("PIL.Image", f"an image that starts with {contents[:8]!r}")
    pillow.init()
    if contents[4:8] == b"ftyp":
        if any(brand in contents[8:32] for brand in _AVIF):
            if "AVIF" not in pillow.OPEN:
                raise ModuleNotFoundError("AVIF needs a newer Pillow: pip install -U pillow")
        elif contents[8:12] in _HEIF and "HEIF" not in pillow.OPEN:
            require("pillow_heif", "a HEIC image").register_heif_opener()
    return pillow.open(io.BytesIO(contents), formats=[f for f in _FORMATS if f in pillow.OPEN])


def _is_deep(image: Any) -> bool:
    """Whether the mode has over 8 bits, which Pillow's own conversions would clip."""
    return bool(image.mode == "F" or image.mode.startswith("I"))


def _deep_grey(image: Any) -> NDArray[Any]:
    """The grey samples in the file's own type, which Pillow's 32-bit mode does not show."""
    grey = np.asarray(image)[..., None]
    if image.mode == "F":
        return grey
    if image.format != "TIFF":
        return grey.astype(np.uint16)
    is_signed, bits = image.tag_v2.get(_SAMPLE_FORMAT_TAG, (1,))[0] == 2, image.tag_v2[_BITS_TAG][0]
    return grey.astype(f"{'i' if is_signed else 'u'}{2 if bits <= 16 else 4}")


def _is_misread(image: Any, request: Request) -> bool:
    """Whether Pillow would lose a TIFF's bands, low bits, sign, byte order or sense of grey."""
    if image.format != "TIFF":
        return False
    tags, bands = image.tag_v2, len(image.getbands())
    is_grey_or_rgb = tags.get(_PHOTOMETRIC_TAG) in (0, 1, 2)
    if is_grey_or_rgb and tags.get(_SAMPLES_TAG, 1) > bands and not 0 < request.channels <= bands:
        return True
    if _is_deep(image):
        is_swapped = tags.prefix == b"MM" and image.mode in ("I", "F")
        return bool(is_swapped or tags.get(_PHOTOMETRIC_TAG) == 0 or tags.get(_PLANAR_TAG) == 2)
    if tags.get(_SAMPLE_FORMAT_TAG, (1,))[0] == 2:
        return True
    is_planar = is_grey_or_rgb and tags.get(_PLANAR_TAG) == 2
    return bool(tags.get(_BITS_TAG, (1,))[0] > 8 and (is_planar or request.dtype != np.uint8))


def _pixels(image: Any, channels: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    if _is_deep(image):
        return samples.scaled(samples.with_channels(_deep_grey(image), channels), dtype)
    if "transparency" in image.info:
        image = image.convert("RGBA")
    pixels = np.array(image.convert(_MODES[channels])).reshape(image.height, image.width, channels)
    return pixels if dtype == np.uint8 else samples.scaled(pixels, dtype)


def _indices(image: Any, contents: bytes, dtype: np.dtype[Any]) -> NDArray[Any]:
    if len(image.getbands()) > 1 or image.mode == "F" or image.format == "JPEG":
        raise DataError(
            f"raw_indices needs a palette or grey, and it is {image.mode} {image.format}"
        )
    white = high_depth.stated_white(image)
    values = _deep_grey(image) if _is_deep(image) else np.asarray(image)[..., None]
    if image.format == "PNG" and image.mode == "L":  # Pillow stretches 2 or 4 bits to 8
        values = values // (255 // (2 ** contents[_PNG_DEPTH] - 1))
    if white is not None:  # and a PGM's white to 255 or 65535
        values = (values * (white / np.iinfo(values.dtype).max)).round()
    return samples.as_stored(values, dtype)


def orientation_of(contents: bytes) -> int:
    """The EXIF orientation of a file that `decode` has accepted. A TIFF is already upright."""
    code = (
        None if contents.startswith(tiff.MARKS) else _open(contents).getexif().get(_ORIENTATION_TAG)
    )
    return int(code) if code in range(1, 9) else 1  # type: ignore[arg-type]


def _frames(image: Any, all_frames: bool) -> list[int]:
    """The numbers of the frames to stack, if any. A TIFF's pages of other sizes are previews."""
    if image.format != "TIFF":
        is_animation = image.format in ("GIF", "WEBP", "AVIF") and all_frames
        count = getattr(image, "n_frames", 1) if is_animation else 0
        return list(range(count)) if count > 1 or image.format == "GIF" else []
    size, pages = image.size, [0]
    for page in range(1, image.n_frames):
        image.seek(page)
        pages += [page] * (image.size == size)
    image.seek(0)
    if len(pages) > 1 and not all_frames:
        raise tiff.too_many_pages(len(pages))
    return pages if len(pages) > 1 else []


def _by_pillow(image: Any, contents: bytes, request: Request) -> NDArray[Any]:
    frames, max_pixels = _frames(image, request.all_frames), request.max_pixels
    if image.width * image.height * max(len(frames), 1) > max_pixels:
        raise DataError(f"it is {image.width}x{image.height}, more than {max_pixels=}")
    if not frames and (deep := high_depth.samples_of(image, contents, request.dtype)) is not None:
        return _converted(deep, request)
    if request.raw_indices:
        return _indices(image, contents, request.dtype)
    if image.format in _NATIVE:
        _warn_of_slow_codec(_NATIVE[image.format])
    channels, stack = request.channels or _own_channels(image), []
    for frame in frames:
        image.seek(frame)
        stack.append(_pixels(image, channels, request.dtype))
    return np.stack(stack) if frames else _pixels(image, channels, request.dtype)


def _converted(stored: NDArray[Any], request: Request) -> NDArray[Any]:
    if not request.raw_indices:
        return samples.scaled(samples.with_channels(stored, request.channels), request.dtype)
    if stored.shape[-1] > 1 or stored.dtype.kind == "f":
        raise DataError("raw_indices needs a palette or grey, and it has bands or floats")
    return samples.as_stored(stored, request.dtype)


def decode(contents: bytes, request: Request) -> NDArray[Any]:
    if not contents:
        raise DataError("cannot decode the image: the file is empty")
    pillow = require("PIL.Image", f"an image that starts with {contents[:8]!r}")
    try:
        image = _open(contents)
        if not _is_misread(image, request):
            return _by_pillow(image, contents, request)
    except pillow.UnidentifiedImageError:
        if not contents.startswith(tiff.MARKS):
            is_path = re.fullmatch(rb"[^\0\n<]{1,4096}\.\w{3,4}", contents)
            advice = "; if that is a path, call io.read_file first" if is_path else ""
            raise DataError(
                f"not an image in a known format: it starts with {contents[:16]!r}{advice}"
            ) from None
    except (*_DECODE_ERRORS, pillow.DecompressionBombError) as error:
        raise DataError(f"cannot decode the image: {error}") from None
    stored = tiff.stored_samples(contents, request.max_pixels, request.all_frames)
    return _converted(stored, request)
