"""Sequences that a loop can read by a traced index, and whose length may be traced."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NoReturn

from ..proxies import Proxy
from ..rules import weak
from ..rules.integers import as_index
from ..rules.lists import as_list, items_of
from ..rules.python_builtins import OVER_ITEMS
from ..rules.strings import is_text
from ..state import Untraceable
from ..tracer import ITEM_KINDS, Kind, Tracer, apply_rule, is_array, wrap
from .containers import get_item

_least, _greatest = OVER_ITEMS[min], OVER_ITEMS[max]


class Indexable(Proxy):
    """Stands for a `range`, or for `enumerate`, `zip` or `reversed` of a sequence."""

    __slots__ = ("_traced_item", "_traced_length")
    _traced_is_real = False

    def __init__(
        self,
        real: Any,
        length: Callable[[], Any],
        item: Callable[[Any], Any],
        holds: tuple[Any, ...] = (),
    ) -> None:
        super().__init__(real, type(real).__name__, holds=holds)
        #: A function, since a list may grow during a loop. It gives None if there is no end.
        self._traced_length = length
        self._traced_item = item

    def __iter__(self) -> Iterator[Any]:
        for index in itertools.count():
            if isinstance(more := has_item(self, index), Tracer):
                self._traced_refuse()
            if not more:
                break
            yield self._traced_item(index)

    def _traced_refuse(self, *args: object) -> NoReturn:
        raise Untraceable(f"a `{self._traced_name}` of run-time length, other than in a loop")


def has_item(sequence: Indexable, index: Any) -> Any:
    length = sequence._traced_length()
    return length is None or index < length


def is_traced_length(sequence: Indexable | None) -> bool:
    return sequence is not None and isinstance(sequence._traced_length(), Tracer)


def _term(start: Any, step: Any, at: Any) -> Any:
    """`start + step * at`, without the steps that do nothing, which a loop would repeat."""
    offset = at if type(step) is int and step == 1 else step * at
    return offset if type(start) is int and start == 0 else start + offset


def as_indexable(iterable: Any) -> Indexable | None:
    """None for what can only be iterated."""
    if isinstance(iterable, Indexable):
        return iterable
    if type(iterable) is range:
        return Indexable(iterable, iterable.__len__, partial(_term, iterable.start, iterable.step))
    if isinstance(iterable, Tracer):
        if is_text(iterable):
            iterable = as_list(*items_of(iterable))
        if is_array(iterable) or iterable._traced_kind in ITEM_KINDS:
            length = partial(apply_rule, len, iterable)
            return Indexable([], length, iterable.__getitem__, (iterable,))
    if isinstance(iterable, list | tuple):
        return Indexable([], iterable.__len__, partial(get_item, iterable), (iterable,))
    return None


def _python_int(operand: Any) -> Any:
    return wrap(weak.as_int(as_index(operand)), Kind.WEAK)


def traced_range(*bounds: Any) -> Any:
    if not any(isinstance(bound, Tracer) for bound in bounds) or not 1 <= len(bounds) <= 3:
        return range(*bounds)
    given = list(map(_python_int, bounds))
    if not any(isinstance(bound, Tracer) for bound in given):
        return range(*given)
    if len(given) == 1:
        count = _greatest(given[0], 0)
        return Indexable(range(0), lambda: count, lambda at: at)
    start, stop, step = given if len(given) == 3 else (*given, 1)
    count = _greatest(-((start - stop) // step), 0)
    return Indexable(range(0), lambda: count, partial(_term, start, step))


def _enumerated(iterable: Any, start: Any = 0) -> Indexable | None:
    if (inner := as_indexable(iterable)) is None:
        return None
    first = _python_int(start)
    return Indexable(
        enumerate(()),
        inner._traced_length,
        lambda at: (_term(first, 1, at), inner._traced_item(at)),
        (inner,),
    )


def _zipped(*iterables: Any, strict: bool = False) -> Indexable | None:
    parts = [part for part in map(as_indexable, iterables) if part is not None]
    if len(parts) != len(iterables) or not parts or strict:
        return None

    def length() -> Any:
        lengths = (part._traced_length() for part in parts)
        return _least([n for n in lengths if n is not None] or [None])

    return Indexable(zip(), length, lambda at: tuple(p._traced_item(at) for p in parts), (*parts,))


def _reversed(sequence: Any, /) -> Indexable | None:
    inner = as_indexable(sequence)
    if inner is None or type(inner._traced_real) not in (list, range):
        return None
    count = inner._traced_length()
    return Indexable(
        reversed(()), lambda: count, lambda at: inner._traced_item(count - 1 - at), (inner,)
    )


def _mapped(function: Any, *iterables: Any) -> Indexable | None:
    inner = _zipped(*iterables)
    if inner is None or not is_traced_length(inner):
        return None
    return Indexable(
        map(abs, ()),
        inner._traced_length,
        lambda at: function(*inner._traced_item(at)),
        (function, inner),
    )


def _counted(start: Any = 0, step: Any = 1) -> Indexable | None:
    if type(start) is not int or type(step) is not int:
        return None
    return Indexable(itertools.count(), lambda: None, partial(_term, start, step))


_ADAPTERS: list[tuple[Any, Callable[..., Indexable | None]]] = [
    (enumerate, _enumerated),
    (zip, _zipped),
    (map, _mapped),
    (reversed, _reversed),
    (itertools.count, _counted),
]


def iterated_call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """`function(...)`, where only one loop reads the result. So an iterator needs no state."""
    real = function._traced_real if isinstance(function, Proxy) else None
    adapt = next((adapt for known, adapt in _ADAPTERS if real is known), None)
    sequence = adapt(*args, **kwargs) if adapt else None
    if sequence is not None:
        return sequence
    return function(*map(as_iterator, args), **kwargs)


def as_iterator(value: Any) -> Any:
    """Undoes `iterated_call` where it can, for code that is not a loop."""
    is_adapter = isinstance(value, Indexable) and type(value._traced_real) is not range
    return iter(value) if is_adapter and not is_traced_length(value) else value
