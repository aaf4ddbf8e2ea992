"""The built-in functions that Python will not let an object answer with a traced value."""

from typing import Any

import numpy as np

from ..._compile.ir import Value
from ..state import Untraceable
from ..tracer import Kind, Tracer, dtype_of, kind_of, rule, value_of, wrap
from . import weak
from .loops import BOOL, FLOAT64, cast, compute, require_numbers
from .shapes import sizes


def one_number(operand: Any) -> Value:
    value = value_of(operand)
    require_numbers(value.form.dtype)
    if value.form.shape:
        raise Untraceable("an array used as one number")
    return value


rule(int)(lambda operand: wrap(weak.as_int(one_number(operand)), Kind.WEAK))
rule(float)(lambda operand: wrap(cast(one_number(operand), FLOAT64), Kind.WEAK))
rule(bool)(lambda operand: wrap(cast(one_number(operand), BOOL), Kind.WEAK))


@rule(len)
def _length(operand: Any) -> Any:
    if not isinstance(operand, Tracer):
        return len(operand)
    if kind_of(operand) is not Kind.ARRAY:
        raise Untraceable(f"`len` of a traced {kind_of(operand).value}")
    return sizes(operand)[0]


@rule("__round__")
def _round(operand: Tracer, digits: object = None) -> Any:
    if digits is not None or kind_of(operand) is Kind.ARRAY:
        raise Untraceable("`round` with digits, or of an array")
    value = one_number(operand)
    if value.form.dtype == BOOL and kind_of(operand) is Kind.SCALAR:
        raise TypeError("a NumPy bool cannot be rounded")
    whole = compute(np.rint, value) if value.form.dtype.kind == "f" else value
    return wrap(weak.as_int(whole), Kind.WEAK)


def real_type(operand: Tracer) -> type:
    """The type that the value has in plain Python."""
    kind, dtype = kind_of(operand), dtype_of(operand)
    if kind is Kind.WEAK:
        return {"b": bool, "i": int, "f": float}[dtype.kind]
    return {Kind.ARRAY: np.ndarray, Kind.STRING: bytes}.get(kind, dtype.type)


def python_number(scalar: Any) -> Any:
    """`scalar.item()`, for a NumPy scalar or a Python number, traced or real."""
    return scalar if kind_of(scalar) is Kind.WEAK else scalar.item()
