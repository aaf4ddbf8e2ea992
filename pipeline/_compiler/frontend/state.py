"""The trace that this thread is running, if any."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import CodeType
from typing import Any, TypeVar

import numpy as np

from ..ir import Value, constant

T = TypeVar("T")

MOST_PATHS = 64
MOST_OPERATIONS = 4096
#: The key under which a sandboxed copy of a function keeps the real one's globals.
REAL_GLOBALS = "<real globals>"


class Untraceable(BaseException):
    """The function does something that is not known to be pure, or has no native form.

    It is a BaseException, and the path records it, in case C code on the way swallows it.
    """

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        if path := current_path():
            path.refusal = path.refusal or self


class TooManyPaths(Untraceable):
    pass


class PathRaises(BaseException):
    """Plain Python raises here, so the rows that come this way are left to it."""


#: A function that reads some state, and the value that it gave during the trace.
Assumption = tuple[Callable[[], object], object]


@dataclass
class TraceContext:
    """What the paths of one trace share."""

    #: Whether `cond` and `FUNCS[i](x)` may join their cases again, rather than fork the trace.
    may_join: bool = True
    has_joined: bool = False
    #: The conditions that test whether a number is a Python number or a NumPy scalar.
    weak_type_conditions: set[Value] = field(default_factory=set)
    #: The function is the library's, so it has no limit on operations, and no source locations.
    is_trusted: bool = False
    #: Whether the row's stream may stand in for a generator such as NumPy's.
    translates_draws: bool = True
    #: What library code read, and a cached trace must check.
    assumptions: list[Assumption] = field(default_factory=list)
    #: The lookup tables of constant containers, each beside its container.
    tables: dict[object, tuple[Any, object]] = field(default_factory=dict)
    #: The other libraries' generators that it has drawn in place of.
    generators: list[object] = field(default_factory=list)


class Path:
    """One run of the function, taking `planned` at its first branches and `True` after them.

    With `outer`, it is a run of one case of a switch, which that path has reached.
    """

    def __init__(
        self, context: TraceContext, planned: list[bool], outer: "Path | None" = None
    ) -> None:
        self.context, self.planned, self.outer = context, planned, outer
        self.decisions: dict[Value, bool] = {}
        #: The number of draws so far, as the sum of a traced value and a constant.
        self.draws: tuple[Value, int] = outer.draws if outer else (constant(np.array(0)), 0)
        #: Whether the path is inside an op that was given a seed of its own.
        self.has_own_seed: bool = outer.has_own_seed if outer else False
        #: Until something is transposed, each array that NumPy would make is in C order.
        self.keeps_c_order: bool = outer.keeps_c_order if outer else True
        #: Where a sequence was last given a traced index, and the condition that chose the item.
        self.lookup: tuple[CodeType, int, Value] | None = None
        self.operations = 0
        self.refusal: Untraceable | None = None

    def _decided(self, condition: Value) -> bool | None:
        if condition in self.decisions or self.outer is None:
            return self.decisions.get(condition)
        return self.outer._decided(condition)

    def decide(self, condition: Value) -> bool:
        if condition.array is not None:
            return bool(condition.array)
        if (decided := self._decided(condition)) is not None:
            return decided
        made = len(self.decisions)
        if made + 1 >= MOST_PATHS:
            raise TooManyPaths("a loop whose length depends on the data")
        self.decisions[condition] = self.planned[made] if made < len(self.planned) else True
        return self.decisions[condition]

    def count_operation(self) -> None:
        self.operations += 1
        if self.operations > MOST_OPERATIONS and not self.context.is_trusted:
            raise Untraceable(f"more than {MOST_OPERATIONS} operations")

    def next_draw(self) -> tuple[Value, int]:
        base, count = self.draws
        self.draws = base, count + 1
        return base, count


class _Local(threading.local):
    path: Path | None = None


_local = _Local()


def current_path() -> Path | None:
    return _local.path


def this_path() -> Path:
    if _local.path is None:
        raise Untraceable("a traced value outside its function")
    return _local.path


def assume(read: Callable[[], T]) -> T:
    """Returns `read()`. A trace that is under way stays valid only while that gives the same."""
    value = read()
    if _local.path is not None:
        _local.path.context.assumptions.append((read, value))
    return value


def lose_c_order() -> None:
    if _local.path is not None:
        _local.path.keeps_c_order = False


@contextmanager
def tracing_path(path: Path | None) -> Iterator[None]:
    outer, _local.path = _local.path, path
    try:
        yield
    finally:
        _local.path = outer


F = TypeVar("F", bound=Callable[..., Any])
_library: set[object] = set()
_given_proxies: set[object] = set()


def traceable(function: F) -> F:
    """Marks one of our own functions or classes as pure, and as accepting traced values."""
    _library.add(function)
    return function


def is_traceable(candidate: object) -> bool:
    return candidate in _library


def accepts_proxies(function: F) -> F:
    """Marks a library function that only calls or forwards its arguments, so may get proxies."""
    _given_proxies.add(function)
    return function


def is_given_proxies(candidate: object) -> bool:
    return candidate in _given_proxies
