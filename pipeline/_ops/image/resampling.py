"""Pillow's resampling of 8-bit images."""

from typing import Any

import numpy as np

from ..._base import checks
from ..._compiler.frontend.emit import call
from ..._compiler.frontend.rules.loops import FLOAT32
from ..._compiler.frontend.tracer import dtype_of, shape_of
from ..._compiler.ir import ops
from ..arrays import as_numbers, packed
from .common import height_and_width

#: In the order of csrc/kernels/image/fixed_filters.h.
_FILTERS = ("nearest", "box", "bilinear", "hamming", "bicubic", "lanczos")


def resample(
    images: Any, size: Any, method: str, box: Any = None, *, width_first: bool = False
) -> Any:
    """`Image.resize`, to a `size` of `(height, width)`. Alpha is a channel like any other.

    Only "nearest" takes other dtypes. From version 13, Pillow changes the height first if that is
    less work, which rounds differently. `width_first` gives the pixels of earlier versions.
    """
    method = checks.choice("method", "lanczos" if method == "lanczos3" else method, _FILTERS)
    if method != "nearest" and dtype_of(images) != np.uint8:
        raise TypeError(f'"{method}" resamples only uint8, got {dtype_of(images)}')
    edges = as_numbers("box", np.zeros(0) if box is None else box).astype(FLOAT32)
    if box is not None and shape_of(edges) != (4,):
        raise ValueError(f"box must be (left, top, right, bottom), got shape {shape_of(edges)}")
    inputs = images, *height_and_width(size), packed(edges)
    attrs = {"filter": _FILTERS.index(method), "width_first": width_first}
    return call(ops.RESAMPLE_BYTES, *inputs, **attrs)[0]
