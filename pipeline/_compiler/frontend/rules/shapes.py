"""An array's shape, and the functions that only rearrange it."""

import math
from functools import partial, reduce
from itertools import zip_longest
from typing import Any

import numpy as np

from ...ir import Value
from ..state import Untraceable, lose_c_order
from ..tracer import (
    RULES,
    Kind,
    dtype_of,
    is_array,
    is_c_order,
    kind_of,
    maybe_view_of,
    rank_of,
    rule,
    shape_of,
    value_of,
    view_of,
    wrap,
)
from .axes import normalize_axis_index, normalize_axis_tuple
from .conversions import as_array, in_c_order
from .integers import as_index, as_sizes, require_sizes, size_of, sizes_of
from .loops import check_broadcast, compute, number, require, select
from .memory import packed
from .views import WHOLE, Broadcast, Entry, Indexed, Reshaped, Slice, Transposed, flattened

rule(".dtype")(dtype_of)
rule(".itemsize")(lambda array: dtype_of(array).itemsize)
rule(".ndim", np.ndim)(rank_of)


@rule(".shape", np.shape)
def _shape(array: Any) -> tuple[Any, ...]:
    return tuple(wrap(size, Kind.WEAK) for size in sizes_of(value_of(array)))


@rule(".size", np.size)
def _size(array: Any, axis: int | None = None) -> Any:
    return math.prod(_shape(array)) if axis is None else _shape(array)[axis]


@rule(np.transpose, np.permute_dims, ".T")
def _transpose(array: Any, axes: Any = None) -> Any:
    rank = rank_of(array)
    view = Transposed(
        tuple(range(rank)[::-1] if axes is None else normalize_axis_tuple(axes, rank))
    )
    if len(view.axes) != rank:
        raise ValueError("axes don't match array")
    if not view.keeps_c_order:
        lose_c_order()
    return array if kind_of(array) is Kind.SCALAR else view_of(as_array(array), view)


@rule("transpose")
def _transpose_method(array: Any, *axes: Any) -> Any:
    return _transpose(array, axes[0] if len(axes) == 1 else axes or None)


@rule(np.swapaxes, "swapaxes")
def _swap_axes(array: Any, axis1: int, axis2: int) -> Any:
    order = list(range(rank_of(array)))
    first, second = (normalize_axis_index(axis, len(order)) for axis in (axis1, axis2))
    order[first], order[second] = second, first
    return _transpose(array, order)


rule(np.matrix_transpose, ".mT")(lambda array: _swap_axes(array, -1, -2))


@rule(np.moveaxis)
def _move_axis(array: Any, source: Any, destination: Any) -> Any:
    labelled = np.empty(tuple(range(rank_of(array))))  # each size is its axis's number
    source, destination = (normalize_axis_tuple(x, labelled.ndim) for x in (source, destination))
    return _transpose(array, np.moveaxis(labelled, source, destination).shape)


@rule(np.rollaxis)
def _roll_axis(a: Any, axis: int, start: int = 0) -> Any:
    axis = normalize_axis_index(axis, rank_of(a))
    return _transpose(a, np.rollaxis(np.empty(tuple(range(rank_of(a)))), axis, start).shape)


@rule(np.expand_dims)
def _expand_dims(array: Any, axis: Any) -> Any:
    rank = rank_of(array) + (len(axis) if isinstance(axis, tuple | list) else 1)
    new = normalize_axis_tuple(axis, rank)
    return view_of(
        as_array(array), Indexed(tuple(None if i in new else WHOLE for i in range(rank)))
    )


def missing_axes(rank: int, own: int) -> tuple[int, ...]:
    """Where `np.atleast_1d` and its like add axes."""
    return {(3, 1): (0, 2), (3, 2): (2,)}.get((rank, own), tuple(range(rank - own)))


def at_least(rank: int, array: Any) -> Any:
    missing = missing_axes(rank, rank_of(array))
    return _expand_dims(array, missing) if missing else as_array(array)


def _each_at_least(rank: int, /, *arrays: Any) -> Any:
    results = tuple(at_least(rank, array) for array in arrays)
    return results[0] if len(results) == 1 else results


for _rank, _function in enumerate((np.atleast_1d, np.atleast_2d, np.atleast_3d), 1):
    rule(_function)(partial(_each_at_least, _rank))


def _squeezed_entry(size: Value) -> Entry:
    if (known := size.constant_int()) is not None:
        return number(0) if known == 1 else WHOLE
    return Slice(require(number(0), compute(np.not_equal, size, 1)))


