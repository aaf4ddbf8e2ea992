"""Takes the items at drawn positions out of a sequence of any objects."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..._compiler.frontend.control.containers import CapturedList, are_functions
from ..._compiler.frontend.control.sequences import Indexable
from ..._compiler.frontend.proxies import Proxy
from ..._compiler.frontend.rules.integers import as_index
from ..._compiler.frontend.rules.lists import as_list, become, items_of
from ..._compiler.frontend.rules.views import pick
from ..._compiler.frontend.rules.weak import LARGEST
from ..._compiler.frontend.state import MOST_PATHS, current_path, this_path
from ..._compiler.frontend.tracer import (
    MOST_LISTED,
    Family,
    Kind,
    Tracer,
    apply_rule,
    dtype_of,
    family_of,
    is_array,
    kind_of,
    rank_of,
    shape_of,
    value_of,
    wrap,
)
from ..._ops.random import taken

#: Up to this many of NumPy's strings are constants, on paths of their own. More are Python's.
_MOST_FORKED = 8


def _real(item: Any) -> Any:
    return item._traced_real if isinstance(item, Proxy) else item


def is_list(value: Any) -> bool:
    return isinstance(value, list) or family_of(value) is Family.LIST


def is_traced_range(value: Any) -> bool:
    return isinstance(value, Indexable) and type(value._traced_real) is range


def length_of(sequence: Any) -> Any:
    if is_traced_range(sequence):
        return sequence._traced_length()
    if not isinstance(sequence, list | tuple | range | str | bytes | np.ndarray | Tracer):
        raise TypeError("a population that is not a list, a tuple, a range, text or an array")
    return apply_rule(len, sequence) if isinstance(sequence, Tracer) else len(sequence)


def _is_number(item: Any) -> bool:
    if isinstance(item, Tracer):
        return not is_array(item) and dtype_of(item).kind in "biuf"
    if type(item) is int:
        return abs(item) <= LARGEST
    return type(item) in (bool, float) or issubclass(type(item), np.integer | np.floating)


def _are_like_numbers(items: Sequence[Any]) -> bool:
    samples = {id(item) if isinstance(item, Tracer) else type(item): item for item in items}
    if not all(map(_is_number, items)):
        return False
    return len({(kind_of(item), dtype_of(item)) for item in samples.values()}) == 1


def _are_like_text(items: Sequence[Any]) -> bool:
    return set(map(type, items)) in ({str}, {bytes})


def _may_join(items: Sequence[Any]) -> bool:
    """If the function then needs the item itself, the trace starts again, and forks."""
    context = this_path().context
    are_callable = are_functions(items) and all(callable(_real(item)) for item in items)
    are_tuples = all(type(item) is tuple and all(map(_is_number, item)) for item in items)
    joins = context.may_join and (are_callable or are_tuples or _are_like_text(items))
    context.revisions.has_joined |= joins
    return joins


def _forked(position: Any, candidates: list[int]) -> int:
    return next((each for each in candidates[:-1] if position == each), candidates[-1])


def items_at(sequence: Any, positions: list[Any], *, are_distinct: bool = False) -> list[Any]:
    """Numbers and text are looked up, and functions make a switch. Others fork the trace."""
    if is_traced_range(sequence):
        return list(map(sequence._traced_item, positions))
    if isinstance(sequence, Tracer) or not any(isinstance(each, Tracer) for each in positions):
        return [sequence[position] for position in positions]
    if isinstance(sequence, range):
        return [sequence.start + sequence.step * position for position in positions]
    items, count = list(sequence), len(positions)
    if _are_like_numbers(items):
        table, kind = value_of(items), kind_of(items[0])
        return [wrap(pick(table, as_index(position), 0), kind) for position in positions]
    paths = math.perm(len(items), count) if are_distinct else len(items) ** count
    if _may_join(items) or paths > MOST_PATHS:
        return list(map(CapturedList(items).__getitem__, positions))
    candidates, chosen = list(range(len(items))), []
    for position in positions:
        chosen.append(items[found := _forked(position, candidates)])
        if are_distinct:
            candidates.remove(found)
    return chosen


def list_at(sequence: Any, positions: Any, *, are_distinct: bool = False) -> Any:
    """As `items_at`, for a vector of positions. A long result, or one whose length depends on the
    data, is a traced list."""
    if current_path() is not None:
        (count,) = shape_of(positions)
        is_long = count is None or count > MOST_LISTED
        if count is not None and (is_long or family_of(sequence)):
            positions = positions[positions >= 0]  # a list of known length would be unrolled
        if is_long and is_traced_range(sequence):
            return as_list(value_of(sequence._traced_item(positions)), Kind.WEAK)
        if is_long and isinstance(sequence, range):
            if max(abs(sequence.start), abs(sequence.stop)) > LARGEST:
                raise ValueError("a Python int that may be over 2**53")
            return as_list(value_of(positions * sequence.step + sequence.start), Kind.WEAK)
        if family_of(sequence) or (is_long and _is_vector(sequence)):
            vector, kind = items_of(sequence)
            return as_list(value_of(taken(wrap(vector, Kind.ARRAY), positions, 0)), kind)
    return items_at(sequence, positions.tolist(), are_distinct=are_distinct)


def _is_vector(sequence: Any) -> bool:
    if isinstance(sequence, Tracer):
        return rank_of(sequence) == 1
    return _are_like_numbers(sequence) or _are_like_text(sequence)


def replace_items(target: Any, items: Any) -> None:
    """`target[:] = items`, for a list."""
    if isinstance(target, Tracer):
        become(target, items)
    else:
        target[:] = [items[at] for at in range(len(target))]


def _stays_an_object(item: Any) -> bool:
    kind = type(_real(item))
    hooks = ("__len__", "__array__", "__array_interface__", "__index__", "__float__", "__complex__")
    is_converted = any(hook in vars(base) for base in kind.__mro__ for hook in hooks)
    return issubclass(kind, dict) or not is_converted


def as_objects(sequence: Any) -> list[Any] | None:
    """The items of `np.array(sequence)`, if that is a vector of objects or of strings."""
    if not isinstance(sequence, list | tuple):
        return None
    if _are_like_text(sequence):  # NumPy's strings drop trailing zeros
        array = np.array(list(sequence))
        return array.tolist() if len(array) > _MOST_FORKED else list(array)
    others = [item for item in sequence if not _stays_an_object(item)]
    is_flat = set(map(type, others)) <= {bool, int, float, str, bytes}
    return list(sequence) if is_flat and len(others) < len(sequence) else None


def vector_of(objects: list[Any]) -> Any:
    """The reverse of `as_objects`."""
    if current_path() is not None:
        return _ObjectVector(objects)
    is_text = all(isinstance(item, str | bytes) for item in objects)
    return np.array(objects) if is_text else np.fromiter(objects, object)


class _ObjectVector(Proxy):
    """Stands for a new array of objects or strings. Only its items can be read."""

    __slots__ = ("_traced_items",)

    def __init__(self, items: list[Any]) -> None:
        super().__init__(np.empty(len(items), object), "an array of objects")
        self._traced_items = items

    def __len__(self) -> int:
        return len(self._traced_items)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._traced_items)

    def __getitem__(self, index: Any) -> Any:
        found = CapturedList(self._traced_items)[index]
        return _ObjectVector(found) if isinstance(index, slice) else found
