"""All that a call may run or touch, as far as names and attributes show."""

from collections import deque
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from itertools import islice
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from .origins import is_users
from .references import Reference, closure_of, has_type, keywords_in, names_in, references_of

_MOST_VALUES, _MOST_ITEMS = 20_000, 256
_SCALARS = {bool, int, float, complex, str, bytes, type(None)}
#: Python calls these without their being named, and torch calls `forward`.
_IMPLICIT = {"__call__", "__getitem__", "__iter__", "__next__", "__getattr__", "forward"}


def functions_behind(attribute: Any) -> list[Any]:
    """Unwraps a class attribute, such as a property or a static method."""
    if has_type(attribute, staticmethod | classmethod):
        return [attribute.__func__]
    if has_type(attribute, property):
        return [attribute.fget]
    return [attribute.func if has_type(attribute, cached_property) else attribute]


def _own_fields(value: Any) -> dict[str, Any]:
    """The instance's `__dict__`, read without running any of its code."""
    try:
        fields = object.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}
    return fields if type(fields) is dict else {}


class Reachable:
    """The values found by following the user's code, and any object's attributes, from `roots`."""

    def __init__(self, *roots: Any) -> None:
        self.values: list[Any] = []
        #: The dotted names in the user's functions.
        self.references: list[Reference] = []
        self.names: set[str] = set()
        #: The keyword arguments of their calls.
        self.keywords: set[str] = set()
        #: The user's methods and class attributes that nothing has named yet.
        self._unnamed: dict[str, list[Any]] = {}
        seen: set[int] = set()
        waiting = deque(roots)
        while waiting and len(seen) < _MOST_VALUES:
            value = waiting.popleft()
            if type(value) not in _SCALARS and id(value) not in seen:
                seen.add(id(value))
                self.values.append(value)
                waiting += self._parts(value)

    def _parts(self, value: Any) -> Iterable[Any]:
        kind = type(value)
        if kind is FunctionType:
            return self._parts_of_function(value)
        if kind is MethodType:
            return value.__func__, value.__self__
        if kind is partial:
            return value.func, *value.args, *value.keywords.values()
        if issubclass(kind, type):
            return self._parts_of_class(value)
        if issubclass(kind, ModuleType | np.ndarray | np.generic):
            return ()
        if "_traced_contents" in vars(kind):  # one of ours, which holds nothing that a call runs
            return ()
        if kind is BuiltinFunctionType or kind.__name__ == "cython_function_or_method":
            return [getattr(value, "__self__", None)]
        parts = [kind, *_own_fields(value).values()]
        for base in (list, tuple, dict):
            if issubclass(kind, base):
                items = dict.values(value) if base is dict else base.__iter__(value)
                parts += islice(items, _MOST_ITEMS)
        return parts

    def _parts_of_function(self, function: FunctionType) -> Iterator[Any]:
        yield from function.__defaults__ or ()
        yield from (function.__kwdefaults__ or {}).values()
        if not is_users(function):
            yield from closure_of(function).values()  # a decorator holds the user's function there
            return
        names = names_in(function.__code__)
        self.names |= names
        self.keywords |= keywords_in(function.__code__)
        for name in sorted(names & self._unnamed.keys()):
            yield from self._unnamed.pop(name)
        for reference in references_of(function):
            self.references.append(reference)
            yield reference.value
            if has_type(reference.value, type) and reference.attribute is None:
                yield from self._named(reference.value, "__init__")

    def _named(self, kind: type, name: str) -> Iterator[Any]:
        for base in filter(is_users, kind.__mro__):
            yield from functions_behind(vars(base).get(name))

    def _parts_of_class(self, kind: type) -> Iterator[Any]:
        for base in filter(is_users, kind.__mro__):
            for name, attribute in vars(base).items():
                if name in _IMPLICIT or name in self.names:
                    yield from functions_behind(attribute)
                elif not name.startswith("__"):
                    self._unnamed.setdefault(name, []).extend(functions_behind(attribute))
