"""Sorting and searching. An argsort is always stable."""

import operator
from functools import cache, partial, reduce
from typing import Any

import numpy as np

from ...._runtime.core import program
from ...._types.spec import DType
from ... import ir
from ...ir import Op, TensorType, Value
from ...ir.ops import same_type
from ..emit import emit_one
from ..state import Untraceable
from ..tracer import RULES, Kind, rank_of, rule, value_of, wrap
from .axes import normalize_axis_index
from .conversions import concatenated
from .indexing import gather, nonzero, scatter
from .integers import size_of, sizes_of
from .loops import BOOL, FLOAT64, INT64, cast, compute, number, require_numbers
from .reductions import accumulated, axes_of, reduction_result
from .views import (
    Indexed,
    Reshaped,
    Slice,
    broadcast_to,
    contiguous,
    flat_or_along,
    flattened,
    moved,
    pick,
)
from .writes import overwrite

_SORT = Op("sort", same_type, ("function",))
_ARGSORT = Op("argsort", lambda x, function: TensorType(INT64, x.dims), ("function",))
_ARGSORT_WIDE = Op("argsort_wide", _ARGSORT.type_rule, ("function",))
_ARG_EXTREME = Op(
    "arg_extreme", lambda x, **_: TensorType(INT64, x.dims[:-1]), ("function", "is_maximum")
)
_SEARCH = Op(
    "search_sorted", lambda table, keys, **_: TensorType(INT64, keys.dims), ("right", "if_unsorted")
)
_IS_IN = Op("is_in", lambda members, keys: TensorType(BOOL, keys.dims))
_OPS = {"sort": _SORT, "stable_sort": _SORT, "argsort": _ARGSORT}
#: What the search kernel does with a table that is not in order.
_FALL_BACK, _HALVE, _NARROW = range(3)
#: With no more members than this, `isin` compares the keys with each.
_MOST_COMPARED = 6
_KINDS = (None, "quicksort", "mergesort", "heapsort", "stable")
_BUT_FIRST, _BUT_LAST = Indexed((Slice(number(1)),)), Indexed((Slice(None, number(-1)),))


def _numpy_function(name: str, dtype: DType) -> int:
    if not (function := program.ordering_functions(dtype)[name]):
        raise Untraceable(f"this NumPy does not share its `{name}`")
    return function


def _on_last_axis(name: str, value: Value) -> Value:
    require_numbers(dtype := value.dtype)
    if name == "argsort" and (dtype.kind == "f" or dtype.itemsize > 2):
        wide = contiguous(cast(value, np.dtype(f"{dtype.kind}8")))
        return emit_one(_ARGSORT_WIDE, wide, function=_numpy_function("sort", np.dtype(np.uint64)))
    if name == "sort" and dtype.itemsize == 1:
        name = "stable_sort"  # which counts the bytes
    lines, function = contiguous(value), _numpy_function(name, dtype)
    if name in _OPS:
        return emit_one(_OPS[name], lines, function=function)
    return emit_one(_ARG_EXTREME, lines, function=function, is_maximum=name == "argmax")


def _sort(
    name: str, /, a: Any, axis: int | None = -1, kind: Any = None, *, stable: Any = None
) -> Any:
    if kind not in _KINDS or None not in (kind, stable):
        raise ValueError("sort's `kind` is unknown, or is given with `stable`")
    value, at = flat_or_along(value_of(a), axis)
    if name == "sort" and value.dtype.kind == "f" and (stable or kind in ("mergesort", "stable")):
        name = "stable_sort"
    return wrap(moved(_on_last_axis(name, moved(value, at, -1)), -1, at))


RULES[np.sort] = partial(_sort, "sort")
RULES[np.argsort] = RULES["argsort"] = partial(_sort, "argsort")


@rule("sort")
def _sort_in_place(array: Any, axis: int = -1, kind: Any = None, *, stable: Any = None) -> None:
    overwrite(array, value_of(_sort("sort", array, operator.index(axis), kind, stable=stable)))


