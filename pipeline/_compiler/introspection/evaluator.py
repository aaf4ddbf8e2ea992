"""Evaluates a call or a subscript where that has no side effect, and otherwise gives UNKNOWN."""

import builtins
import inspect
import re
from collections import defaultdict
from collections.abc import Callable, ItemsView, Iterator, KeysView, Mapping, ValuesView
from functools import partial
from types import BuiltinMethodType, CodeType, FunctionType, MethodType, MethodWrapperType
from typing import Any, NamedTuple

import numpy as np

from ..ir import Location
from .origins import is_users
from .references import MISSING, closure_of, has_type

UNKNOWN: Any = object()
_DEEPEST_DISPLAY, _LONGEST_DISPLAY, _LARGEST_ARRAY = 4, 256, 1 << 20
_CONTAINERS = (tuple, list, dict, set, frozenset, np.ndarray, bytes)
_OWNERS = (*_CONTAINERS, str, re.Pattern, defaultdict)
CHANGING_METHODS = {"add", "append", "clear", "discard", "extend", "fill", "insert", "pop"}
CHANGING_METHODS |= {"popitem", "remove", "reverse", "setdefault", "sort", "update"}
_TESTS_OF_TYPE = (isinstance, type, hasattr)
_TEXT_METHODS = {"strip", "lstrip", "rstrip", "lower", "upper", "split", "rsplit", "splitlines"}
_TEXT_METHODS |= {"partition", "rpartition", "replace", "removeprefix", "removesuffix", "decode"}
_CONTAINER_METHODS = {"get", "items", "values", "keys", "tolist", "item", "copy"}
_LOOKUPS = {"get", "__getitem__", "__contains__"}
_SET_METHODS = {"intersection", "difference", "isdisjoint", "issubset", "issuperset"}
#: The library's modules that wrap the user's function in one of their own.
_WRAPPING_MODULES = tuple(
    f"pipeline.{name}"
    for name in ("_api.derived", "_api.split", "_plan.logical.indexable", "_plan.rewrites.sharding")
)
#: These modules' functions only process text, so they are really called.
_TEXT_MODULES = (
    "re",
    "posixpath",
    *(f"pipeline._ops.{n}" for n in ("text.strings", "text.patterns", "records.examples")),
)


class Method(NamedTuple):
    owner: Any
    name: str


class Closure(NamedTuple):
    code: CodeType
    namespace: Mapping[str, Any]
    variables: dict[str, Any]


def _leaves(value: Any, depth: int = 0) -> Iterator[Any]:
    """Of tuples and lists. One that is longer or deeper was captured, and is known as a whole."""
    if type(value) not in (tuple, list):
        yield value
    elif depth < _DEEPEST_DISPLAY:
        for item in value[:_LONGEST_DISPLAY]:
            yield from _leaves(item, depth + 1)


def is_known(value: Any) -> bool:
    return all(each is not UNKNOWN for each in _leaves(value))


def is_inert(value: Any) -> bool:
    """Whether a real call can be given it, and will run none of the user's code for it."""
    return is_known(value) and not any(is_users(type(each)) for each in _leaves(value))


