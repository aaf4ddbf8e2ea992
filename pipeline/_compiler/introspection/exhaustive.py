"""An interpreter that follows all that a call may do, where `Interpreter` follows what it must.

It takes both sides of every condition, every handler and every item of a container, and it enters
the code of libraries. It calls nothing for real.
"""

import dis
import inspect
import sys
from collections.abc import Collection, Iterable, Mapping
from functools import partial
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

from ..._runtime.core.guard_checks import on_class
from .evaluator import UNKNOWN, Closure, Method, try_call
from .interpreter import NULL, Frame, Interpreter
from .origins import Origin, origin_of_file, package_of_file
from .references import MISSING, field_of, has_type

_MOST_ITEMS = 64
#: For one call from the user's code into a library, and for all of them.
_MOST_STEPS_IN_CALL, _MOST_STEPS_IN_LIBRARIES = 6_000, 30_000
_STATELESS = (type(None), int, float, complex, str, bytes, np.generic, np.dtype, ModuleType)
_COPYING = (list, tuple, set, frozenset, sorted, reversed)
#: `copy` gives its argument on some paths, which would be taken for the copy.
_SKIPPED_MODULES = ("pipeline", "copy", "logging", "warnings")


class _AnyOf:
    """One of several values. Only the running code can tell which."""

    def __init__(self, values: list[Any]) -> None:
        self.values = values


class Instance:
    """An object that the code makes."""

    def __init__(self, kind: type) -> None:
        self.kind = kind
        self.fields: dict[str, Any] = {}


class _Super(NamedTuple):
    kind: type
    owner: Any


def has_state(value: Any) -> bool:
    if type(value) is tuple:
        return any(map(has_state, value[:_MOST_ITEMS]))
    return value is not UNKNOWN and value is not NULL and not has_type(value, _STATELESS)


def candidates(value: Any) -> list[Any]:
    return value.values if type(value) is _AnyOf else [value]


def any_of(values: Iterable[Any]) -> Any:
    found = {id(x): x for each in islice(values, 4 * _MOST_ITEMS) for x in candidates(each)}
    kept = list(islice(filter(has_state, found.values()), _MOST_ITEMS))
    return _AnyOf(kept) if len(kept) > 1 else next(iter(kept), UNKNOWN)


def on_class_of(owner: Any, name: str) -> Any:
    after, real = owner if type(owner) is _Super else (None, owner)
    return on_class(real.kind if type(real) is Instance else type(real), name, MISSING, after)


