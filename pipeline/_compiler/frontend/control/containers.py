"""Lookups in lists, dicts and sets, and what traced code sees in place of those it captured."""

import operator
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial, reduce
from types import FrameType, MappingProxyType
from typing import Any, NoReturn, TypeVar

import numpy as np

from ...ir import Value
from .. import bytecode
from ..allowlist import is_constant
from ..assignments import Assigns, current_assignments
from ..proxies import FunctionProxy, Proxy, ValueProxy
from ..rules.conversions import stacked
from ..rules.integers import as_index
from ..rules.lists import item_value, traced_sequence
from ..rules.lookups import KeyIndex, ValueTable, is_key
from ..rules.loops import INT64, cast, compute, require, select
from ..rules.outcomes import forked_constant
from ..rules.strings import is_text
from ..rules.views import pick
from ..state import MOST_PATHS, REAL_GLOBALS, Impure, PathRaises, Untraceable, this_path
from ..tracer import (
    Family,
    Kind,
    Tracer,
    apply_rule,
    contains_tracer,
    dtype_of,
    family_of,
    kind_of,
    rank_of,
    rule,
    value_of,
    wrap,
)
from .joins import switch

T = TypeVar("T")


def _read_only(*mutators: str) -> Callable[[Any], Any]:
    def refuse(*args: object, **kwargs: object) -> NoReturn:
        raise Impure("changing a list, dict or set from outside the function; make one inside it")

    def decorate(container: Any) -> Any:
        for name in mutators:
            setattr(container, name, refuse)
        container._traced_read_only = True
        return container

    return decorate


class ChosenFunction(Proxy):
    """A function that the data chose from a list. It can only be called."""

    __slots__ = ()


def _derived(make: Callable[[Any], T], container: Any) -> T:
    """`make(container)`, once in a trace if the container cannot change."""
    if not isinstance(container, tuple | frozenset) and not hasattr(container, "_traced_read_only"):
        return make(container)
    tables, key = this_path().context.tables, (make, id(container))
    if key not in tables:
        tables[key] = make(container), container
    return tables[key][0]  # type: ignore[no-any-return]


def _items_in(container: Any) -> Sequence[Any]:
    return list(container.values()) if isinstance(container, dict) else container


def _table_of(container: Any) -> ValueTable:
    context, items = this_path().context, _items_in(container)
    if len(items) >= MOST_PATHS or set(map(type, items)) in ({int}, {float}, {bool}):
        return ValueTable(items)
    # What the function does with an item may need a constant. Then a second trace forks.
    context.revisions.has_joined = True
    return ValueTable(items, forks_for_each=not context.may_join)


def _item_at(container: Any, position: Value) -> Any:
    if not container:
        raise PathRaises
    if not are_functions(items := _items_in(container)):
        return _derived(_table_of, container).read(position)
    from_the_end = compute(np.less, position, 0)
    position = select(from_the_end, compute(np.add, position, len(items)), position)
    call = partial(switch, position, functions := tuple(items))
    return ChosenFunction(None, "a chosen function", call=call, holds=functions)


def _position(container: Any, key: Any) -> Value | None:
    """Where `key` is, or -1. None if only Python's own lookup can tell."""
    if type(container) not in _SEARCHED or not is_key(key):
        return None
    index = _derived(KeyIndex, container)
    return index.position_of(key) if index.is_searchable else None


def _is_found(position: Value) -> Value:
    return compute(np.greater_equal, position, 0)


def _present(position: Value) -> Value:
    if position.constant_int() == -1:
        raise PathRaises
    return require(position, _is_found(position))


