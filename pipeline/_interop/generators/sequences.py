"""Takes the items at drawn positions out of a sequence of any objects."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..._compiler.frontend.containers import CapturedList, are_functions
from ..._compiler.frontend.proxies import Proxy
from ..._compiler.frontend.rules.integers import as_index
from ..._compiler.frontend.rules.views import pick
from ..._compiler.frontend.rules.weak import LARGEST
from ..._compiler.frontend.state import MOST_PATHS, this_path
from ..._compiler.frontend.tracer import RULES, Tracer, dtype_of, is_array, kind_of, value_of, wrap


def _real(item: Any) -> Any:
    return item._traced_real if isinstance(item, Proxy) else item


def length_of(sequence: Any) -> Any:
    if not isinstance(sequence, list | tuple | range | str | bytes | np.ndarray | Tracer):
        raise TypeError("a population that is not a list, a tuple, a range, text or an array")
    return RULES[len](sequence)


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


def _may_switch(items: Sequence[Any]) -> bool:
    """A switch can only call them. If more is asked of one, the trace starts again, and forks."""
    context = this_path().context
    joins = context.may_join and are_functions(items) and all(callable(_real(i)) for i in items)
    context.has_joined |= joins
    return joins


def _forked(position: Any, candidates: list[int]) -> int:
    return next((each for each in candidates[:-1] if position == each), candidates[-1])


def items_at(sequence: Any, positions: list[Any], *, are_distinct: bool = False) -> list[Any]:
    """Numbers of one type are looked up, and functions make a switch. Others fork the trace."""
    if isinstance(sequence, Tracer) or not any(isinstance(each, Tracer) for each in positions):
        return [sequence[position] for position in positions]
    if isinstance(sequence, range):
        return [sequence.start + sequence.step * position for position in positions]
    items, count = list(sequence), len(positions)
    if _are_like_numbers(items):
        table, kind = value_of(items), kind_of(items[0])
        return [wrap(pick(table, as_index(position), 0), kind) for position in positions]
    paths = math.perm(len(items), count) if are_distinct else len(items) ** count
    if _may_switch(items) or paths > MOST_PATHS:
        return [CapturedList(items)[position] for position in positions]
    candidates, chosen = list(range(len(items))), []
    for position in positions:
        chosen.append(items[found := _forked(position, candidates)])
        if are_distinct:
            candidates.remove(found)
    return chosen


def _stays_an_object(item: Any) -> bool:
    kind = type(_real(item))
    hooks = ("__len__", "__array__", "__array_interface__", "__index__", "__float__", "__complex__")
    is_converted = any(hook in vars(base) for base in kind.__mro__ for hook in hooks)
    return issubclass(kind, dict) or not is_converted


def as_objects(sequence: Any) -> list[Any] | None:
    """The items of `np.array(sequence)`, if that is a vector of objects or of strings."""
    if not isinstance(sequence, list | tuple):
        return None
    if set(map(type, sequence)) in ({str}, {bytes}):
        return list(np.array(list(sequence)))
    others = [item for item in sequence if not _stays_an_object(item)]
    is_flat = set(map(type, others)) <= {bool, int, float, str, bytes}
    return list(sequence) if is_flat and len(others) < len(sequence) else None


class ObjectVector(Proxy):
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
        return ObjectVector(found) if isinstance(index, slice) else found
