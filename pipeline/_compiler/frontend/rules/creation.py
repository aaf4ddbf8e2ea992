"""New arrays whose sizes or contents depend on the data."""

from functools import partial
from typing import Any

import numpy as np

from ...ir import Value
from ..state import Untraceable
from ..tracer import (
    RULES,
    Family,
    Kind,
    Storage,
    Tracer,
    dtype_of,
    family_of,
    is_array,
    kind_of,
    rule,
    value_of,
    view_of,
    wrap,
)
from . import weak
from .arithmetic import apply_ufunc
from .conversions import as_array, converted, in_c_order, numeric_dtype, promoted, reinterpreted
from .indexing import count_up, progression
from .integers import as_count, as_index, as_sizes, require_sizes, size_of, sizes_of
from .layout import strided
from .loops import FLOAT64, INT64, cast, compute, number, require, require_within, select
from .python_builtins import one_number
from .reductions import all_of
from .strings import bytes_of
from .views import WHOLE, Broadcast, Indexed, Slice, along, broadcast_to


@rule(np.full)
def _full(shape: Any, fill_value: Any, dtype: Any = None, order: str = "C") -> Any:
    if order != "C":
        return as_array(_full(shape, fill_value, dtype), order=order)
    if isinstance(fill_value, list | tuple):
        fill_value = wrap(value_of(fill_value))
    resolved = numeric_dtype(dtype_of(fill_value) if dtype is None else dtype, or_complex=True)
    return in_c_order(broadcast_to(converted(fill_value, resolved), as_sizes(shape)))


@rule(np.full_like)
def _full_like(a: Any, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Any:
    own = [wrap(size) for size in sizes_of(value_of(a))] if shape is None else shape
    # Its layout follows `a`'s.
    return wrap(
        value_of(_full(own, fill_value, dtype_of(a) if dtype is None else dtype)), Kind.ARRAY
    )


def _filled(value: int, /, shape: Any, dtype: Any = None, order: str = "C") -> Any:
    return _full(shape, value, FLOAT64 if dtype is None else dtype, order)


def _filled_like(value: int, /, a: Any, dtype: Any = None, *, shape: Any = None) -> Any:
    return _full_like(a, value, dtype, shape=shape)


for _value, _new, _like in (
    (0, np.zeros, np.zeros_like),
    (0, np.empty, np.empty_like),
    (1, np.ones, np.ones_like),
):
    RULES[_new], RULES[_like] = partial(_filled, _value), partial(_filled_like, _value)


def _bound(operand: Any) -> Value:
    """A bound of `arange`, small enough that the sum of two does not overflow their dtype."""
    value = one_number(operand)
    if value.dtype == FLOAT64:
        return value
    if value.dtype.kind != "i":
        raise Untraceable("`arange` with bounds other than signed integers and float64")
    limit = min(weak.LARGEST, np.iinfo(value.dtype).max) // 2
    return require_within(cast(value, INT64), -limit, limit)


@rule(np.arange)
def _arange(start: Any, stop: Any = None, step: Any = 1, dtype: Any = None) -> Any:
    step = 1 if step is None else step
    first, last, stride = map(_bound, (0, start, step) if stop is None else (start, stop, step))
    wide = np.result_type(*(value.dtype for value in (first, last, stride)))
    resolved = numeric_dtype(wide if dtype is None else dtype)
    if resolved in (bool, np.float16) or (wide == FLOAT64 and resolved.kind != "f"):
        raise Untraceable(f"`arange` of {resolved}")
    ratio = weak.binary(np.true_divide, weak.binary(np.subtract, last, first), stride)
    if wide == FLOAT64:  # NumPy has a rule of its own for a ratio that underflows
        ratio = require(ratio, compute(np.not_equal, ratio, 0))
    leaders = (first, compute(np.add, first, stride))
    origin, second = (converted(wrap(value, Kind.WEAK), resolved) for value in leaders)
    return in_c_order(progression(weak.as_int(compute(np.ceil, ratio)), origin, second))


@rule(np.frombuffer)
def _from_buffer(buffer: Any, dtype: Any = float, count: Any = -1, offset: Any = 0) -> Any:
    if kind_of(buffer) is not Kind.STRING:
        raise Untraceable("`frombuffer` of something other than bytes")
    resolved, data = numeric_dtype(dtype), bytes_of(value_of(buffer))
    start, everything = as_count(offset), (as_index(count).constant_int() or 0) < 0
    stop = None
    if not everything:
        size = compute(np.multiply, as_count(count), resolved.itemsize)
        stop = compute(np.add, start, size)
    if stop is not None or start.constant_int() != 0:
        data = require(data, compute(np.less_equal, stop or start, size_of(data, 0)))
        data = Indexed((Slice(start, stop),)).get(data)
    storage = Storage(
        reinterpreted(data, resolved), "the result of `frombuffer`, which is read-only"
    )
    storage.is_c_order = True
    return Tracer(storage, Kind.ARRAY)


@rule(np.meshgrid)
def _mesh_grid(*vectors: Any, copy: bool = True, sparse: bool = False, indexing: str = "xy") -> Any:
    if indexing not in ("xy", "ij"):
        raise ValueError("Valid values for `indexing` are 'xy' and 'ij'.")
    flat = [np.reshape(as_array(vector), -1) for vector in vectors]
    axes = list(range(len(flat)))
    if indexing == "xy" and len(flat) > 1:
        axes[:2] = 1, 0
    sizes = [size_of(value_of(flat[which]), 0) for which in axes]
    spread = (
        v[tuple(slice(None) if at == own else None for at in range(len(axes)))]
        for v, own in zip(flat, axes)
    )
    if not copy:
        return tuple(v if sparse else view_of(v, Broadcast(tuple(sizes))) for v in spread)
    return tuple(in_c_order(v if sparse else broadcast_to(v, sizes)) for v in map(value_of, spread))


@rule(np.indices)
def _indices(dimensions: Any, dtype: Any = int, sparse: bool = False) -> Any:
    vectors = (wrap(count_up(as_count(size))).astype(dtype) for size in dimensions)
    grids = _mesh_grid(*vectors, sparse=sparse, indexing="ij")
    return grids if sparse else np.stack(grids)


@rule(np.linspace)
def linspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
) -> Any:
    first, last, one = promoted(start, stop, 1.0)
    if (working := one.dtype) == np.float16:
        raise Untraceable("`linspace` of float16")
    count, span = as_count(num), compute(np.subtract, last, first)
    gaps = compute(np.subtract, count, int(bool(endpoint)))
    divisor = cast(compute(np.maximum, gaps, 1), working)
    step = compute(np.true_divide, span, divisor)
    # Unless a step is 0, as it is when it underflows, NumPy multiplies by the step.
    has_step = all_of(compute(np.not_equal, step, 0))
    positions = Indexed((WHOLE, *[None] * span.rank)).get(cast(count_up(count), working))
    positions = compute(np.true_divide, positions, select(has_step, one, divisor))
    values = compute(np.add, compute(np.multiply, positions, select(has_step, step, span)), first)
    if endpoint:
        values = along(0, Slice(compute(np.maximum, gaps, 1)), values.rank).put(values, last)
    wanted = working if dtype is None else numeric_dtype(dtype)
    values = cast(compute(np.floor, values) if wanted.kind in "iu" else values, wanted)
    result = np.moveaxis(wrap(values), 0, axis)
    return (result, wrap(require(step, compute(np.greater, gaps, 0)))) if retstep else result


