"""Reads the PPM, JPEG 2000, AVIF and HEIC images whose samples Pillow would cut or wrap."""

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._base.optional import require

#: A JPEG 2000 codestream starts with these, and its first component's depth lies further on.
_CODESTREAM, _DEPTH_OFFSET, _SIGNED = b"\xff\x4f\xff\x51", 42, 0x80
#: An AVIF's codec configuration, and its flags for 10 and 12 bits.
_AV1, _FLAGS_OFFSET, _HIGH_DEPTH, _TWELVE_BITS = b"av1C", 6, 0x40, 0x20


def _byte_after(contents: bytes, mark: bytes, offset: int) -> int:
    at = contents.find(mark)
    return contents[at + offset] if 0 <= at < len(contents) - offset else 0


def _full_range(samples: NDArray[Any], bits: int) -> NDArray[Any]:
    """Scales samples of `bits` bits to the whole range of uint16."""
    samples = samples.reshape(*samples.shape[:2], -1)
    if samples.dtype != np.uint16 or bits == 16:
        return samples
    return np.asarray(np.rint(samples * (65535 / (2**bits - 1))), np.uint16)


def stated_white(image: Any) -> int | None:
    """The maximum value in an unloaded PGM's or PPM's header. None if Pillow does not rescale."""
    last = image.tile[0][3][-1] if image.format == "PPM" and image.mode != "F" else None
    return last if isinstance(last, int) else None


def _ppm(image: Any, contents: bytes) -> NDArray[Any] | None:
    """Pillow keeps 16 bits of grey, so it is given the samples as a grey image thrice as wide."""
    if image.mode != "RGB" or (white := stated_white(image) or 255) < 256:
        return None
    kind, offset = 2 if contents.startswith(b"P3") else 5, image.tile[0][2]
    header = b"P%d %d %d %d\n" % (kind, 3 * image.width, image.height, white)
    grey = type(image)(io.BytesIO(header + contents[offset:]))
    return np.asarray(grey).astype(np.uint16).reshape(image.height, image.width, 3)


def _jpeg2000(image: Any, contents: bytes) -> NDArray[Any] | None:
    depth = _byte_after(contents, _CODESTREAM, _DEPTH_OFFSET)
    bits = (depth & ~_SIGNED) + 1
    if not depth & _SIGNED and bits <= (8 if len(image.getbands()) > 1 else 16):
        return None
    codecs = require("imagecodecs", "a JPEG 2000 image with signed samples or deep colour")
    return _full_range(codecs.jpeg2k_decode(contents), bits)


def _avif(contents: bytes) -> NDArray[Any] | None:
    flags = _byte_after(contents, _AV1, _FLAGS_OFFSET)
    if not flags & _HIGH_DEPTH:
        return None
    codecs = require("imagecodecs", "more than 8 bits of an AVIF image")
    return _full_range(codecs.avif_decode(contents, 0), 12 if flags & _TWELVE_BITS else 10)


def _heic(image: Any, contents: bytes) -> NDArray[Any] | None:
    if (bits := image.info["bit_depth"]) <= 8:
        return None
    file = require("pillow_heif", "a HEIC image").open_heif(
        io.BytesIO(contents), convert_hdr_to_8bit=False, hdr_to_16bit=False
    )
    return _full_range(np.array(file), bits)


def samples_of(image: Any, contents: bytes, dtype: np.dtype[Any]) -> NDArray[Any] | None:
    """As `(height, width, bands)`. None if Pillow's pixels have all that `dtype` can hold."""
    if image.format == "JPEG2000":
        return _jpeg2000(image, contents)
    if dtype == np.uint8:
        return None
    if image.format == "PPM":
        return _ppm(image, contents)
    if image.format == "AVIF":
        return _avif(contents)
    return _heic(image, contents) if image.format == "HEIF" else None
