"""Stand-ins for the geometric transforms of `scipy.ndimage`."""

import operator
import sys
from typing import Any

import numpy as np

from ..._compiler.frontend.rules.loops import FLOAT64
from ..._compiler.frontend.rules.pure_calls import array_result, pure_call
from ..._compiler.frontend.tracer import apply_rule, shape_of, value_of, wrap
from ..._runtime.core.row_callback import TARGET
from ..ufuncs import apply_foreign_ufunc
from .kernels import (
    axis_of,
    checked,
    doubles,
    for_each_axis,
    is_int,
    mode_code,
    ndimage_kernel,
    only_if,
    stands_for,
)

_SPLINE_MARGIN = 12
#: An image's channels are rotated one by one. SciPy's own loop is used for more planes than this.
_MOST_PLANES = 4


def _spline(input: Any, order: Any, mode: Any, cval: Any, prefilter: Any) -> tuple[Any, Any]:
    """The coefficients of the spline through `input`, and the arguments that describe it."""
    only_if(is_int(order) and 0 <= order <= 5 and type(prefilter) is bool)
    code, margin = mode_code(mode, interpolates=True), 0
    if prefilter and order > 1 and mode in ("nearest", "grid-constant"):
        fill = {"mode": "edge"} if mode == "nearest" else {"constant_values": cval}
        input = apply_rule(np.pad, input, margin := _SPLINE_MARGIN, **fill)
    for axis in range(input.ndim if prefilter and order > 1 else 0):
        arguments = input, order, axis, TARGET, code
        input = ndimage_kernel("spline_filter1d", FLOAT64, input.shape, *arguments)
    return input, (order, code, cval, margin)


def _transform(input: Any, mapping: Any, shape: Any, output: Any, *settings: Any) -> Any:
    """`mapping` is the coordinates, the matrix and the offset."""
    spline, described = _spline(input, *settings)
    arguments = spline, None, *mapping, TARGET, *described, None, None
    return ndimage_kernel("geometric_transform", output, shape, *arguments)


@stands_for("ndimage.affine_transform")
def _affine_transform(
    input: Any,
    matrix: Any,
    offset: Any,
    output_shape: Any,
    output: Any,
    order: Any,
    mode: Any,
    cval: Any,
    prefilter: Any,
) -> Any:
    matrix, rank = doubles(matrix), input.ndim
    if shape_of(matrix) == (rank + 1, rank + 1):
        is_affine = (matrix[rank] == np.eye(rank + 1)[rank]).all()
        matrix = checked(matrix, is_affine)[:rank]
    if shape_of(matrix) == (rank, rank + 1):
        matrix, offset = doubles(matrix[:, :rank]), matrix[:, rank]
    shape = input.shape if output_shape is None else output_shape
    offset = doubles(offset if shape_of(offset) == (rank,) else for_each_axis(offset, rank))
    only_if(shape_of(matrix) == (rank, rank) and offset.ndim == 1)
    only_if(isinstance(shape, tuple | list) and len(shape) == rank)
    return _transform(input, (None, matrix, offset), shape, output, order, mode, cval, prefilter)


@stands_for("ndimage.map_coordinates")
def _map_coordinates(
    input: Any, coordinates: Any, output: Any, order: Any, mode: Any, cval: Any, prefilter: Any
) -> Any:
    value = value_of(coordinates)
    only_if(value.rank > 1 and value.shape[0] == input.ndim and value.dtype.kind in "iuf")
    mapping, shape = (wrap(value), None, None), wrap(value).shape[1:]
    return _transform(input, mapping, shape, output, order, mode, cval, prefilter)


def _product(matrix: Any, other: Any) -> Any:
    """By NumPy itself, since a last bit can decide which pixel is nearest."""
    result = array_result(FLOAT64, shape_of(other))
    return pure_call(np.matmul, "np.matmul", (matrix, other), {}, result=result)


@stands_for("ndimage.rotate")
def _rotate(
    input: Any,
    angle: Any,
    axes: Any,
    reshape: Any,
    output: Any,
    order: Any,
    mode: Any,
    cval: Any,
    prefilter: Any,
) -> Any:
    only_if(type(reshape) is bool and isinstance(axes, tuple | list) and not shape_of(angle))
    plane = sorted({axis_of(input, axis) for axis in axes})
    others = [axis for axis in range(input.ndim) if axis not in plane]
    only_if(len(axes) == len(plane) == 2 and len(others) <= 1)
    only_if(all(0 < (shape_of(input)[axis] or 0) <= _MOST_PLANES for axis in others))
    special = sys.modules["scipy.special"]
    cos, sin = (apply_foreign_ufunc(f, "", [angle], {}) for f in (special.cosdg, special.sindg))
    matrix = wrap(value_of([[cos, sin], [-sin, cos]]))
    only_if(matrix.dtype == FLOAT64)
    shape = height, width = [input.shape[axis] for axis in plane]
    if reshape:
        corners = _product(matrix, doubles([[0, 0, height, height], [0, width, 0, width]]))
        shape = list((np.ptp(corners, axis=1) + 0.5).astype(np.int64))
    offset = (doubles([height, width]) - 1) / 2 - _product(matrix, (doubles(shape) - 1) / 2)
    planes = list(np.moveaxis(input, others[0], 0)) if others else [input]
    settings = (None, matrix, offset), shape, output, order, mode, cval, prefilter
    turned = [_transform(each, *settings) for each in planes]
    return np.stack(turned, others[0]).copy() if others else turned[0]


@stands_for("ndimage.shift")
def _shift(
    input: Any, shift: Any, output: Any, order: Any, mode: Any, cval: Any, prefilter: Any
) -> Any:
    steps = doubles(list(map(operator.neg, for_each_axis(shift, input.ndim))))
    only_if(steps.ndim == 1)
    spline, described = _spline(input, order, mode, cval, prefilter)
    arguments = spline, None, steps, TARGET, *described, False
    return ndimage_kernel("zoom_shift", output, input.shape, *arguments)


@stands_for("ndimage.zoom")
def _zoom(
    input: Any,
    zoom: Any,
    output: Any,
    order: Any,
    mode: Any,
    cval: Any,
    prefilter: Any,
    grid_mode: Any,
) -> Any:
    only_if(type(grid_mode) is bool and type(mode) is str)
    only_if(not grid_mode or mode not in ("constant", "wrap"))  # for which SciPy warns
    factors, ends = for_each_axis(zoom, input.ndim), not grid_mode
    only_if(not any(map(shape_of, factors)))
    input = checked(input, (doubles(factors) != 1).any())  # or else SciPy copies it
    shape = [round(size * factor) for size, factor in zip(input.shape, factors)]
    old, new = doubles(list(input.shape)) - ends, doubles(shape) - ends
    spline, described = _spline(input, order, mode, cval, prefilter)
    arguments = spline, np.where(new != 0, old / new, 1.0), None, TARGET, *described, grid_mode
    return ndimage_kernel("zoom_shift", output, shape, *arguments)
