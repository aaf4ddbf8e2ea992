"""Concatenating, splitting, padding, tiling and rolling."""

from functools import partial, reduce
from itertools import chain, pairwise
from typing import Any

import numpy as np

from ...ir import Op, TensorType, Value
from ..emit import emit_one
from ..state import Untraceable, lose_c_order
from ..tracer import (
    RULES,
    Kind,
    Tracer,
    dtype_of,
    is_array,
    rank_of,
    rule,
    shape_of,
    value_of,
    view_of,
    wrap,
)
from .axes import normalize_axis_index, normalize_axis_tuple
from .conversions import as_array, concatenated, numeric_dtype, stacked
from .indexing import gather, nonzero
from .integers import as_count, as_index, as_sizes, size_of, sizes_of
from .loops import INT64, cast, compute, number, require, require_numbers, require_within
from .shapes import at_least, missing_axes
from .views import (
    WHOLE,
    Indexed,
    Reshaped,
    Slice,
    along,
    broadcast_to,
    contiguous,
    flat_or_along,
    flattened,
    moved,
    with_new_axis,
)
from .weak import LARGEST

_REPEAT_POSITIONS = Op("repeat_positions", lambda counts: TensorType(INT64, [None]))
_TILE = Op(
    "tile_blocks",
    lambda first, *others, counts, shape: TensorType(first.dtype, shape),
    ("counts", "shape"),
)


def _in_one_dtype(arrays: Any, dtype: Any, casting: Any) -> list[Value]:
    if not isinstance(arrays, list | tuple | Tracer) or not len(arrays):
        raise TypeError("arrays to join must come as a sequence that is not empty")
    values = [value_of(as_array(array)) for array in arrays]
    dtypes = {value.dtype for value in values}
    if dtype is None and len(dtypes) == 1:
        return values
    require_numbers(*dtypes, or_complex=True)
    common = np.result_type(*dtypes) if dtype is None else numeric_dtype(dtype, or_complex=True)
    if not all(np.can_cast(own, common, casting) for own in dtypes):
        raise TypeError(f"cannot cast the arrays to {common}")
    return [cast(value, common) for value in values]


def _has_unknown_length(arrays: Any) -> bool:
    return isinstance(arrays, Tracer) and is_array(arrays) and shape_of(arrays)[:1] == (None,)


def _stacked_rows(rows: Value, axis: int) -> Value:
    if axis:
        lose_c_order()  # NumPy's layout follows the rows'
    return moved(require(rows, compute(np.greater, size_of(rows, 0), 0)), 0, axis)


def _concatenated_rows(rows: Value, axis: int) -> Any:
    count, *sizes = sizes_of(rows)
    sizes[axis] = compute(np.multiply, sizes[axis], count)
    return wrap(Reshaped(tuple(sizes)).get(_stacked_rows(rows, axis)))


@rule(np.concatenate)
def _concatenate(
    arrays: Any, /, axis: int | None = 0, *, dtype: Any = None, casting: str = "same_kind"
) -> Any:
    if _has_unknown_length(arrays) and dtype is None and axis is not None:
        return _concatenated_rows(value_of(arrays), normalize_axis_index(axis, rank_of(arrays) - 1))
    if axis is None and not all(map(is_array, arrays)):
        raise Untraceable("`concatenate` of numbers")
    values = _in_one_dtype(arrays, dtype, casting)
    values = list(map(flattened, values)) if axis is None else values
    return wrap(concatenated(values, normalize_axis_index(axis or 0, values[0].rank)))


@rule(np.stack)
def _stack(arrays: Any, axis: int = 0, *, dtype: Any = None, casting: str = "same_kind") -> Any:
    if _has_unknown_length(arrays) and dtype is None:
        return wrap(_stacked_rows(value_of(arrays), normalize_axis_index(axis, rank_of(arrays))))
    values = _in_one_dtype(arrays, dtype, casting)
    return wrap(stacked(values, normalize_axis_index(axis, values[0].rank + 1)))


