"""Interpolation, convolution and calculus on sampled values."""

from functools import partial
from typing import Any

import numpy as np

from ...ir import Op, TensorType
from ...ir.ops import as_dims
from ..emit import emit_one
from ..state import Untraceable
from ..tracer import rank_of, rule, value_of, wrap
from .axes import normalize_axis_index, normalize_axis_tuple
from .conversions import as_array, in_c_order
from .loops import FLOAT32, FLOAT64, INT64, cast, number, require, require_numbers
from .python_builtins import one_number
from .views import contiguous, pick

_INTERPOLATE = Op("interpolate", lambda x, *table: x.type)
_CONVOLVE = Op(
    "convolve",
    lambda a, v, start, length, is_reversed: TensorType(a.dtype, as_dims([length])),
    ("is_reversed",),
)


@rule(np.interp)
def _interpolate(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    if (rank_of(xp), rank_of(fp)) != (1, 1):
        raise ValueError("the sample points and their values must be vectors")
    keys, points, values = (contiguous(cast(value_of(each), FLOAT64)) for each in (x, xp, fp))
    outside = [
        pick(values, number(end), 0) if given is None else cast(one_number(given), FLOAT64)
        for given, end in ((left, 0), (right, -1))
    ]
    result = emit_one(_INTERPOLATE, keys, points, values, *outside)
    return in_c_order(result) if result.shape else wrap(result)


def _convolution(a: Any, v: Any, mode: str, *, correlates: bool) -> Any:
    require_numbers(a.dtype, v.dtype)
    if (a.ndim, v.ndim) != (1, 1):
        raise ValueError("the arrays must be vectors")
    dtype = np.promote_types(a.dtype, v.dtype)
    # Integers wrap alike at any width.
    working = np.promote_types(dtype, FLOAT32) if dtype.kind == "f" else INT64
    (own,), (other,) = value_of(a).dims, value_of(v).dims
    is_second_short = own == other or (type(own) is type(other) is int and own > other)
    is_reversed = correlates and is_second_short
    inputs = [
        contiguous(cast(cast(value_of(x), dtype), working))
        for x in (a, v[::-1] if correlates and not is_reversed else v)
    ]
    (first,), (second,) = a.shape, v.shape
    short, long = np.minimum(first, second), np.maximum(first, second)
    # A correlation that NumPy has to swap is centred from its other end.
    middle = (short - 1 + (correlates & (first < second))) // 2
    start, length = {
        "full": (0, long + short - 1),
        "same": (middle, long),
        "valid": (short - 1, long - short + 1),
    }[mode]
    part = emit_one(_CONVOLVE, *inputs, value_of(start), value_of(length), is_reversed=is_reversed)
    return in_c_order(cast(part, dtype))


@rule(np.convolve)
def _convolve(a: Any, v: Any, mode: str = "full") -> Any:
    return _convolution(
        np.atleast_1d(as_array(a)), np.atleast_1d(as_array(v)), mode, correlates=False
    )


@rule(np.correlate)
def _correlate(a: Any, v: Any, mode: str = "valid") -> Any:
    return _convolution(as_array(a), as_array(v), mode, correlates=True)


def _sliced(array: Any, axis: int, start: int | None, stop: int | None) -> Any:
    return array[(*[slice(None)] * axis, slice(start, stop))]


def _slopes(array: Any, axis: int, spacing: Any) -> Any:
    array = wrap(require(value_of(array), value_of(array.shape[axis] > 1)))
    part = partial(_sliced, array, axis)
    slopes = [
        (part(1, 2) - part(0, 1)) / spacing,
        (part(2, None) - part(0, -2)) / (2.0 * spacing),
        (part(-1, None) - part(-2, -1)) / spacing,
    ]
    return np.concatenate([slope.astype(array.dtype) for slope in slopes], axis)


@rule(np.gradient)
def _gradient(f: Any, *varargs: Any, axis: Any = None) -> Any:
    array = as_array(f)
    require_numbers(array.dtype, or_complex=True)
    if array.dtype == bool or any(map(rank_of, varargs)):
        raise Untraceable("`gradient` of bools, or with coordinates")
    array = array if array.dtype.kind in "fc" else array.astype(FLOAT64)
    axes = range(array.ndim) if axis is None else normalize_axis_tuple(axis, array.ndim)
    spacings = varargs if len(varargs) > 1 else (varargs or (1.0,)) * len(axes)
    results = tuple(_slopes(array, at, dx) for at, dx in zip(axes, spacings, strict=True))
    return results[0] if len(results) == 1 else results


@rule(np.trapezoid)
def _trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    y = as_array(y)
    at = normalize_axis_index(axis, y.ndim)
    if x is not None and rank_of(x) == 1:
        dx = np.diff(as_array(x))[(..., *[None] * (y.ndim - at - 1))]
    elif x is not None:
        dx = np.diff(as_array(x), axis=axis)
    return (dx * (_sliced(y, at, 1, None) + _sliced(y, at, 0, -1)) / 2.0).sum(axis)


@rule(np.unwrap)
def _unwrap(p: Any, discont: Any = None, axis: int = -1, *, period: Any = 2 * np.pi) -> Any:
    phases = as_array(p)
    if phases.dtype.kind != "f" or np.result_type(phases, period) != phases.dtype:
        raise Untraceable("`unwrap` of integers, or with a period of a wider dtype")
    at, half = normalize_axis_index(axis, phases.ndim), period / 2
    steps = np.diff(phases, axis=at)
    wrapped = (steps + half) % period - half
    wrapped = np.where((wrapped == -half) & (steps > 0), half, wrapped)
    jumps = np.where(abs(steps) < (half if discont is None else discont), 0, wrapped - steps)
    rest = _sliced(phases, at, 1, None) + jumps.cumsum(at)
    return np.concatenate([_sliced(phases, at, 0, 1), rest], at)
