"""Guards, which tell whether a cached trace is still what tracing the function would give."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, repeat
from operator import call
from types import BuiltinFunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from ..._runtime.core.guard_checks import all_return, has_entries, returns_equal
from ..._runtime.core.native import have_same_items
from ..ir import LARGEST_COPIED
from .allowlist import is_constant
from .state import Assumption, is_traceable

_SAMPLED_VALUES = 4096
#: For `snapshot_of`: the most words that it compares of a container, and its sample of an array.
_QUICKLY_COMPARED, _QUICK_SAMPLE = 4096, 64
_LIBRARY_TYPES = (ModuleType, BuiltinFunctionType, np.ufunc, type(np.sum))


class Binding(NamedTuple):
    """A global, a closure variable or an attribute that a traced function read."""

    name: str
    read: Callable[[], object]
    value: object


def _is_same(now: Any, before: Any) -> bool:
    if now is before:
        return True
    return type(now) is type(before) and is_constant(now) and repr(now) == repr(before)


def _is_from_a_library(value: Any) -> bool:
    is_ours = type(value).__name__ in ("function", "type") and is_traceable(value)
    return is_ours or issubclass(type(value), _LIBRARY_TYPES)


def _distinct(assumptions: Iterable[Assumption]) -> list[Assumption]:
    """Each path, and each call of a function, reads the same things again."""

    def key(read: Any) -> object:
        return (read.func, *map(id, read.args)) if type(read) is partial else read

    return list({key(read): (read, value) for read, value in assumptions}.values())


def _is_borrowed(container: Any) -> bool:
    """A program reads such an array in place, and so sees later writes to it."""
    is_array = isinstance(container, np.ndarray) and not container.dtype.hasobject
    return is_array and container.nbytes > LARGEST_COPIED


def _sample_of(array: Any, count: int = _SAMPLED_VALUES) -> Any:
    return array.flat[:: array.size // count + 1].tobytes()


class MutableRows:
    """A list of lists or of dicts, which is guarded as one container."""

    def __init__(self, rows: list[Any]) -> None:
        self.rows = rows

    def values(self) -> Iterator[Any]:
        """The items of every row, then the values of every dict. None ends each row."""
        rows: Iterable[Any] = self.rows
        if (kinds := set(map(type, rows))) == {dict}:
            rows = chain(rows, map(dict.values, rows))
        elif kinds != {list}:
            return iter(())
        return chain.from_iterable(chain.from_iterable(zip(rows, repeat((None,)))))

    def __iter__(self) -> Iterator[Any]:
        return chain(self.rows, self.values())


def _summary_of(container: Any) -> list[Any]:
    if not isinstance(container, np.ndarray):
        return [*container, *container.values()] if isinstance(container, dict) else [*container]
    layout = [container.shape, container.strides, container.dtype]
    if _is_borrowed(container):
        return layout
    return [*layout, *(container.flat if container.dtype.hasobject else [container.tobytes()])]


class _Contents:
    """Of one captured list, dict, set or array."""

    def __init__(self, container: Any) -> None:
        self.container, self._before = container, _summary_of(container)

    @property
    def size(self) -> int:
        """The cost of comparing it, in words."""
        if isinstance(self.container, dict | set | MutableRows):  # which are first copied
            return 64 * len(self._before)
        is_copied = isinstance(self.container, np.ndarray) and not _is_borrowed(self.container)
        return self.container.nbytes // 8 if is_copied else len(self._before)

    def is_unchanged(self) -> bool:
        if type(self.container) is list and have_same_items(self.container, self._before):
            return True
        now, before = _summary_of(self.container), self._before
        if isinstance(self.container, np.ndarray) or len(now) != len(before):
            return len(now) == len(before) and now == before
        return have_same_items(now, before) or all(map(_is_same, now, before))


class Guard:
    """All that one trace depends on, other than the spec of its input."""

    def __init__(
        self,
        bindings: Iterable[Binding] = (),
        assumptions: Iterable[Assumption] = (),
        containers: Iterable[Any] = (),
    ) -> None:
        self.bindings = list(bindings)
        #: What a training loop may assign to.
        self._variables: list[Assumption] = []
        #: What changes only when code is redefined or patched.
        self._definitions = _distinct(assumptions)
        for read, value in _distinct((read, value) for _, read, value in self.bindings):
            group = self._definitions if _is_from_a_library(value) else self._variables
            group.append((read, value))
        self._contents = list(map(_Contents, {id(each): each for each in containers}.values()))
        self._is_complete = True
        #: For the planner: what the earlier stages captured, and why they make the trace stale.
        self.stale_after: tuple[list[Any], str | None] = [], None

    def _borrowed(self) -> list[Any]:
        return list(filter(_is_borrowed, self.containers))

    def note_large_read(self) -> None:
        """Something was computed from a borrowed array, and comparing that would cost more than
        tracing again. So if the function captured one, its trace is not used again."""
        self._is_complete &= not self._borrowed()

    @property
    def values(self) -> list[object]:
        """What the trace read, with the code of each function that it ran."""
        return [value for _, value in self._definitions + self._variables]

    @property
    def containers(self) -> list[Any]:
        """Those whose items the trace read."""
        return [each.container for each in self._contents]

    @property
    def has_values(self) -> bool:
        return bool(self._variables or self._contents)

    def watch(self) -> Callable[[bool], bool]:
        """Returns what tells, between steps, whether a value has changed. Given True, it checks
        the assumptions too, such as a DataFrame's contents or that an attribute is absent.

        A sample will do to notice that a borrowed array was refilled, and so that the rows that
        were read ahead are stale.
        """
        samples = [(array, _sample_of(array)) for array in self._borrowed()]
        return lambda is_thorough: (
            not (
                (self.names_hold() if is_thorough else self.variables_hold())
                and self.contents_hold()
                and all(_sample_of(array) == before for array, before in samples)
            )
        )

    def names_hold(self) -> bool:
        """The part of `holds` whose cost does not depend on the size of any container."""
        pairs = self._definitions + self._variables
        return all(_is_same(read(), before) for read, before in pairs)

    def variables_hold(self) -> bool:
        return all(_is_same(read(), before) for read, before in self._variables)

    @property
    def contents_size(self) -> int:
        """How many words `contents_hold` compares."""
        return sum(contents.size for contents in self._contents)

    def contents_hold(self) -> bool:
        return all(contents.is_unchanged() for contents in self._contents)

    def holds(self) -> bool:
        return self._is_complete and self.names_hold() and self.contents_hold()

    def changed_names(self) -> set[str]:
        """Of the variables and attributes that have another value, or other contents."""
        changed = {id(each.container) for each in self._contents if not each.is_unchanged()}
        return {
            name
            for name, read, value in self.bindings
            if id(value) in changed or not _is_same(read(), value)
        }

    def ignore_changes_seen_by(self, earlier: "Guard") -> None:
        """For a trace that failed in the same way again: those containers, such as a log that the
        function appends to, are not the cause."""
        changed = {id(each.container) for each in earlier._contents if not each.is_unchanged()}
        self._contents = [each for each in self._contents if id(each.container) not in changed]


class RowGuard:
    """A guard in a form that is quick enough to check for each row."""

    def __init__(self, guard: Guard) -> None:
        pairs = guard._definitions + guard._variables
        self._reads = [read for read, _ in pairs]
        self._values = [value for _, value in pairs]
        self._contents = guard._contents
        containers = guard.containers
        self.container_ids = frozenset(map(id, containers))
        self.arrays = [each for each in containers if isinstance(each, np.ndarray)]
        self.reads_in_place = bool(guard._borrowed())
        sizes = (
            each.nbytes / 400 if isinstance(each, np.ndarray) else len(each)
            for each in containers
            if not _is_borrowed(each)
        )
        #: An estimate, in microseconds.
        self.cost = 0.1 * len(pairs) + len(containers) / 2 + 0.04 * sum(sizes)

    def holds(self) -> bool:
        are_same = all_return(self._reads, self._values) or all(
            map(_is_same, map(call, self._reads), self._values)
        )
        return are_same and (not self._contents or all(map(_Contents.is_unchanged, self._contents)))


def _quick_check(contents: _Contents) -> Callable[[], bool]:
    """Whether the container is as it is now. Of a large one, it sees only the size or a sample."""
    container = contents.container
    summarize: Callable[[], object]
    if isinstance(container, np.ndarray):
        is_small = container.nbytes <= 8 * _QUICKLY_COMPARED
        summarize = container.tobytes if is_small else partial(_sample_of, container, _QUICK_SAMPLE)
    elif contents.size > _QUICKLY_COMPARED:
        summarize = partial(len, container.rows if type(container) is MutableRows else container)
    elif type(container) in (dict, list):
        compare = has_entries if type(container) is dict else have_same_items
        return partial(compare, container, _summary_of(container))
    else:
        return _Contents(container).is_unchanged
    return partial(returns_equal, summarize, summarize())


def snapshot_of(guards: Sequence[Guard]) -> Callable[[], bool]:
    """Returns a quick test of whether their variables hold the very objects that they do now."""
    reads = [read for guard in guards for read, _ in guard._variables]
    reads += (_quick_check(contents) for guard in guards for contents in guard._contents)
    return partial(all_return, reads, list(map(call, reads)))
