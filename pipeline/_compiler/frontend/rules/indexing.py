"""Reading and writing `x[...]`, with basic, fancy and boolean indices."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ... import ir
from ...ir import Op, TensorType, Value, ops
from ...ir.ops import as_dims, same_type
from ..emit import emit, emit_one
from ..state import Untraceable, lose_c_order
from ..tracer import (
    Kind,
    Tracer,
    dtype_of,
    is_array,
    kind_of,
    opaque_view,
    rank_of,
    rule,
    value_of,
    view_of,
    wrap,
)
from .conversions import assigned, promoted, promotion_sample
from .integers import as_index, require_sizes, size_of, sizes_of
from .loops import BOOL, INT64, before_cast, cast, check_broadcast, compute, number, select
from .views import (
    WHOLE,
    Entry,
    Indexed,
    Slice,
    Transposed,
    along,
    broadcast_to,
    contiguous,
    flat_or_along,
    flattened,
)
from .writes import may_share_memory, stride_tokens, write


def _count_up_type(count: Value) -> TensorType:
    size = count.constant_int()
    return TensorType(INT64, as_dims([count]) if size is None else [max(size, 0)])


_COUNT_UP = Op("count_up", _count_up_type)
_PROGRESSION = Op(
    "progression", lambda count, first, second: TensorType(first.dtype, _count_up_type(count).dims)
)
_NONZERO = Op("nonzero", lambda mask: [TensorType(INT64, [None])] * mask.rank)
_COMPRESS = Op("compress", lambda x, mask: TensorType(x.dtype, (None, *x.dims[mask.rank :])))
_PLACE = Op("place", same_type, updates_input=True)
_SCATTER = Op("scatter", same_type, ("axis",), updates_input=True)
_FEWEST_AS_MASK = 4096


def count_up(count: Value) -> Value:
    return emit_one(_COUNT_UP, count)


def progression(count: Value, first: Value, second: Value) -> Value:
    """Evenly spaced values, from the first two, which are not float16."""
    dtype = first.dtype
    working = dtype if dtype.kind == "f" else INT64  # integers wrap alike at any width
    return cast(emit_one(_PROGRESSION, count, cast(first, working), cast(second, working)), dtype)


def nonzero(mask: Value) -> list[Value]:
    if not mask.shape:
        raise ValueError("nonzero needs at least one axis")
    return emit(_NONZERO, contiguous(cast(mask, BOOL)))


def _dense_mask(index: Value, size: int | None) -> Value | None:
    """A mask for constant positions that leave out few of many. It moves them in runs."""
    count = index.shape[0] if index.rank == 1 else None
    if not size or not count or count < max(_FEWEST_AS_MASK, 0.99 * size):
        return None
    if (places := index.memory) is None or places[0] < 0 or places[-1] >= size:
        return None
    if not (places[:-1] < places[1:]).all():
        return None
    index.note_read()
    mask = np.zeros(size, bool)
    mask[places] = True
    return ir.constant(mask)


def _mask_of(array: Value, indices: Sequence[Value], axis: int) -> Value | None:
    """The mask, if the indices are its positions and it covers the array's first axes."""
    node = indices[0].node
    if axis or array.dtype.hasobject:
        return None
    if node.op is not _NONZERO or node.results() != list(indices):
        return None if indices[1:] else _dense_mask(indices[0], array.shape[0])
    (mask,) = node.inputs
    return mask if mask.shape == array.shape[: mask.rank] else None


def gather(array: Value, indices: Sequence[Value], axis: int = 0) -> Value:
    """The indices are for neighbouring axes, from `axis` on."""
    check_broadcast([index.shape for index in indices])
    if mask := _mask_of(array, indices, axis):
        chosen = emit_one(_COMPRESS, contiguous(array), mask)
        if (count := indices[0].shape[0]) is None:
            return chosen
        return broadcast_to(chosen, [number(count), *sizes_of(array)[1:]])  # for its type
    if array.rank == 1 and not array.dtype.hasobject and before_cast(indices[0]).dtype == np.uint8:
        indices = [contiguous(before_cast(indices[0]))]
    return emit_one(ops.GATHER, array, *indices, axis=axis)