def _stack_along(
    rank: int, axis: int, /, tup: Any, *, dtype: Any = None, casting: str = "same_kind"
) -> Any:
    if not isinstance(tup, list | tuple | Tracer):
        raise TypeError("arrays to stack must come as a sequence")
    if _has_unknown_length(tup):
        own = rank_of(tup) - 1
        rows = np.expand_dims(tup, [at + 1 for at in missing_axes(rank, own)])
        return _concatenate(rows, min(axis, max(rank, own) - 1), dtype=dtype, casting=casting)
    arrays = [at_least(rank, array) for array in tup]
    return _concatenate(arrays, min(axis, rank_of(arrays[0]) - 1), dtype=dtype, casting=casting)


RULES[np.hstack] = partial(_stack_along, 1, 1)
RULES[np.vstack] = partial(_stack_along, 2, 0)
RULES[np.dstack] = partial(_stack_along, 3, 2)


def _nesting(blocks: Any) -> int:
    if isinstance(blocks, tuple) or (
        isinstance(blocks, list) and len(set(map(_nesting, blocks))) != 1
    ):
        raise TypeError("blocks must come in lists of equal depth")
    return 1 + _nesting(blocks[0]) if isinstance(blocks, list) else 0


def _in_one_pass(whole: Value) -> Value:
    """For a concatenation of strips that are concatenations along the last axis."""
    join, last = whole.node.op, {"axis": whole.rank - 1}
    if whole.memory is not None or whole.dtype.hasobject:
        return whole
    blocks = [
        strip.node.inputs if strip.node.op is join and strip.node.attrs == last else (strip,)
        for strip in whole.node.inputs
    ]
    return emit_one(_TILE, *chain(*blocks), counts=tuple(map(len, blocks)), shape=whole.shape)


@rule(np.block)
def _block(arrays: Any) -> Any:
    def joined(blocks: Any, depth: int) -> Any:
        if not depth:
            return np.copy(as_array(blocks)[(None,) * (rank - rank_of(blocks)) + (...,)])
        parts = [joined(block, depth - 1) for block in blocks]
        whole = _concatenate(parts, -depth)
        return wrap(_in_one_pass(value_of(whole))) if depth == 2 else whole

    blocks, depth = [arrays], _nesting(arrays)
    for _ in range(depth):
        blocks = [block for row in blocks for block in row]
    if len(set(map(dtype_of, blocks))) > 2:  # NumPy's order of promotion depends on their size
        raise Untraceable("`block` of more than two dtypes")
    rank = max(depth, *map(rank_of, blocks))
    return joined(arrays, depth)


@rule(np.column_stack)
def _column_stack(tup: list[Any]) -> Any:
    columns = [at_least(1, a)[:, None] if rank_of(a) < 2 else a for a in tup[:]]
    return _concatenate(columns, 1)


rule(np.append)(
    lambda arr, values, axis=None: _concatenate([as_array(arr), as_array(values)], axis)
)
rule(np.argwhere)(lambda a: np.transpose(wrap(stacked(nonzero(value_of(a))))))


def _split(evenly: bool, /, ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Any]:
    rank = rank_of(ary)
    at = normalize_axis_index(axis, rank)
    bounds: list[Any]
    if is_array(indices_or_sections):
        bounds = [None, *map(as_index, indices_or_sections), None]
    else:
        sections = as_index(indices_or_sections).constant_int()
        if sections is None or sections < 1:
            raise Untraceable("a number of sections that is not a positive constant")
        each, extra = (
            compute(u, size_of(value_of(ary), at), sections)
            for u in (np.floor_divide, np.remainder)
        )
        if evenly:
            each = require(each, compute(np.equal, extra, 0))
        bounds = [
            compute(np.add, compute(np.multiply, each, i), compute(np.minimum, extra, i))
            for i in range(sections + 1)
        ]
    return [view_of(as_array(ary), along(at, Slice(*span), rank)) for span in pairwise(bounds)]


RULES[np.split], RULES[np.array_split] = partial(_split, True), partial(_split, False)


