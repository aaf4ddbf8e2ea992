"""Python's own int, float and bool, held as int64, float64 and bool.

A traced int stays within ±2**53, where floats are exact too. A row that would leave that range,
divide by zero or turn complex is left to Python.
"""

from typing import Any

import numpy as np

from ..._compile.ir import Loop, Value
from ..._runtime import program
from ..._spec import DType
from ..state import Untraceable
from ..tracer import Kind, Tracer, value_of, wrap
from .loops import BOOL, FLOAT64, INT64, cast, compute, elementwise, number, require, within

LARGEST = 2**53 - 1
_MOST_MULTIPLICATIONS = 8


def weak_value(operand: Any) -> Value:
    if type(operand) is int and abs(operand) > LARGEST:
        raise Untraceable(f"arithmetic on the large Python int {operand}")
    return value_of(operand)


def as_int(value: Value) -> Value:
    """Truncates, as `int` does."""
    dtype = value.form.dtype
    if dtype.kind == "f" or dtype.itemsize == 8:
        return require(cast(value, INT64), within(cast(value, FLOAT64), -LARGEST, LARGEST))
    return cast(value, INT64)


def convert(operand: Any, dtype: DType) -> Value:
    """As NumPy converts a Python number for a loop of this dtype: ints must fit."""
    if not isinstance(operand, Tracer):
        with np.errstate(over="ignore"):
            return number(operand, dtype)
    value = value_of(operand)
    if dtype.kind in "iu" and value.form.dtype not in (BOOL, dtype):
        limits = np.iinfo(dtype)
        low, high = max(limits.min, -LARGEST), min(limits.max, LARGEST)
        value = require(value, within(value, low, high))
    return cast(value, dtype)


def scalar_power(base: Value, exponent: Value) -> Value:
    dtype = base.form.dtype
    return elementwise(Loop("pow", program.scalar_power_loop(dtype)), [base, exponent], dtype)


def _without_overflow(ufunc: np.ufunc, a: Value, b: Value) -> Value:
    estimate = compute(ufunc, cast(a, FLOAT64), cast(b, FLOAT64))
    return require(compute(ufunc, a, b), within(estimate, -LARGEST, LARGEST))


def _power(a: Value, b: Value) -> Value:
    if a.form.dtype == FLOAT64:
        result = scalar_power(a, b)
        return require(result, compute(np.isfinite, result))
    if b.array is None or not 0 <= b.array <= _MOST_MULTIPLICATIONS:
        raise Untraceable("`**` on Python ints, unless the exponent is a small constant")
    result = number(1)
    for _ in range(int(b.array)):
        result = _without_overflow(np.multiply, result, a)
    return result


def binary(ufunc: np.ufunc, left: Any, right: Any) -> Any:
    a, b = weak_value(left), weak_value(right)
    dtypes = (a.form.dtype, b.form.dtype)
    bitwise = ufunc in (np.bitwise_and, np.bitwise_or, np.bitwise_xor)
    if ufunc in (np.left_shift, np.right_shift):
        raise Untraceable("shifting a traced Python int")
    if not (bitwise and dtypes == (BOOL, BOOL)):
        dtype = FLOAT64 if FLOAT64 in dtypes else INT64
        a, b = cast(a, dtype), cast(b, dtype)

    if ufunc is np.power:
        result = _power(a, b)
    elif ufunc in (np.add, np.subtract, np.multiply) and a.form.dtype == INT64:
        result = _without_overflow(ufunc, a, b)
    elif ufunc in (np.true_divide, np.floor_divide, np.remainder):
        result = require(compute(ufunc, a, b), compute(np.not_equal, b, 0))
    else:
        result = compute(ufunc, a, b)
    return wrap(result, Kind.WEAK)


def unary(ufunc: np.ufunc, operand: Any) -> Any:
    value = value_of(operand)
    return wrap(
        compute(ufunc, cast(value, INT64) if value.form.dtype == BOOL else value), Kind.WEAK
    )
