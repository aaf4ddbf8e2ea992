"""Weak collections whose clean-up runs no bytecode.

The standard ones remove an entry in a Python callback, and a Ctrl-C that lands there is lost.
"""

import weakref
from collections.abc import Hashable
from functools import partial
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class WeakValues(Generic[T]):
    """A dict with weak values. Racing calls of `setdefault` may each return their own value."""

    def __init__(self) -> None:
        self._references: dict[Hashable, Any] = {}

    def get(self, key: Hashable) -> T | None:
        reference = self._references.get(key)
        return None if reference is None else reference()

    def setdefault(self, key: Hashable, value: T) -> T:
        if (known := self.get(key)) is not None:
            return known
        self._references[key] = weakref.ref(value, partial(self._references.pop, key))
        return value

    def __len__(self) -> int:
        return len(self._references)

    def values(self) -> list[T]:
        found = (reference() for reference in self._references.copy().values())
        return [value for value in found if value is not None]


class WeakKeys(Generic[T]):
    """A dict with weak keys, which are compared by identity."""

    def __init__(self) -> None:
        self._entries: dict[int, tuple[object, T]] = {}

    def get(self, key: object) -> T | None:
        entry = self._entries.get(id(key))
        return None if entry is None else entry[1]

    def setdefault(self, key: object, value: T) -> T:
        reference = weakref.ref(key, partial(self._entries.pop, id(key)))
        return self._entries.setdefault(id(key), (reference, value))[1]