def _split_along(rank: int, axis: int, /, ary: Any, indices_or_sections: Any) -> list[Any]:
    if rank_of(ary) < rank:
        raise ValueError(f"the array must have {rank} or more dimensions")
    return _split(True, ary, indices_or_sections, min(axis, rank_of(ary) - 1))


RULES[np.hsplit] = partial(_split_along, 1, 1)
RULES[np.vsplit] = partial(_split_along, 2, 0)
RULES[np.dsplit] = partial(_split_along, 3, 2)


def repeated_along(value: Value, counts: dict[int, Value], *, each: bool) -> Value:
    """Repeats the given axes: `each` item in turn, or else the whole axis."""
    for axis, count in counts.items():
        sizes, new = sizes_of(value), axis + each
        copies = broadcast_to(with_new_axis(value, new), [*sizes[:new], count, *sizes[new:]])
        sizes[axis] = compute(np.multiply, sizes[axis], count)
        value = Reshaped(tuple(sizes)).get(copies)
    return value


@rule(np.tile)
def _tile(A: Any, reps: Any) -> Any:
    counts, value = as_sizes(reps), value_of(as_array(A))
    own = value.rank
    value = Indexed((*[None] * (len(counts) - own), *[WHOLE] * own)).get(value)
    by_axis = enumerate(counts, value.rank - len(counts))
    repeated = {axis: count for axis, count in reversed(list(by_axis)) if count.constant_int() != 1}
    return wrap(repeated_along(value, repeated, each=False), Kind.ARRAY)


@rule(np.resize)
def _resize(a: Any, new_shape: Any) -> Any:
    flat, sizes = flattened(value_of(as_array(a))), as_sizes(new_shape)
    total = reduce(partial(compute, np.multiply), map(as_count, map(wrap, sizes)), number(1))
    size = require_within(size_of(flat, 0), 1, LARGEST)
    count = compute(np.negative, compute(np.floor_divide, compute(np.negative, total), size))
    copies = Indexed((Slice(None, total),)).get(repeated_along(flat, {0: count}, each=False))
    return wrap(Reshaped(tuple(sizes)).get(copies), Kind.ARRAY)


@rule(np.repeat, "repeat")
def _repeat(a: Any, repeats: Any, axis: int | None = None) -> Any:
    value, at = flat_or_along(value_of(as_array(a)), axis)
    counts = value_of(repeats)
    if counts.dtype.kind not in "iu" or counts.dtype == np.uint64:
        raise Untraceable(f"counts of {counts.dtype}")
    if not counts.shape:
        return wrap(repeated_along(value, {at: as_index(repeats)}, each=True))
    counts = broadcast_to(cast(counts, INT64), [size_of(value, at)])
    return wrap(gather(value, [emit_one(_REPEAT_POSITIONS, contiguous(counts))], at))


def _rolled(value: Value, shift: Value, axis: int) -> Value:
    size, rank = size_of(value, axis), value.rank
    seam = compute(np.subtract, size, compute(np.remainder, shift, size))
    pieces = [along(axis, sliced, rank).get(value) for sliced in (Slice(seam), Slice(None, seam))]
    rolled = concatenated(pieces, axis)
    # The broadcast only gives the result the input's sizes, in its type.
    return broadcast_to(rolled, sizes_of(value))


@rule(np.roll)
def _roll(a: Any, shift: Any, axis: Any = None) -> Any:
    whole = value_of(as_array(a))
    value = flattened(whole) if axis is None else whole
    shifts = as_sizes(shift)
    axes = normalize_axis_tuple(0 if axis is None else axis, value.rank, allow_duplicate=True)
    count = max(len(shifts), len(axes))
    if not shifts or not axes or {len(shifts), len(axes)} - {1, count}:
        raise Untraceable("`roll` whose shifts and axes do not pair up")
    for at in range(count):
        value = _rolled(value, shifts[at % len(shifts)], axes[at % len(axes)])
    return wrap(Reshaped(tuple(sizes_of(whole))).get(value) if axis is None else value, Kind.ARRAY)
