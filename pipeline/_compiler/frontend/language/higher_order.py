"""NumPy's functions that call a function of the user's, or that are given a stand-in."""

import itertools
import math
from collections.abc import Callable
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from ..calls import call_rule
from ..control.comprehensions import map_items
from ..proxies import Proxy
from ..rules.axes import normalize_axis_index
from ..rules.conversions import as_array, assigned, converted, numeric_dtype
from ..rules.indexing import count_up
from ..rules.integers import as_index
from ..rules.lists import as_list, as_python_numbers
from ..rules.loops import require
from ..state import Untraceable, lose_c_order
from ..tracer import HELD, Kind, dtype_of, opaque_view, rank_of, value_of, wrap


def _array(operand: Any) -> Any:
    return call_rule(np.asarray, operand)


def _apply_along_axis(func1d: Any, axis: Any, arr: Any, *args: Any, **kwargs: Any) -> Any:
    at = normalize_axis_index(axis, rank_of(array := _array(arr)))
    *others, length = (lines := np.moveaxis(array, at, -1)).shape
    count = as_index(math.prod(others))
    lines = opaque_view(value_of(lines.reshape(wrap(count), length)), HELD, backwards=True)

    def apply(line: Any) -> Any:
        result = _array(func1d(lines[line], *args, **kwargs))
        return result if result.ndim else result[()]

    results = as_array(map_items(apply, as_list(count_up(count), Kind.WEAK)))
    results = results.reshape((*others, *results.shape[1:]))
    new = range(len(others), results.ndim)
    lose_c_order()
    moved = np.moveaxis(results, list(new), list(range(at, at + len(new))))
    return opaque_view(value_of(moved), None, backwards=False)


def _call_vectorized(function: Any, otypes: Any, /, *args: Any, **kwargs: Any) -> Any:
    if kwargs or not args or (otypes is not None and len(otypes) != 1):
        raise Untraceable("a vectorized function with keywords, or with several results")
    arrays = np.broadcast_arrays(*map(_array, args))
    vectors = [array.flatten() for array in arrays]
    # NumPy gives its own scalars to the call that finds the dtype, and Python's to the others.
    first = None if otypes else function(*(vector[0] for vector in vectors))
    if isinstance(first, tuple | Proxy):
        raise Untraceable("a vectorized function that does not give one number")
    dtype = numeric_dtype(call_rule(np.result_type, otypes[0]) if otypes else dtype_of(first))

    def apply(*numbers: Any) -> Any:
        if rank_of(result := function(*numbers)):
            raise Untraceable("a vectorized function that does not give one number")
        return wrap(assigned(result, dtype), Kind.SCALAR)

    if not otypes:  # NumPy raises if it has no values to find the dtype by
        vectors[0] = wrap(require(value_of(vectors[0]), value_of(vectors[0].size > 0)))
    lists = (as_list(as_python_numbers(value_of(vector)), Kind.WEAK) for vector in vectors)
    results = wrap(converted(map_items(apply, *lists), dtype))
    if arrays[0].ndim > 1:
        lose_c_order()
    return wrap(value_of(results.reshape(arrays[0].shape)), Kind.ARRAY)


def _vectorize(pyfunc: Any, otypes: Any = None) -> Proxy:
    call = partial(_call_vectorized, pyfunc, None if otypes is None else tuple(otypes))
    return Proxy(None, "a vectorized function", call=call, holds=(pyfunc,))


def _call_captured(vectorized: Any, /, *args: Any, **kwargs: Any) -> Any:
    if vectorized.excluded or vectorized.signature is not None or vectorized.cache:
        raise Untraceable("`np.vectorize` with `excluded`, `signature` or `cache`")
    return _call_vectorized(vectorized.pyfunc, vectorized.otypes, *args, **kwargs)


def _piecewise(x: Any, condlist: Any, funclist: Any, *args: Any, **kw: Any) -> Any:
    x, functions = _array(x), list(funclist)
    masks = [_array(mask).astype(bool) for mask in condlist] if type(condlist) is list else []
    if not masks or not x.ndim or any(mask.ndim != x.ndim for mask in masks):
        raise Untraceable("`piecewise` without an array, and a list of masks of its shape")
    if len(functions) == len(masks) + 1:
        masks.append(~np.stack(masks).any(0))
    result = np.zeros_like(x)
    for mask, function in zip(masks, functions, strict=True):
        is_called = isinstance(function, Proxy | FunctionType | partial)
        result[mask] = function(x[mask], *args, **kw) if is_called else function
    return result


def _indices_of(*shape: Any) -> Any:
    sizes = shape[0] if len(shape) == 1 and isinstance(shape[0], tuple) else shape
    if not all(isinstance(size, int | np.integer) and size >= 0 for size in sizes):
        raise Untraceable("`ndindex` of sizes that depend on the data; loop over each `range`")
    return itertools.product(*map(range, sizes))


def _indexed_by(builder: Any, key: Any) -> Any:
    return call_rule("build by index", key, id(builder._traced_real))


REPLACEMENTS: dict[object, Callable[..., Any]] = {
    np.apply_along_axis: _apply_along_axis,
    np.ndindex: _indices_of,
    np.piecewise: _piecewise,
    np.vectorize: _vectorize,
    np.vectorize.__call__: _call_captured,
    type(np.r_).__getitem__: _indexed_by,
    type(np.mgrid).__getitem__: _indexed_by,
}
