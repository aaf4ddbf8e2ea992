"""Python's own int, float and bool, held as int64, float64 and bool.

A traced int stays within ±2**53, where floats are exact too. A row that would leave that range,
divide by zero or turn complex is left to Python.
"""

from typing import Any

import numpy as np

from ...._types.spec import DType
from ...ir import Value
from ..state import Untraceable
from ..tracer import Kind, Storage, Tracer, kind_of, value_of, wrap
from .loops import (
    BOOL,
    FLOAT64,
    INT64,
    cast,
    compute,
    number,
    require,
    require_within,
    run_named,
    within,
)

LARGEST = 2**53 - 1


def weak_value(operand: Any) -> Value:
    if type(operand) is int and abs(operand) > LARGEST:
        raise Untraceable(f"arithmetic on the large Python int {operand}")
    return value_of(operand)


def as_int(value: Value) -> Value:
    """Truncates, as `int` does."""
    dtype = value.dtype
    if dtype == INT64:
        return require_within(value, -LARGEST, LARGEST)
    if dtype.kind == "f" or dtype.itemsize == 8:
        return require(cast(value, INT64), within(cast(value, FLOAT64), -LARGEST, LARGEST))
    return cast(value, INT64)


def convert(operand: Any, dtype: DType) -> Value:
    """As NumPy converts a Python number for a loop of this dtype: ints must fit."""
    if not isinstance(operand, Tracer):
        with np.errstate(over="ignore"):
            return number(operand, dtype)
    value = value_of(operand)
    if dtype.kind in "iu" and value.dtype not in (BOOL, dtype):
        limits = np.iinfo(dtype)
        low, high = max(limits.min, -LARGEST), min(limits.max, LARGEST)
        value = require_within(value, low, high)
    return cast(value, dtype)


def scalar_power(base: Value, exponent: Value) -> Value:
    """NumPy and Python leave `**` on scalars to the C library."""
    dtype = base.dtype
    return run_named({"d": "pow", "f": "powf"}.get(dtype.char, "**"), [base, exponent], dtype)


def _without_overflow(ufunc: np.ufunc, a: Value, b: Value) -> Value:
    if ufunc is not np.multiply:
        return as_int(compute(ufunc, a, b))
    estimate = compute(ufunc, cast(a, FLOAT64), cast(b, FLOAT64))
    return require(compute(ufunc, a, b), within(estimate, -LARGEST, LARGEST))


def _shift(ufunc: np.ufunc, a: Value, b: Value) -> Value:
    if FLOAT64 in (a.dtype, b.dtype):
        raise TypeError("a float cannot be shifted")
    b = require_within(b, 0, LARGEST.bit_length())
    if ufunc is np.right_shift:
        return compute(ufunc, a, b)
    return _without_overflow(np.multiply, a, compute(ufunc, number(1), b))


def _power(a: Value, b: Value) -> Value:
    if a.dtype == FLOAT64:
        result = scalar_power(a, b)
        return require(result, compute(np.isfinite, result))
    b = require_within(b, 0, LARGEST)  # a negative one gives a float
    estimate = scalar_power(cast(a, FLOAT64), cast(b, FLOAT64))
    # NumPy's loop would raise, even for a row that is no longer wanted.
    result = compute(np.power, a, compute(np.maximum, b, 0))
    return require(result, within(estimate, -LARGEST, LARGEST))


def binary(ufunc: np.ufunc, a: Value, b: Value) -> Value:
    dtypes = (a.dtype, b.dtype)
    bitwise = ufunc in (np.bitwise_and, np.bitwise_or, np.bitwise_xor)
    if not (bitwise and dtypes == (BOOL, BOOL)):
        dtype = FLOAT64 if FLOAT64 in dtypes else INT64
        a, b = cast(a, dtype), cast(b, dtype)

    if ufunc is np.power:
        return _power(a, b)
    if ufunc in (np.left_shift, np.right_shift):
        return _shift(ufunc, a, b)
    if ufunc in (np.multiply, np.floor_divide) and b == number(1):  # as in most ranges
        return as_int(a)
    if ufunc is np.multiply and a == number(1):
        return as_int(b)
    if ufunc in (np.add, np.subtract, np.multiply) and a.dtype == INT64:
        return _without_overflow(ufunc, a, b)
    if ufunc in (np.true_divide, np.floor_divide, np.remainder):
        return require(compute(ufunc, a, b), compute(np.not_equal, b, 0))
    return compute(ufunc, a, b)


def weak_if(operand: Any) -> Value:
    """The condition under which `operand` is a Python number. This does not fork the trace."""
    weak_rows = operand._traced_weak_if if isinstance(operand, Tracer) else None
    return weak_rows or number(kind_of(operand) is Kind.WEAK, BOOL)


def may_be_weak(operand: object) -> bool:
    return isinstance(operand, Tracer) and operand._traced_weak_if is not None


def either(value: Value, is_weak: Value) -> Any:
    """A Python number in the rows where `is_weak` holds, and a NumPy scalar in the others."""
    if is_weak.array is not None:
        return wrap(value, Kind.WEAK if is_weak.array else Kind.SCALAR)
    result = Tracer(Storage(value), Kind.SCALAR)
    result._traced_weak_if = is_weak
    return result


def binary_maybe_weak(ufunc: np.ufunc, left: Any, right: Any) -> Any:
    """For an int64 or float64 operation that, within our limits, Python and NumPy agree on."""
    a, b = (v if v.dtype != INT64 else as_int(v) for v in map(weak_value, (left, right)))
    first, second = sorted(map(weak_if, (left, right)), key=lambda flag: flag.array is None)
    if first.array is not None:
        both = second if first.array else first
    else:
        both = first if first == second else compute(np.logical_and, first, second)
    return either(binary(ufunc, a, b), both)


def unary(ufunc: np.ufunc, operand: Any) -> Any:
    value = value_of(operand)
    return wrap(compute(ufunc, cast(value, INT64) if value.dtype == BOOL else value), Kind.WEAK)