def try_call(function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except Exception:
        return UNKNOWN


def _is_text_function(callee: Any) -> bool:
    is_plain = type(callee) is FunctionType or has_type(callee, type)
    return is_plain and callee.__module__ in _TEXT_MODULES


def _may_be_called(argument: Any) -> bool:
    """Whether it may be a callback, as for `re.sub`. A class is taken to be a dtype."""
    return callable(argument) and not has_type(argument, type)


def _with_an_item(pieces: Any, inputs: list[Any]) -> Any:
    """Adds a sample to an empty result of splitting text, since other rows will have items."""
    is_text_array = type(pieces) is np.ndarray and pieces.dtype.hasobject
    is_empty = pieces.size == 0 if is_text_array else type(pieces) is list and not pieces
    return [b""] if is_empty and any(type(each) is bytes for each in inputs) else pieces


class Evaluator:
    """A subclass implements `_run`, which interprets a function's code."""

    def __init__(self) -> None:
        self.location = Location("", None)
        #: By id: each container that the code changes, and the key if it is a constant.
        self._changes: dict[int, tuple[Any, list[Any]]] = {}

    def _note_change(self, container: Any, key: Any = UNKNOWN) -> None:
        self._changes.setdefault(id(container), (container, []))[1].append(key)

    def is_changed(self, container: Any, key: Any = UNKNOWN) -> bool:
        keys = self._changes.get(id(container), (None, []))[1]
        return any(UNKNOWN is each or key is UNKNOWN or each == key for each in keys)

    def first_item(self, value: Any) -> Any:
        is_plain = type(value) in _CONTAINERS and not self.is_changed(value)
        return try_call(lambda: next(iter(value))) if is_plain else UNKNOWN

    # Hooks for subclasses. One that returns MISSING leaves the result to this class.

    def on_comparison(self, left: Any, right: Any) -> None:
        """Called for `==` and `!=`."""

    def on_lookup(self, container: Any, key: Any) -> None:
        """Called for `in`, a subscript and `get`."""

    def on_store(self, owner: Any, name: str | None) -> None:
        """Called for an assignment: with no name to an item, and with no owner to a variable."""

    def on_text(self, parts: list[Any], *, formats: bool) -> Any:
        """Called when a string is built from `parts`."""
        return MISSING

    def on_call(self, callee: Any, positional: list[Any], keywords: Mapping[str, Any]) -> Any:
        return MISSING

    def follows(self, function: FunctionType) -> bool:
        return is_users(function) or function.__module__ in _WRAPPING_MODULES

    def call(self, callee: Any, arguments: list[Any], keywords: Mapping[str, Any] = {}) -> Any:
        if (result := self.on_call(callee, arguments, keywords)) is not MISSING:
            return result
        kind = type(callee)
        if kind is partial:
            return self.call(
                callee.func, [*callee.args, *arguments], {**callee.keywords, **keywords}
            )
        if kind is MethodType:
            return self.call(callee.__func__, [callee.__self__, *arguments], keywords)
        if kind in (BuiltinMethodType, MethodWrapperType) and type(callee.__self__) in _OWNERS:
            return self.call(Method(callee.__self__, callee.__name__), arguments, keywords)
        given = [*arguments, *keywords.values()]
        if _is_text_function(callee) and is_inert(given) and not any(map(_may_be_called, given)):
            return _with_an_item(try_call(partial(callee, *arguments, **keywords)), arguments)
        if kind is Method:
            return self._call_method(callee, arguments)
        if kind is Closure:
            names = callee.code.co_varnames[: callee.code.co_argcount]
            variables = (
                callee.variables | dict.fromkeys(names, UNKNOWN) | dict(zip(names, arguments))
            )
            return self._run(callee._replace(variables=variables))
        if kind is FunctionType:
            return self._call_function(callee, arguments, keywords)
        if any(callee is each for each in _TESTS_OF_TYPE) and is_known(arguments):
            is_data = type(arguments[0]) in (bytes, str, dict, tuple, list, np.ndarray)
            return try_call(callee, *arguments) if is_data else UNKNOWN
        if any(callee is each for each in (list, tuple, set, frozenset, sorted, reversed)):
            return arguments[0] if arguments and type(arguments[0]) in (list, tuple) else UNKNOWN
        if (callee is map or callee is filter) and len(arguments) > 1:
            result = self.call(arguments[0], list(map(self.first_item, arguments[1:])))
            return [result] if callee is map else arguments[1]
        if callee is zip or callee is enumerate:
            return [(*[UNKNOWN] * (callee is enumerate), *map(self.first_item, arguments))]
        for name in ("__call__", "forward"):
            method = inspect.getattr_static(kind, name, None)
            if type(method) is FunctionType and self.follows(method):
                return self.call(method, [callee, *arguments], keywords)
        return (
            UNKNOWN
            if getattr(kind, "__module__", "") == "builtins"
            else self._opaque_call(arguments)
        )

    def _opaque_call(self, arguments: list[Any]) -> Any:
        """The result of a call that is not followed, and so may change what it is given."""
        for argument in arguments:
            if type(argument) in (dict, list, set):
                self._note_change(argument)
        return UNKNOWN

    def _intersect(self, left: Any, right: Any) -> None:
        self.on_lookup(left, self.first_item(right))
        self.on_lookup(right, self.first_item(left))

    def _call_method(self, method: Method, arguments: list[Any]) -> Any:
        owner, name = method
        if name in _LOOKUPS and arguments:
            self.on_lookup(owner, arguments[0])
        if name in _SET_METHODS and arguments:
            self._intersect(owner, arguments[0])
            return UNKNOWN
        is_small_array = type(owner) is np.ndarray and owner.size <= _LARGEST_ARRAY
        is_safe = (
            (type(owner) is bytes and name in _TEXT_METHODS)
            or ((type(owner) is dict or is_small_array) and name in _CONTAINER_METHODS)
            or (type(owner) is re.Pattern and name in ("findall", "split", "sub"))
        )
        is_safe = is_safe and not any(map(_may_be_called, arguments))
        if name in CHANGING_METHODS and type(owner) in _CONTAINERS:
            return self._opaque_call([owner])
        key = arguments[0] if name == "get" and arguments else UNKNOWN
        if is_safe and is_inert(arguments) and not self.is_changed(owner, key):
            result = try_call(getattr(owner, name, None), *arguments)  # type: ignore[arg-type]
            is_view = has_type(result, ItemsView | KeysView | ValuesView)
            return list(result) if is_view else _with_an_item(result, [owner, *arguments])
        found = inspect.getattr_static(owner, name, None)
        if has_type(found, staticmethod):
            return self.call(found.__func__, arguments)
        if type(found) is FunctionType and not has_type(owner, type):
            return self.call(found, [owner, *arguments])
        return self._opaque_call(arguments)

    def _call_function(
        self, function: FunctionType, arguments: list[Any], keywords: Mapping[str, Any]
    ) -> Any:
        if not self.follows(function):
            inner = vars(function).get("__wrapped__")
            return (
                self._opaque_call(arguments)
                if inner is None
                else self.call(inner, arguments, keywords)
            )
        try:
            signature = inspect.signature(function, follow_wrapped=False)
            bound = signature.bind_partial(*arguments, **keywords)
        except (TypeError, ValueError):
            return self._opaque_call(arguments)
        bound.apply_defaults()
        namespace = vars(builtins) | function.__globals__
        return self._run(
            Closure(function.__code__, namespace, closure_of(function) | bound.arguments)
        )

    def _run(self, closure: Closure) -> Any:
        raise NotImplementedError

    def _item(self, container: Any, key: Any) -> Any:
        is_plain = type(container) in _CONTAINERS or has_type(container, tuple)
        if (
            is_plain
            and type(key) in (int, str, bytes, slice)
            and not self.is_changed(container, key)
        ):
            return try_call(lambda: container[key])
        getter = inspect.getattr_static(type(container), "__getitem__", None)
        return self.call(getter, [container, key]) if type(getter) is FunctionType else UNKNOWN
