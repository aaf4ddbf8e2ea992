"""Casts of `datetime64` and `timedelta64`, each of which is an int64 count of its unit."""

from fractions import Fraction
from typing import Any

import numpy as np

from ...._runtime.core import program
from ...._types.spec import DType
from ... import ir
from ...ir import Value
from ...ir.ops import Loop
from ..state import Untraceable
from ..tracer import Kind, value_of, wrap
from .loops import INT64, cast, compute, elementwise, number, require_all, select

NOT_A_TIME = -(2**63)
_DAYS_IN_400_YEARS = 146_097
#: From 1 March of the year 0 to 1970. Years that start in March have their leap day last.
_DAYS_BEFORE_1970, _MONTHS_BEFORE_1970 = 719_468, 1970 * 12 - 2
#: Within this, nothing in the calendar's arithmetic overflows.
_MOST_DAYS = 2**40
_DAY, _MONTH = Fraction(86_400), Fraction(86_400 * _DAYS_IN_400_YEARS, 400 * 12)
_SECONDS = {
    **{"Y": 12 * _MONTH, "M": _MONTH, "W": 7 * _DAY, "D": _DAY},
    **{"h": Fraction(3600), "m": Fraction(60)},
    **{u: Fraction(1, 1000**n) for n, u in enumerate(("s", "ms", "us", "ns", "ps", "fs", "as"))},
}


def _retyped(value: Value, dtype: DType) -> Value:
    if (loop := value.node.attrs.get("loop")) and loop.name == f"view({value.dtype})":
        value = value.node.inputs[0]
    if value.dtype == dtype:
        return value
    return elementwise(Loop(f"view({dtype})", program.cast_loop(INT64, INT64)), [value], dtype)


def counts_of(times: Value) -> Value:
    return _retyped(times, INT64)


def _rescaled(counts: Value, ratio: Fraction, most: int = 2**63 - 1) -> Value:
    """Rounds down. Rows that would overflow, or pass `most`, are left to Python. NaT passes,
    since its absolute value is itself, but its result means nothing."""
    top, bottom = ratio.numerator, ratio.denominator
    if max(top, bottom) >= 2**62:
        raise Untraceable("a cast between units of time that are so far apart")
    limit = min((2**63 - 1 - bottom) // top, int(most / ratio))
    counts = require_all(counts, compute(np.less_equal, compute(np.absolute, counts), limit))
    counts = counts if top == 1 else compute(np.multiply, counts, top)
    return counts if bottom == 1 else compute(np.floor_divide, counts, bottom)


def _days_before(years: Any) -> Any:
    return years * 365 + years // 4 - years // 100 + years // 400


def _month_of(days: Any) -> Any:
    days = days + _DAYS_BEFORE_1970
    years = (days + 2) * 400 // _DAYS_IN_400_YEARS  # which may be one too many
    years = years - (_days_before(years) > days)
    return years * 12 + ((days - _days_before(years)) * 5 + 2) // 153 - _MONTHS_BEFORE_1970


def _first_day_of(months: Any) -> Any:
    years, month = divmod(months + _MONTHS_BEFORE_1970, 12)
    return _days_before(years) + (month * 153 + 2) // 5 - _DAYS_BEFORE_1970


def _in_unit(counts: Value, source: DType, target: DType) -> Value:
    (old, old_step), (new, new_step) = np.datetime_data(source), np.datetime_data(target)
    before, after = _SECONDS[old] * old_step, _SECONDS[new] * new_step
    if source.kind == "m" or (old in "YM") == (new in "YM"):
        return _rescaled(counts, before / after)
    first, convert, then = (
        (_DAY, _month_of, _MONTH) if new in "YM" else (_MONTH, _first_day_of, _DAY)
    )
    counts = select(compute(np.equal, counts, NOT_A_TIME), number(0), counts)
    halfway = wrap(_rescaled(counts, before / first, _MOST_DAYS), Kind.ARRAY)
    return _rescaled(value_of(convert(halfway)), then / after)


def cast_time(value: Value, dtype: DType) -> Value:
    """`astype`, where either dtype is a time."""
    source = value.dtype
    if source.kind not in "mMiufb" or dtype.kind not in "mMiuf" or not dtype.isnative:
        raise Untraceable(f"a cast from {source} to {dtype}")
    dtype = np.zeros(1, source).astype(dtype).dtype  # a generic unit becomes the source's
    if (array := value.array) is not None:
        return ir.constant(array.astype(dtype))
    if source == dtype:
        return value
    if dtype.kind in "iuf":
        return cast(counts_of(value), dtype)
    if source.kind in "iub":
        return _retyped(cast(value, INT64), dtype)
    if source.kind != dtype.kind or np.datetime_data(source)[0] == "generic":
        raise Untraceable(f"a cast from {source} to {dtype}; cast to np.int64 first")
    counts = counts_of(value)
    is_missing = compute(np.equal, counts, NOT_A_TIME)
    converted = _in_unit(counts, source, dtype)
    return _retyped(select(is_missing, counts, converted), dtype)
