"""Medians, quantiles and other values chosen by their rank."""

from functools import cache, partial
from itertools import pairwise
from typing import Any

import numpy as np

from ...ir import Op, TensorType, Value
from ..emit import emit_one
from ..state import Untraceable, lose_c_order
from ..tracer import (
    RULES,
    Kind,
    Tracer,
    dtype_of,
    kind_of,
    lists_as_arrays,
    opaque_view,
    rank_of,
    rule,
    value_of,
    wrap,
)
from .conversions import concatenated
from .integers import as_index, sizes_of
from .loops import (
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INT64,
    cast,
    compute,
    number,
    require,
    require_numbers,
    select,
    within,
)
from .numpy_calls import call_for_each_row
from .pure_calls import pure_call
from .reductions import all_of, axes_of, count_along, float_dtype, reduced
from .views import (
    Reshaped,
    Slice,
    Transposed,
    along,
    contiguous,
    flat_or_along,
    flattened,
    moved,
    with_new_axis,
)

_ORDER_STATISTICS = Op(
    "order_statistics",
    lambda lines, ranks: TensorType(lines.dtype, (*lines.dims[:-1], ranks.dims[-1])),
)
_KERNEL_DTYPES = tuple(map(np.dtype, ("u1", "i2", "i4", "i8", "u8", "f4", "f8")))
_ROUNDINGS = {"lower": np.floor, "higher": np.ceil, "nearest": np.rint}


def _ranked(lines: Value, *ranks: Value) -> list[Value]:
    """For each array of ranks, the values that a sorted line would have there."""
    dtype = lines.dtype
    kind = "f" if dtype.kind == "f" else "iu"
    working = next(d for d in _KERNEL_DTYPES if d.kind in kind and np.can_cast(dtype, d))
    inputs = contiguous(cast(lines, working)), contiguous(concatenated(ranks, ranks[0].rank - 1))
    found, count = cast(emit_one(_ORDER_STATISTICS, *inputs), dtype), sizes_of(ranks[0])[-1]
    bounds = [compute(np.multiply, count, at) for at in range(len(ranks) + 1)]
    return [along(-1, Slice(*span), found.rank).get(found) for span in pairwise(bounds)]


class _Lines:
    """An array with the axes to reduce as its last, and how many values of each line count."""

    def __init__(self, a: Any, axis: Any, skips_nans: bool) -> None:
        require_numbers(dtype_of(a))
        self.axes, value = axes_of(a, tuple(axis) if isinstance(axis, list) else axis), value_of(a)
        if not self.axes:
            raise Untraceable("a quantile over no axis")
        self.kept = [at for at in range(value.rank) if at not in self.axes]
        self.sizes, length = (
            [sizes_of(value)[at] for at in self.kept],
            count_along(value, self.axes),
        )
        transposed = Transposed((*self.kept, *self.axes)).get(value)
        self.value = Reshaped((*self.sizes, length)).get(transposed)
        self.count, self.has_nan = with_new_axis(length, 0), None
        if value.dtype.kind == "f":
            nans, last = compute(np.isnan, self.value), len(self.kept)
            if skips_nans:
                missing = with_new_axis(reduced(np.add, cast(nans, INT64), [last]), last)
                self.count = compute(np.subtract, length, missing)
            else:
                self.has_nan = with_new_axis(reduced(np.logical_or, nans, [last]), last)
        self.count = require(self.count, all_of(self.count))

    def result(self, found: Value, leading: list[Value], keepdims: bool) -> Any:
        """`found` has the quantiles as its last axis, and they are to have the sizes `leading`."""
        if self.has_nan is not None:
            found = select(self.has_nan, number(np.nan, found.dtype), found)
        own, rank = iter(self.sizes), len(self.kept) + len(self.axes)
        sizes = [
            next(own) if at in self.kept else number(1)
            for at in range(rank)
            if keepdims or at in self.kept
        ]
        if len(self.kept) + len(leading) > 1:
            lose_c_order()
        return wrap(Reshaped((*leading, *sizes)).get(moved(found, -1, 0)))


