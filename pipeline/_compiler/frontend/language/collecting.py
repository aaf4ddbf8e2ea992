"""Makes lists, and reduces sequences, whose length may depend on the data."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

import numpy as np

from ..control.comprehensions import SKIPPED, map_items
from ..control.containers import get_item
from ..control.loops import BREAK, for_loop, truth
from ..control.merging import retrace_with_traced_list
from ..control.sequences import Indexable, as_indexable, is_traced_length
from ..errors import as_python
from ..proxies import Proxy, ValueProxy
from ..rules import aggregates
from ..rules.indexing import count_up
from ..rules.integers import as_index
from ..rules.lists import as_list, is_long, items_of, traced_sequence
from ..rules.python_builtins import OVER_ITEMS
from ..rules.strings import is_text
from ..rules.weak import may_be_weak
from ..state import MOST_PATHS, Retrace, Untraceable, or_else, this_path
from ..tracer import (
    ITEM_KINDS,
    LIST_KINDS,
    Kind,
    Storage,
    Tracer,
    apply_rule,
    contains_tracer,
    dtype_of,
    is_array,
    kind_of,
    known_length,
    rank_of,
    rule,
    value_of,
    wrap,
)
from .objects import ObjectProxy

_REDUCTION, _COMPREHENSION = 5, 6


def display(items: list[Any], statement: int) -> Any:
    """A new list. If it is known to get a length that depends on the data, then a traced one."""
    context = this_path().context
    if statement not in context.revisions.traced_lists:
        context.displays[id(items)] = items, statement
        return items
    empty, kind = context.revisions.traced_lists[statement]
    traced = Tracer(Storage(empty), LIST_KINDS[kind])
    if items:
        traced.extend(items)
    return traced


@rule("grow a list")
def _grow(items: list[Any], more: Any) -> NoReturn:
    """For a real list that is about to get a length that depends on the data."""
    retrace_with_traced_list(items, [items, to_list(more)])
    raise Untraceable("growing a shared list by a run-time length; write `a = a + b`")


def extend(items: list[Any], more: Any, /) -> None:
    if is_traced_length(as_indexable(more)):
        _grow(items, more)
    items.extend(more)


def _only(results: Any) -> Any:
    first, *others = [*results] or [SKIPPED]
    if others:
        raise Untraceable("a comprehension of run-time length with a second `for`")
    return first


def _holds_scalars(iterable: Tracer) -> bool:
    if is_array(iterable):
        return rank_of(iterable) == 1 and value_of(iterable).memory is None
    return is_text(iterable) or iterable._traced_storage.value.rank == 1


def _is_long_vector(items: Any) -> bool:
    return aggregates.is_numbers(items) and is_long(known_length(items))


def comprehension(over: Callable[[Any], Any], iterable: Any, statement: int) -> Any:
    """`over(iterable)` is the comprehension itself."""
    sequence = as_indexable(iterable)
    is_vector = isinstance(iterable, Tracer) and _holds_scalars(iterable)
    path = this_path()
    position, revisions = path.begin(statement), path.context.revisions
    is_mapped = position in revisions.rolled or (is_vector and is_long(known_length(iterable)))
    if not is_traced_length(sequence) and not is_mapped:
        forks = len(path.decisions)
        result = over(iterable)
        if sequence is not None and len(path.decisions) - forks >= MOST_PATHS.bit_length():
            revisions.rolled.add(position)
            raise Retrace
        return display(result, statement) if type(result) is list else result
    if position in revisions.looped:
        items = display([], statement)

        def append(item: Any) -> None:
            for result in over([item]):
                items.append(result)

        for_loop(sequence, append, None, statement)
        return items

    def at_once() -> Any:
        """With all items as rows of one program, which needs them to be independent."""
        if is_vector:
            return map_items(lambda item: _only(over([item])), iterable)
        assert sequence is not None
        positions = as_list(count_up(as_index(sequence._traced_length())), Kind.WEAK)
        return map_items(lambda at: _only(over([sequence._traced_item(at)])), positions)

    def retrace_as_loop() -> NoReturn:
        revisions.looped.add(position)
        raise Retrace

    return or_else(at_once, retrace_as_loop)


def to_list(iterable: Any = (), /) -> Any:
    """`list`."""
    if isinstance(iterable, Tracer) and iterable._traced_kind in ITEM_KINDS:
        return iterable.copy()
    if not is_traced_length(as_indexable(iterable)) and not _is_long_vector(iterable):
        return as_python(list, iterable)
    if isinstance(iterable, Tracer):
        return as_list(*items_of(iterable))
    return comprehension(list, iterable, _COMPREHENSION)


class _Distinct(Proxy):
    """Stands for a set of traced integers. It can be measured, searched, combined and sorted."""

    __slots__ = ()
    _traced_is_real = False

    def __init__(self, ascending: Any) -> None:
        super().__init__(set(), "a set of values of the data", holds=(ascending,))

    def __bool__(self) -> bool:
        return bool(self._traced_holds[0])

    def __contains__(self, item: Any) -> bool:
        return item in self._traced_holds[0]

    def _traced_combined(self, combine: Callable[[Any, Any], Any], other: Any) -> "_Distinct":
        parts = [
            items_of(each._traced_holds[0]) for each in (self, other) if type(each) is _Distinct
        ]
        if len(parts) < 2 or len({(vector.dtype, kind) for vector, kind in parts}) > 1:
            self._traced_refuse()
        (first, kind), (second, _) = parts
        return _Distinct(as_list(value_of(combine(wrap(first), wrap(second))), kind))

    def __or__(self, other: Any) -> "_Distinct":
        return self._traced_combined(lambda a, b: np.unique(np.concatenate([a, b])), other)

    def __and__(self, other: Any) -> "_Distinct":
        return self._traced_combined(lambda a, b: a[np.isin(a, b)], other)

    def __sub__(self, other: Any) -> "_Distinct":
        return self._traced_combined(lambda a, b: a[~np.isin(a, b)], other)

    def _traced_refuse(self, *args: object) -> NoReturn:
        raise Untraceable(f"this use of {self._traced_name}; write `sorted` of it, or `np.unique`")


def _to_set(items: Any = (), /) -> Any:
    if type(items) in (list, tuple) and contains_tracer(items) and _are_like_numbers(items):
        items = traced_sequence(items)
    if not aggregates.is_numbers(items) or items._traced_storage.value.memory is not None:
        return as_python(set, items)
    vector, kind = items_of(items)
    if vector.dtype.kind == "f":
        raise Untraceable("a set of floats from the data; use `np.unique`")
    return _Distinct(as_list(value_of(np.unique(wrap(vector))), kind))


def _unless_a_set(items: Any) -> Any:
    """For a function to which the order makes no difference."""
    return items._traced_holds[0] if isinstance(items, _Distinct) else items


def length_of(sized: Any, /) -> Any:
    """`len`."""
    sized = _unless_a_set(sized)
    if isinstance(sized, Indexable) and type(sized._traced_real) is range:
        return sized._traced_length()
    if isinstance(sized, Tracer):
        return apply_rule(len, sized)
    if isinstance(sized, ObjectProxy):
        return sized._traced_method("__len__")()
    return sized._traced_passed_to(len) if isinstance(sized, ValueProxy) else as_python(len, sized)


def _fold(combine: Callable[[Any, Any], Any], total: Any, items: Any) -> Any:
    def step(item: Any) -> None:
        nonlocal total
        total = combine(total, item)

    for_loop(items, step, None, _REDUCTION)
    return total


def _any_is(wanted: bool, items: Any, /) -> Any:
    """`any`, or with False `not all`."""
    found = False

    def step(item: Any) -> Any:
        nonlocal found
        if truth(item) == wanted:
            found = True
            return BREAK
        return None

    if aggregates.is_numbers(items):
        return aggregates.has_truth(wanted, items)
    if not is_traced_length(as_indexable(items)):
        return wanted == as_python(any if wanted else all, items)
    for_loop(items, step, None, _REDUCTION)
    return found


def _sum(items: Any, /, start: Any = 0) -> Any:
    if type(start) in (int, float) and _is_long_vector(items):
        return aggregates.total(items, start)
    if not is_traced_length(as_indexable(items)):
        return OVER_ITEMS[sum](items, start)
    if isinstance(items, Tracer) and not _holds_scalars(items):  # so the total keeps its rank
        start, items = start + items[0], items[1:]
    return _fold(lambda total, item: OVER_ITEMS[sum]([item], total), start, items)


def _extreme_by(builtin: Any, items: Any, key: Any) -> Any:
    items = to_list(items)
    keys = comprehension(lambda some: [*map(key, some)], items, _COMPREHENSION)
    if isinstance(keys, list) and contains_tracer(keys) and _are_like_numbers(keys):
        keys = traced_sequence(keys)
    if aggregates.is_numbers(keys):
        return get_item(items, aggregates.position_of(builtin, keys))
    return items[as_python(builtin, range(len(items)), key=keys.__getitem__)]


def _extreme(builtin: Any, /, *args: Any, **kwargs: Any) -> Any:
    if args and kwargs.keys() == {"key"} and kwargs["key"] is not None:
        return _extreme_by(builtin, args if args[1:] else args[0], kwargs["key"])
    if len(args) == 1 and _is_long_vector(args[0]) and kwargs.keys() <= {"default"}:
        is_empty = kwargs and length_of(args[0]) == 0
        return kwargs["default"] if is_empty else args[0][aggregates.position_of(builtin, args[0])]
    sequence = as_indexable(args[0]) if len(args) == 1 and not kwargs else None
    if sequence is None or not is_traced_length(sequence):
        return OVER_ITEMS[builtin](*args, **kwargs)
    return _fold(OVER_ITEMS[builtin], sequence._traced_item(0), sequence)


def _are_like_numbers(items: list[Any]) -> bool:
    if any(map(may_be_weak, items)) or {*map(kind_of, items)} not in ({Kind.WEAK}, {Kind.SCALAR}):
        return False
    return len(dtypes := set(map(dtype_of, items))) == 1 and dtypes.pop().kind in "biuf"


def _sorted(items: Any, /, *, key: Any = None, reverse: Any = False) -> Any:
    items = items if key else _unless_a_set(items)
    if is_traced_length(as_indexable(items)) or _is_long_vector(items):
        items = to_list(items)
        keys = key and comprehension(lambda some: [*map(key, some)], items, _COMPREHENSION)
        return aggregates.in_order(items, keys, reverse=reverse)
    items = as_python(list, items)
    keys = items if key is None else [*map(key, items)]
    if contains_tracer(keys) and _are_like_numbers(items) and _are_like_numbers(keys):
        return [*aggregates.in_order(items, traced_sequence(keys), reverse=reverse)]
    order = as_python(sorted, range(len(items)), key=keys.__getitem__, reverse=reverse)
    return [items[at] for at in order]


BUILTINS: dict[object, Callable[..., Any]] = {
    all: lambda items, /: operator.xor(_any_is(False, items), True),
    any: partial(_any_is, True),
    len: length_of,
    list: to_list,
    max: partial(_extreme, max),
    min: partial(_extreme, min),
    set: _to_set,
    sorted: _sorted,
    sum: _sum,
    tuple: partial(as_python, tuple),
}