def scatter(array: Value, indices: Sequence[Value], value: Value, axis: int = 0) -> Value:
    if mask := _mask_of(array, indices, axis):
        return emit_one(_PLACE, array, value, mask)
    return emit_one(_SCATTER, array, value, *indices, axis=axis)


class _Fancy(NamedTuple):
    """An array of integers or bools in an index."""

    value: Value

    @property
    def axes(self) -> int:
        return self.value.rank if self.value.dtype == BOOL else 1


def _slice(part: slice) -> Slice:
    start, stop, step = (
        None if x is None else as_index(x) for x in (part.start, part.stop, part.step)
    )
    return Slice(start, stop, None if step is None or step.constant_int() == 1 else step)


def _entry(entry: Any) -> Any:
    if entry is None or entry is ...:
        return entry
    if isinstance(entry, slice):
        return _slice(entry)
    value = value_of(np.zeros(0, INT64) if isinstance(entry, list) and not entry else entry)
    kind = value.dtype.kind
    if kind not in "iub":
        raise IndexError("an index must hold integers or bools")
    if kind == "b" and not value.shape:
        raise Untraceable("an index that is one bool")
    if not is_array(entry):
        return as_index(entry)
    return _Fancy(value if kind == "b" else cast(value, INT64))


class _Index:
    """A parsed index: a basic index, followed by index arrays for neighbouring axes."""

    def __init__(self, index: object, rank: int) -> None:
        written = list(map(_entry, index if isinstance(index, tuple) else [index]))
        dots = [at for at, entry in enumerate(written) if entry is ...]
        spare = rank - sum(
            entry.axes if isinstance(entry, _Fancy) else entry is not None and entry is not ...
            for entry in written
        )
        if len(dots) > 1 or spare < 0:
            raise IndexError("too many indices for array")
        at = dots[0] if dots else len(written)
        self.entries = [*written[:at], *[WHOLE] * spare, *written[at + 1 :]]
        self.has_dots = bool(dots)
        self.is_fancy = any(isinstance(entry, _Fancy) for entry in written)
        # Beside an array, an integer counts as one too.
        arrays = [at for at, entry in enumerate(written) if isinstance(entry, _Fancy | Value)]
        self.is_together = not arrays or arrays[-1] - arrays[0] < len(arrays)

    def basic(self, array: Any) -> Any:
        return view_of(array, Indexed(tuple(self.entries)))

    def fancy(self, array: Any) -> tuple[Any, list[Value], int]:
        """A view of the array, the indices, and the first of the view's axes that they index."""
        entries: list[Entry] = []
        found: dict[int, Any] = {}
        for entry in self.entries:
            if isinstance(entry, _Fancy | Value):
                found[len(entries)] = entry if isinstance(entry, _Fancy) else _Fancy(entry)
                entries += [WHOLE] * found[len(entries)].axes
            else:
                entries.append(entry)
        view = view_of(array, Indexed(tuple(entries)))
        indices = [i for at, fancy in found.items() for i in _positions(fancy, value_of(view), at)]
        axes = [at + offset for at, fancy in found.items() for offset in range(fancy.axes)]
        if self.is_together:
            return view, indices, axes[0]
        others = [axis for axis in range(len(entries)) if axis not in axes]
        return view_of(view, Transposed((*axes, *others))), indices, 0

    def mask(self, array: Value) -> Value | None:
        """If the index is one mask and whole slices, the mask, shaped to broadcast with `array`."""
        rest = [(at, entry) for at, entry in enumerate(self.entries) if entry != WHOLE]
        at, only = rest[0]
        if len(rest) > 1 or not isinstance(only, _Fancy) or only.value.dtype != BOOL:
            return None
        after = [None] * (len(self.entries) - at - 1)
        return Indexed((*[WHOLE] * only.axes, *after)).get(_fitted(only.value, array, at))


