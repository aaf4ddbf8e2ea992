"""A tensor's shape, its indexing, and the operations that rearrange or join tensors."""

import operator
from functools import partial, reduce
from typing import Any

import numpy as np

from ..._compiler.frontend.arguments import checked
from ..._compiler.frontend.rules.axes import normalize_axis_index
from ..._compiler.frontend.rules.conversions import in_c_order
from ..._compiler.frontend.rules.integers import as_index
from ..._compiler.frontend.rules.loops import BOOL, INT64
from ..._compiler.frontend.rules.memory import is_sure_to_be_contiguous, packed
from ..._compiler.frontend.rules.pure_calls import is_traced_array
from ..._compiler.frontend.rules.writes import may_share_memory
from ..._compiler.frontend.state import Untraceable
from ..._compiler.frontend.tracer import Kind, dtype_of, is_array, shape_of, value_of, wrap
from .arithmetic import element_of
from .creation import cast_to
from .dtypes import promote
from .sizes import SizeProxy, sizes_from
from .tensors import (
    TensorProxy,
    array_of,
    attribute,
    dtype_in,
    function,
    function_and_method,
    method,
    tensor_of,
)

attribute("shape")(lambda tensor: SizeProxy(array_of(tensor).shape))
attribute("ndim")(method("dim", "ndimension")(lambda tensor: array_of(tensor).ndim))
function_and_method("numel")(method("nelement")(lambda tensor: array_of(tensor).size))
method("size")(lambda tensor, dim=None: tensor.shape if dim is None else tensor.shape[dim])


def _integer(given: Any) -> Any:
    return wrap(as_index(given), Kind.WEAK)


