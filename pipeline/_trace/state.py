"""The trace that this thread is running, if any."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from .._compile.ir import Value

MOST_PATHS = 64
MOST_OPERATIONS = 4096


class Untraceable(BaseException):
    """The function does something that is not known to be pure, or has no native form.

    It is no Exception, and the path remembers it, in case C code on the way swallows it.
    """

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        if path := current_path():
            path.refusal = path.refusal or self


class Path:
    """One run of the function, taking `planned` at its first branches and `True` after them."""

    def __init__(self, planned: list[bool]) -> None:
        self.planned = planned
        self.decisions: dict[Value, bool] = {}
        self.draws = 0
        self.operations = 0
        self.refusal: Untraceable | None = None

    def decide(self, condition: Value) -> bool:
        if condition not in self.decisions:
            made = len(self.decisions)
            if made + 1 >= MOST_PATHS:
                raise Untraceable("a loop whose length depends on the data")
            self.decisions[condition] = self.planned[made] if made < len(self.planned) else True
        return self.decisions[condition]

    def count_operation(self) -> None:
        self.operations += 1
        if self.operations > MOST_OPERATIONS:
            raise Untraceable(f"more than {MOST_OPERATIONS} operations")

    def next_draw(self) -> int:
        self.draws += 1
        return self.draws - 1


class _Local(threading.local):
    path: Path | None = None


_local = _Local()


def current_path() -> Path | None:
    return _local.path


@contextmanager
def following(path: Path | None) -> Iterator[None]:
    outer, _local.path = _local.path, path
    try:
        yield
    finally:
        _local.path = outer


F = TypeVar("F", bound=Callable[..., Any])
_library: set[object] = set()


def traceable(function: F) -> F:
    """Marks one of our own functions or classes as pure, and as accepting traced values."""
    _library.add(function)
    return function


def is_traceable(candidate: object) -> bool:
    return candidate in _library
