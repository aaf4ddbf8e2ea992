"""Casts and copies."""

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from ...._runtime.core import leaves
from ...._types.spec import DType
from ...ir import Op, TensorType, Value
from ...ir.types import Symbol
from ..emit import emit_one
from ..state import Untraceable
from ..tracer import (
    RULES,
    Family,
    Kind,
    Tracer,
    contains_tracer,
    dtype_of,
    family_of,
    is_array,
    is_c_order,
    kind_of,
    maybe_view_of,
    rank_of,
    rule,
    value_of,
    wrap,
)
from . import weak
from .integers import as_index, require_sizes, sizes_of
from .loops import BOOL, COMPLEX_DTYPES, FLOAT64, cast, number, require_numbers
from .memory import is_sure_to_be_contiguous, packed
from .strings import holds_strings
from .time_units import cast_time
from .views import Indexed, contiguous, with_new_axis


def _concatenated_type(*parts: Value, axis: int) -> TensorType:
    by_axis = zip(*[part.dims for part in parts])
    dims: list[Any] = [min(sizes, key=lambda size: isinstance(size, Symbol)) for sizes in by_axis]
    sizes: list[Any] = [part.shape[axis] for part in parts]
    dims[axis] = None if None in sizes else sum(sizes)
    return TensorType(parts[0].dtype, dims)


