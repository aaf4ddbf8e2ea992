"""An array's shape, and the functions that only rearrange it."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ..._compile import ir
from ..._compile.ir import Value
from ..emit import emit_one
from ..state import Untraceable
from ..tracer import Kind, dtype_of, kind_of, maybe_view_of, rule, shape_of, value_of, view_of, wrap
from .indexing import apply_basic, as_index, known
from .loops import compute, require
from .writes import size_of

RESHAPE = ir.Op("reshape", is_view=True)

rule(".dtype")(dtype_of)


@rule(".shape", np.shape)
def sizes(array: Any) -> tuple[Any, ...]:
    value = value_of(array)
    return tuple(wrap(size_of(value, axis), Kind.WEAK) for axis in range(len(value.form.shape)))


@rule(".ndim", np.ndim)
def rank_of(array: Any) -> int:
    return len(shape_of(array))


@rule(".size", np.size)
def _size(array: Any) -> Any:
    return math.prod(sizes(array))


def transposed(axes: Sequence[int], value: Value) -> Value:
    if list(axes) == sorted(axes):
        return value
    form = value.form._replace(shape=tuple(value.form.shape[axis] for axis in axes))
    return emit_one(ir.TRANSPOSE, [value], axes, form)


@rule(np.transpose, np.permute_dims, ".T")
def _transpose(array: Any, axes: Any = None) -> Any:
    rank = rank_of(array)
    order = range(rank)[::-1] if axes is None else normalize_axis_tuple(axes, rank)
    if len(order) != rank:
        raise ValueError("axes don't match array")
    return array if kind_of(array) is Kind.SCALAR else view_of(array, partial(transposed, order))


@rule("transpose")
def _transpose_method(array: Any, *axes: Any) -> Any:
    return _transpose(array, axes[0] if len(axes) == 1 else axes or None)


@rule(np.swapaxes, "swapaxes")
def _swap_axes(array: Any, axis1: int, axis2: int) -> Any:
    order = list(range(rank_of(array)))
    first, second = (normalize_axis_index(axis, len(order)) for axis in (axis1, axis2))
    order[first], order[second] = second, first
    return _transpose(array, order)


@rule(np.moveaxis)
def _move_axis(array: Any, source: Any, destination: Any) -> Any:
    labelled = np.empty(tuple(range(rank_of(array))))  # each size is its axis's number
    return _transpose(array, np.moveaxis(labelled, source, destination).shape)


@rule(np.expand_dims)
def _expand_dims(array: Any, axis: Any) -> Any:
    rank = rank_of(array) + (len(axis) if isinstance(axis, tuple | list) else 1)
    new = normalize_axis_tuple(axis, rank)
    return view_of(
        array, partial(apply_basic, [None if i in new else slice(None) for i in range(rank)])
    )


@rule(np.squeeze, "squeeze")
def _squeeze(array: Any, axis: Any = None) -> Any:
    shape = shape_of(array)
    if kind_of(array) is not Kind.ARRAY or (axis is None and None in shape):
        raise Untraceable("`squeeze` without `axis`, on sizes that depend on the data")
    ones = [i for i, size in enumerate(shape) if size == 1]
    gone = ones if axis is None else normalize_axis_tuple(axis, len(shape))
    if not set(gone) <= set(ones):
        return reshape(array, [size for i, size in enumerate(sizes(array)) if i not in gone], gone)
    return view_of(
        array, partial(apply_basic, [0 if i in gone else slice(None) for i in range(len(shape))])
    )


@rule(np.flip)
def flip(array: Any, axis: Any = None) -> Any:
    rank = rank_of(array)
    axes = range(rank) if axis is None else normalize_axis_tuple(axis, rank)
    return wrap_array(array)[tuple(slice(None, None, -1 if i in axes else 1) for i in range(rank))]


rule(np.flipud)(lambda array: flip(array, 0))
rule(np.fliplr)(lambda array: flip(array, 1))


def wrap_array(operand: Any) -> Any:
    """A tracer for an array, and the same one if it is one already."""
    is_tracer = kind_of(operand) is Kind.ARRAY and not isinstance(
        operand, np.ndarray | list | tuple
    )
    return operand if is_tracer else wrap(value_of(operand), Kind.ARRAY)


def reshaped(value: Value, shape: Sequence[Any]) -> Value:
    wanted = [as_index(size) for size in shape]
    fixed = [known(size) for size in wanted]
    if None not in fixed and None not in value.form.shape:
        result: Any = np.broadcast_to(0, value.form.shape).reshape(fixed).shape  # type: ignore[arg-type]
    else:
        result = tuple(None if size is None or size < 0 else size for size in fixed)
    return emit_one(RESHAPE, [value, *wanted], [], value.form._replace(shape=result))


def reshape(array: Any, shape: Any, must_be_one: Sequence[int] = ()) -> Any:
    value = value_of(array)
    for axis in must_be_one:
        value = require(value, compute(np.equal, size_of(value, axis), 1))
    result = reshaped(value, as_sizes(shape))
    if kind_of(array) is Kind.SCALAR and not result.form.shape:
        return array
    return maybe_view_of(array, result)


def as_sizes(shape: Any) -> list[Any]:
    return list(shape) if isinstance(shape, tuple | list) or shape_of(shape) else [shape]


rule(np.reshape)(lambda array, shape: reshape(array, shape))
rule("reshape")(lambda array, size, *more: reshape(array, (size, *more) if more else size))
rule(np.ravel, "ravel")(lambda array: reshape(array, -1))
rule("flatten")(lambda array: wrap(reshaped(value_of(array), [-1])))
