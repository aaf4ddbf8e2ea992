"""`sum`, `min`, `max`, `any`, `all` and `sorted` of a vector or a traced list, without a loop."""

from typing import Any

import numpy as np

from ...ir import Value
from ..state import Untraceable
from ..tracer import Family, Kind, Tracer, dtype_of, kind_of, value_of, wrap
from . import weak
from .conversions import concatenated
from .lists import as_list, become, items_of
from .loops import BOOL, FLOAT64, INT64, cast, compute, number, require, require_all, select
from .reductions import accumulated, reduced
from .views import Indexed, Slice, pick, with_new_axis

#: Since 3.12, Python's `sum` of floats makes up for its rounding.
COMPENSATES = sum([1e100, 1.0, -1e100]) == 1.0
_BUT_FIRST, _BUT_LAST = Indexed((Slice(number(1)),)), Indexed((Slice(None, number(-1)),))


def is_numbers(items: Any) -> bool:
    """Whether it is a traced vector, or a traced list, of real numbers."""
    kinds = (Kind.ARRAY, Kind.WEAK_LIST, Kind.SCALAR_LIST)
    if not isinstance(items, Tracer) or items._traced_kind not in kinds:
        return False
    value = value_of(items) if items._traced_kind is Kind.ARRAY else items._traced_storage.value
    return value.rank == 1 and value.dtype.kind in "biuf"


def _last(vector: Value) -> Value:
    return pick(vector, number(-1), 0)


def _compensated(terms: Value, totals: Value) -> Value:
    """By Neumaier's method."""
    before, added, after = map(
        wrap, (_BUT_LAST.get(totals), _BUT_FIRST.get(terms), _BUT_FIRST.get(totals))
    )
    errors = np.where(abs(before) >= abs(added), before - after + added, added - after + before)
    error = _last(accumulated(np.add, value_of(np.append(0.0, errors)), 0))
    counts = compute(np.logical_and, cast(error, BOOL), compute(np.isfinite, error))
    return select(counts, compute(np.add, _last(totals), error), _last(totals))


def total(items: Any, start: int | float) -> Any:
    vector, kind = items_of(items)
    if kind is Kind.WEAK and vector.dtype != FLOAT64 and type(start) is int:
        bound = reduced(np.add, compute(np.absolute, cast(vector, FLOAT64)), [0])
        exact = require(cast(vector, INT64), compute(np.less, bound, weak.LARGEST))
        return wrap(reduced(np.add, exact, [0]), Kind.WEAK) + start
    # Without items it would be `start`, which is of another type. Such a row goes to Python.
    first = wrap(pick(vector, number(0), 0), kind) + start
    dtype = dtype_of(first)
    terms = concatenated(
        [with_new_axis(value_of(first), 0), cast(_BUT_FIRST.get(vector), dtype)], 0
    )
    if dtype.kind != "f":
        return wrap(reduced(np.add, terms, [0]))
    totals = accumulated(np.add, terms, 0)
    if COMPENSATES and kind is Kind.WEAK and vector.dtype == FLOAT64:
        if start:
            raise Untraceable("`sum` of Python floats with a start; add that afterwards")
        return wrap(_compensated(terms, totals), kind)
    return wrap(_last(totals), kind_of(first))


def _without_nans(vector: Value) -> Value:
    """Where a NaN ends up depends on the order of Python's comparisons."""
    is_float = vector.dtype.kind == "f"
    return require_all(vector, compute(np.equal, vector, vector)) if is_float else vector


def position_of(builtin: Any, items: Any) -> Any:
    """Of the item that `min` or `max` gives."""
    return (np.argmin if builtin is min else np.argmax)(wrap(_without_nans(items_of(items)[0])))


def has_truth(wanted: bool, items: Any) -> Any:
    truths = wrap(cast(items_of(items)[0], BOOL))
    return wrap(value_of((truths == wanted).any()), Kind.WEAK)


def in_order(items: Any, keys: Any = None, *, reverse: Any = False) -> Any:
    """A stable sort, by `keys` if those are given."""
    vector, kind = items_of(items)
    if not is_numbers(keys := items if keys is None else keys):
        raise Untraceable("sorting a list of run-time length by something other than numbers")
    step = -1 if reverse else 1
    values, ranks = wrap(vector)[::step], wrap(_without_nans(items_of(keys)[0]))[::step]
    ordered = (
        np.sort(ranks, kind="stable") if keys is items else values[ranks.argsort(kind="stable")]
    )
    return as_list(value_of(ordered[::step]), kind)


@Family.LIST.rule("sort")
def _sort(items: Any, /, *, reverse: Any = False) -> None:
    become(items, in_order(items, reverse=reverse))