def _reinterpreted_type(array: Value, dtype: DType) -> TensorType:
    size = None if (last := array.shape[-1]) is None else last * array.dtype.itemsize
    return TensorType(dtype, (*array.dims[:-1], size and size // dtype.itemsize))


_COPY_MODES = {np._CopyMode.ALWAYS: True, np._CopyMode.NEVER: False, np._CopyMode.IF_NEEDED: None}
_CONCATENATE = Op("concatenate", _concatenated_type, ("axis",))
_REINTERPRET = Op("reinterpret", _reinterpreted_type, ("dtype",), is_view=True)
_AS_STRING = Op("bytes_as_string", lambda vector: TensorType(leaves.STRING))


def numeric_dtype(dtype: Any, *, or_complex: bool = False) -> DType:
    resolved: DType = np.dtype(dtype)
    require_numbers(resolved, or_complex=or_complex)
    return resolved


def converted(operand: Any, dtype: DType) -> Value:
    """As `np.array(operand, dtype)`, which checks that a Python number fits."""
    if isinstance(operand, list | tuple | range):
        return _from_sequence(operand, dtype)
    if family_of(operand) is Family.LIST:
        return RULES["list as array"](operand, dtype)  # type: ignore[no-any-return]
    if kind_of(operand) is not Kind.WEAK:
        return cast(value_of(operand), dtype)
    if dtype.kind in "iu" and isinstance(operand, Tracer) and dtype_of(operand).kind == "f":
        operand = wrap(weak.as_int(value_of(operand)), Kind.WEAK)
    return weak.convert(operand, dtype)


def assigned(operand: Any, dtype: DType) -> Value:
    """Converts as item assignment does, which also checks that a NumPy scalar fits."""
    if dtype.hasobject and not holds_strings(operand):
        raise Untraceable("putting something other than bytes in an array of strings")
    if not is_array(operand) and not rank_of(operand) and dtype_of(operand) == dtype:
        return value_of(operand)
    if dtype.kind in "iu" and kind_of(operand) is Kind.SCALAR:
        operand = operand.item()
    return converted(operand, dtype)


def as_mask(where: Any) -> Value:
    """A `where` argument."""
    if (mask := value_of(where)).dtype != BOOL:
        raise Untraceable(f"a `where` of {mask.dtype}; make it of bools")
    return mask


def concatenated(values: Sequence[Value], axis: int) -> Value:
    """The values must have one dtype, and `axis` must be in range."""
    if len({value.rank for value in values}) > 1:
        raise ValueError("all the input arrays must have the same number of dimensions")
    for at, sizes in enumerate(zip(*(value.shape for value in values))):
        if at != axis and len(set(sizes) - {None}) > 1:
            raise ValueError("all the input arrays' other dimensions must match exactly")
    return emit_one(_CONCATENATE, *values, axis=axis)


def stacked(values: Sequence[Value], axis: int = 0) -> Value:
    if len({value.rank for value in values}) > 1:
        raise ValueError("all input arrays must have the same shape")
    parts = [with_new_axis(value, axis) for value in values]
    return parts[0] if len(parts) == 1 and not values[0].rank else concatenated(parts, axis)


def _dtypes_in(operand: Any) -> list[DType]:
    if isinstance(operand, list | tuple):
        return [dtype for item in operand for dtype in _dtypes_in(item)]
    return [dtype_of(operand)]


def _from_sequence(items: Any, dtype: DType | None = None) -> Value:
    if not contains_tracer(items):
        return value_of(np.array(items, dtype))
    if dtype is None:
        require_numbers(*(found := _dtypes_in(items)), or_complex=True)
        dtype = reduce(np.promote_types, found)
    return stacked([assigned(item, dtype) for item in items])


@rule("__list__")
def _list_as_array(items: Any) -> Value:
    """A list that is an operand or a result. Its strings stay `bytes`, as a leaf's do."""
    if all(dtype.hasobject for dtype in _dtypes_in(items)):
        return stacked(list(map(value_of, items)))
    return _from_sequence(items)


@rule("astype")
def _astype(
    array: Any, dtype: Any, order: str = "K", casting: Any = "unsafe", *, copy: bool = True
) -> Any:
    if order == "F":
        return _astype(array.T, dtype, "C", casting, copy=copy).T
    if order not in ("K", "C"):
        raise Untraceable("`astype` in this order")
    if not np.can_cast(dtype_of(array), dtype, casting):
        raise TypeError(f"cannot cast {dtype_of(array)} to {dtype}")
    if not copy and dtype_of(array) == dtype:
        return as_array(array, order=order) if is_array(array) else array
    value, wanted = value_of(array), np.dtype(dtype)
    if {value.dtype.kind, wanted.kind} & {"m", "M"}:
        value = cast_time(value, wanted)
    else:
        value = cast(value, numeric_dtype(wanted, or_complex=True))
    return (in_c_order if order == "C" else wrap)(value, kind_of(array))


rule(np.astype)(lambda x, dtype, /, *, copy=True: _astype(x, dtype, copy=copy))


def in_c_order(value: Value, kind: Kind = Kind.ARRAY) -> Any:
    """Wraps a new array that NumPy always lays out in C order."""
    result = wrap(value, kind)
    if isinstance(result, Tracer):
        result._traced_storage.is_c_order = True
    return result


@rule("copy")
def _copy(array: Any, order: str = "C") -> Any:
    return _array(array, order=order) if is_array(array) else array


rule(np.copy)(lambda a, order="K": _array(a, order=order))


def _new_array(operand: Any, dtype: Any) -> Value:
    if dtype is not None and family_of(operand) is Family.LIST:
        return converted(operand, numeric_dtype(dtype, or_complex=True))
    if not (is_array(operand) and isinstance(operand, Tracer)) and any(
        found.hasobject for found in _dtypes_in(operand)
    ):
        raise Untraceable("an array of NumPy's fixed-width strings")
    if dtype is not None:
        return converted(operand, numeric_dtype(dtype, or_complex=True))
    return _from_sequence(operand) if isinstance(operand, list | tuple) else value_of(operand)


@rule(np.array)
def _array(
    operand: Any, /, dtype: Any = None, *, copy: Any = True, order: Any = "K", ndmin: int = 0
) -> Any:
    if order == "F" and isinstance(operand, Tracer) and rank_of(operand) >= max(2, ndmin):
        return _array(operand.T, dtype, copy=copy, order="C").T
    copy = _COPY_MODES.get(copy, copy)
    if order not in (None, "K", "C") and (
        order not in ("A", "F") or max(rank_of(operand), ndmin) > 1
    ):
        raise Untraceable(f"an array in the order {order!r}")
    is_packed = order not in (None, "K")
    fits = isinstance(operand, Tracer) and is_array(operand)
    fits = fits and (dtype is None or dtype_of(operand) == dtype)
    is_itself = fits and (not is_packed or is_sure_to_be_contiguous(operand))
    if copy not in (True, None) and not is_itself:
        raise Untraceable("`copy=False` where NumPy may have to copy; use `copy=None`")
    if copy or not fits:
        array = (in_c_order if is_packed else wrap)(_new_array(operand, dtype), Kind.ARRAY)
    else:
        array = operand if is_itself else packed(operand, value_of(operand))
    return array[(*[None] * (ndmin - rank_of(array)), ...)] if ndmin > rank_of(array) else array


@rule(np.asarray, np.asanyarray)
def as_array(a: Any, dtype: Any = None, order: Any = None, *, copy: Any = None) -> Any:
    return _array(a, dtype, copy=copy, order=order)


rule(np.ascontiguousarray)(lambda a, dtype=None: _array(a, dtype, copy=None, order="C", ndmin=1))
rule(np.asfortranarray)(lambda a, dtype=None: _array(a, dtype, copy=None, order="F", ndmin=1))


def _scalar_type(dtype: DType, operand: Any) -> Any:
    """`np.float32(x)` and its like."""
    result = as_array(operand, dtype)
    value = value_of(result)
    return result if value.shape else wrap(value)


for _dtype in (*leaves.NUMERIC_DTYPES, *COMPLEX_DTYPES):
    RULES[_dtype.type] = partial(_scalar_type, _dtype)


def promotion_sample(operand: Any) -> Any:
    """What stands for the operand in `np.result_type`: a Python number, or a dtype."""
    if type(operand) is complex:
        return operand
    dtype = dtype_of(operand)
    return dtype.type().item() if kind_of(operand) is Kind.WEAK else dtype


def promoted(*operands: Any, or_complex: bool = False) -> list[Value]:
    """The operands in their common dtype, with Python numbers adapting."""
    require_numbers(*map(dtype_of, operands), or_complex=or_complex)
    dtype = np.result_type(*map(promotion_sample, operands))
    return [
        weak.convert(x, dtype) if kind_of(x) is Kind.WEAK else cast(value_of(x), dtype)
        for x in operands
    ]


def reinterpreted(value: Value, dtype: DType) -> Value:
    """The same bytes as another dtype, along the last axis."""
    require_numbers(value.dtype, dtype)
    if dtype == value.dtype:
        return value
    if dtype == BOOL:
        raise Untraceable("reading bytes as bools")
    return emit_one(_REINTERPRET, contiguous(value), dtype=dtype)


@rule("view")
def _view(array: Any, dtype: Any = np.ndarray) -> Any:
    if dtype is np.ndarray and is_array(array):
        return array[...]
    value, wanted = value_of(array), numeric_dtype(dtype)
    if not value.shape or not (is_c_order(array) or wanted.itemsize == array.itemsize):
        raise Untraceable("`.view` of a scalar, or of an array that may not be contiguous")
    return maybe_view_of(array, reinterpreted(value, wanted))


def only_value(array: Value) -> Value:
    """Rows in which the array has more values, or none, are left to Python."""
    zero = require_sizes(number(0), sizes_of(array), [number(1)] * array.rank)
    return Indexed((zero,) * array.rank).get(array)


@rule("tobytes")
def _to_bytes(array: Any, order: str = "C") -> Any:
    require_numbers(dtype_of(array), or_complex=True)
    return wrap(emit_one(_AS_STRING, contiguous(value_of(array.flatten(order)))))


@rule("item")
def _item(array: Any, /, *index: Any) -> Any:
    index = index[0] if len(index) == 1 and isinstance(index[0], tuple) else index
    if index:
        places = tuple(wrap(as_index(at)) for at in index)
        array = (array.flatten() if len(index) == 1 else array)[places]
    value = only_value(value_of(array))
    require_numbers(value.dtype)
    kind = value.dtype.kind
    return wrap(
        weak.as_int(value) if kind in "iu" else cast(value, BOOL if kind == "b" else FLOAT64),
        Kind.WEAK,
    )