def _is_among_keys(container: Any, item: Any) -> Any:
    """For a traced float, or a tuple of traced numbers. None if only hashing can tell."""
    keys, numbers = list(container), item if type(item) is tuple else (item,)
    kinds = (Family.NUMBER if is_constant(each) else family_of(each) for each in numbers)
    if set(kinds) != {Family.NUMBER} or not contains_tracer(item):
        return None
    if not all(is_constant(key) or isinstance(key, FunctionProxy) for key in keys):
        return None
    if type(item) is tuple:
        return False
    is_plain = all(type(key) in (int, float, str, bytes) and key == key for key in keys)
    if len(keys) >= MOST_PATHS or not is_plain or dtype_of(item).kind != "f":
        return None
    exact = apply_rule(float, item)
    matches = (exact == key for key in keys if type(key) in (int, float))
    return reduce(operator.or_, matches, False)


def contains(container: Any, item: Any) -> Any:
    """`item in container`, as a traced bool where that is possible."""
    if (position := _position(container, item)) is not None:
        return wrap(_is_found(position), Kind.WEAK)
    if type(container) in _HASHED and (found := _is_among_keys(container, item)) is not None:
        return found
    if type(container) is range and is_key(item) and not is_text(item) and container:
        low, high = sorted((container[0], container[-1]))
        whole = apply_rule(int, item)
        return (low <= whole) & (whole <= high) & ((whole - low) % container.step == 0)
    if isinstance(container, Tracer) or (is_text(container) and isinstance(item, Tracer)):
        found = apply_rule("__contains__", traced_sequence(container), item)
        return wrap(value_of(found), Kind.WEAK)
    return item in container


def get_item(container: Any, key: Any) -> Any:
    """`container[key]`."""
    if is_text(container):
        parts = (key.start, key.stop, key.step) if isinstance(key, slice) else [key]
        is_traced = any(isinstance(part, Tracer) for part in parts)
        return (traced_sequence(container) if is_traced else container)[key]
    if type(container) in _SEQUENCES and isinstance(key, Tracer | ValueProxy):
        return _item_at(container, as_index(key))
    is_plain_dict = isinstance(container, dict) and not hasattr(container, "__missing__")
    if is_plain_dict and (position := _position(container, key)) is not None:
        return _item_at(container, _present(position))
    return container[key]


def _either(condition: Value, yes: Any, no: Any) -> Any:
    """A choice between numbers or strings of one type, without a fork."""
    if is_text(yes):
        chosen = pick(stacked([item_value(no), item_value(yes)]), cast(condition, INT64), 0)
    else:
        chosen = select(condition, item_value(yes), item_value(no))
    return wrap(chosen, kind_of(yes))


def dict_get(container: Any, key: Any, default: Any = None, /) -> Any:
    """`container.get(key, default)`."""
    if (position := _position(container, key)) is None:
        return dict.get(container, key, default)
    if container and position.array is None and not are_functions(_items_in(container)):
        table = _derived(_table_of, container)
        if table.kind is not None and table.kind is kind_of(default):
            value = table.read(position)
            if dtype_of(value) == dtype_of(default):
                return _either(_is_found(position), value, default)
    return _item_at(container, position) if this_path().decide(_is_found(position)) else default


def index_of(sequence: Any, item: Any, /, *bounds: Any) -> Any:
    """`sequence.index(item)`."""
    if bounds or (position := _position(sequence, item)) is None:
        return (list if isinstance(sequence, list) else tuple).index(sequence, item, *bounds)
    return wrap(_present(position), Kind.WEAK)


def are_functions(items: Sequence[Any]) -> bool:
    return bool(items) and all(isinstance(item, Proxy) and item._traced_call for item in items)


@rule("__index__")
def _index_of_a_sequence(index: Tracer, caller: FrameType) -> int:
    """Forks the trace for each position in turn, until the sequence raises IndexError."""
    place = caller.f_code, caller.f_lasti
    if rank_of(index):  # NumPy's functions then take it as several axes
        raise TypeError("only integer scalar arrays can be converted to a scalar index")
    if (known := as_index(index).constant_int()) is not None:
        return known
    if REAL_GLOBALS not in caller.f_globals or not bytecode.is_subscript(*place):
        if (constant := forked_constant(as_index(index))) is not None:
            return constant
        raise Untraceable("a loop or a sequence whose length depends on the data")
    position, path, number = as_index(index), this_path(), 0
    while not path.decide(condition := compute(np.equal, position, number)):
        number += 1
    path.lookup = *place, condition
    return number


