"""The built-in functions, and those of the standard library, that have to know of stand-ins."""

import bisect
import contextlib
import functools
import itertools
import operator
import sys
import warnings
import weakref
from collections.abc import Callable
from functools import partial
from types import BuiltinMethodType, FunctionType, MethodDescriptorType
from typing import Any

import numpy as np
from numpy.exceptions import ComplexWarning

from ..control import loops, sequences
from ..control.containers import CapturedList
from ..errors import as_python, genuine
from ..proxies import MISSING, FunctionProxy, Proxy, cell_contents
from ..state import Impure, Untraceable, this_path
from . import (
    attributes,
    classes,
    collecting,
    copy_module,
    higher_order,
    inspect_module,
    messages,
    reflection,
    regular_expressions,
    subclasses,
    unicodedata_module,
)
from .handlers import NoEffect
from .objects import Admitter, ObjectProxy, super_of
from .weak_references import weak_reference

_ERROR_KINDS = ("all", "divide", "invalid", "over", "under")
_IN_ERROR_STATE = np.errstate()(abs).__code__
_DISPATCHER = functools.singledispatch(abs).__code__  # type: ignore[attr-defined]


class LoadedModules(Proxy):
    """For `sys.modules`, so that a trace depends only on the names that it asks for."""

    __slots__ = ("_traced_sandbox",)

    def __init__(self, sandbox: Admitter) -> None:
        super().__init__(sys.modules, "sys.modules")
        self._traced_sandbox = sandbox

    def _traced_find(self, name: Any, default: Any = None, /) -> Any:
        if type(name) is not str:
            self._traced_refuse()
        found = self._traced_sandbox.assume(partial(sys.modules.get, name, MISSING))
        return default if found is MISSING else self._traced_sandbox.admit(found)

    def _traced_get(self, attribute: str) -> Any:
        if attribute != "get":
            self._traced_refuse()
        return Proxy(None, "sys.modules.get", call=self._traced_find)

    def __contains__(self, name: Any) -> bool:
        return self._traced_find(name, MISSING) is not MISSING

    def __getitem__(self, name: Any) -> Any:
        if name not in self:
            raise genuine(KeyError(name))
        return self._traced_find(name)


def _type(sandbox: Admitter, value: Any, /, *others: Any) -> Any:
    if others:
        raise Impure("making a class")
    return sandbox.admit(reflection.type_of(value))


def _hash(value: Any, /) -> int:
    if not messages.is_concrete(value):
        raise Untraceable("`hash` of an object, or of a value of the data")
    return as_python(hash, value)


def _fields(sandbox: Admitter, owner: Any, /) -> Any:
    """`vars`."""
    if not isinstance(owner, ObjectProxy):
        raise Untraceable(f"`vars` of a {reflection.type_of(owner).__name__}")
    return owner._traced_get("__dict__")


def _attribute_getter(sandbox: Admitter, first: str, /, *others: str) -> Proxy:
    def read(owner: Any, /) -> Any:
        paths = (name.split(".") for name in (first, *others))
        found = [functools.reduce(partial(attributes.get, sandbox), path, owner) for path in paths]
        return tuple(found) if others else found[0]

    return Proxy(None, "operator.attrgetter", call=read)


def _method_caller(sandbox: Admitter, name: str, /, *args: Any, **kwargs: Any) -> Proxy:
    def call(owner: Any, /) -> Any:
        return attributes.get(sandbox, owner, name)(*args, **kwargs)

    return Proxy(None, "operator.methodcaller", call=call, holds=(args, kwargs))


def _identity(value: Any, /) -> int:
    """A trace is used only for the very objects that it captured."""
    if type(value) is not ObjectProxy:
        raise Untraceable("`id` of anything but an object from outside the function")
    return id(value._traced_real)


def _catch_warnings(*, record: Any = False, action: Any = "ignore", category: Any = None) -> Proxy:
    if record or action != "ignore":
        raise Impure("recording warnings, or changing their filters")
    return NoEffect(warnings, "catch_warnings")


def _bisect(search: Callable[..., int], items: Any, value: Any, /) -> int:
    """Each comparison with a traced value forks, so the position is a constant."""
    if type(items) not in (list, tuple, CapturedList):
        raise Untraceable("`bisect` of anything but a list or a tuple")
    return as_python(search, items, value)


def _error_state(**modes: Any) -> NoEffect:
    if not all(type(mode) is str and mode in ("ignore", "warn") for mode in modes.values()):
        raise Untraceable("`np.errstate` asks for floating-point errors, which native code ignores")
    return NoEffect(None, "np.errstate")


