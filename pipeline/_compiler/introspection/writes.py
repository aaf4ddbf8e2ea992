"""What a call may change of the values around it, as far as bytecode shows.

Unlike the other analyses, it follows both sides of every condition, every item of a container, and
the code of libraries. To report too much only leaves a later function uncompiled.
"""

import dis
import inspect
from collections.abc import Collection, Iterable, Mapping
from itertools import islice
from operator import getitem
from types import (
    BuiltinMethodType,
    FunctionType,
    GeneratorType,
    MethodType,
    ModuleType,
)
from typing import Any, NamedTuple

import numpy as np

from .evaluator import CHANGING_METHODS, UNKNOWN, Closure, Method, try_call
from .interpreter import NULL, Frame, Interpreter
from .origins import Origin, origin_of_file, package_of_file
from .references import MISSING, field_of, has_type

#: Stands for the name of an attribute that only the running code can tell.
ANY_NAME = "*"
_MOST_ITEMS = 64
#: For one call from the user's code into a library, and for all of them.
_MOST_STEPS_IN_CALL, _MOST_STEPS_IN_LIBRARIES = 6_000, 30_000
_OUTPUT_KEYWORDS = {"out", "output", "dst"}
_STATELESS = (type(None), int, float, complex, str, bytes, np.generic, np.dtype, ModuleType)


class Write(NamedTuple):
    #: An object or a container. UNKNOWN for a variable, or if it could be any object.
    owner: Any
    #: Of the attribute or the variable. None for a container's items.
    name: str | None


class _AnyOf:
    """An item of a container, at a place that only the running code can tell."""

    def __init__(self, values: Iterable[Any]) -> None:
        found = {id(each): each for value in values for each in _candidates(value)}
        self.values = list(islice(filter(_has_state, found.values()), _MOST_ITEMS))


def _candidates(value: Any) -> list[Any]:
    return value.values if type(value) is _AnyOf else [value]


def _any_of(values: Iterable[Any]) -> Any:
    found = _AnyOf(islice(values, 4 * _MOST_ITEMS))
    return found if len(found.values) > 1 else next(iter(found.values), UNKNOWN)


def _has_state(value: Any) -> bool:
    if type(value) is tuple:
        return any(map(_has_state, value[:_MOST_ITEMS]))
    return value is not UNKNOWN and value is not NULL and not has_type(value, _STATELESS)


def _inherited(proxy: Any, name: str) -> Any:
    """An attribute of `super()`, if it is a method."""
    owner, order = proxy.__self__, proxy.__self_class__.__mro__
    bases = order[order.index(proxy.__thisclass__) + 1 :]
    found = next((vars(base)[name] for base in bases if name in vars(base)), None)
    return MethodType(found, owner) if callable(found) else UNKNOWN