@rule(np.squeeze, "squeeze")
def _squeeze(array: Any, axis: Any = None) -> Any:
    shape = shape_of(array)
    if not is_array(array):
        if axis is not None:
            raise Untraceable("`squeeze` of a number along an axis")
        return array if kind_of(array) is Kind.SCALAR else as_array(array)
    if axis is None and None in shape:
        # The rank must be known, so a row in which such a size is 1 goes to Python.
        entries = tuple(map(_squeezed_entry, sizes_of(value_of(array))))
        return view_of(as_array(array), Indexed(entries))
    ones = [i for i, size in enumerate(shape) if size == 1]
    gone = ones if axis is None else normalize_axis_tuple(axis, len(shape))
    own = [size_of(value_of(array), at) for at in gone]
    zero = require_sizes(number(0), own, [number(1)] * len(own))
    return view_of(
        as_array(array), Indexed(tuple(zero if i in gone else WHOLE for i in range(len(shape))))
    )


if hasattr(np, "unstack"):  # since NumPy 2.1
    rule(np.unstack)(lambda x, /, *, axis=0: tuple(_move_axis(x, axis, 0)))


@rule(np.flip)
def _flip(array: Any, axis: Any = None) -> Any:
    rank = rank_of(array)
    axes = range(rank) if axis is None else normalize_axis_tuple(axis, rank)
    return as_array(array)[tuple(slice(None, None, -1 if i in axes else 1) for i in range(rank))]


rule(np.flipud)(lambda array: _flip(array, 0))
rule(np.fliplr)(lambda array: _flip(array, 1))


def _turned(quarters: int, array: Any, first: int, second: int) -> Any:
    flipped = _flip(array, [(), second, (first, second), first][quarters])
    return _swap_axes(flipped, first, second) if quarters % 2 else flipped


@rule(np.rot90)
def _rotate(m: Any, k: Any = 1, axes: Any = (0, 1)) -> Any:
    turns = [partial(_turned, quarters) for quarters in range(4)]
    quarters = compute(np.remainder, as_index(k), 4)
    return RULES["switch"](quarters, turns, as_array(m), *normalize_axis_tuple(axes, rank_of(m)))


@rule(np.broadcast_to)
def _broadcast_to(array: Any, shape: Any) -> Any:
    return view_of(as_array(array), Broadcast(tuple(as_sizes(shape))))


@rule(np.broadcast_arrays)
def _broadcast_arrays(*arrays: Any) -> Any:
    values = [value_of(array) for array in arrays]
    check_broadcast([value.shape for value in values])
    by_axis = zip_longest(*(sizes_of(value)[::-1] for value in values), fillvalue=number(1))
    sizes = tuple(reduce(_broadcast_size, sizes) for sizes in by_axis)[::-1]
    return tuple(view_of(as_array(array), Broadcast(sizes)) for array in arrays)


def _broadcast_size(first: Value, second: Value) -> Value:
    return select(compute(np.equal, first, 1), second, first)


def _is_fortran(order: Any) -> bool:
    if order not in ("C", "F"):
        raise Untraceable(f"the order {order!r}, which depends on an array's strides; use 'C'")
    return bool(order == "F")


def _reshape(array: Any, shape: Any, order: str = "C") -> Any:
    view = Reshaped(tuple(as_sizes(shape)))
    if kind_of(array) is Kind.SCALAR and not view.sizes:
        return array
    array = as_array(array)
    if _is_fortran(order):
        return _transpose(_reshape(_transpose(array), [wrap(size) for size in view.sizes[::-1]]))
    if is_c_order(array):
        return view_of(array, view)
    return maybe_view_of(array, view.get(value_of(array)))


rule(np.reshape)(lambda array, /, shape, order="C": _reshape(array, shape, order))


@rule(np.ravel, "ravel")
def _ravel(array: Any, order: str = "C") -> Any:
    array = _transpose(as_array(array)) if _is_fortran(order) else as_array(array)
    return _reshape(array, -1) if is_c_order(array) else packed(array, flattened(value_of(array)))


@rule("reshape")
def _reshape_method(array: Any, size: Any, /, *more: Any, order: str = "C") -> Any:
    return _reshape(array, (size, *more) if more else size, order)


@rule("flatten")
def _flatten(array: Any, order: str = "C") -> Any:
    return in_c_order(flattened(value_of(_transpose(array) if _is_fortran(order) else array)))
