"""Decodes the image formats that have no native codec."""

import io
import re
import warnings
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import DataError
from .._optional import require

_FORMATS = ("BMP", "GIF", "JPEG", "PNG", "PPM", "TIFF", "WEBP")
_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
_NATIVE = {"JPEG": "libjpeg-turbo", "PNG": "libpng"}

_ORIENTATION_TAG = 0x112
_PNG_DEPTH = 24  # where its header says how many bits a sample has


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


def _pixels(image: Any, channels: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    if image.mode == "F":
        raise DataError("images with floating-point pixels are not supported")
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow's conversions would clip
        grey = np.asarray(image).astype(np.uint16)
        alpha = [np.full_like(grey, 65535)] if channels in (2, 4) else []
        wide = np.stack([grey] * (3 if channels >= 3 else 1) + alpha, axis=-1)
        return wide if dtype == np.uint16 else (wide >> 8).astype(np.uint8)
    if "transparency" in image.info:
        image = image.convert("RGBA")
    pixels = np.array(image.convert(_MODES[channels])).reshape(image.height, image.width, channels)
    return pixels.astype(np.uint16) * np.uint16(257) if dtype == np.uint16 else pixels


def _indices(image: Any, contents: bytes, dtype: np.dtype[Any]) -> NDArray[Any]:
    if len(image.getbands()) > 1 or image.mode == "F" or image.format == "JPEG":
        raise DataError(
            f"raw_indices needs a palette or grey, and it is {image.mode} {image.format}"
        )
    values = np.asarray(image)[..., None]
    if image.format == "PNG" and image.mode == "L":  # Pillow stretches 2 or 4 bits to 8
        values = values // (255 // (2 ** contents[_PNG_DEPTH] - 1))
    if values.size and not 0 <= values.min() <= values.max() <= np.iinfo(dtype).max:
        raise DataError(f"its raw indices do not fit in {dtype}")
    return values.astype(dtype)


def orientation_of(contents: bytes) -> int:
    """For a file that `decode` has accepted. Pillow turns a TIFF upright by itself."""
    image = require("PIL.Image", "EXIF").open(io.BytesIO(contents), formats=_FORMATS)
    code = None if image.format == "TIFF" else image.getexif().get(_ORIENTATION_TAG)
    return int(code) if code in range(1, 9) else 1  # type: ignore[arg-type]


def decode(
    contents: bytes,
    channels: int,
    dtype: np.dtype[Any],
    max_pixels: int,
    *,
    all_frames: bool = False,
    raw_indices: bool = False,
) -> NDArray[Any]:
    """With `all_frames`, a GIF has a first axis for its frames."""
    if not contents:
        raise DataError("cannot decode the image: the file is empty")
    pillow = require("PIL.Image", f"an image that starts with {contents[:8]!r}")
    try:
        image = pillow.open(io.BytesIO(contents), formats=_FORMATS)
        frames = getattr(image, "n_frames", 1) if all_frames and image.format == "GIF" else 0
        if image.width * image.height * max(frames, 1) > max_pixels:
            raise DataError(f"it is {image.width}x{image.height}, more than {max_pixels=}")
        if raw_indices:
            return _indices(image, contents, dtype)
        if image.format in _NATIVE:
            _warn_of_slow_codec(_NATIVE[image.format])
        channels = channels or _own_channels(image)
        if not frames:
            return _pixels(image, channels, dtype)
        sequence = require("PIL.ImageSequence", "an animation").Iterator(image)
        return np.stack([_pixels(frame, channels, dtype) for frame in sequence])
    except pillow.UnidentifiedImageError:
        is_path = re.fullmatch(rb"[^\0\n<]{1,4096}\.\w{3,4}", contents)
        advice = "; if that is a path, call io.read_file first" if is_path else ""
        raise DataError(
            f"not an image in a known format: it starts with {contents[:16]!r}{advice}"
        ) from None
    except (OSError, ValueError, SyntaxError, EOFError, pillow.DecompressionBombError) as error:
        raise DataError(f"cannot decode the image: {error}") from None
