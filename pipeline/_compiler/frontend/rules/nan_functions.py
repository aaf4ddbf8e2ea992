"""The reductions that skip NaNs."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..tracer import RULES, dtype_of, rule, value_of, wrap
from .conversions import as_array
from .loops import compute, number, require, require_numbers, select
from .reductions import all_of, extreme

rule(np.nanmax)(partial(extreme, np.fmax))
rule(np.nanmin)(partial(extreme, np.fmin))


def _replacing(
    function: Callable[..., Any], fill: float, /, a: Any, *args: Any, **kwargs: Any
) -> Any:
    a = as_array(a)
    return function(np.where(np.isnan(a), fill, a) if a.dtype.kind in "fc" else a, *args, **kwargs)


RULES[np.nansum] = partial(_replacing, np.sum, 0)
RULES[np.nanprod] = partial(_replacing, np.prod, 1)
RULES[np.nancumsum] = partial(_replacing, np.cumsum, 0)
RULES[np.nancumprod] = partial(_replacing, np.cumprod, 1)


def _arg_extreme(
    function: Callable[..., Any],
    fill: float,
    /,
    a: Any,
    axis: Any = None,
    *,
    keepdims: bool = False,
) -> Any:
    require_numbers(dtype_of(a))
    found = value_of(_replacing(function, fill, a, axis, keepdims=keepdims))
    return wrap(require(found, all_of(value_of(np.any(_is_present(a), axis)))))


RULES[np.nanargmax] = partial(_arg_extreme, np.argmax, -np.inf)
RULES[np.nanargmin] = partial(_arg_extreme, np.argmin, np.inf)


def _is_present(a: Any) -> Any:
    return wrap(compute(np.equal, value_of(a), value_of(a)))


@rule(np.nanmean)
def _mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    where = _is_present(a) if dtype_of(a).kind in "fc" else True
    return np.mean(as_array(a), axis, dtype, keepdims=keepdims, where=where)


def _spread(
    function: Callable[..., Any],
    /,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    ddof: int = 0,
    keepdims: bool = False,
) -> Any:
    measure = partial(function, as_array(a), axis, dtype, ddof=ddof, keepdims=keepdims)
    if dtype_of(a).kind != "f":
        return measure()
    spread = value_of(measure(where=_is_present(a)))
    if ddof:
        count = np.sum(as_array(_is_present(a)), axis, keepdims=keepdims)
        spread = select(value_of(count > ddof), spread, number(np.nan, spread.dtype))
    return wrap(spread)


RULES[np.nanvar], RULES[np.nanstd] = partial(_spread, np.var), partial(_spread, np.std)