def integers_in(given: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(map(_integer, sizes_from(given)))


def _slice(given: slice) -> slice:
    parts = given.start, given.stop, given.step
    start, stop, step = (None if part is None else _integer(part) for part in parts)
    return slice(start, stop, step if step is None else checked(step, step > 0, "a negative step"))


def _entry(entry: Any) -> Any:
    if entry is None or entry is ...:
        return entry
    if isinstance(entry, slice):
        return _slice(entry)
    if isinstance(entry, list) and any(isinstance(x, list | tuple | TensorProxy) for x in entry):
        raise Untraceable("a list of sequences as the index of a tensor")
    array = array_of(entry) if isinstance(entry, TensorProxy) else entry
    if not shape_of(array):
        if dtype_of(array) in (BOOL, np.uint8):
            raise Untraceable("one bool as the index of a tensor")
        return _integer(array)
    if dtype_of(array) not in (BOOL, INT64, np.int32):
        raise Untraceable(f"an index of {dtype_of(array)}")
    return wrap(value_of(array), Kind.ARRAY)


def _is_integer(entry: Any) -> bool:
    return not (entry is None or entry is ... or isinstance(entry, slice) or is_array(entry))


def _indexed(tensor: Any, index: Any) -> tuple[Any, tuple[Any, ...]]:
    """An array, and an index of it that has no integer beside an array.

    torch applies the integers first, while NumPy would broadcast them with the arrays.
    """
    array = array_of(tensor)
    entries = tuple(map(_entry, index if isinstance(index, tuple) else (index,)))
    entries += () if any(entry is ... for entry in entries) else (...,)
    is_advanced = list(map(is_traced_array, entries))
    if not any(is_advanced) or not any(map(_is_integer, entries)):
        return array, entries
    basic: list[Any] = []
    for entry, flag in zip(entries, is_advanced):
        basic += [slice(None)] * (entry.ndim if entry.dtype == BOOL else 1) if flag else [entry]
    kept = ((x, flag) for x, flag in zip(entries, is_advanced) if not _is_integer(x))
    return array[tuple(basic)], tuple(x if flag or x is ... else slice(None) for x, flag in kept)


@method("__getitem__")
def _get_item(tensor: Any, index: Any) -> TensorProxy:
    array, entries = _indexed(tensor, index)
    return tensor_of(array[entries])


@method("__setitem__")
def _set_item(tensor: Any, index: Any, value: Any) -> None:
    array, entries = _indexed(tensor, index)
    if not isinstance(value, TensorProxy):
        array[entries] = element_of(tensor, value)
        return
    source = array_of(value)
    if source.dtype != array.dtype and any(map(is_traced_array, entries)):
        raise TypeError("torch puts only values of the same dtype at an array of indices")
    if may_share_memory(source, array) and value_of(source) != value_of(array[entries]):
        raise Untraceable("copying between tensors that may overlap; `.clone()` the source")
    array[entries] = source.astype(array.dtype)


@method("fill_", "copy_")
def _fill(tensor: Any, value: Any) -> Any:
    _set_item(tensor, ..., value)
    return tensor


method("zero_")(lambda tensor: _fill(tensor, 0))


@function_and_method("reshape")
def _reshape(tensor: Any, *shape: Any) -> TensorProxy:
    sizes = [checked(size, size >= -1, "a negative size") for size in integers_in(shape)]
    return tensor_of(array_of(tensor).reshape(sizes))


@method("view")
def _view(tensor: Any, *shape: Any) -> TensorProxy:
    if not is_sure_to_be_contiguous(array_of(tensor)):
        raise Untraceable("`.view` of a tensor that may not be contiguous; use `.reshape`")
    return _reshape(tensor, *shape)


method("view_as")(lambda tensor, other: _view(tensor, other.shape))
method("reshape_as")(lambda tensor, other: _reshape(tensor, other.shape))


@method("contiguous")
def _contiguous(tensor: Any) -> TensorProxy:
    array = array_of(tensor)
    return tensor if is_sure_to_be_contiguous(array) else tensor_of(packed(array, value_of(array)))


@function_and_method("flatten")
def _flatten(tensor: Any, start_dim: int = 0, end_dim: int = -1) -> TensorProxy:
    shape = array_of(tensor).shape or (1,)
    first, last = (normalize_axis_index(dim, len(shape)) for dim in (start_dim, end_dim))
    merged = reduce(operator.mul, shape[first : last + 1])
    return _reshape(tensor, *shape[:first], merged, *shape[last + 1 :])


@function_and_method("permute")
def _permute(tensor: Any, *given: Any, dims: Any = None) -> TensorProxy:
    return tensor_of(np.transpose(array_of(tensor), integers_in(given or (dims,))))


@function_and_method("transpose", "swapaxes")
def _transpose(tensor: Any, dim0: int, dim1: int) -> TensorProxy:
    return tensor_of(np.swapaxes(array_of(tensor), dim0, dim1))


@attribute("T")
@function_and_method("t")
def _transposed(tensor: Any) -> TensorProxy:
    if array_of(tensor).ndim != 2:
        raise Untraceable("`.T` of a tensor that is not a matrix")
    return _transpose(tensor, 0, 1)


@function_and_method("movedim", "moveaxis")
def _move(tensor: Any, source: Any, destination: Any) -> TensorProxy:
    return tensor_of(np.moveaxis(array_of(tensor), source, destination))


@function_and_method("unsqueeze")
def _unsqueeze(tensor: Any, dim: int) -> TensorProxy:
    return tensor_of(np.expand_dims(array_of(tensor), operator.index(dim)))


@function_and_method("squeeze")
def _squeeze(tensor: Any, dim: int | None = None) -> TensorProxy:
    array = array_of(tensor)
    if dim is None:
        return tensor_of(np.squeeze(array))
    return tensor_of(np.squeeze(array, dim) if array.shape[dim] == 1 else array)


@method("expand")
def _expand(tensor: Any, *sizes: Any) -> TensorProxy:
    array, wanted = array_of(tensor), integers_in(sizes)
    own = (-1,) * (len(wanted) - array.ndim) + array.shape
    shape = [old if type(new) is int and new == -1 else new for old, new in zip(own, wanted)]
    return tensor_of(np.broadcast_to(array, shape))


method("expand_as")(lambda tensor, other: _expand(tensor, other.shape))


@method("repeat")
def _repeat(tensor: Any, *repeats: Any) -> TensorProxy:
    if len(counts := integers_in(repeats)) < array_of(tensor).ndim:
        raise ValueError("there are fewer repeats than axes")
    return _new(np.tile(array_of(tensor), counts))


def _new(array: Any) -> TensorProxy:
    return tensor_of(in_c_order(value_of(array)))


@function_and_method("flip")
def _flip(tensor: Any, *given: Any, dims: Any = None) -> TensorProxy:
    return tensor_of(np.flip(array_of(tensor), integers_in(given or (dims,))).copy(order="K"))


@function_and_method("roll")
def _roll(tensor: Any, shifts: Any, dims: Any = None) -> TensorProxy:
    steps, axes = integers_in((shifts,)), dims if dims is None else integers_in((dims,))
    if len(steps) != len(axes or [0]):
        raise ValueError("there must be a shift for each axis")
    return tensor_of(np.roll(array_of(tensor), steps, axes))


@function_and_method("rot90")
def _rot90(tensor: Any, k: Any = 1, dims: Any = (0, 1)) -> TensorProxy:
    return tensor_of(np.rot90(array_of(tensor), _integer(k), tuple(dims)).copy(order="K"))


def _alike(tensors: Any) -> list[Any]:
    if not isinstance(tensors, list | tuple):
        raise TypeError("torch joins only a list or a tuple of tensors")
    dtype = reduce(promote, map(dtype_in, tensors))
    return [array_of(cast_to(tensor, dtype)) for tensor in tensors]


@function("cat", "concat")
def _cat(tensors: Any, dim: int = 0) -> TensorProxy:
    return tensor_of(np.concatenate(_alike(tensors), operator.index(dim)))


@function("stack")
def _stack(tensors: Any, dim: int = 0) -> TensorProxy:
    return tensor_of(np.stack(_alike(tensors), dim))


@function_and_method("unbind")
def _unbind(tensor: Any, dim: int = 0) -> tuple[Any, ...]:
    return tuple(_move(tensor, dim, 0))


@function_and_method("index_select")
def _index_select(tensor: Any, dim: int, index: Any) -> TensorProxy:
    positions = array_of(index)
    if positions.ndim != 1 or positions.dtype not in (INT64, np.int32):
        raise Untraceable("`index_select` by other than a vector of integers")
    positions = checked(positions, (positions >= 0).all(), "a negative index")
    return tensor_of(np.take(array_of(tensor), positions, operator.index(dim)))


@function_and_method("nonzero")
def _nonzero(tensor: Any, *, as_tuple: bool = False) -> Any:
    found = np.nonzero(array_of(tensor))
    return tuple(map(tensor_of, found)) if as_tuple else tensor_of(np.stack(found).T)


def _triangle(part: Any, tensor: Any, diagonal: int = 0) -> TensorProxy:
    if array_of(tensor).ndim < 2:
        raise ValueError("it needs two axes")
    return tensor_of(part(array_of(tensor), diagonal))


function_and_method("tril")(partial(_triangle, np.tril))
function_and_method("triu")(partial(_triangle, np.triu))
