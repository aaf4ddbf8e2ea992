"""Comparisons of whole arrays, and within a tolerance."""

from functools import partial
from typing import Any

import numpy as np

from ..tracer import Kind, kind_of, rule, value_of, wrap
from .conversions import as_array
from .loops import compute, require_numbers
from .reductions import all_of


@rule(np.isclose)
def _is_close(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    x, y, rtol, atol = (v if kind_of(v) is Kind.WEAK else as_array(v) for v in (a, b, rtol, atol))
    y = y * 1.0 if kind_of(y) is Kind.WEAK else y.astype(np.result_type(y.dtype, 1.0))
    with np.errstate(all="ignore"):
        close = np.less_equal(abs(x - y), atol + rtol * abs(y)) & np.isfinite(y) | (x == y)
    return close | (np.isnan(x) & np.isnan(y)) if equal_nan else close


@rule(np.allclose)
def _all_close(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    return wrap(all_of(value_of(_is_close(a, b, rtol, atol, equal_nan))), Kind.WEAK)


@rule(np.array_equal)
def _array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> Any:
    x, y = as_array(a1), as_array(a2)
    if x.ndim != y.ndim:
        return False
    same_sizes = [own == other for own, other in zip(x.shape, y.shape)]
    if any(same is False for same in same_sizes):
        return False
    common = (*(slice(np.minimum(own, other)) for own, other in zip(x.shape, y.shape)), ...)
    x, y = x[common], y[common]
    equal = all_of(value_of((x == y) | (np.isnan(x) & np.isnan(y)) if equal_nan else x == y))
    for same in same_sizes:
        equal = compute(np.logical_and, equal, value_of(same))
    return wrap(equal, Kind.WEAK)


def _is_infinite(infinity: float, /, x: Any) -> Any:
    require_numbers((x := as_array(x)).dtype)
    return x == infinity if x.dtype.kind == "f" else np.isinf(x)


rule(np.isposinf)(partial(_is_infinite, np.inf))
rule(np.isneginf)(partial(_is_infinite, -np.inf))