@rule(np.logspace)
def _logspace(start: Any, stop: Any, num: Any = 50, endpoint: bool = True, base: Any = 10.0) -> Any:
    if is_array(base):
        raise Untraceable("`logspace` with several bases")
    return apply_ufunc(np.power, base, linspace(start, stop, num, endpoint))


@rule(np.fromiter)
def _from_iterable(iter: Any, dtype: Any, count: Any = -1) -> Any:
    items = iter if family_of(iter) is Family.LIST else list(iter)
    if (vector := converted(items, numeric_dtype(dtype))).rank != 1:
        raise ValueError("setting an array element with a sequence")
    if (as_index(count).constant_int() or 0) >= 0:  # fewer would leave an iterator partly read
        vector = require_sizes(vector, sizes_of(vector), [as_index(count)])
    return in_c_order(vector)


def _cosine_window(offset: float, weight: float, /, M: Any) -> Any:
    size = wrap(require_within(as_index(M), 2, weak.LARGEST), Kind.WEAK)
    return offset + weight * np.cos(np.pi * _arange(1 - size, size, 2) / (size - 1))


RULES[np.hanning] = partial(_cosine_window, 0.5, 0.5)
RULES[np.hamming] = partial(_cosine_window, 0.54, 0.46)


def _by_diagonal(test: np.ufunc, rows: Any, columns: Any, k: Any, dtype: Any) -> Value:
    """A matrix that tests how far each place is above the main diagonal. Its lines are windows
    onto one vector, so that only the vector is computed."""
    height, width = as_count(rows), as_count(rows if columns is None else columns)
    places = count_up(compute(np.add, compute(np.add, height, width), 1))
    above = compute(np.subtract, places, compute(np.subtract, height, 1))
    vector = cast(compute(test, above, as_index(k)), numeric_dtype(dtype, or_complex=True))
    step = number(vector.dtype.itemsize)
    return along(0, Slice(step=number(-1)), 2).get(strided(vector, (height, width), (step, step)))


@rule(np.eye)
def _eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Any:
    height, width = wrap(as_count(N)), wrap(as_count(N if M is None else M))
    offset = np.minimum(np.maximum(wrap(as_index(k)), -height), width)
    down, across = np.maximum(-offset, 0), np.maximum(offset, 0)
    start, count = down * width + across, np.minimum(height - down, width - across)
    flat = _filled(0, (height, width), dtype).flatten()
    flat[start : start + count * (width + 1) : width + 1] = 1
    return in_c_order(value_of(flat.reshape(height, width)))


rule(np.identity)(lambda n, dtype=None: _eye(n, dtype=FLOAT64 if dtype is None else dtype))


@rule(np.tri)
def _tri(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Any:
    return wrap(_by_diagonal(np.less_equal, N, M, k, dtype))


def _triangle(keeps: np.ufunc, /, m: Any, k: Any = 0) -> Any:
    value = value_of(m)
    rows, columns = map(wrap, sizes_of(value)[-2:])
    kept = _by_diagonal(keeps, rows, columns, k, bool)
    return wrap(select(kept, value, number(0, numeric_dtype(value.dtype))))


RULES[np.tril] = partial(_triangle, np.less_equal)
RULES[np.triu] = partial(_triangle, np.greater_equal)
