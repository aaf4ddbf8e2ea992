"""`round`, and the methods of numbers."""

from typing import Any

import numpy as np

from ..state import Untraceable
from ..tracer import (
    Family,
    Kind,
    Tracer,
    dtype_of,
    is_array,
    kind_of,
    rule,
    value_of,
    wrap,
)
from . import weak
from .integers import as_index
from .loops import FLOAT64, INT64, cast, compute, require, require_within, run_named
from .views import pick

_rule = Family.NUMBER.rule
#: Past this, a power of ten is not exact.
MOST_DECIMALS = 22


def _to_decimals(operand: Tracer, digits: Any) -> Any:
    value = value_of(operand)
    if value.dtype == FLOAT64:
        places = require_within(as_index(digits), 0, MOST_DECIMALS)
        scale = pick(value_of([float(10**n) for n in range(MOST_DECIMALS + 1)]), places, 0)
        keeps_halves = compute(np.less, compute(np.multiply, value_of(abs(operand)), scale), 2**51)
        rounded = run_named("round_decimal", [value, scale], FLOAT64)
        return wrap(require(rounded, keeps_halves), Kind.WEAK)
    if type(digits) is not int:
        raise Untraceable("rounding an int to digits that depend on the data")
    unit = 10 ** max(-digits, 0)
    quotient, rest = divmod(operand, unit)
    return (quotient + (2 * rest + quotient % 2 > unit)) * unit


@rule("__round__")
def _round(operand: Tracer, digits: Any = None) -> Any:
    kind, value = kind_of(operand), value_of(operand)
    if is_array(operand) or value.dtype.kind not in ("bif" if kind is Kind.WEAK else "iuf"):
        raise TypeError("only a real number can be rounded")
    if digits is not None:
        return _to_decimals(operand, digits) if kind is Kind.WEAK else operand.round(digits)
    whole = compute(np.rint, value) if value.dtype.kind == "f" else value
    return wrap(weak.as_int(whole), Kind.WEAK)


@_rule("is_integer")
def _is_integer(operand: Tracer, /) -> Any:
    value = value_of(operand)
    real_type = (
        type(value.dtype.type().item()) if kind_of(operand) is Kind.WEAK else value.dtype.type
    )
    if not hasattr(real_type, "is_integer"):
        raise AttributeError("is_integer")
    return wrap(compute(np.equal, compute(np.fmod, cast(value, FLOAT64), 1), 0), Kind.WEAK)


@_rule("bit_length")
def _bit_length(operand: Tracer, /) -> Any:
    if kind_of(operand) is not Kind.WEAK or dtype_of(operand) == FLOAT64:
        raise AttributeError("bit_length")
    _, exponent = np.frexp(wrap(cast(value_of(operand), FLOAT64)))
    return wrap(cast(value_of(exponent), INT64), Kind.WEAK)
