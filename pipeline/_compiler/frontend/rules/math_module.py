"""Python's `math`. Where a value is not finite it may raise, so such rows are left to it."""

import math
from functools import partial, reduce
from typing import Any

import numpy as np

from ...ir import Value
from ..tracer import RULES, Kind, dtype_of, kind_of, rule, value_of, wrap
from . import weak
from .integers import as_index
from .loops import FLOAT64, INT64, cast, compute, number, require, require_within, run_named
from .pure_calls import pure_call
from .python_builtins import one_number

#: Python calls the C library's functions of these names, which round differently from NumPy's.
_OF_ONE = (
    "acos acosh asin asinh atan atanh cbrt cos cosh erf erfc exp exp2 expm1 log10 log1p log2 "
    "sin sinh sqrt tan tanh"
)
_OF_TWO = "atan2 fmod pow remainder"
#: All that fit in an int64.
_FACTORIALS = np.array([math.factorial(n) for n in range(21)])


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


@rule(math.trunc)
def _truncate(x: Any, /) -> Any:
    if kind_of(x) is not Kind.WEAK and dtype_of(x) != FLOAT64:
        raise TypeError("only a Python number has `__trunc__`")
    return _whole(np.trunc, x)


@rule(math.gcd)
def _common_divisor(*integers: Any) -> Any:
    values = (weak.as_int(as_index(integer)) for integer in integers)
    return wrap(reduce(partial(compute, np.gcd), values, number(0)), Kind.WEAK)


@rule(math.isclose)
def _is_close(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    x, y, relative, absolute = (wrap(_finite(_real(v))) for v in (a, b, rel_tol, abs_tol))
    gap = wrap(_finite(value_of(abs(x - y))))
    is_close = (gap <= relative * np.maximum(abs(x), abs(y))) | (gap <= absolute)
    return wrap(require(value_of(is_close), value_of((relative >= 0) & (absolute >= 0))), Kind.WEAK)


@rule(math.comb)
def _combinations(n: Any, k: Any, /) -> Any:
    count = run_named("combinations", [weak.as_int(as_index(x)) for x in (n, k)], INT64)
    return wrap(require_within(count, 0, weak.LARGEST), Kind.WEAK)


@rule(math.factorial)
def _factorial(n: Any, /) -> Any:
    index = require_within(as_index(n), 0, len(_FACTORIALS) - 1)
    return wrap(weak.as_int(value_of(wrap(value_of(_FACTORIALS))[wrap(index)])), Kind.WEAK)


def _called(function: Any, /, *args: Any) -> Any:
    return pure_call(function, f"math.{function.__name__}", args, {})


# Python has algorithms of its own for these.
for _name in ("dist", "fsum", "gamma", "hypot", "isqrt", "lgamma"):
    RULES[getattr(math, _name)] = partial(_called, getattr(math, _name))