class ExhaustiveInterpreter(Interpreter):
    deepest, follows_every_path = 16, True

    def __init__(self, packages: Collection[str]) -> None:
        """A library's function that is given nothing with state is followed only in `packages`."""
        super().__init__()
        self._packages = packages
        #: By the ids of a function and its arguments: those, to keep the ids, and the result.
        self._calls: dict[tuple[int, ...], tuple[list[Any], Any]] = {}
        self.in_library = False
        self._library_steps = self._steps_in_call = 0

    def call_special(self, owner: Any, name: str, *arguments: Any) -> Any:
        method = on_class_of(owner, name)
        return self.call(method, [owner, *arguments]) if type(method) is FunctionType else UNKNOWN

    def attribute(self, owner: Any, name: str) -> Any:
        kind = type(owner)
        if kind is _AnyOf:
            return any_of([self.attribute(each, name) for each in owner.values])
        if owner is UNKNOWN or kind is Method:
            return Method(owner, name)
        if has_type(owner, ModuleType):  # whose `__getattr__` may import anything
            return vars(owner).get(name, UNKNOWN)
        if kind is Instance and name in owner.fields:
            return owner.fields[name]
        if kind not in (Instance, _Super) and (found := field_of(owner, name)) is not MISSING:
            return found
        if has_type(owner, type):
            found = inspect.getattr_static(owner, name, UNKNOWN)
            is_bound = has_type(found, classmethod)
            return MethodType(found.__func__, owner) if is_bound else _unwrapped(found)
        found, owner = on_class_of(owner, name), owner.owner if kind is _Super else owner
        if has_type(found, property):
            return self.call(found.fget, [owner])
        if has_type(found, classmethod):
            return MethodType(found.__func__, owner.kind if kind is Instance else type(owner))
        if type(found) is FunctionType:
            return MethodType(found, owner)
        if found is MISSING:
            return self.call_special(owner, "__getattr__", name)
        return _unwrapped(found) if has_type(found, staticmethod) else Method(owner, name)

    def first_item(self, value: Any) -> Any:
        if type(value) is _AnyOf:
            return any_of([self.first_item(each) for each in value.values])
        if type(value) in (list, tuple):
            return any_of(value)
        if has_type(value, np.ndarray):
            return self._item(value, 0)
        if type(value) is GeneratorType and (frame := value.gi_frame):
            self._run(Closure(frame.f_code, frame.f_globals, dict(frame.f_locals)))
        if on_class_of(value, "__iter__") is MISSING:
            self.call_special(value, "__getitem__")
        iterator = self.call_special(value, "__iter__")
        if type(iterator) is list:
            return self.first_item(iterator)
        return self.call_special(value if iterator is UNKNOWN else iterator, "__next__")

    def _item(self, container: Any, key: Any) -> Any:
        if type(container) is _AnyOf:
            return any_of([self._item(each, key) for each in container.values])
        if has_type(container, np.ndarray):  # a view stands for the array
            is_view = type(key) is slice or (container.ndim > 1 and not has_state(key))
            return container if is_view else UNKNOWN
        if has_type(container, dict):
            if type(key) in (str, int):
                return dict.get(container, key, UNKNOWN)
            return any_of(dict.values(container))
        if type(container) in (list, tuple):
            if type(key) is slice:
                return list(container[: 4 * _MOST_ITEMS])
            return try_call(getitem, container, key) if type(key) is int else any_of(container)
        return self.call_special(container, "__getitem__", key)

    def _merged(self, values: list[Any]) -> Any:
        found = super()._merged(values)
        return any_of(values) if found is UNKNOWN else found

    def _call_method(self, method: Method, arguments: list[Any]) -> Any:
        owner, name = method
        if has_type(owner, dict) and name in ("get", "pop", "setdefault"):
            return any_of([self._item(owner, next(iter(arguments), UNKNOWN)), *arguments[1:]])
        if has_type(owner, dict) and name in ("values", "items"):
            value = self._item(owner, UNKNOWN)
            return [value if name == "values" else (UNKNOWN, value)]
        is_view = has_type(owner, np.ndarray) and name in ("reshape", "ravel", "view")
        return owner if is_view else UNKNOWN

    def _call_builtin(self, callee: Any, arguments: list[Any]) -> Any:
        first, second, *_ = *arguments, UNKNOWN, UNKNOWN
        if callee is getattr and type(second) is str:
            return self.attribute(first, second)
        if callee is getitem:
            return self._item(first, second)
        if callee is vars:
            return Method(first, "__dict__")
        if callee is super:
            return _Super(first, second) if has_type(first, type) else UNKNOWN
        if callee is iter or callee is next:
            return first if callee is iter else self.first_item(first)
        if callee is map or callee is filter:
            result = self.call(first, list(map(self.first_item, arguments[1:])))
            return [result] if callee is map else second
        if callee is zip or callee is enumerate:
            return [(*[UNKNOWN] * (callee is enumerate), *map(self.first_item, arguments))]
        is_wrapper = has_type(callee, type) and callee.__module__ == "itertools"
        if is_wrapper or any(callee is each for each in _COPYING):
            return [any_of(list(map(self.first_item, arguments)))]
        return MISSING

    def call(self, callee: Any, arguments: list[Any], keywords: Mapping[str, Any] = {}) -> Any:
        kind = type(callee)
        if kind is _AnyOf:
            return any_of([self.call(each, arguments, keywords) for each in callee.values])
        if kind in (partial, MethodType, Closure):
            return super().call(callee, arguments, keywords)
        if kind is BuiltinMethodType and has_state(callee.__self__):
            return self.call(Method(callee.__self__, callee.__name__), arguments, keywords)
        self.on_call(callee, arguments, keywords)
        if kind is Method:
            return self._call_method(callee, arguments)
        if kind is FunctionType:
            return self._call_function(callee, arguments, keywords)
        if (result := self._call_builtin(callee, arguments)) is not MISSING:
            return result
        is_class = has_type(callee, type)
        owner = Instance(callee) if is_class else callee
        for name in ("__init__",) if is_class else ("forward", "__call__"):
            if type(method := on_class_of(owner, name)) is FunctionType:
                result = self.call(method, [owner, *arguments], keywords)
                return owner if is_class else result
        return UNKNOWN

    def follows(self, function: FunctionType) -> bool:
        package = str(function.__module__).partition(".")[0]
        return package not in _SKIPPED_MODULES or super().follows(function)

    def _call_function(
        self, function: FunctionType, arguments: list[Any], keywords: Mapping[str, Any]
    ) -> Any:
        given = [function, *arguments, *keywords.values()]
        is_asked_for = package_of_file(function.__code__.co_filename) in self._packages
        is_given_state = function.__closure__ or any(map(has_state, given[1:]))
        if not (is_given_state or is_asked_for or super().follows(function)):
            return UNKNOWN
        if (key := tuple(map(id, given))) not in self._calls:
            self._calls[key] = given, UNKNOWN
            self._calls[key] = given, super()._call_function(function, arguments, keywords)
        return self._calls[key][1]

    def _run(self, closure: Closure) -> Any:
        outer = self.in_library
        self.in_library = origin_of_file(closure.code.co_filename) is not Origin.USER
        if self.in_library and not outer:
            self._steps_in_call = 0
        result = super()._run(closure)
        self.in_library = outer
        return result

    def _take_step(self) -> bool:
        """Libraries have their own limits, so that none hides the rest of the user's code."""
        if not self.in_library:
            return super()._take_step()
        if self._steps_in_call >= _MOST_STEPS_IN_CALL:
            return False
        self._steps_in_call += 1
        self._library_steps += 1
        return self._library_steps < _MOST_STEPS_IN_LIBRARIES

    def _step(self, frame: Frame, step: dis.Instruction) -> None:
        name, (below, top) = step.opname, [UNKNOWN, UNKNOWN, *frame.stack[-2:]][-2:]
        if name in ("GET_ITER", "GET_YIELD_FROM_ITER"):
            self.first_item(top)
        elif name in ("BEFORE_WITH", "LOAD_SPECIAL"):
            self.call_special(top, "__enter__")
            self.call_special(top, "__exit__")
        if name == "LOAD_SUPER_ATTR":
            callee, *arguments = frame.pop(3)
            found = self.attribute(self.call(callee, arguments), step.argval)
            frame.stack += [found] + [NULL] * ((step.arg or 0) & 1)
        elif name == "CALL" and not step.arg and (top is super or below is super):
            frame.pop(2)
            own = [frame.variables.get(n) for n in ("__class__", *frame.code.co_varnames[:1])]
            frame.stack.append(self.call(super, own))
        elif name == "IMPORT_FROM":
            frame.stack.append(self.attribute(top, step.argval))
        elif name == "STORE_ATTR" and type(top) is Instance:
            top.fields[step.argval] = any_of([below, top.fields.get(step.argval)])
            frame.pop(2)
        else:
            super()._step(frame, step)

    def _extend(self, frame: Frame, step: dis.Instruction, taken: list[Any]) -> None:
        """Keeps what is known of a display, such as the first arguments of a call."""
        if step.arg == 1 and frame.stack:
            built, more = frame.stack[-1], taken[0]
            if type(built) is list and step.opname == "LIST_EXTEND" and type(more) in (list, tuple):
                frame.stack[-1] = [*built, *more[:_MOST_ITEMS]]
            elif type(built) is dict and step.opname == "DICT_MERGE" and type(more) is dict:
                frame.stack[-1] = built | {k: v for k, v in more.items() if type(k) is str}

    def _result(self, frame: Frame, step: dis.Instruction, operands: list[Any]) -> Any:
        name = step.opname
        if name == "CALL_FUNCTION_EX":
            given: list[Any] = [*(each for each in operands if each is not NULL), {}, {}, {}]
            callee, arguments, keywords = given[:3]
            arguments = list(arguments) if type(arguments) in (list, tuple) else []
            return self.call(callee, arguments, keywords if type(keywords) is dict else {})
        if name in ("BUILD_SLICE", "BINARY_SLICE"):
            return slice(None) if name == "BUILD_SLICE" else self._item(operands[0], slice(None))
        if name == "IMPORT_NAME":
            is_whole = operands[-1] is not None  # `import a.b` gives `a`
            return sys.modules.get(step.argval if is_whole else step.argval.split(".")[0], UNKNOWN)
        if step.argrepr == "INTRINSIC_LIST_TO_TUPLE":
            return operands[0]
        return super()._result(frame, step, operands)


def _unwrapped(attribute: Any) -> Any:
    return attribute.__func__ if has_type(attribute, staticmethod) else attribute
