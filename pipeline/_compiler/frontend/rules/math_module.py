"""Python's `math`. Where a value is not finite it may raise, so such rows are left to it."""

import math
from functools import partial
from typing import Any

import numpy as np

from ...ir import Value
from ..tracer import RULES, Kind, rule, wrap
from . import weak
from .loops import FLOAT64, cast, compute, require, run_named
from .python_builtins import one_number

#: Python calls the C library's functions of these names, which round differently from NumPy's.
_OF_ONE = (
    "acos acosh asin asinh atan atanh cbrt cos cosh erf erfc exp exp2 expm1 log10 log1p log2 "
    "sin sinh sqrt tan tanh"
)
_OF_TWO = "atan2 fmod pow"


def _real(operand: Any) -> Value:
    return cast(one_number(operand), FLOAT64)


def _finite(value: Value) -> Value:
    return require(value, compute(np.isfinite, value))


def _library(name: str, *operands: Any) -> Any:
    values = [_finite(_real(operand)) for operand in operands]
    return wrap(_finite(run_named(name, values, FLOAT64)), Kind.WEAK)


for _name in _OF_ONE.split():
    RULES[getattr(math, _name)] = lambda x, /, *, name=_name: _library(name, x)
for _name in _OF_TWO.split():
    RULES[getattr(math, _name)] = lambda x, y, /, *, name=_name: _library(name, x, y)


@rule(math.log)
def _log(x: Any, /, *base: Any) -> Any:
    if not base:
        return _library("log", x)
    (only,) = base
    return _library("log", x) / _library("log", only)


def _exact(ufunc: np.ufunc, /, *operands: Any) -> Any:
    if len(operands) != ufunc.nin:
        raise TypeError(f"{ufunc.__name__} takes {ufunc.nin} arguments")
    return wrap(compute(ufunc, *map(_real, operands)), Kind.WEAK)


def _whole(ufunc: np.ufunc, x: Any, /) -> Any:
    return wrap(weak.as_int(compute(ufunc, _real(x))), Kind.WEAK)


for _name in ("copysign", "fabs", "isfinite", "isinf", "isnan"):
    RULES[getattr(math, _name)] = partial(_exact, getattr(np, _name))
RULES[math.floor], RULES[math.ceil] = partial(_whole, np.floor), partial(_whole, np.ceil)
rule(math.radians)(lambda x, /: wrap(_real(x), Kind.WEAK) * (math.pi / 180))
rule(math.degrees)(lambda x, /: wrap(_real(x), Kind.WEAK) * (180 / math.pi))