def _median(
    skips_nans: bool,
    /,
    a: Any,
    axis: Any = None,
    *,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Any:
    lines, dtype = _Lines(a, axis, skips_nans), float_dtype(a, None)
    if overwrite_input or (skips_nans and dtype == FLOAT16):
        raise Untraceable("a median that overwrites its input, or `nanmedian` of float16")
    ranks = [
        compute(np.floor_divide, compute(np.subtract, lines.count, less), 2) for less in (1, 0)
    ]
    low, high = (cast(v, np.promote_types(dtype, FLOAT32)) for v in _ranked(lines.value, *ranks))
    middle = select(
        compute(np.equal, *ranks), low, compute(np.true_divide, compute(np.add, low, high), 2)
    )
    middle = compute(np.add, middle, 0)  # NumPy takes a mean, which makes 0.0 of -0.0
    return lines.result(cast(middle, dtype), [], keepdims)


RULES[np.median], RULES[np.nanmedian] = partial(_median, False), partial(_median, True)


@cache
def _narrows_fractions() -> bool:
    """Older versions of NumPy round a Python `q` to the dtype of the array."""
    return bool(np.quantile(np.array([0] * 1000 + [1], FLOAT16), 0.9998) == 1)


def _fractions(q: Any, dtype: np.dtype[Any], is_percent: bool) -> Value:
    narrows, is_weak = dtype.kind == "f" and _narrows_fractions(), kind_of(q) is Kind.WEAK
    fractions = cast(value_of(q), dtype) if narrows and is_weak else value_of(q)
    if is_percent:
        fractions = value_of(wrap(fractions, Kind.ARRAY) / (dtype.type(100) if narrows else 100))
    return require(fractions, all_of(within(fractions, 0, 1)))


def _interpolated(lines: _Lines, positions: Value, last: Value, is_weak: bool) -> Value:
    below = compute(np.floor, positions)
    ranks = [compute(np.minimum, compute(np.add, cast(below, INT64), up), last) for up in (0, 1)]
    low, high = _ranked(lines.value, *ranks)
    weight = compute(np.subtract, positions, below)
    gap, dtype = (
        compute(np.subtract, high, low),
        np.result_type(low.dtype, 1.0 if is_weak else weight.dtype),
    )
    rest = compute(np.subtract, number(1, weight.dtype), weight)
    # From the nearer end, as NumPy does.
    upwards = compute(np.add, low, compute(np.multiply, gap, cast(weight, dtype)))
    downwards = compute(np.subtract, high, compute(np.multiply, gap, cast(rest, dtype)))
    return select(compute(np.less, weight, 0.5), upwards, downwards)


def _quantile(
    function: Any,
    /,
    a: Any,
    q: Any,
    axis: Any = None,
    *,
    method: str = "linear",
    keepdims: bool = False,
) -> Any:
    if method not in ("linear", "midpoint", *_ROUNDINGS):
        raise Untraceable(f"a quantile by the method {method!r}")
    name, dtype, is_weak = function.__name__, dtype_of(a), kind_of(q) is Kind.WEAK
    lines, fractions = (
        _Lines(a, axis, name.startswith("nan")),
        _fractions(q, dtype, "percent" in name),
    )
    if fractions.rank > 1 or fractions.dtype.kind == "b":
        raise Untraceable("quantiles that are not one number, or a vector of numbers")
    last = compute(np.subtract, lines.count, 1)
    is_whole = fractions.dtype.kind != "f" and method != "midpoint"
    working = fractions.dtype if fractions.dtype.kind == "f" else FLOAT64
    positions = compute(np.multiply, cast(last, working), cast(flattened(fractions), working))
    if method in _ROUNDINGS or is_whole:
        ranks = cast(compute(_ROUNDINGS.get(method, np.floor), positions), INT64)
        (found,) = _ranked(lines.value, ranks)
    else:
        if method == "midpoint":
            ends = (compute(rounding, positions) for rounding in (np.floor, np.ceil))
            positions = compute(np.multiply, compute(np.add, *ends), 0.5)
        found = _interpolated(lines, positions, last, is_weak)
    sample = np.zeros([1] * fractions.rank, dtype_of(q))
    if (
        function(np.ones(2, dtype), sample.item() if is_weak else sample, method=method).dtype
        != found.dtype
    ):
        raise Untraceable(f"`{name}` of {dtype} has no native form under this NumPy")
    if lines.has_nan is not None and found.dtype != dtype and not (lines.kept or fractions.rank):
        # NumPy would return the NaN itself, in the array's dtype.
        found = require(found, all_of(compute(np.logical_not, lines.has_nan)))
    return lines.result(found, sizes_of(fractions), keepdims)


for _function in (np.quantile, np.percentile, np.nanquantile, np.nanpercentile):
    RULES[_function] = partial(_quantile, _function)


class _Partitioned(Tracer):
    """The order on each side of the `kth` value varies with the CPU, so only a call of NumPy can
    give it. That call goes unused if nothing but `[kth]` is read."""

    __slots__ = ("_traced_axis", "_traced_kth", "_traced_lines")

    def __init__(self, whole: Tracer, value: Value, kth: Value, axis: int) -> None:
        super().__init__(whole._traced_storage, Kind.ARRAY)
        self._traced_storage.freeze("the result of `partition`; `.copy()` it first")
        self._traced_lines, self._traced_kth, self._traced_axis = moved(value, axis, -1), kth, axis

    def __getitem__(self, index: Any) -> Any:
        lines, at = self._traced_lines, self._traced_axis
        *before, last = index if isinstance(index, tuple) and index else [index]
        is_whole = all(type(entry) is slice and entry == slice(None) for entry in before)
        is_on_axis = (is_whole and len(before) == at) or (
            at == lines.rank - 1 > 0 and before == [...]
        )
        is_integer = isinstance(last, int | np.integer | Tracer) and type(last) is not bool
        if not (
            is_on_axis and is_integer and not rank_of(last) and as_index(last) == self._traced_kth
        ):
            return super().__getitem__(index)
        size, kth = sizes_of(lines)[-1], self._traced_kth
        rank = select(compute(np.less, kth, 0), compute(np.add, kth, size), kth)
        (found,) = _ranked(lines, with_new_axis(rank, 0))
        found = along(-1, number(0), found.rank).get(found)
        return (
            opaque_view(found, "a part of the result of `partition`", backwards=False)
            if found.shape
            else wrap(found)
        )


@rule(np.partition)
def _partition(a: Any, kth: Any, axis: int | None = -1) -> Any:
    value, at = flat_or_along(value_of(a), axis)
    require_numbers(value.dtype)
    whole = pure_call(
        np.partition, "np.partition", (lists_as_arrays(a), kth, axis), {}, is_probe=True
    )
    return _Partitioned(whole, value, as_index(kth), at)


rule("argpartition")(partial(call_for_each_row, np.argpartition))