def _holds(captured: Any, item: Any) -> bool:
    if (position := _position(captured, item)) is None:
        built_in = type(captured).__mro__[-2]
        return bool(built_in.__contains__(captured, item))  # type: ignore[operator]
    return this_path().decide(_is_found(position))


@_read_only(
    *("__delitem__", "__iadd__", "__imul__", "__setitem__", "append", "clear", "extend", "insert"),
    *("pop", "remove", "reverse", "sort"),
)
class CapturedList(list[Any]):
    __slots__ = ()
    __contains__, index = _holds, index_of

    def __getitem__(self, index: Any) -> Any:
        is_traced = isinstance(index, Tracer | ValueProxy)
        return get_item(self, index) if is_traced else super().__getitem__(index)


class CapturedFunctions(tuple[Any, ...]):
    __slots__ = ()

    def __getitem__(self, index: Any) -> Any:
        is_traced = isinstance(index, Tracer | ValueProxy)
        return get_item(self, index) if is_traced else super().__getitem__(index)


@_read_only("__delitem__", "__ior__", "clear", "pop", "popitem", "setdefault")
class CapturedDict(dict[Any, Any]):
    __slots__ = ()

    def __setitem__(self, /, *args: Any, **kwargs: Any) -> NoReturn:
        if (assignments := current_assignments()) and type(
            real := assignments.real_of(self)
        ) is dict:
            assignments.dicts[id(real)] = real
        raise Assigns("changing a dict from outside the function")

    update = __setitem__
    __contains__, get = _holds, dict_get

    def __getitem__(self, key: Any) -> Any:
        position = _position(self, key)
        return super().__getitem__(key) if position is None else _item_at(self, _present(position))


class CapturedOrderedDict(CapturedDict):
    __slots__ = ()

    def __eq__(self, other: object) -> bool:
        raise Untraceable("comparing a mapping whose order may count")

    __ne__ = __eq__
    __hash__ = None  # type: ignore[assignment]


class CapturedMappingProxy(CapturedOrderedDict):
    __slots__ = ()


class CapturedDefaultDict(CapturedDict):
    __slots__ = ()

    def __missing__(self, key: Any) -> NoReturn:
        raise Untraceable("adding to a defaultdict from outside the function; use `.get`")

    def __getitem__(self, key: Any) -> Any:
        return dict.__getitem__(self, key)  # a traced key refuses to be hashed


@_read_only(
    *("__iand__", "__ior__", "__isub__", "__ixor__", "add", "clear", "discard", "pop", "remove"),
    *("difference_update", "intersection_update", "symmetric_difference_update", "update"),
)
class CapturedSet(set[Any]):
    __slots__ = ("_traced_order",)
    __contains__ = _holds

    def __init__(self, real: Collection[Any]) -> None:
        super().__init__(real)
        self._traced_order = tuple(real)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._traced_order)


_SEQUENCES = (list, tuple, CapturedList, CapturedFunctions)
_HASHED = (dict, set, frozenset, CapturedDict, CapturedSet)
_SEARCHED: tuple[type, ...] = (
    *(*_SEQUENCES, dict, OrderedDict, CapturedDict, set, frozenset, CapturedSet),
    *(CapturedOrderedDict, CapturedDefaultDict, CapturedMappingProxy),
    *(type({}.keys()), type({}.values())),
)
#: What stands for each type of container that is captured.
CAPTURED: dict[type, type] = {
    **{list: CapturedList, tuple: CapturedFunctions, set: CapturedSet, dict: CapturedDict},
    **{OrderedDict: CapturedOrderedDict, defaultdict: CapturedDefaultDict},
    MappingProxyType: CapturedMappingProxy,
}
