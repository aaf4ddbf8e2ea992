"""Concatenating, splitting, padding, tiling and rolling."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ...ir import Value
from ..state import Untraceable
from ..tracer import RULES, Kind, Tracer, dtype_of, is_array, rank_of, rule, value_of, view_of, wrap
from .conversions import as_array, assigned, concatenated, numeric_dtype, stacked
from .indexing import count_up, gather, nonzero
from .integers import as_count, as_index, as_sizes, size_of, sizes_of
from .loops import INT64, cast, compute, number, require, require_numbers
from .ordering import search
from .reductions import accumulated, all_of, reduced
from .shapes import at_least
from .views import (
    WHOLE,
    Indexed,
    Reshaped,
    Slice,
    along,
    broadcast_to,
    flat_or_along,
    flattened,
    with_new_axis,
)


def _in_one_dtype(arrays: Any, dtype: Any = None) -> list[Value]:
    if not isinstance(arrays, list | tuple | Tracer) or not len(arrays):
        raise TypeError("arrays to join must come as a sequence that is not empty")
    values = [value_of(as_array(array)) for array in arrays]
    dtypes = {value.dtype for value in values}
    if dtype is None and len(dtypes) == 1:
        return values
    require_numbers(*dtypes)
    common = np.result_type(*dtypes) if dtype is None else numeric_dtype(dtype)
    if not all(np.can_cast(own, common, "same_kind") for own in dtypes):
        raise TypeError(f"cannot cast the arrays to {common}")
    return [cast(value, common) for value in values]


@rule(np.concatenate)
def _concatenate(arrays: Any, /, axis: int | None = 0, *, dtype: Any = None) -> Any:
    if axis is None and not all(map(is_array, arrays)):
        raise Untraceable("`concatenate` of numbers")
    values = _in_one_dtype(arrays, dtype)
    values = list(map(flattened, values)) if axis is None else values
    return wrap(concatenated(values, normalize_axis_index(axis or 0, values[0].rank)))


@rule(np.stack)
def _stack(arrays: Any, axis: int = 0, *, dtype: Any = None) -> Any:
    values = _in_one_dtype(arrays, dtype)
    return wrap(stacked(values, normalize_axis_index(axis, values[0].rank + 1)))


def _stack_along(rank: int, axis: int, /, tup: Any) -> Any:
    if not isinstance(tup, list | tuple | Tracer):
        raise TypeError("arrays to stack must come as a sequence")
    arrays = [at_least(rank, array) for array in tup]
    return _concatenate(arrays, min(axis, rank_of(arrays[0]) - 1))


RULES[np.hstack] = partial(_stack_along, 1, 1)
RULES[np.vstack] = partial(_stack_along, 2, 0)
RULES[np.dstack] = partial(_stack_along, 3, 2)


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


def _pairs(given: Any, rank: int) -> list[list[Any]]:
    """One (before, after) for each axis, from any of the forms that `np.pad` takes."""

    def spread(items: Any, count: int) -> list[Any]:
        listed = list(items) if is_array(items) and rank_of(items) else [items]
        if len(listed) not in (1, count):
            raise ValueError(f"cannot spread {len(listed)} values over {count}")
        return listed * (count // len(listed))

    if isinstance(given, dict) or rank_of(given) > 2:
        raise Untraceable("padding given as a dict, or with too many axes")
    rows = spread(given, rank) if rank_of(given) == 2 else [given] * rank
    return [spread(row, 2) for row in rows]


def _with_sizes(value: Value, axis: int, size: Value) -> list[Value]:
    return [size if at == axis else own for at, own in enumerate(sizes_of(value))]


def _pad_with(value: Value, widths: dict[int, list[Value]], fill: Value) -> Value:
    sizes, entries = sizes_of(value), [WHOLE] * value.rank
    for axis, (before, after) in widths.items():
        entries[axis] = Slice(before, end := compute(np.add, before, sizes[axis]))
        sizes[axis] = compute(np.add, end, after)
    return Indexed(tuple(entries)).put(broadcast_to(fill, sizes), value)


def _borders(value: Value, axis: int, widths: Sequence[Value], mode: str) -> list[Value]:
    """A border that would need more than one copy of the array is left to NumPy."""
    rank, size = value.rank, size_of(value, axis)

    def sliced(array: Value, start: Value | None, stop: Value | None, step: int = 1) -> Value:
        return along(axis, Slice(start, stop, None if step == 1 else number(step)), rank).get(array)

    if mode == "edge":
        value = require(value, compute(np.greater, size, 0))
        edges = sliced(value, None, number(1)), sliced(value, number(-1), None)
        return [broadcast_to(e, _with_sizes(value, axis, width)) for e, width in zip(edges, widths)]
    skipped = number(mode == "reflect")
    room = compute(np.subtract, size, skipped)
    source = require(value, compute(np.less_equal, compute(np.maximum, *widths), room))
    source = source if mode == "wrap" else sliced(source, None, None, -1)
    return [
        sliced(source, compute(np.subtract, room, widths[0]), room),
        sliced(source, skipped, compute(np.add, skipped, widths[1])),
    ]


@rule(np.pad)
def _pad(array: Any, pad_width: Any, mode: str = "constant", **options: Any) -> Any:
    value, rank = value_of(as_array(array)), rank_of(array)
    modes = ("constant", "edge", "reflect", "symmetric", "wrap")
    if mode not in modes or options.keys() - ({"constant_values"} if mode == "constant" else set()):
        raise Untraceable("`pad` in this mode, or with these options")
    if not rank or dtype_of(pad_width).kind != "i":
        raise Untraceable("`pad` of a scalar, or by widths that are not signed integers")
    pairs = enumerate([list(map(as_count, pair)) for pair in _pairs(pad_width, rank)])
    widths = {axis: pair for axis, pair in pairs if set(map(Value.constant_int, pair)) != {0}}
    # NumPy makes an array of the values first, so even a Python int is cast unchecked.
    given = options.get("constant_values", 0)
    constants = _pairs(wrap(value_of(given), Kind.ARRAY), rank)
    if mode == "constant" and not rank_of(given):
        return wrap(_pad_with(value, widths, assigned(constants[0][0][()], value.dtype)))
    for axis, pair in widths.items():
        if mode == "constant":
            fills = (assigned(fill[()], value.dtype) for fill in constants[axis])
            borders = [broadcast_to(f, _with_sizes(value, axis, w)) for f, w in zip(fills, pair)]
        else:
            borders = _borders(value, axis, pair, mode)
        value = concatenated([borders[0], value, borders[1]], axis)
    return wrap(value)


def _repeated(value: Value, counts: dict[int, Value], *, each: bool) -> Value:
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
    return wrap(_repeated(value, repeated, each=False), Kind.ARRAY)


@rule(np.repeat, "repeat")
def _repeat(a: Any, repeats: Any, axis: int | None = None) -> Any:
    value, at = flat_or_along(value_of(as_array(a)), axis)
    counts = value_of(repeats)
    if counts.dtype.kind not in "iu" or counts.dtype == np.uint64:
        raise Untraceable(f"counts of {counts.dtype}")
    if not counts.shape:
        return wrap(_repeated(value, {at: as_index(repeats)}, each=True))
    counts = broadcast_to(cast(counts, INT64), [size_of(value, at)])
    counts = require(counts, all_of(compute(np.greater_equal, counts, 0)))
    ends, positions = accumulated(np.add, counts, 0), count_up(reduced(np.add, counts, [0]))
    return wrap(gather(value, [search(ends, positions, to_the_right=True)], at))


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
    axes = normalize_axis_tuple(axis or 0, value.rank, allow_duplicate=True)
    count = max(len(shifts), len(axes))
    if not shifts or axis in ((), []) or {len(shifts), len(axes)} - {1, count}:
        raise Untraceable("`roll` whose shifts and axes do not pair up")
    for at in range(count):
        value = _rolled(value, shifts[at % len(shifts)], axes[at % len(axes)])
    return wrap(Reshaped(tuple(sizes_of(whole))).get(value) if axis is None else value, Kind.ARRAY)
