"""Elementwise functions that NumPy builds out of its ufuncs."""

from functools import cache
from typing import Any

import numpy as np

from ..state import Untraceable
from ..tracer import Kind, dtype_of, is_array, maybe_view_of, rank_of, rule, value_of, wrap
from .axes import normalize_axis_index
from .conversions import as_array, converted, promoted
from .loops import BOOL, CLIP, FLOAT64, cast, compute, number, require_numbers, run_ufunc, select
from .python_numbers import MOST_DECIMALS
from .views import Slice, along
from .writes import overwrite

_ABSENT = object()
#: Its loop is vectorised for scalar bounds, and those of `maximum` and `minimum` for arrays.


@cache
def _ignores_wide_bounds() -> bool:
    """NumPy 2.0 raises for a bound that the array's dtype cannot hold."""
    try:
        return bool(np.clip(np.ones(1, np.uint8), -1, 256))
    except OverflowError:
        return False


@rule("clip")
def _clip_method(a: Any, min: Any = None, max: Any = None, out: Any = None) -> Any:
    bounds = {u: bound for u, bound in ((np.maximum, min), (np.minimum, max)) if bound is not None}
    if dtype_of(a).kind in "iu" and _ignores_wide_bounds():
        own = np.iinfo(dtype_of(a))
        is_wide = {
            np.maximum: type(min) is int and min <= own.min,
            np.minimum: type(max) is int and max >= own.max,
        }
        bounds = {ufunc: bound for ufunc, bound in bounds.items() if not is_wide[ufunc]}
    if min is None and max is None and not _ignores_wide_bounds():
        raise ValueError("One of max or min must be given")
    value, *limits = promoted(as_array(a), *bounds.values())
    if len(limits) == 2 and not any(limit.shape for limit in limits):
        value = run_ufunc(CLIP, [value, *limits], (value.dtype,) * 4)
    else:
        for ufunc, limit in zip(bounds, limits):
            value = compute(ufunc, value, limit)
    if out is None:
        return wrap(value)
    overwrite(out, value)
    return out


@rule(np.clip)
def _clip(a: Any, *args: Any, out: Any = None, **bounds: Any) -> Any:
    zeros: Any = dict.fromkeys(bounds, 0)
    np.clip(0, *[0] * len(args[:2]), **zeros)  # it raises unless this version takes these names
    named = {name.removeprefix("a_"): bound for name, bound in bounds.items()}
    return _clip_method(a, *args, **named, **({} if out is None else {"out": out}))


@rule(np.round, np.around, "round")
def _round(a: Any, decimals: int = 0) -> Any:
    value = value_of(a)
    kind = value.dtype.kind
    is_usual = isinstance(decimals, int | np.integer) and abs(int(decimals)) <= MOST_DECIMALS
    if not is_usual or kind not in "iuf":
        raise Untraceable(f"rounding {value.dtype} to these decimals")
    decimals = int(decimals)
    if kind != "f" and decimals < 0:
        return _round(wrap(cast(value, FLOAT64)), decimals).astype(value.dtype)
    if kind != "f":
        return maybe_view_of(a, value) if value.shape else wrap(value)
    if not decimals:
        return wrap(compute(np.rint, value))
    there, back = (np.multiply, np.true_divide)[:: 1 if decimals > 0 else -1]
    scale = 10.0 ** abs(decimals)
    return wrap(compute(back, compute(np.rint, compute(there, value, scale)), scale))


@rule(np.nan_to_num)
def _nan_to_num(
    x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    if not copy:
        if not rank_of(x):
            raise Untraceable("`nan_to_num` of a number, with `copy=False`")
        overwrite(x, value_of(_nan_to_num(x, True, nan, posinf, neginf)))
        return x
    value = result = value_of(x)
    require_numbers(dtype := value.dtype)
    if dtype.kind != "f":
        return wrap(value)
    if any(is_array(given) for given in (nan, posinf, neginf) if given is not None):
        raise Untraceable("`nan_to_num` with arrays to put in")
    limits = np.finfo(dtype)
    for found, replacement in (
        (compute(np.isnan, value), nan),
        (compute(np.equal, value, np.inf), limits.max if posinf is None else posinf),
        (compute(np.equal, value, -np.inf), limits.min if neginf is None else neginf),
    ):
        result = select(found, converted(replacement, dtype), result)
    return wrap(result)


@rule(np.diff)
def _diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = _ABSENT, append: Any = _ABSENT) -> Any:
    value, rank = value_of(a), rank_of(a)
    if type(n) is not int or n < 1:
        raise Untraceable("`diff` whose order is not a positive constant")
    at = normalize_axis_index(axis, rank)
    if prepend is not _ABSENT or append is not _ABSENT:
        edge = [1 if own == at else size for own, size in enumerate(as_array(a).shape)]
        parts = [as_array(part) for part in (prepend, a, append) if part is not _ABSENT]
        parts = [part if part.ndim else np.broadcast_to(part, edge) for part in parts]
        value = value_of(np.concatenate(parts, at))
    later, earlier = along(at, Slice(number(1)), rank), along(at, Slice(None, number(-1)), rank)
    for _ in range(n):
        ufunc = np.not_equal if value.dtype == BOOL else np.subtract
        value = compute(ufunc, later.get(value), earlier.get(value))
    return wrap(value, Kind.ARRAY)


@rule(np.ediff1d)
def _consecutive_differences(ary: Any) -> Any:
    flat = as_array(ary).flatten()
    return flat[1:] - flat[:-1]


@rule(np.sinc)
def _sinc(x: Any) -> Any:
    if dtype_of(x).kind == "c" or dtype_of(x) == np.float16:
        raise Untraceable(f"`sinc` of {dtype_of(x)}")
    angles = np.pi * as_array(x)
    return wrap(value_of(np.where(angles == 0, 1, np.sin(angles) / angles)))


@rule(np.polyval)
def _polyval(p: Any, x: Any) -> Any:
    x = as_array(x)
    result = np.zeros_like(x)
    for coefficient in as_array(p):
        result = result * x + coefficient
    return result
