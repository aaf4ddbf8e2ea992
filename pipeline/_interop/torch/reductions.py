"""Reductions, sorting and products. Sums of floats are added in NumPy's order, and not torch's."""

from functools import partial
from typing import Any

import numpy as np

from ..._compiler.frontend.arguments import checked
from ..._compiler.frontend.rules.loops import BOOL, FLOAT16, INT64
from ..._compiler.frontend.state import Untraceable
from .creation import cast_to, dtype_or
from .sizes import ValuesAndIndices
from .tensors import (
    METHODS,
    TensorProxy,
    array_of,
    dtype_in,
    function_and_method,
    method,
    tensor_of,
)


def _axes(dim: Any) -> Any:
    if isinstance(dim, list | tuple):
        return tuple(dim) or None
    if dim is not None and type(dim) is not int:
        raise Untraceable("a `dim` that is not a constant integer")
    return dim


def _summands(tensor: Any, dtype: Any) -> Any:
    own = dtype_in(tensor)
    if (wanted := dtype_or(dtype, own if own.kind == "f" else INT64)) in (BOOL, FLOAT16):
        raise Untraceable(f"a sum in {wanted}")
    return array_of(cast_to(tensor, wanted))


def _floats(tensor: Any, dtype: Any = None) -> Any:
    if (array := _summands(tensor, dtype)).dtype.kind != "f":
        raise TypeError("torch needs floats for this")
    return array


def _total(
    reduction: Any, tensor: Any, dim: Any = None, keepdim: bool = False, *, dtype: Any = None
) -> TensorProxy:
    array = (_floats if reduction is np.mean else _summands)(tensor, dtype)
    # NumPy adds along an outer axis one by one, and so would lose more than torch does.
    wide = array.astype(np.float64) if array.dtype.kind == "f" else array
    return tensor_of(reduction(wide, _axes(dim), keepdims=keepdim).astype(array.dtype))


def _spread(
    reduction: Any,
    tensor: Any,
    dim: Any = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: int = 1,
) -> TensorProxy:
    array, lost = _floats(tensor), correction if unbiased else 0
    result = reduction(array.astype(np.float64), _axes(dim), ddof=lost, keepdims=keepdim)
    result = checked(result, array.size > lost * result.size, "too few values")  # torch warns
    return tensor_of(result.astype(array.dtype))


def _plain(reduction: Any, tensor: Any, dim: Any = None, keepdim: bool = False) -> TensorProxy:
    array = array_of(tensor)
    if array.dtype == BOOL and reduction in (np.argmax, np.argmin):
        raise TypeError("torch finds no position among bools")
    result = reduction(array, _axes(dim), keepdims=keepdim)
    keeps_dtype = array.dtype == np.uint8 and reduction in (np.any, np.all)
    return tensor_of(result.astype(np.uint8) if keeps_dtype else result)


def _extreme(name: str, tensor: Any, dim: Any = None, keepdim: bool = False) -> Any:
    if isinstance(dim, TensorProxy):
        return METHODS[f"{name}imum"](tensor, dim)
    values = METHODS[f"a{name}"](tensor, dim, keepdim)
    if dim is None:
        return values
    return ValuesAndIndices(name, values, METHODS[f"arg{name}"](tensor, dim, keepdim))


for _name in ("sum", "prod", "mean"):
    function_and_method(_name)(partial(_total, getattr(np, _name)))
for _name in ("std", "var"):
    function_and_method(_name)(partial(_spread, getattr(np, _name)))
for _name in ("amax", "amin", "argmax", "argmin", "any", "all"):
    function_and_method(_name)(partial(_plain, getattr(np, _name)))
for _name in ("max", "min"):
    function_and_method(_name)(partial(_extreme, _name))


@function_and_method("cumsum")
def _cumsum(tensor: Any, dim: int, *, dtype: Any = None) -> TensorProxy:
    array = _summands(tensor, dtype)
    wide = array.astype(np.float64) if array.dtype.kind == "f" else array
    return tensor_of(np.cumsum(wide, _axes(dim) + 0).astype(array.dtype))


@function_and_method("softmax")
def _softmax(tensor: Any, dim: int) -> TensorProxy:
    array, axis = _floats(tensor), _axes(dim) + 0
    powers = np.exp(array - array.max(axis, keepdims=True))
    return tensor_of(powers / powers.sum(axis, keepdims=True))


@method("__matmul__")
@function_and_method("matmul")
def _matmul(left: Any, other: Any) -> TensorProxy:
    if dtype_in(left) != dtype_in(other) or dtype_in(left) in (BOOL, FLOAT16):
        raise Untraceable("a product of tensors of these dtypes")
    return tensor_of(array_of(left) @ array_of(other))
