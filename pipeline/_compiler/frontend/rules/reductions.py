"""Sums, extremes, moments and running totals."""

from collections.abc import Sequence
from functools import partial, wraps
from typing import Any

import numpy as np

from ...._runtime.core import leaves, program
from ...._types.spec import DType
from ...ir import Op, TensorType, Value
from ...ir.ops import ELEMENTWISE, INDEX, PICK, TRANSPOSE, Loop, same_type
from ..emit import emit_one
from ..state import Untraceable, current_path
from ..tracer import RULES, Kind, Tracer, dtype_of, is_array, rank_of, rule, value_of, wrap
from .axes import normalize_axis_index, normalize_axis_tuple
from .conversions import as_mask, assigned, numeric_dtype
from .integers import size_of, sizes_of
from .loops import (
    BOOL,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INT64,
    before_cast,
    cast,
    compute,
    find_loop,
    number,
    require_numbers,
    select,
)
from .views import WHOLE, Indexed, Transposed, broadcast_to, contiguous, flattened

_ACCUMULATE = Op("accumulate", same_type, ("loop", "axis"))
_REDUCE = Op(
    "reduce",
    lambda x, start, axes, **_: TensorType(
        start.dtype, [d for i, d in enumerate(x.dims) if i not in axes]
    ),
    ("loop", "axes", "order", "pairwise"),
    parameters=lambda loop, axes, order, pairwise: (
        loop,
        sum(1 << axis for axis in axes),
        order,
        pairwise,
    ),
)
_ABSENT = object()
_DEEPEST_ARITHMETIC = 4
#: These have no identity, so they start from the first value, which may be seen twice.
_EXTREMES = (np.maximum, np.minimum, np.fmax, np.fmin)
_COMBINERS = (
    *(np.add, np.multiply, np.logical_and, np.logical_or, np.logical_xor),
    *(np.bitwise_and, np.bitwise_or, np.bitwise_xor, *_EXTREMES),
)


def _loop(ufunc: np.ufunc, dtype: DType) -> Loop:
    loop = find_loop(ufunc, (dtype,) * 3)
    if ufunc not in _COMBINERS or not loop.address:
        raise Untraceable(f"reducing {dtype} by `np.{ufunc.__name__}`")
    return loop


def reduced(
    ufunc: np.ufunc,
    value: Value,
    axes: Sequence[int],
    start: Value | None = None,
    *,
    pairwise: bool = False,
) -> Value:
    dtype, narrow = value.dtype, before_cast(value)
    loop = _loop(ufunc, dtype)
    widens = ufunc is np.add and start is None and dtype.itemsize == 8
    if widens and (address := program.named_loop(name := f"sum_{narrow.dtype}")):
        return cast(_reduce_as_stored(narrow, number(0), axes, Loop(name, address)), dtype)
    if start is None and ufunc in _EXTREMES:
        first = tuple(number(0) if axis in axes else WHOLE for axis in range(value.rank))
        start = Indexed(first).get(value)
    start = start or cast(number(ufunc.identity), dtype)
    order = 0
    if dtype.kind == "f" and ufunc not in _EXTREMES:
        order = leaves.kind_of(dtype) if ufunc is np.add else -1
    return _reduce_as_stored(value, start, axes, loop, order, pairwise)


def _as_transpose(value: Value, depth: int = 0) -> tuple[Value, tuple[int, ...]] | None:
    """What it is a transpose of, and by which axes, if it is one or is arithmetic on one."""
    node = value.node
    if node.op is TRANSPOSE:
        return node.inputs[0], node.attrs["axes"]
    if node.op is not ELEMENTWISE or value.rank < 2 or depth == _DEEPEST_ARITHMETIC:
        return None
    found = {x: _as_transpose(x, depth + 1) for x in dict.fromkeys(node.inputs) if x.rank}
    stored = {x: each[0] for x, each in found.items() if each}
    moves = {each[1] for each in found.values() if each}
    if len(stored) < len(found) or len(moves) > 1:
        return None
    return Value(node.replace(*(stored.get(x, x) for x in node.inputs))), moves.pop()


def _reduce_as_stored(
    value: Value,
    start: Value,
    axes: Sequence[int],
    loop: Loop,
    order: int = 0,
    pairwise: bool = False,
) -> Value:
    """Of a transpose, it reduces the array beneath, and transposes only the result."""
    if start.rank in (0, value.rank - len(axes)) and (found := _as_transpose(value)):
        stored, moves = found
        kept = [moves[axis] for axis in range(value.rank) if axis not in axes]
        back = Transposed(tuple(map(sorted(kept).index, kept)))
        start = back.put(start, start) if start.rank else start
        beneath = [moves[axis] for axis in axes]
        return back.get(_reduce_as_stored(stored, start, beneath, loop, order, pairwise))
    settings = {"axes": tuple(sorted(axes)), "order": order, "pairwise": pairwise}
    # The kernel copies a part of an array only if that is quicker.
    array = value if value.node.op in (INDEX, PICK) else contiguous(value)
    return emit_one(_REDUCE, array, start, loop=loop, **settings)


