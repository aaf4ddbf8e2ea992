"""Arithmetic on `datetime64` and `timedelta64`."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ...ir import Value
from ..state import Untraceable
from ..tracer import (
    RULES,
    Family,
    Kind,
    Tracer,
    apply_rule,
    dtype_of,
    is_array,
    kind_of,
    rank_of,
    value_of,
    wrap,
)
from .axes import normalize_axis_index
from .loops import (
    BOOL,
    FLOAT64,
    cast,
    compute,
    elementwise,
    find_loop,
    number,
    require_all,
    run_named,
    select,
)
from .time_units import NOT_A_TIME, cast_time, counts_of
from .views import Slice, along

_rule = Family.TIME.rule
_MAY_OVERFLOW = (np.multiply, np.true_divide, np.floor_divide)
#: Short of 2**63 by more than the error of an estimate in float64.
_LARGEST_ESTIMATE = 2.0**63 - 2.0**16


def _as(value: Value, dtype: Any) -> Value:
    return cast_time(value, dtype) if dtype.kind in "mM" else cast(value, dtype)


def _is_missing(times: Value) -> Value:
    return compute(np.equal, counts_of(times), NOT_A_TIME)


def _estimate(value: Value) -> Value:
    if value.dtype.kind not in "mM":
        return cast(value, FLOAT64)
    return select(_is_missing(value), number(np.nan, FLOAT64), cast(counts_of(value), FLOAT64))


def _without_overflow(ufunc: np.ufunc, operands: list[Value]) -> list[Value]:
    """NumPy's loop may raise for an overflow, so it never sees one: Python runs those rows."""
    size = compute(np.absolute, compute(ufunc, *map(_estimate, operands)))
    fits = compute(np.logical_not, compute(np.greater, size, _LARGEST_ESTIMATE))
    safe = [select(fits, value, number(1, value.dtype)) for value in operands]
    return [require_all(safe[0], fits), *safe[1:]]


def ufunc_on_times(ufunc: np.ufunc, operands: Sequence[Any]) -> Any:
    values = list(map(value_of, operands))
    dtypes = ufunc.resolve_dtypes((*(value.dtype for value in values), *[None] * ufunc.nout))
    if any(dtype.hasobject for dtype in dtypes):
        raise Untraceable("an operation on a time and a string")
    values = list(map(_as, values, dtypes))
    if ufunc in (np.add, np.subtract):
        result = run_named(f"{ufunc.__name__}_times", values, dtypes[-1])
        return wrap(require_all(result, run_named("times_are_moderate", values, BOOL)))
    if ufunc in _MAY_OVERFLOW and dtypes[-1].kind in "mM":
        values = _without_overflow(ufunc, values)
    loop = find_loop(ufunc, tuple(np.dtype(dtype.char) for dtype in dtypes))
    results = [
        wrap(elementwise(loop._replace(result=at), values, dtype))
        for at, dtype in enumerate(dtypes[ufunc.nin :])
    ]
    return results[0] if ufunc.nout == 1 else tuple(results)


def _new_time(kind: Any, value: Any, /, *unit: Any) -> Any:
    """`np.datetime64(value, unit)` and `np.timedelta64(value, unit)`."""
    if not isinstance(value, Tracer):
        if isinstance(value, str | bytes) and value.lower() in ("now", "today", b"now", b"today"):
            raise Untraceable("reading the clock; compute the date outside the function")
        return kind(value, *unit)
    if is_array(value) or dtype_of(value).kind not in ("i", np.dtype(kind).kind):
        raise Untraceable(f"`np.{kind.__name__}` of a traced {kind_of(value).value}")
    sample = 0 if kind_of(value) is Kind.WEAK else np.zeros((), dtype_of(value))[()]
    return wrap(cast_time(value_of(value), kind(sample, *unit).dtype))


RULES.update({kind: partial(_new_time, kind) for kind in (np.datetime64, np.timedelta64)})


@_rule(np.where)
def _where(condition: Any, yes: Any, no: Any, /) -> Any:
    dtype = np.result_type(dtype_of(yes), dtype_of(no))
    choices = (_as(value_of(choice), dtype) for choice in (yes, no))
    return wrap(select(cast(value_of(condition), BOOL), *choices), Kind.ARRAY)


@_rule(np.diff)
def _diff(a: Any, *, axis: int = -1) -> Any:
    value, rank = value_of(a), rank_of(a)
    at = normalize_axis_index(axis, rank)
    parts = (
        along(at, part, rank).get(value) for part in (Slice(number(1)), Slice(None, number(-1)))
    )
    return ufunc_on_times(np.subtract, list(map(wrap, parts)))


def _extreme(name: str, a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    """NaT is the least count, and wins either way."""
    counts = wrap(counts_of(value_of(a)), Kind.ARRAY)
    least, found = (value_of(apply_rule(n, counts, axis, keepdims=keepdims)) for n in ("min", name))
    chosen = select(compute(np.equal, least, NOT_A_TIME), least, found)
    return wrap(cast_time(chosen, dtype_of(a)))


_rule("min", np.min, np.amin)(partial(_extreme, "min"))
_rule("max", np.max, np.amax)(partial(_extreme, "max"))