def _call_in_error_state(sandbox: Admitter, wrapper: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Calls a function that `np.errstate` decorates."""
    cells = zip(wrapper.__code__.co_freevars, wrapper.__closure__)
    held = {name: sandbox.bind(name, partial(cell_contents, cell)) for name, cell in cells}
    modes = {name: getattr(held["self"]._traced_real, f"_{name}") for name in _ERROR_KINDS}
    _error_state(**{name: mode for name, mode in modes.items() if mode is not None})
    return held["func"](*args, **kwargs)


def _filter_warnings(action: Any, *args: Any, **kwargs: Any) -> None:
    is_temporary = any(path.catches_warnings for path in this_path().chain())
    named = [each._traced_real for each in args if isinstance(each, FunctionProxy)]
    if (
        is_temporary
        and action == "error"
        and len(args) == 1
        and named
        and named[0] is ComplexWarning
    ):
        warnings.simplefilter("error", ComplexWarning)  # no rule discards an imaginary part
    elif action != "ignore" or not is_temporary:
        raise Impure("changing the filters of warnings")


def _wraps(wrapped: Any, /) -> Callable[[Any], Proxy]:
    """The wrapper's attributes are not set, so none of them may be read."""

    def decorate(wrapper: Any, /) -> Proxy:
        is_rewritten = type(wrapper) is FunctionProxy and wrapper._traced_holds
        own = wrapper._traced_real if is_rewritten else wrapper
        if type(own) is not FunctionType or type(wrapped) not in (FunctionProxy, FunctionType):
            raise Impure("`functools.wraps` of anything but a function, by a local one")
        return FunctionProxy(own, own.__name__, call=wrapper, holds=(own,))

    return decorate


_REPLACEMENTS: dict[object, Callable[..., Any]] = {
    **collecting.BUILTINS,
    **higher_order.REPLACEMENTS,
    **regular_expressions.FUNCTIONS,
    **unicodedata_module.FUNCTIONS,
    **{function: partial(messages.to_text, function) for function in (str, repr, format)},
    bool: lambda value=False, /: loops.truth(value),
    callable: reflection.is_callable,
    hash: _hash,
    id: _identity,
    isinstance: reflection.is_instance,
    issubclass: reflection.is_subclass,
    range: sequences.traced_range,
    setattr: attributes.assign,
    **{search: partial(_bisect, search) for search in (bisect.bisect_left, bisect.bisect_right)},
    contextlib.nullcontext: lambda enter_result=None: NoEffect(
        None, "nullcontext", holds=(enter_result,)
    ),
    functools.wraps: _wraps,
    np.errstate: _error_state,
    warnings.catch_warnings: _catch_warnings,
    warnings.filterwarnings: _filter_warnings,
    warnings.simplefilter: _filter_warnings,
}
_WITH_SANDBOX: dict[object, Callable[..., Any]] = {
    **copy_module.FUNCTIONS,
    **inspect_module.FUNCTIONS,
    **{base.__new__: partial(classes.new_instance, base) for base in (object, dict, list, tuple)},
    operator.attrgetter: _attribute_getter,
    operator.methodcaller: _method_caller,
    getattr: attributes.get_or,
    hasattr: attributes.has,
    super: super_of,
    type: _type,
    vars: _fields,
    weakref.ref: weak_reference,
}
_BUILTIN_CLASSES = (str, bytes, dict, list, tuple, set, frozenset, itertools.chain, np.ndarray)
#: The functions of built-in classes that use their arguments only by hashing and iterating.
CLASS_FUNCTIONS = {(dict, "fromkeys"), (itertools.chain, "from_iterable")}


def is_dispatcher(function: Any) -> bool:
    return type(function) is FunctionType and function.__code__ is _DISPATCHER


def replacement_for(sandbox: Admitter, function: Any) -> Callable[..., Any] | None:
    if function in _WITH_SANDBOX:
        return partial(_WITH_SANDBOX[function], sandbox)
    if type(function) is FunctionType and function.__code__ is _IN_ERROR_STATE:
        return partial(_call_in_error_state, sandbox, function)
    if is_dispatcher(function):
        return partial(_dispatch, sandbox, function)
    return _REPLACEMENTS.get(function)


def builtin_method(sandbox: Admitter, kind: type, name: str) -> Proxy | None:
    """For such as `str.lower` and `dict.fromkeys`."""
    if kind not in _BUILTIN_CLASSES or name.startswith("_"):
        return None
    if not callable(method := getattr(kind, name, None)):
        return None
    if (kind, name) in CLASS_FUNCTIONS:
        return Proxy(method, name, call=partial(as_python, method))
    if name == "maketrans":
        empty = "" if kind is str else b""
        return Proxy(method, name, call=partial(messages.text_method, empty, name))

    def call(owner: Any, /, *args: Any, **kwargs: Any) -> Any:
        if reflection.type_of(owner) is not kind:
            return subclasses.call_inherited(sandbox, kind, name, owner, *args, **kwargs)
        return attributes.get(sandbox, owner, name)(*args, **kwargs)

    return Proxy(method, name, call=call)


def method_call(sandbox: Admitter, method: Any) -> Callable[..., Any] | None:
    """For a method in C that was captured alone, such as `table.get`; or for a weak reference."""
    if type(method) is weakref.ref:
        return lambda: sandbox.bind("a weak reference", method)
    if method is str.maketrans:
        return builtin_method(sandbox, str, "maketrans")
    if type(method) is MethodDescriptorType:
        return builtin_method(sandbox, method.__objclass__, method.__name__)
    if not isinstance(method, BuiltinMethodType):
        return None
    owner = method.__self__
    if type(owner) not in (str, bytes, tuple, list, dict, set, frozenset):
        return regular_expressions.method_call(method)
    return lambda *args, **kwargs: attributes.get(sandbox, sandbox.admit(owner), method.__name__)(
        *args, **kwargs
    )


def _dispatch(sandbox: Admitter, function: Any, first: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Calls a function from `functools.singledispatch`."""
    chosen = sandbox.assume(partial(function.dispatch, reflection.type_of(first)))
    return sandbox.admit(chosen)(first, *args, **kwargs)