def _arg_extreme(name: str, /, a: Any, axis: int | None = None, *, keepdims: bool = False) -> Any:
    axes = axes_of(a, None if axis is None else normalize_axis_index(axis, rank_of(a)))
    value = flattened(value_of(a)) if axis is None else moved(value_of(a), axes[0], -1)
    return reduction_result(_on_last_axis(name, value), axes, keepdims)


RULES[np.argmax] = RULES["argmax"] = partial(_arg_extreme, "argmax")
RULES[np.argmin] = RULES["argmin"] = partial(_arg_extreme, "argmin")


@cache
def _numpy_search_method() -> int:
    """NumPy's versions bisect in different ways, which shows only on a table out of order."""
    generator = np.random.default_rng(0)
    samples = [generator.integers(0, 12, (2, size)) for size in (2, 3, 7, 16, 50, 333)]
    sides: Any = ("left", "right")

    def searched(pair: Any, right: bool, method: int) -> Any:
        return emit_one(_SEARCH, *map(ir.constant, pair), right=right, if_unsorted=method).array

    for method in (_HALVE, _NARROW):
        if all(
            np.array_equal(
                searched(pair, right, method), np.searchsorted(pair[0], pair[1], sides[right])
            )
            for pair in samples
            for right in (False, True)
        ):
            return method
    return _FALL_BACK


def search(table: Value, keys: Value, *, to_the_right: bool, method: int = _FALL_BACK) -> Value:
    """By default, a table that is not in order is left to NumPy."""
    require_numbers(table.dtype, keys.dtype)
    if table.rank != 1:
        raise Untraceable("searching a table that is not a vector")
    if method == _FALL_BACK and (array := table.array) is not None:
        if not (array[:-1] <= array[1:]).all():
            raise Untraceable("searching a table that is not in ascending order; sort it first")
        method = _HALVE
    common = np.promote_types(table.dtype, keys.dtype)
    if common.itemsize < 4:
        common = np.dtype(np.float32 if common.kind == "f" else np.int32)
    inputs = cast(table, common), contiguous(cast(keys, common))
    return emit_one(_SEARCH, *inputs, right=to_the_right, if_unsorted=method)


@rule(np.searchsorted, "searchsorted")
def _search_sorted(a: Any, v: Any, side: str = "left") -> Any:
    to_the_right, method = {"left": False, "right": True}[side], _numpy_search_method()
    return wrap(search(value_of(a), value_of(v), to_the_right=to_the_right, method=method))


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
def _is_in(
    element: Any, test_elements: Any, assume_unique: bool = False, invert: bool = False
) -> Any:
    members, keys = flattened(value_of(test_elements)), value_of(element)
    require_numbers(members.dtype, keys.dtype)
    common = np.promote_types(members.dtype, keys.dtype)
    if assume_unique:
        raise Untraceable("`isin` with `assume_unique`; leave it out, which is as fast")
    if common.kind == "f" and "f" not in (members.dtype.kind, keys.dtype.kind):
        raise Untraceable("`isin` of uint64 and signed integers; cast them to one dtype")
    if (count := members.shape[0]) and count <= _MOST_COMPARED:
        if (array := members.array) is not None and common.kind != "f":
            narrow = array.astype(keys.dtype)  # so that the keys need no cast
            members = ir.constant(narrow) if np.array_equal(array, narrow) else members
        matches = (compute(np.equal, keys, pick(members, number(i), 0)) for i in range(count))
        found = reduce(partial(compute, np.logical_or), matches)
    else:
        wide = FLOAT64 if common.kind == "f" else INT64
        found = emit_one(_IS_IN, *(contiguous(cast(value, wide)) for value in (members, keys)))
    return wrap(compute(np.logical_not, found) if invert else found, Kind.ARRAY)