def _fitted(mask: Value, array: Value, axis: int) -> Value:
    covered = [size_of(array, axis + offset) for offset in range(mask.rank)]
    return require_sizes(mask, sizes_of(mask), covered)


def _positions(fancy: _Fancy, array: Value, axis: int) -> list[Value]:
    is_mask = fancy.value.dtype == BOOL
    return nonzero(_fitted(fancy.value, array, axis)) if is_mask else [fancy.value]


def _is_one_place(index: Any, rank: int) -> bool:
    entries = index if type(index) is tuple else (index,)
    return len(entries) == rank and all(type(entry) is int for entry in entries)


def _gathered(array: Value, indices: Sequence[Value], axis: int) -> Value:
    """Channels in reverse, as in `x[..., [2, 1, 0]]`, are copied faster as a slice."""
    size, (index, *others) = array.shape[axis], indices
    is_short = size in (2, 3, 4) and index.shape == (size,) and not others
    places = index.array if is_short else None
    if places is not None and places[::-1].tolist() == list(range(len(places))):
        return contiguous(along(axis, Slice(None, None, number(-1)), array.rank).get(array))
    return gather(array, indices, axis)


@rule("__getitem__")
def _get_item(array: Any, index: Any) -> Any:
    if kind_of(array) not in (Kind.ARRAY, Kind.SCALAR):
        raise Untraceable(f"indexing a traced {kind_of(array).value}")
    if _is_one_place(index, rank_of(array)) and (constant := value_of(array).array) is not None:
        return constant[index]
    parsed = _Index(index, rank_of(array))
    if parsed.is_fancy:
        view, indices, axis = parsed.fancy(array)
        if axis or not parsed.is_together:
            lose_c_order()
        return wrap(
            _gathered(value_of(view), indices, axis), Kind.ARRAY if parsed.has_dots else None
        )
    view = parsed.basic(array)
    return view if parsed.has_dots or rank_of(view) else wrap(value_of(view))


def _fitting(value: Value, rank: int, source: Any) -> Value:
    """NumPy drops an array's leading axes of size 1."""
    if (extra := value.rank - rank) <= 0:
        return value
    if not rank or isinstance(source, list | tuple) or set(value.shape[:extra]) != {1}:
        raise Untraceable("assigning a value that has more axes than its place")
    return Indexed((*[number(0)] * extra, *[WHOLE] * rank)).get(value)


def _assign_fancy(target: Tracer, index: _Index, source: Any, value: Value) -> None:
    if may_share_memory(target, source):
        raise Untraceable("assigning a view of an array to that array, by an array index")
    old = value_of(target)
    if not value.shape and not old.dtype.hasobject and (mask := index.mask(old)):
        write(target, select(mask, value, old))
        return
    view, indices, axis = index.fancy(target)
    rank = rank_of(view) - len(indices) + max(i.rank for i in indices)
    if value.rank > rank:
        raise Untraceable("assigning a value that has more axes than its place")
    write(view, scatter(value_of(view), indices, value, axis))


@rule("__setitem__")
def _set_item(target: Tracer, index: object, source: Any) -> None:
    if not is_array(target):
        raise TypeError("a number does not support item assignment")
    parsed, value = _Index(index, rank_of(target)), assigned(source, dtype_of(target))
    if parsed.is_fancy:
        if any(
            may_share_memory(target, x) for x in (index if isinstance(index, tuple) else [index])
        ):
            raise Untraceable("assigning to an array, by an index that is a view of it")
        _assign_fancy(target, parsed, source, value)
        return
    view = parsed.basic(target)
    if may_share_memory(view, source) and is_array(source):
        storage = view._traced_storage
        is_same = storage is source._traced_storage and view._traced_views == source._traced_views
        if is_same and view._traced_views == storage.written_through:
            return  # the second half of `x[i] += y`
        # Only along one axis does NumPy not copy first, and then unequal strides can overtake.
        if rank_of(view) == 1 and stride_tokens(view) != stride_tokens(source):
            _refuse_overlap(view, source)
    write(view, _fitting(value, rank_of(view), source))


