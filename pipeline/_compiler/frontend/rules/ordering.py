"""Sorting, which is always stable, and searching."""

import operator
from functools import partial
from typing import Any

import numpy as np

from ...._runtime.core import program
from ...ir import Op, TensorType, Value
from ...ir.ops import same_type
from ..emit import emit_one
from ..state import Untraceable
from ..tracer import RULES, Kind, rule, value_of, wrap
from .conversions import concatenated
from .indexing import gather, nonzero, scatter
from .integers import size_of, sizes_of
from .loops import BOOL, FLOAT64, INT64, cast, compute, number, require, require_numbers
from .reductions import accumulated, all_of, axes_of, reduction_result
from .views import (
    Indexed,
    Reshaped,
    Slice,
    broadcast_to,
    contiguous,
    flat_or_along,
    flattened,
    moved,
)
from .writes import overwrite

_SORT = Op("sort", same_type, ("function",))
_ARGSORT = Op("argsort", lambda x, function: TensorType(INT64, x.dims), ("function",))
_ARG_EXTREME = Op("arg_extreme", lambda x, function: TensorType(INT64, x.dims[:-1]), ("function",))
_SEARCH = Op("search_sorted", lambda table, keys, right: TensorType(INT64, keys.dims), ("right",))
_OPS = {"sort": _SORT, "argsort": _ARGSORT, "argmax": _ARG_EXTREME, "argmin": _ARG_EXTREME}
_KINDS = (None, "quicksort", "mergesort", "heapsort", "stable")
_BUT_FIRST, _BUT_LAST = Indexed((Slice(number(1)),)), Indexed((Slice(None, number(-1)),))


def _on_last_axis(name: str, value: Value) -> Value:
    require_numbers(value.dtype)
    if not (function := program.ordering_functions(value.dtype)[name]):
        raise Untraceable(f"this NumPy does not share its `{name}`")
    return emit_one(_OPS[name], contiguous(value), function=function)


def _sort(
    name: str, /, a: Any, axis: int | None = -1, kind: Any = None, *, stable: Any = None
) -> Any:
    if kind not in _KINDS or None not in (kind, stable):
        raise ValueError("sort's `kind` is unknown, or is given with `stable`")
    value, at = flat_or_along(value_of(a), axis)
    return wrap(moved(_on_last_axis(name, moved(value, at, -1)), -1, at))


RULES[np.sort] = partial(_sort, "sort")
RULES[np.argsort] = RULES["argsort"] = partial(_sort, "argsort")


@rule("sort")
def _sort_in_place(array: Any, axis: int = -1, kind: Any = None, *, stable: Any = None) -> None:
    overwrite(array, value_of(_sort("sort", array, operator.index(axis), kind, stable=stable)))


def _arg_extreme(name: str, /, a: Any, axis: int | None = None, *, keepdims: bool = False) -> Any:
    axes = axes_of(a, None if axis is None else operator.index(axis))
    value = flattened(value_of(a)) if axis is None else moved(value_of(a), axes[0], -1)
    return reduction_result(_on_last_axis(name, value), axes, keepdims)


RULES[np.argmax] = RULES["argmax"] = partial(_arg_extreme, "argmax")
RULES[np.argmin] = RULES["argmin"] = partial(_arg_extreme, "argmin")


def _is_in_order(table: Value) -> Value:
    """Whether the table is sorted and has no NaN."""
    if (array := table.array) is not None:
        return number((np.maximum.accumulate(array) == array).all(), BOOL)
    return all_of(compute(np.equal, accumulated(np.maximum, table, 0), table))


def search(table: Value, keys: Value, *, to_the_right: bool) -> Value:
    """A table that is not in order is left to NumPy."""
    require_numbers(table.dtype, keys.dtype)
    common = np.promote_types(table.dtype, keys.dtype)
    if table.rank != 1 or common == np.uint64:
        raise Untraceable("searching a table of uint64, or one that is not a vector")
    table, keys = (cast(v, FLOAT64 if common.kind == "f" else INT64) for v in (table, keys))
    inputs = [contiguous(require(table, _is_in_order(table))), contiguous(keys)]
    return emit_one(_SEARCH, *inputs, right=to_the_right)


@rule(np.searchsorted, "searchsorted")
def _search_sorted(a: Any, v: Any, side: str = "left") -> Any:
    to_the_right = {"left": False, "right": True}[side]
    return wrap(search(value_of(a), value_of(v), to_the_right=to_the_right))


@rule(np.digitize)
def _digitize(x: Any, bins: Any, right: bool = False) -> Any:
    return wrap(search(value_of(bins), value_of(x), to_the_right=not right))


def _starts_of_runs(ordered: Value) -> Value:
    """All NaNs count as one value."""
    before = _BUT_LAST.get(ordered)
    differs = compute(np.not_equal, _BUT_FIRST.get(ordered), before)
    if ordered.dtype.kind == "f":
        differs = compute(np.logical_and, differs, compute(np.equal, before, before))
    return _BUT_FIRST.put(broadcast_to(number(True, BOOL), sizes_of(ordered)), differs)


@rule(np.unique)
def _unique(
    ar: Any, return_index: bool = False, return_inverse: bool = False, return_counts: bool = False
) -> Any:
    flat = flattened(value_of(ar))
    order = _on_last_axis("argsort", flat)
    ordered = (
        gather(flat, [order]) if return_index or return_inverse else _on_last_axis("sort", flat)
    )
    starts = _starts_of_runs(ordered)
    (positions,) = nonzero(starts)
    results = [wrap(gather(ordered, [positions]))]
    if return_index:
        results.append(wrap(gather(order, [positions])))
    if return_inverse:
        numbers = compute(np.subtract, accumulated(np.add, cast(starts, INT64), 0), 1)
        inverse = Reshaped(tuple(sizes_of(value_of(ar)))).get(scatter(numbers, [order], numbers))
        results.append(wrap(inverse, Kind.ARRAY))
    if return_counts:
        ends = concatenated([positions, broadcast_to(size_of(flat, 0), [number(1)])], 0)
        results.append(wrap(compute(np.subtract, _BUT_FIRST.get(ends), positions)))
    return tuple(results) if len(results) > 1 else results[0]


@rule(np.isin)
def _is_in(element: Any, test_elements: Any, *, invert: bool = False) -> Any:
    table, keys = _on_last_axis("sort", flattened(value_of(test_elements))), value_of(element)
    low, high = (search(table, keys, to_the_right=side) for side in (False, True))
    return wrap(compute(np.equal if invert else np.not_equal, low, high), Kind.ARRAY)
