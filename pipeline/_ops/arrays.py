"""Argument checks that the numeric ops share."""

from typing import Any

import numpy as np

from .._compiler.frontend.emit import as_operand
from .._compiler.frontend.rules.indexing import count_up
from .._compiler.frontend.rules.loops import FLOAT32
from .._compiler.frontend.rules.views import contiguous
from .._compiler.frontend.state import current_path
from .._compiler.frontend.tracer import Kind, Tracer, dtype_of, shape_of, value_of, wrap
from .._runtime.core import leaves


def as_numbers(name: str, value: Any) -> Any:
    """An array; while tracing, always a traced one, so that traced values can index it."""
    array = as_operand(value, name)
    if leaves.kind_of(dtype := dtype_of(array)) >= leaves.RAW:
        hint = "; decode it first" if dtype.hasobject else ""
        raise TypeError(f"{name} must hold real numbers, got {dtype}{hint}")
    return array if current_path() is None else wrap(value_of(array), Kind.ARRAY)


def as_scalar(name: str, value: Any, dtype: Any = FLOAT32) -> Any:
    number = as_numbers(name, value)
    if shape_of(number):
        raise ValueError(f"{name} must be one number, got shape {shape_of(number)}")
    return number.astype(dtype)[()]


def packed(array: Any) -> Any:
    """The array in C order, for a kernel that needs that."""
    if isinstance(array, Tracer):
        return wrap(contiguous(value_of(array)), Kind.ARRAY)
    return np.asarray(array, order="C")


def numbers_below(count: Any) -> Any:
    """`np.arange`, which cannot itself tell that its argument is traced."""
    return wrap(count_up(value_of(count))) if isinstance(count, Tracer) else np.arange(count)