def _refuse_overlap(view: Tracer, source: Tracer) -> None:
    """Views in opposite directions are allowed, since NumPy copies the source first."""
    (own,), other = stride_tokens(view), stride_tokens(source)
    backwards = ir.constant(np.array(-1))
    if other and other != ((own, backwards),) and own != (other[0], backwards):
        raise Untraceable("assigning a view of an array to that array, with another stride")


@rule("fill")
def _fill(target: Tracer, value: Any) -> None:
    if is_array(value):
        raise Untraceable("`fill` with an array")
    _set_item(target, ..., value)


@rule(np.nonzero, "nonzero")
def _nonzero(array: Any) -> Any:
    # NumPy gives the columns of one table.
    return tuple(opaque_view(v, None, backwards=False) for v in nonzero(value_of(array)))


def _wrapped_around(choice: Any, choices: Sequence[Any]) -> Any:
    """Unlike a ufunc, `where` may cast a Python int that does not fit."""
    if type(choice) is not int:
        return choice
    dtype = np.result_type(*map(promotion_sample, choices))
    return np.where(True, choice, np.zeros((), dtype))[()]


@rule(np.where)
def _where(condition: Any, /, *choices: Any) -> Any:
    if not choices:
        return _nonzero(condition)
    yes, no = promoted(*(_wrapped_around(x, choices) for x in choices), or_complex=True)
    return wrap(select(cast(value_of(condition), BOOL), yes, no), Kind.ARRAY)


rule(np.flatnonzero)(lambda array: wrap(nonzero(flattened(value_of(array)))[0]))


def index_array(indices: Any) -> Value:
    value = value_of(indices)
    if value.dtype.kind not in "iu" or value.dtype == np.uint64:
        raise Untraceable(f"indices of {value.dtype}")
    return cast(value, INT64)


@rule(np.take, "take")
def _take(array: Any, indices: Any, axis: int | None = None, *, mode: str = "raise") -> Any:
    value, at = flat_or_along(value_of(array), axis)
    positions = index_array(indices)
    if mode == "clip":
        last = compute(np.subtract, size_of(value, at), 1)
        positions = compute(np.minimum, compute(np.maximum, positions, 0), last)
    elif mode == "wrap":
        positions = compute(np.remainder, positions, size_of(value, at))
    elif mode != "raise":
        raise ValueError(f"there is no mode {mode!r}")
    return wrap(gather(value, [positions], at))


def indices_along(array: Value, indices: Any, axis: int) -> list[Value]:
    """An index array for each axis, which choose `indices` along one and all of the others."""
    rank = array.rank
    if not isinstance(indices, Tracer) or rank_of(indices) != rank:
        raise ValueError("`indices` and `arr` must be arrays with the same number of dimensions")

    def positions(own: int) -> Value:
        spread = Indexed(tuple(WHOLE if at == own else None for at in range(rank)))
        return spread.get(count_up(size_of(array, own)))

    return [index_array(indices) if own == axis else positions(own) for own in range(rank)]


@rule(np.take_along_axis)
def _take_along_axis(arr: Any, indices: Any, axis: int | None) -> Any:
    if not isinstance(arr, Tracer) or not is_array(arr):
        raise TypeError("`arr` must be an array")
    value, at = flat_or_along(value_of(arr), axis)
    return wrap(gather(value, indices_along(value, indices, at)))


@rule(np.select)
def _select(condlist: list[Any], choicelist: list[Any], default: Any = 0) -> Any:
    if not condlist or len(condlist) != len(choicelist) or {*map(dtype_of, condlist)} != {BOOL}:
        raise Untraceable("`select` without one array of bools for each choice")
    *choices, result = promoted(*choicelist, default)
    for condition, choice in reversed(list(zip(condlist, choices))):
        result = select(value_of(condition), choice, result)
    return wrap(result, Kind.ARRAY)
