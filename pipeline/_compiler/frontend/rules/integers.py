"""Sizes and indices, as int64 scalars."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...ir import Value, ops
from ..emit import emit_one
from ..proxies import ValueProxy
from ..state import Untraceable
from ..tracer import Tracer, shape_of, value_of
from . import weak
from .loops import INT64, cast, compute, number, require, require_within

_LARGEST_INDEX = 2**62


def as_index(operand: Any) -> Value:
    """An int64, from anything that Python accepts as an index."""
    if isinstance(operand, ValueProxy):
        operand = operand._traced_passed_to(operator.index)
    if not isinstance(operand, Tracer):
        return number(max(-_LARGEST_INDEX, min(operator.index(operand), _LARGEST_INDEX)))
    value = value_of(operand)
    if value.shape or value.dtype.kind not in "iu":
        raise Untraceable(f"a {value.dtype} of shape {value.shape} used as an integer")
    return weak.as_int(value) if value.dtype == np.uint64 else cast(value, INT64)


def as_count(operand: Any) -> Value:
    """As `as_index`. Rows in which it is negative are left to Python."""
    return require_within(as_index(operand), 0, weak.LARGEST)


def as_sizes(shape: Any) -> list[Value]:
    """A `shape` argument, which may be one integer."""
    listed = list(shape) if isinstance(shape, tuple | list) or shape_of(shape) else [shape]
    if any(type(size) is bool for size in listed):
        raise TypeError("a size must be an integer")
    return list(map(as_index, listed))


def _input_of_equal_size(value: Value, from_the_end: int) -> Value | None:
    """Measuring such an input instead leaves `value` with one use, so that it can still fuse."""
    node, dim = value.node, value.dims[from_the_end]
    if not node.op.updates_input and node.op not in (ops.ELEMENTWISE, ops.FLIP_IF):
        return None
    long_enough = (operand for operand in node.inputs if operand.rank >= -from_the_end)
    return next((operand for operand in long_enough if operand.dims[from_the_end] is dim), None)


def size_of(value: Value, axis: int) -> Value:
    if (size := value.shape[axis]) is not None:
        return number(size)
    from_the_end = axis % value.rank - value.rank
    while source := _input_of_equal_size(value, from_the_end):
        value = source
    return emit_one(ops.DIMENSION, value, axis=from_the_end + value.rank)


def sizes_of(value: Value) -> list[Value]:
    return [size_of(value, axis) for axis in range(value.rank)]


def require_sizes(value: Value, sizes: Sequence[Value], wanted: Sequence[Value]) -> Value:
    """Returns `value`. Rows in which the sizes differ from `wanted` are left to Python."""
    if len(sizes) != len(wanted):
        raise ValueError("the ranks differ")
    for size, other in zip(sizes, wanted):
        if size != other:
            value = require(value, compute(np.equal, size, other))
    return value