class _Finder(Interpreter):
    deepest, decides_branches = 16, False

    def __init__(self, packages: Collection[str]) -> None:
        super().__init__()
        self.writes: dict[tuple[int, str | None], Write] = {}
        self._packages = packages
        #: By the ids of a function and its arguments: those, to keep the ids, and the result.
        self._calls: dict[tuple[int, ...], tuple[list[Any], Any]] = {}
        #: What the last call was given, if its code could not be followed.
        self._unfollowed: list[Any] = []
        self._in_library = False
        self._library_steps = self._steps_in_call = self._runs = 0

    def on_store(self, owner: Any, name: str | None) -> None:
        if owner is None or (owner is UNKNOWN and name and not self._in_library):
            self.writes[id(UNKNOWN), name] = Write(UNKNOWN, name)
        for each in filter(_has_state, _candidates(owner)):
            self._store(each, name)
        if has_type(owner, ModuleType):
            self._store(owner, name)

    def _store(self, owner: Any, name: str | None) -> None:
        if type(owner) is Method:
            owner, name = (owner.owner, ANY_NAME) if owner.name == "__dict__" else (UNKNOWN, name)
        if owner is UNKNOWN or (id(owner), name) in self.writes:
            return
        self.writes[id(owner), name] = Write(owner, name)
        if name is None:
            self._call_special(owner, "__setitem__")
        elif has_type(found := inspect.getattr_static(type(owner), name, None), property):
            self.call(found.fset, [owner])
        else:
            self._call_special(owner, "__setattr__", name)

    def _call_special(self, owner: Any, name: str, *arguments: Any) -> Any:
        method = inspect.getattr_static(type(owner), name, None)
        return self.call(method, [owner, *arguments]) if type(method) is FunctionType else UNKNOWN

    def attribute(self, owner: Any, name: str) -> Any:
        if type(owner) is _AnyOf:
            return _any_of([self.attribute(each, name) for each in owner.values])
        if type(owner) is super:
            return _inherited(owner, name)
        if has_type(owner, ModuleType):  # whose `__getattr__` may import anything
            return vars(owner).get(name, UNKNOWN)
        if owner is UNKNOWN or (found := field_of(owner, name)) is not MISSING:
            return UNKNOWN if owner is UNKNOWN else found
        found = inspect.getattr_static(owner, name, MISSING)
        if has_type(found, property):
            return self.call(found.fget, [owner])
        if has_type(found, classmethod):
            return MethodType(found.__func__, owner if has_type(owner, type) else type(owner))
        if type(found) is FunctionType and has_type(owner, type):
            return found
        if found is MISSING and type(owner) is not Method:
            return self._call_special(owner, "__getattr__", name)
        return Method(owner, name)

    def first_item(self, value: Any) -> Any:
        if type(value) is _AnyOf:
            return _any_of([self.first_item(each) for each in value.values])
        if type(value) in (list, tuple, set):
            return _any_of(iter(value.copy() if type(value) is set else value))
        if type(value) is GeneratorType and (frame := value.gi_frame):
            self._run(Closure(frame.f_code, frame.f_globals, dict(frame.f_locals)))
        if has_type(value, np.ndarray):  # its rows are views of it
            return value if value.ndim > 1 else UNKNOWN
        if not _has_state(value):
            return UNKNOWN
        iterator = self._call_special(value, "__iter__")
        if type(iterator) is list:
            return self.first_item(iterator)
        return self._call_special(value if iterator is UNKNOWN else iterator, "__next__")

    def _item(self, container: Any, key: Any) -> Any:
        if type(container) is _AnyOf:
            return _any_of([self._item(each, key) for each in container.values])
        if has_type(container, np.ndarray):
            return container if container.ndim > 1 or type(key) is slice else UNKNOWN
        if has_type(container, dict):
            found = dict.get(container, key, UNKNOWN) if type(key) in (str, int) else UNKNOWN
            return _any_of(dict.values(container)) if key is UNKNOWN else found
        if type(container) in (list, tuple):
            is_plain = type(key) in (int, slice)
            return try_call(container.__getitem__, key) if is_plain else self.first_item(container)
        return self._call_special(container, "__getitem__", key)

    def _merged(self, values: list[Any]) -> Any:
        found = super()._merged(values)
        return _any_of(values) if found is UNKNOWN else found

    def on_call(self, callee: Any, positional: list[Any], keywords: Mapping[str, Any]) -> Any:
        if type(callee) is _AnyOf:
            return _any_of([self.call(each, positional, keywords) for each in callee.values])
        for name in _OUTPUT_KEYWORDS & keywords.keys():
            self.on_store(keywords[name], None)
        first, second, *_ = *positional, UNKNOWN, UNKNOWN
        if type(callee) is Method and callee.name in CHANGING_METHODS:
            self.on_store(callee.owner, None)
            if type(inspect.getattr_static(*callee, None)) is not FunctionType:
                return UNKNOWN
        elif callee is setattr or callee is object.__setattr__:
            self.on_store(first, second if type(second) is str else ANY_NAME)
        elif callee is getattr and type(second) is str:
            return self.attribute(first, second)
        elif callee is getitem:
            return self._item(first, second)
        elif callee is vars:
            return Method(first, "__dict__")
        elif callee is iter or callee is next:
            return first if callee is iter else self.first_item(first)
        elif callee is super and has_type(first, type) and has_type(second, first):
            return super(first, second)
        return MISSING

    def call(self, callee: Any, arguments: list[Any], keywords: Mapping[str, Any] = {}) -> Any:
        runs = self._runs
        result = super().call(callee, arguments, keywords)
        self._unfollowed = []
        if runs == self._runs and callee is not print:
            owner = callee.__self__ if type(callee) is BuiltinMethodType else UNKNOWN
            self._unfollowed = [callee.owner if type(callee) is Method else owner, *arguments]
        return result

    def follows(self, function: FunctionType) -> bool:
        is_ours = str(function.__module__).partition(".")[0] == "pipeline"
        return not is_ours or super().follows(function)

    def _call_function(
        self, function: FunctionType, arguments: list[Any], keywords: Mapping[str, Any]
    ) -> Any:
        given = [function, *arguments, *keywords.values()]
        has_state = function.__closure__ or any(map(_has_state, given[1:]))
        is_asked_for = package_of_file(function.__code__.co_filename) in self._packages
        if not (has_state or is_asked_for or super().follows(function)):
            return UNKNOWN
        self._runs += 1
        if (key := tuple(map(id, given))) not in self._calls:
            self._calls[key] = given, UNKNOWN
            self._calls[key] = given, super()._call_function(function, arguments, keywords)
        return self._calls[key][1]

    def _run(self, closure: Closure) -> Any:
        outer = self._in_library
        self._in_library = origin_of_file(closure.code.co_filename) is not Origin.USER
        self._runs += 1
        if self._in_library and not outer:
            self._steps_in_call = 0
        result = super()._run(closure)
        self._in_library = outer
        return result

    def _take_step(self) -> bool:
        """Libraries have their own limits, so that none hides the rest of the user's code."""
        if not self._in_library:
            return super()._take_step()
        if self._steps_in_call >= _MOST_STEPS_IN_CALL:
            return False
        self._steps_in_call += 1
        self._library_steps += 1
        return self._library_steps < _MOST_STEPS_IN_LIBRARIES

    def _step(self, frame: Frame, step: dis.Instruction) -> None:
        name, (below, top) = step.opname, [UNKNOWN, UNKNOWN, *frame.stack][-2:]
        if name == "POP_TOP" and frame.previous.startswith("CALL"):
            for each in self._unfollowed:  # a call whose result is unused is made for its effect
                self.on_store(each, None)
        elif name == "DELETE_SUBSCR" or (name == "BINARY_OP" and step.argrepr.endswith("=")):
            self.on_store(below, None)
        elif name == "GET_YIELD_FROM_ITER":
            self.first_item(top)
        if name == "LOAD_SUPER_ATTR":
            callee, *arguments = frame.pop(3)
            found = self.attribute(self.call(callee, arguments), step.argval)
            frame.stack += [found] + [NULL] * ((step.arg or 0) & 1)
        elif name == "CALL" and not step.arg and (top is super or below is super):
            frame.pop(2)
            own = [frame.variables.get(n) for n in ("__class__", *frame.code.co_varnames[:1])]
            frame.stack.append(self.call(super, own))
        else:
            super()._step(frame, step)


def writes_of(
    callee: Any, arguments: list[Any], packages: Collection[str], *, iterates: bool
) -> list[Write]:
    """Further arguments are taken to be unknown. With `iterates`, the result is iterated over.

    A library's function that is given nothing to change is followed only if it is in `packages`.
    """
    finder = _Finder(packages)
    result = finder.call(callee, arguments)
    if iterates:
        finder.first_item(result)
    return list(finder.writes.values())
