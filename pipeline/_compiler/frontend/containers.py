"""What traced code sees in place of the lists, dicts and sets that it captured."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from types import FrameType
from typing import Any, NoReturn

import numpy as np

from . import bytecode
from .proxies import Proxy
from .rules.integers import as_index
from .rules.loops import compute, select
from .rules.switch import forked_index, switch
from .rules.views import pick
from .rules.weak import LARGEST
from .state import REAL_GLOBALS, Untraceable, this_path
from .tracer import Kind, Tracer, rule, value_of, wrap


def _read_only(*mutators: str) -> Callable[[Any], Any]:
    def refuse(*args: object, **kwargs: object) -> NoReturn:
        raise Untraceable("changing a list, dict or set from outside the function")

    def decorate(container: Any) -> Any:
        for name in mutators:
            setattr(container, name, refuse)
        return container

    return decorate


class ChosenFunction(Proxy):
    """A function that the data chose from a list. It can only be called."""

    __slots__ = ()


def _item_at(items: Sequence[Any], index: Tracer) -> Any:
    position, types = as_index(index), set(map(type, items))
    small_ints = types == {int} and all(abs(item) <= LARGEST for item in items)
    if small_ints or types in ({float}, {bool}):
        return wrap(pick(value_of(list(items)), position, 0), Kind.WEAK)
    from_the_end = compute(np.less, position, 0)
    position = select(from_the_end, compute(np.add, position, len(items)), position)
    if are_functions(items):
        return ChosenFunction(None, "a chosen function", call=partial(switch, position, items[:]))
    return items[forked_index(position, len(items))]


def are_functions(items: Sequence[Any]) -> bool:
    return bool(items) and all(isinstance(item, Proxy) and item._traced_call for item in items)


@rule("__index__")
def _index_of_a_sequence(index: Tracer, caller: FrameType) -> int:
    """Forks the trace for each position in turn, until the sequence raises IndexError."""
    place = caller.f_code, caller.f_lasti
    if REAL_GLOBALS not in caller.f_globals or not bytecode.is_subscript(*place):
        raise Untraceable("a loop or a sequence whose length depends on the data")
    position, path, number = as_index(index), this_path(), 0
    if position.array is not None:
        return int(position.array)
    while not path.decide(condition := compute(np.equal, position, number)):
        number += 1
    path.lookup = *place, condition
    return number


_ITEMS = ("__setitem__", "__delitem__", "clear", "pop")


@_read_only(
    *_ITEMS, "__iadd__", "__imul__", "append", "extend", "insert", "remove", "reverse", "sort"
)
class CapturedList(list[Any]):
    __slots__ = ()

    def __getitem__(self, index: Any) -> Any:
        return _item_at(self, index) if isinstance(index, Tracer) else super().__getitem__(index)


class CapturedFunctions(tuple[Any, ...]):
    __slots__ = ()

    def __getitem__(self, index: Any) -> Any:
        return _item_at(self, index) if isinstance(index, Tracer) else super().__getitem__(index)


@_read_only(*_ITEMS, "__ior__", "popitem", "setdefault", "update")
class CapturedDict(dict[Any, Any]):
    __slots__ = ()


@_read_only(
    *("__iand__", "__ior__", "__isub__", "__ixor__", "add", "clear", "discard", "pop", "remove"),
    *("difference_update", "intersection_update", "symmetric_difference_update", "update"),
)
class CapturedSet(set[Any]):
    __slots__ = ("_traced_order",)

    def __init__(self, real: set[Any]) -> None:
        super().__init__(real)
        self._traced_order = tuple(real)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._traced_order)