def _summed(value: Value, axes: Sequence[int], start: Value | None = None) -> Value:
    """NumPy sums pairwise along the innermost axis, which after a transpose may be any."""
    path, dtype = current_path(), value.dtype
    if dtype.kind != "f" or path is None or path.keeps_c_order:
        return reduced(np.add, value, axes, start)
    working = np.promote_types(dtype, FLOAT32)
    start = start and cast(start, working)
    return cast(reduced(np.add, cast(value, working), axes, start, pairwise=True), dtype)


def all_of(value: Value) -> Value:
    value, rank = cast(value, BOOL), value.rank
    return reduced(np.logical_and, value, range(rank)) if rank else value


def axes_of(array: Any, axis: Any) -> tuple[int, ...]:
    require_numbers(dtype_of(array), or_complex=True)
    if isinstance(axis, list):
        raise TypeError("axis must be an integer or a tuple")
    rank = rank_of(array)
    return tuple(range(rank)) if axis is None else normalize_axis_tuple(axis, rank)


def reduction_result(value: Value, axes: Sequence[int], keepdims: bool) -> Any:
    if keepdims:
        rank = value.rank + len(axes)
        value = Indexed(tuple(None if at in axes else WHOLE for at in range(rank))).get(value)
    return wrap(value)


def _working_dtype(ufunc: np.ufunc, own: DType, asked: Any) -> DType:
    """NumPy widens narrow integers for a sum or a product."""
    sample = ufunc.reduce(np.ones(1, own), dtype=None if asked is None else np.dtype(asked))
    return numeric_dtype(sample.dtype, or_complex=True)


def _mask_for(value: Value, where: Any) -> Value:
    mask = as_mask(where)
    return mask if mask.dims == value.dims else broadcast_to(mask, sizes_of(value))


def _masked(value: Value, where: Any, neutral: Value) -> Value:
    return value if where is True else select(_mask_for(value, where), value, neutral)


@rule("ufunc.reduce")
def reduce_by(
    ufunc: np.ufunc,
    /,
    a: Any,
    axis: Any = 0,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    initial: Any = _ABSENT,
    where: Any = True,
) -> Any:
    axes, working = axes_of(a, axis), _working_dtype(ufunc, dtype_of(a), dtype)
    if initial is not _ABSENT and is_array(initial):
        raise Untraceable("an `initial` that is not a number")
    start = None if initial is _ABSENT else assigned(initial, working)
    value = cast(value_of(a), working)
    if where is not True:
        if (neutral := start if ufunc.identity is None else number(ufunc.identity)) is None:
            raise ValueError("to use a where mask one has to specify 'initial'")
        value = _masked(value, where, cast(neutral, working))
    combine = _summed if ufunc is np.add else partial(reduced, ufunc)
    return reduction_result(combine(value, axes, start), axes, keepdims)


def _total(
    ufunc: np.ufunc,
    /,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    initial: Any = _ABSENT,
    where: Any = True,
) -> Any:
    return reduce_by(ufunc, a, axis, dtype, keepdims=keepdims, initial=initial, where=where)


def extreme(
    ufunc: np.ufunc,
    /,
    a: Any,
    axis: Any = None,
    *,
    keepdims: bool = False,
    initial: Any = _ABSENT,
    where: Any = True,
) -> Any:
    return reduce_by(ufunc, a, axis, keepdims=keepdims, initial=initial, where=where)


def _truth(
    ufunc: np.ufunc, /, a: Any, axis: Any = None, *, keepdims: bool = False, where: Any = True
) -> Any:
    if where is True and dtype_of(a).kind == "u":  # which saves a pass to cast
        combine, start = (np.maximum, 0) if ufunc is np.logical_or else (np.minimum, 1)
        axes = axes_of(a, axis)
        found = reduced(combine, value_of(a), axes, number(start, dtype_of(a)))
        return reduction_result(cast(found, BOOL), axes, keepdims)
    return reduce_by(ufunc, a, axis, BOOL, keepdims=keepdims, where=where)


