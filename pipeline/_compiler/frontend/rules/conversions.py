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
from .loops import BOOL, FLOAT64, cast, require_numbers
from .strings import holds_strings
from .time_units import cast_time
from .views import contiguous, with_new_axis


def _concatenated_type(*parts: Value, axis: int) -> TensorType:
    by_axis = zip(*[part.dims for part in parts])
    dims: list[Any] = [min(sizes, key=lambda size: isinstance(size, Symbol)) for sizes in by_axis]
    sizes: list[Any] = [part.shape[axis] for part in parts]
    dims[axis] = None if None in sizes else sum(sizes)
    return TensorType(parts[0].dtype, dims)


def _reinterpreted_type(array: Value, dtype: DType) -> TensorType:
    size = None if (last := array.shape[-1]) is None else last * array.dtype.itemsize
    return TensorType(dtype, (*array.dims[:-1], size and size // dtype.itemsize))


_CONCATENATE = Op("concatenate", _concatenated_type, ("axis",))
_REINTERPRET = Op("reinterpret", _reinterpreted_type, ("dtype",))


def numeric_dtype(dtype: Any) -> DType:
    resolved: DType = np.dtype(dtype)
    require_numbers(resolved)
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
    return concatenated([with_new_axis(value, axis) for value in values], axis)


def _dtypes_in(operand: Any) -> list[DType]:
    if isinstance(operand, list | tuple):
        return [dtype for item in operand for dtype in _dtypes_in(item)]
    return [dtype_of(operand)]


def _from_sequence(items: Any, dtype: DType | None = None) -> Value:
    if not contains_tracer(items):
        return value_of(np.array(items, dtype))
    if dtype is None:
        require_numbers(*(found := _dtypes_in(items)))
        dtype = reduce(np.promote_types, found)
    return stacked([assigned(item, dtype) for item in items])


@rule("__list__")
def _list_as_array(items: Any) -> Value:
    """A list that is an operand or a result. Its strings stay `bytes`, as a leaf's do."""
    if all(dtype.hasobject for dtype in _dtypes_in(items)):
        return stacked(list(map(value_of, items)))
    return _from_sequence(items)


@rule("astype")
def _astype(array: Any, dtype: Any, order: str = "K", *, copy: bool = True) -> Any:
    if order != "K" and not (order == "C" and copy):
        raise Untraceable("`astype` in this order")
    if not copy and dtype_of(array) == dtype:
        return array
    value, wanted = value_of(array), np.dtype(dtype)
    if {value.dtype.kind, wanted.kind} & {"m", "M"}:
        value = cast_time(value, wanted)
    else:
        value = cast(value, numeric_dtype(wanted))
    return (in_c_order if order == "C" else wrap)(value, kind_of(array))


rule(np.astype)(lambda x, dtype, /, *, copy=True: _astype(x, dtype, copy=copy))


def in_c_order(value: Value, kind: Kind = Kind.ARRAY) -> Any:
    """Wraps a new array that NumPy always lays out in C order."""
    result = wrap(value, kind)
    if isinstance(result, Tracer):
        result._traced_storage.is_c_order = True
    return result


rule("copy")(lambda array: in_c_order(value_of(array), kind_of(array)))
rule(np.copy)(lambda a: _new_array(a))


@rule(np.array)
def _new_array(operand: Any, dtype: Any = None, *, copy: bool | None = True) -> Any:
    if copy is not True:
        raise Untraceable("`np.array` that may not copy; use `np.asarray`")
    is_sequence = isinstance(operand, list | tuple)
    if not (is_array(operand) and isinstance(operand, Tracer)) and any(
        found.hasobject for found in _dtypes_in(operand)
    ):
        raise Untraceable("an array of NumPy's fixed-width strings")
    if dtype is not None:
        return wrap(converted(operand, numeric_dtype(dtype)), Kind.ARRAY)
    return wrap(_from_sequence(operand) if is_sequence else value_of(operand), Kind.ARRAY)


@rule(np.asarray, np.asanyarray)
def as_array(a: Any, dtype: Any = None) -> Any:
    if isinstance(a, Tracer) and is_array(a) and (dtype is None or dtype_of(a) == dtype):
        return a
    return _new_array(a, dtype)


@rule(np.ascontiguousarray)
def _as_contiguous(a: Any, dtype: Any = None) -> Any:
    array = as_array(a, dtype)
    array = array if value_of(array).shape else array[None]
    if array._traced_storage is not getattr(a, "_traced_storage", None):
        return in_c_order(value_of(array))
    return array if is_c_order(array) else maybe_view_of(array, value_of(array))


def _scalar_type(dtype: DType, operand: Any) -> Any:
    """`np.float32(x)` and its like."""
    result = as_array(operand, dtype)
    value = value_of(result)
    return result if value.shape else wrap(value)


for _dtype in leaves.NUMERIC_DTYPES:
    RULES[_dtype.type] = partial(_scalar_type, _dtype)


def promoted(*operands: Any) -> list[Value]:
    """The operands in their common dtype, with Python numbers adapting."""
    require_numbers(*map(dtype_of, operands))
    samples = (
        dtype_of(x).type().item() if kind_of(x) is Kind.WEAK else dtype_of(x) for x in operands
    )
    dtype = np.result_type(*samples)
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
def _view(array: Any, dtype: Any) -> Any:
    value, wanted = value_of(array), numeric_dtype(dtype)
    if not value.shape or not (is_c_order(array) or wanted.itemsize == array.itemsize):
        raise Untraceable("`.view` of a scalar, or of an array that may not be contiguous")
    return maybe_view_of(array, reinterpreted(value, wanted))


@rule("item")
def _item(array: Any) -> Any:
    value = value_of(array)
    if set(value.shape) - {1}:
        raise Untraceable("`.item()` of an array")
    require_numbers(value.dtype)
    value, kind = value_of(array[(0,) * value.rank]), value.dtype.kind
    return wrap(
        weak.as_int(value) if kind in "iu" else cast(value, BOOL if kind == "b" else FLOAT64),
        Kind.WEAK,
    )
