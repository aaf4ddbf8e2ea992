"""`cv2.resize` of bytes by INTER_LINEAR, the default."""

import sys
import zlib
from typing import Any

import numpy as np

from ..._compiler.frontend.emit import call
from ..._compiler.frontend.tracer import Tracer, dtype_of, is_array
from ..._compiler.ir import Op, ops
from ..._ops.image.common import height_and_width
from .rearranging import is_image

_LINEAR = Op("resize_linear_bytes", lambda x, *size: ops.resized_type(x.dtype, x, *size))
_INTER_LINEAR = 1
_PROBED_SIZES = (9, 7), (24, 16), (50, 41), (96, 64), (192, 128)
_PROBE_CHECKSUM = 0x05496680


def _probe_checksum() -> int:
    """Some builds hand resizing to a vendor's library, which rounds in its own way."""
    pixels = (np.arange(32 * 48 * 4) ** 2 % 251).astype(np.uint8).reshape(32, 48, 4)
    images = pixels, pixels[..., :3], pixels[..., 0]
    resized = (sys.modules["cv2"].resize(x, size) for x in images for size in _PROBED_SIZES)
    return zlib.crc32(b"".join(x.tobytes() for x in resized))


def _is_side(side: Any) -> bool:
    if isinstance(side, Tracer):
        return not is_array(side) and dtype_of(side).kind in "iu"
    return (type(side) is int or isinstance(side, np.integer)) and bool(side > 0)


def resize(src: Any, dsize: Any, interpolation: Any = _INTER_LINEAR) -> Any:
    """None for arguments that it leaves to OpenCV, which halves two channels by another rule."""
    if not (is_image(src) or is_image(src, 3, 4)) or src.dtype != np.uint8:
        return None
    if type(dsize) not in (tuple, list) or len(dsize) != 2 or not all(map(_is_side, dsize)):
        return None
    is_linear = type(interpolation) is int and interpolation == _INTER_LINEAR
    if not is_linear or _probe_checksum() != _PROBE_CHECKSUM:
        return None
    image = src if src.ndim == 3 else src[..., None]
    (resized,) = call(_LINEAR, image, *height_and_width(dsize[::-1]))
    return (resized if src.ndim == 3 else resized[..., 0]).copy()
