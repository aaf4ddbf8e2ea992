"""The OpenCV functions that only move values or look them up, as NumPy expressions.

They are so quick that passing the GIL to OpenCV would cost more than they do. Each gives None for
arguments that it leaves to OpenCV.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._compiler.frontend.rules.fallbacks import leave_unless
from ..._compiler.frontend.rules.pure_calls import is_traced_array
from ..._compiler.frontend.tracer import value_of

_DEPTHS = tuple(map(np.dtype, "BbHhifd"))
_CHANNELS = (2, 3, 4)


def is_image(x: Any, *channels: int) -> bool:
    """A plane, or with `channels` an image that has one of those numbers of them."""
    if not is_traced_array(x) or x.dtype not in _DEPTHS:
        return False
    return bool(x.ndim == 3 and value_of(x).shape[2] in channels if channels else x.ndim == 2)


def _new_array(x: Any) -> Any:
    """For an empty image, OpenCV raises or gives None."""
    leave_unless(value_of(x.size > 0))
    return x.copy()


def _flip(src: Any, flipCode: Any) -> Any:
    if type(flipCode) is not int or not (is_image(src) or is_image(src, *_CHANNELS)):
        return None
    return _new_array(src[:: -1 if flipCode <= 0 else 1, :: -1 if flipCode else 1])


def _look_up(src: Any, lut: Any) -> Any:
    is_table = is_traced_array(lut) and lut.dtype in _DEPTHS and value_of(lut).shape == (256,)
    if not is_table or not (is_image(src) or is_image(src, *_CHANNELS)) or src.dtype != np.uint8:
        return None
    return _new_array(lut[src])


def _merge(mv: Any) -> Any:
    if type(mv) not in (list, tuple) or len(mv) not in _CHANNELS or not all(map(is_image, mv)):
        return None
    return _new_array(np.stack(mv, -1)) if len({plane.dtype for plane in mv}) == 1 else None


def _split(m: Any) -> Any:
    if not is_image(m, *_CHANNELS):
        return None
    return tuple(_new_array(m[..., channel]) for channel in range(m.shape[2]))


def _convert_colour(src: Any, code: Any) -> Any:
    swaps = type(code) is int and code == sys.modules["cv2"].COLOR_BGR2RGB
    if not swaps or not is_image(src, 3) or src.dtype.char not in "BHf":
        return None
    return _new_array(src[..., ::-1])


#: Their parameters have OpenCV's names.
REARRANGING: dict[str, Callable[..., Any]] = {
    "flip": _flip,
    "LUT": _look_up,
    "merge": _merge,
    "split": _split,
    "cvtColor": _convert_colour,
}
