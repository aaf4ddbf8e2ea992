"""Makes lists, and reduces sequences, whose length may depend on the data."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

import numpy as np

from .comprehensions import SKIPPED, map_items
from .errors import as_python
from .loops import BREAK, for_loop, truth
from .merging import retrace_with_traced_list
from .objects import ObjectProxy
from .rules.indexing import count_up
from .rules.integers import as_index
from .rules.lists import as_list, items_of
from .rules.loops import compute, require_all, require_numbers
from .rules.python_builtins import OVER_ITEMS
from .sequences import Indexable, as_indexable, is_traced_length
from .state import Retrace, Untraceable, or_else, this_path
from .tracer import ITEM_KINDS, LIST_KINDS, Kind, Storage, Tracer, apply_rule, is_array, rule, value_of, wrap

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


def _at_once(over: Callable[[Any], Any], iterable: Any, sequence: Indexable) -> Any:
    """With all items as rows of one program, which needs them to be independent."""
    is_vector = isinstance(iterable, Tracer) and (not is_array(iterable) or iterable.ndim == 1)
    if is_vector:
        return map_items(lambda item: _only(over([item])), iterable)
    positions = as_list(count_up(as_index(sequence._traced_length())), Kind.WEAK)
    return map_items(lambda at: _only(over([sequence._traced_item(at)])), positions)


def comprehension(over: Callable[[Any], Any], iterable: Any, statement: int) -> Any:
    """`over(iterable)` is the comprehension itself."""
    sequence = as_indexable(iterable)
    if sequence is None or not is_traced_length(sequence):
        result = over(iterable)
        return display(result, statement) if type(result) is list else result
    position, rolled = this_path().begin(statement), this_path().context.revisions.rolled

    def retrace_as_loop() -> NoReturn:
        rolled.add(position)
        raise Retrace

    if position not in rolled:
        return or_else(partial(_at_once, over, iterable, sequence), retrace_as_loop)
    items = display([], statement)

    def append(item: Any) -> None:
        for result in over([item]):
            items.append(result)

    for_loop(sequence, append, None, statement)
    return items


def to_list(iterable: Any = (), /) -> Any:
    """`list`."""
    if isinstance(iterable, Tracer) and iterable._traced_kind in ITEM_KINDS:
        return iterable.copy()
    if not is_traced_length(as_indexable(iterable)):
        return as_python(list, iterable)
    if isinstance(iterable, Tracer):
        return as_list(*items_of(iterable))
    return comprehension(list, iterable, _COMPREHENSION)


def length_of(sized: Any, /) -> Any:
    """`len`."""
    if isinstance(sized, Indexable) and type(sized._traced_real) is range:
        return sized._traced_length()
    if isinstance(sized, Tracer):
        return apply_rule(len, sized)
    if isinstance(sized, ObjectProxy):
        return sized._traced_method("__len__")()
    return as_python(len, sized)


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

    if not is_traced_length(as_indexable(items)):
        return wanted == as_python(any if wanted else all, items)
    for_loop(items, step, None, _REDUCTION)
    return found


def _sum(items: Any, /, start: Any = 0) -> Any:
    if not is_traced_length(as_indexable(items)):
        return OVER_ITEMS[sum](items, start)
    return _fold(lambda total, item: OVER_ITEMS[sum]([item], total), start, items)


def _extreme(builtin: Any, /, *args: Any, **kwargs: Any) -> Any:
    sequence = as_indexable(args[0]) if len(args) == 1 and not kwargs else None
    if sequence is None or not is_traced_length(sequence):
        return OVER_ITEMS[builtin](*args, **kwargs)
    return _fold(OVER_ITEMS[builtin], sequence._traced_item(0), sequence)


def _sorted(items: Any, /, **options: Any) -> Any:
    items = to_list(items)
    is_traced = isinstance(items, Tracer) or any(isinstance(item, Tracer) for item in items)
    in_turn = partial(as_python, sorted, items, **options)  # which forks for each comparison
    if not is_traced or options.keys() - {"reverse"}:
        return in_turn()
    is_descending = bool(options.get("reverse"))

    def at_once() -> Any:
        vector, kind = items_of(items)
        require_numbers(vector.dtype)
        vector = require_all(vector, compute(np.equal, vector, vector))  # a NaN has no place
        # Equal items, as 0.0 and -0.0 are, keep their order either way.
        ordered = np.sort(wrap(vector)[::-1] if is_descending else wrap(vector), kind="stable")
        result = as_list(value_of(ordered[::-1] if is_descending else ordered), kind)
        return result if isinstance(items, Tracer) else list(result)

    return or_else(at_once, in_turn)


BUILTINS: dict[object, Callable[..., Any]] = {
    all: lambda items, /: operator.xor(_any_is(False, items), True),
    any: partial(_any_is, True),
    len: length_of,
    list: to_list,
    max: partial(_extreme, max),
    min: partial(_extreme, min),
    sorted: _sorted,
    sum: _sum,
    tuple: partial(as_python, tuple),
}
