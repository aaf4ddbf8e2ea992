"""Sizes and indices, as int64 scalars."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ... import ir
from ...ir import SIZE, Value
from ..emit import emit_one
from ..state import Untraceable
from ..tracer import Tracer, shape_of, value_of
from . import weak
from .loops import INT64, cast, compute, number, require, require_within

_FAR = 2**62


def as_index(operand: Any) -> Value:
    """For whatever Python would accept as an integer."""
    if not isinstance(operand, Tracer):
        return number(max(-_FAR, min(operator.index(operand), _FAR)))
    value = value_of(operand)
    if value.form.shape or value.form.dtype.kind not in "iu":
        raise Untraceable(f"a {value.form.dtype} of shape {value.form.shape} used as an integer")
    return weak.as_int(value) if value.form.dtype == np.uint64 else cast(value, INT64)


def as_count(operand: Any) -> Value:
    """The same, for the rows in which it is not negative."""
    return require_within(as_index(operand), 0, weak.LARGEST)


def as_sizes(shape: Any) -> list[Value]:
    """A `shape` argument, which may be one integer."""
    listed = list(shape) if isinstance(shape, tuple | list) or shape_of(shape) else [shape]
    if any(type(size) is bool for size in listed):
        raise TypeError("a size must be an integer")
    return list(map(as_index, listed))


def known(value: Value) -> int | None:
    return None if value.array is None else int(value.array)


def _source_of_size(value: Value, from_the_end: int) -> Value | None:
    """An input that has the same size. Asking it keeps the work on `value` free to fuse."""
    if value.node.op.edits or value.node.op is ir.FLIP_IF:
        return value.node.inputs[0]
    operands = value.node.inputs if value.node.op is ir.ELEMENTWISE else ()
    padded = ((operand, (1,) * -from_the_end + operand.form.shape) for operand in operands)
    sources = {operand for operand, shape in padded if shape[from_the_end] != 1}
    return sources.pop() if len(sources) == 1 else None


def size_of(value: Value, axis: int) -> Value:
    if (size := value.form.shape[axis]) is not None:
        return number(size)
    from_the_end = axis % len(value.form.shape) - len(value.form.shape)
    while source := _source_of_size(value, from_the_end):
        value = source
    return emit_one(ir.DIMENSION, [value], [from_the_end + len(value.form.shape)], SIZE)


def sizes_of(value: Value) -> list[Value]:
    return [size_of(value, axis) for axis in range(len(value.form.shape))]


def require_sizes(value: Value, sizes: Sequence[Value], wanted: Sequence[Value]) -> Value:
    """`value`, for the rows in which the two lists are equal."""
    if len(sizes) != len(wanted):
        raise ValueError("the ranks differ")
    for size, other in zip(sizes, wanted):
        if size != other:
            value = require(value, compute(np.equal, size, other))
    return value