rule(np.sum, "sum")(partial(_total, np.add))
rule(np.prod, "prod")(partial(_total, np.multiply))
rule(np.max, np.amax, "max")(partial(extreme, np.maximum))
rule(np.min, np.amin, "min")(partial(extreme, np.minimum))
rule(np.any, "any")(partial(_truth, np.logical_or))
rule(np.all, "all")(partial(_truth, np.logical_and))


@rule(np.ptp)
def _range(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    high, low = (extreme(u, a, axis, keepdims=keepdims) for u in (np.maximum, np.minimum))
    return wrap(compute(np.subtract, value_of(high), value_of(low)))


@rule(np.count_nonzero)
def _count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    axes = axes_of(a, axis)
    count = reduced(np.add, cast(cast(value_of(a), BOOL), INT64), axes)
    is_python_int = (
        axis is None and not keepdims and not isinstance(np.count_nonzero([1]), np.generic)
    )
    return wrap(count, Kind.WEAK) if is_python_int else reduction_result(count, axes, keepdims)


def count_along(value: Value, axes: Sequence[int], where: Any = True) -> Value:
    """How many values a reduction combines into each result."""
    if where is not True:
        return reduced(np.add, cast(_mask_for(value, where), INT64), axes)
    count = number(1)
    for axis in axes:
        count = compute(np.multiply, count, size_of(value, axis))
    return count


def _average(value: Value, axes: Sequence[int], count: Value) -> Value:
    """In double precision, as NumPy divides by an int64."""
    return compute(np.true_divide, _summed(value, axes), count)


def float_dtype(array: Any, asked: Any) -> DType:
    own = dtype_of(array)
    dtype = (own if own.kind == "f" else FLOAT64) if asked is None else numeric_dtype(asked)
    if dtype.kind != "f":
        raise Untraceable(f"a mean in {dtype}")
    return dtype


@rule(np.mean, "mean")
def _mean(
    a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Any = True
) -> Any:
    axes, value, result = axes_of(a, axis), value_of(a), float_dtype(a, dtype)
    result = value.dtype if dtype is None and value.dtype.kind == "c" else result
    working = FLOAT32 if dtype is None and result == FLOAT16 else result
    value = _masked(cast(value, working), where, number(0, working))
    mean = _average(value, axes, count_along(value, axes, where))
    if mean.shape or (keepdims and axes):
        mean = cast(mean, working)
    return reduction_result(cast(mean, result), axes, keepdims)


@rule(np.var, "var")
def _variance(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    ddof: int = 0,
    keepdims: bool = False,
    where: Any = True,
) -> Any:
    axes, value, working = axes_of(a, axis), value_of(a), float_dtype(a, dtype)
    if isinstance(ddof, Tracer) or ddof != int(ddof):
        raise Untraceable("a `ddof` that is not a constant whole number")
    count, zero = count_along(value, axes, where), number(0, working)
    mean = cast(_average(_masked(cast(value, working), where, zero), axes, count), working)
    deviations = compute(np.subtract, value, value_of(reduction_result(mean, axes, True)))
    squares = _masked(cast(compute(np.multiply, deviations, deviations), working), where, zero)
    degrees = compute(np.maximum, compute(np.subtract, count, int(ddof)), 0)
    return reduction_result(cast(_average(squares, axes, degrees), working), axes, keepdims)


@rule(np.std, "std")
@wraps(_variance)
def _deviation(*args: Any, **kwargs: Any) -> Any:
    return wrap(compute(np.sqrt, value_of(_variance(*args, **kwargs))))


def accumulated(ufunc: np.ufunc, value: Value, axis: int) -> Value:
    loop = _loop(ufunc, value.dtype)
    is_one_line = value.dtype == INT64 and axis == value.rank - 1
    if is_one_line and (address := program.named_loop(name := f"running_{ufunc.__name__}")):
        loop = Loop(name, address)
    return emit_one(_ACCUMULATE, contiguous(value), loop=loop, axis=axis)


@rule("ufunc.accumulate")
def _accumulate(ufunc: np.ufunc, /, array: Any, axis: int = 0, dtype: Any = None) -> Any:
    require_numbers(dtype_of(array), or_complex=True)
    value = cast(value_of(array), _working_dtype(ufunc, dtype_of(array), dtype))
    return wrap(accumulated(ufunc, value, normalize_axis_index(axis, rank_of(array))))


def _running(ufunc: np.ufunc, /, a: Any, axis: int | None = None, dtype: Any = None) -> Any:
    array = wrap(flattened(value_of(a))) if axis is None else a
    return _accumulate(ufunc, array, axis or 0, dtype)


RULES[np.cumsum] = RULES["cumsum"] = partial(_running, np.add)
RULES[np.cumprod] = RULES["cumprod"] = partial(_running, np.multiply)
