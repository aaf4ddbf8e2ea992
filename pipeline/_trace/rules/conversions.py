"""Casts, copies and `np.where`."""

from functools import partial
from typing import Any

import numpy as np

from ..._compile.ir import Value
from ..._runtime import leaves
from ..._spec import DType
from ..state import Untraceable
from ..tracer import RULES, Kind, Tracer, dtype_of, kind_of, rule, value_of, wrap
from . import weak
from .arithmetic import settle_dtypes
from .loops import BOOL, FLOAT64, cast, require_numbers, select


def numeric_dtype(dtype: Any) -> DType:
    resolved: DType = np.dtype(dtype)
    require_numbers(resolved)
    return resolved


def converted(operand: Any, dtype: DType) -> Value:
    """As `np.array(operand, dtype)`, which checks that a Python number fits."""
    if kind_of(operand) is not Kind.WEAK:
        return cast(value_of(operand), dtype)
    if dtype.kind in "iu" and isinstance(operand, Tracer) and dtype_of(operand).kind == "f":
        operand = wrap(weak.as_int(value_of(operand)), Kind.WEAK)
    return weak.convert(operand, dtype)


@rule("astype", np.astype)
def _astype(array: Any, dtype: Any, *, copy: bool = True) -> Any:
    if not copy and dtype_of(array) == dtype:
        return array
    return wrap(cast(value_of(array), numeric_dtype(dtype)), kind_of(array))


@rule("copy")
def _copy(array: Any) -> Any:
    return wrap(value_of(array), kind_of(array))


@rule(np.array, np.copy)
def _array(operand: Any, dtype: Any = None) -> Any:
    if isinstance(operand, list | tuple):
        if np.stack not in RULES:
            raise Untraceable("a list of traced values")
        rows = [_array(item, dtype) for item in operand]
        return RULES[np.stack](rows) if rows else wrap(value_of(np.array([], dtype)))
    if kind_of(operand) is Kind.STRING:
        raise Untraceable("an array of NumPy's fixed-width strings")
    value = value_of(operand) if dtype is None else converted(operand, numeric_dtype(dtype))
    return wrap(value, Kind.ARRAY)


@rule(np.asarray, np.asanyarray)
def _as_array(operand: Any, dtype: Any = None) -> Any:
    is_array = isinstance(operand, Tracer) and kind_of(operand) is Kind.ARRAY
    if is_array and (dtype is None or dtype_of(operand) == dtype):
        return operand
    return _array(operand, dtype)


def _scalar_type(dtype: DType, operand: Any) -> Any:
    """`np.float32(x)` and its like."""
    result = _as_array(operand, dtype)
    value = value_of(result)
    return result if value.form.shape else wrap(value)


for _dtype in leaves.NUMERIC_DTYPES:
    RULES[_dtype.type] = partial(_scalar_type, _dtype)


def promoted(*operands: Any) -> list[Value]:
    """Two operands in their common dtype, with Python numbers adapting."""
    return settle_dtypes(np.maximum, operands)[0]


@rule(np.where)
def _where(condition: Any, yes: Any, no: Any) -> Any:
    return wrap(select(cast(value_of(condition), BOOL), *promoted(yes, no)), Kind.ARRAY)


@rule("item")
def _item(array: Any) -> Any:
    value = value_of(array)
    if value.form.shape:
        raise Untraceable("`.item()` of an array")
    require_numbers(value.form.dtype)
    kind = value.form.dtype.kind
    return wrap(
        weak.as_int(value) if kind in "iu" else cast(value, BOOL if kind == "b" else FLOAT64),
        Kind.WEAK,
    )
