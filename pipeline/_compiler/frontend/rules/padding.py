"""`np.pad`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...ir import Value
from ..state import Untraceable
from ..tracer import Kind, dtype_of, is_array, rank_of, rule, value_of, wrap
from .conversions import as_array, assigned, concatenated
from .creation import linspace
from .integers import as_count, size_of, sizes_of
from .joining import repeated_along
from .loops import cast, compute, number, require
from .views import WHOLE, Indexed, Slice, along, broadcast_to, pick

_STATISTICS: dict[str, Any] = {
    "maximum": np.max,
    "minimum": np.min,
    "mean": np.mean,
    "median": np.median,
}
_MODES = ("constant", "edge", "empty", "linear_ramp", "reflect", "symmetric", "wrap", *_STATISTICS)
_VALUES_OPTION = {"constant": "constant_values", "linear_ramp": "end_values"}


def _pairs(given: Any, rank: int) -> list[list[Any]]:
    """One (before, after) for each axis, from any of the forms that `np.pad` takes."""

    def spread(items: Any, count: int) -> list[Any]:
        listed = list(items) if is_array(items) and rank_of(items) else [items]
        if len(listed) not in (1, count):
            raise ValueError(f"cannot spread {len(listed)} values over {count}")
        return listed * (count // len(listed))

    if rank_of(given) > 2:
        raise Untraceable("padding with too many axes")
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


def _border_after(value: Value, axis: int, width: Value, mode: str) -> Value:
    def sliced(array: Value, start: Value | None, stop: Value | None = None) -> Value:
        return along(axis, Slice(start, stop), value.rank).get(array)

    size = size_of(value, axis)
    if mode == "edge":
        return broadcast_to(sliced(value, number(-1)), _with_sizes(value, axis, width))
    pieces = [value] if mode == "wrap" else [_reversed(value, axis), value]
    skipped = number(0)
    if mode == "reflect":  # the edge is not repeated, unless it is the only value
        skipped = compute(np.minimum, compute(np.subtract, size, 1), 1)
    room, end = compute(np.subtract, size, skipped), compute(np.add, skipped, width)
    if (fits := compute(np.less_equal, width, room).array) is not None and fits:
        return sliced(pieces[0], skipped, end)
    # The border is periodic. This is one period, or only as much of one as is needed.
    ends = end, compute(np.maximum, compute(np.subtract, end, room), 0)
    parts = [sliced(piece, skipped, stop) for piece, stop in zip(pieces, ends)]
    period = concatenated(parts, axis) if parts[1:] else parts[0]
    count = compute(np.floor_divide, compute(np.negative, width), size_of(period, axis))
    periods = repeated_along(period, {axis: compute(np.negative, count)}, each=False)
    return sliced(periods, None, width)


def _reversed(value: Value, axis: int) -> Value:
    return along(axis, Slice(step=number(-1)), value.rank).get(value)


def _borders(value: Value, axis: int, widths: Sequence[Value], mode: str) -> list[Value]:
    value = require(value, compute(np.greater, size_of(value, axis), 0))
    before = _border_after(_reversed(value, axis), axis, widths[0], mode)
    after = _border_after(value, axis, widths[1], mode)
    return [before if mode == "edge" else _reversed(before, axis), after]


def _statistic(value: Value, axis: int, mode: str) -> Value:
    value = require(value, compute(np.greater, size_of(value, axis), 0))
    found = _STATISTICS[mode](wrap(value), axis=axis, keepdims=True)
    return cast(value_of(found.round() if value.dtype.kind in "iu" else found), value.dtype)


def _ramps(value: Value, axis: int, widths: Sequence[Value], ends: Sequence[Any]) -> list[Value]:
    edges = (wrap(pick(value, number(at), axis), Kind.ARRAY) for at in (0, -1))
    before, after = (
        value_of(linspace(end[()], edge, wrap(width), False, False, value.dtype, axis))
        for end, edge, width in zip(ends, edges, widths)
    )
    return [before, _reversed(after, axis)]


def _is_uniform(array: Any) -> bool:
    return len({item.tobytes() for item in array.flat}) == 1


@rule(np.pad)
def _pad(array: Any, pad_width: Any, mode: str = "constant", **options: Any) -> Any:
    value, rank = value_of(as_array(array)), rank_of(array)
    given = options.pop(_VALUES_OPTION.get(mode, ""), 0)
    is_even = mode in ("reflect", "symmetric") and options == {"reflect_type": "even"}
    if mode not in _MODES or (options and not is_even):
        raise Untraceable("`pad` in this mode, or with these options")
    mode = "constant" if mode == "empty" else mode
    if not rank or dtype_of(pad_width).kind != "i":
        raise Untraceable("`pad` of a scalar, or by widths that are not signed integers")
    pairs = enumerate([list(map(as_count, pair)) for pair in _pairs(pad_width, rank)])
    widths = {axis: pair for axis, pair in pairs if set(map(Value.constant_int, pair)) != {0}}
    # NumPy makes an array of the values first, so even a Python int is cast unchecked.
    constants = _pairs(wrap(value_of(given), Kind.ARRAY), rank)
    known = value_of(given).array
    if mode == "constant" and (not rank_of(given) or (known is not None and _is_uniform(known))):
        return wrap(_pad_with(value, widths, assigned(constants[0][0][()], value.dtype)))
    for axis, pair in widths.items():
        if mode == "constant":
            fills = (assigned(fill[()], value.dtype) for fill in constants[axis])
            borders = [broadcast_to(f, _with_sizes(value, axis, w)) for f, w in zip(fills, pair)]
        elif mode in _STATISTICS:
            fill = _statistic(value, axis, mode)
            borders = [broadcast_to(fill, _with_sizes(value, axis, width)) for width in pair]
        elif mode == "linear_ramp":
            borders = _ramps(value, axis, pair, constants[axis])
        else:
            borders = _borders(value, axis, pair, mode)
        value = concatenated([borders[0], value, borders[1]], axis)
    return wrap(value)
