"""Proves a function pure by running a copy that can reach nothing impure.

The copy's globals, cells, defaults and builtins all pass through `Sandbox.admit`. What is not known
to be safe becomes a proxy that ends the trace as soon as it is used, before any effect.
"""

import inspect
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from types import (
    BuiltinFunctionType,
    FunctionType,
    MemberDescriptorType,
    MethodDescriptorType,
    MethodType,
    ModuleType,
)
from typing import Any

import numpy as np

from ..._runtime.core import leaves
from .. import ir
from . import allowlist, bytecode
from .calls import call_rule, is_inert, replacement_for
from .containers import (
    CapturedDict,
    CapturedFunctions,
    CapturedList,
    CapturedSet,
    are_functions,
)
from .copies import copy_function, map_container, unproxy, with_real_constants
from .guards import Binding
from .proxies import MISSING, FunctionProxy, Proxy, cell_contents, is_local_function
from .state import REAL_GLOBALS, Assumption, Untraceable, is_traceable
from .tracer import (
    RULES,
    Kind,
    Tracer,
    opaque_view,
    snapshot,
    value_of,
    wrap,
)
from .translations import translation_of

MOST_CAPTURED_ITEMS = 10_000
#: A container of only these may have any size.
_TABLE_TYPES = {
    bool,
    int,
    float,
    str,
    bytes,
    type(None),
    tuple,
    np.ndarray,
    *np.sctypeDict.values(),
}
#: Only these are looked up in the allowlist, since hashing another object may run code.
_FUNCTION_TYPES = (FunctionType, BuiltinFunctionType, type, np.ufunc, type(np.sum), type(np.dtype))


class UnsupportedCode(Untraceable):
    def __init__(self, instruction: bytecode.UnsupportedInstruction) -> None:
        super().__init__(instruction.reason)
        self.instruction = instruction


def _name_of(value: object) -> str:
    if isinstance(value, ModuleType):
        return value.__name__
    if inspect.isroutine(value) or isinstance(value, type | type(np.sum)):
        module = getattr(value, "__module__", None) or "builtins"
        return f"{module}.{getattr(value, '__qualname__', '')}".removeprefix("builtins.")
    return f"{type(value).__module__}.{type(value).__qualname__}".removeprefix("builtins.")


class Sandbox:
    def __init__(self) -> None:
        self._admitted: dict[int, tuple[object, Any]] = {}
        self.bindings: list[Binding] = []
        #: The code and methods that it ran, and the names that it found to be absent.
        self.assumptions: list[Assumption] = []
        #: The lists, dicts, sets and arrays whose contents the function could read.
        self.containers: list[Any] = []

    def _assume(self, read: Callable[[], Any]) -> Any:
        self.assumptions.append((read, value := read()))
        return value

    def admit(self, value: Any) -> Any:
        if type(value) in (int, float, str, bytes):
            return value
        if allowlist.watches_attributes(type(value)):
            return Proxy(value, type(value).__qualname__)
        if allowlist.is_constant(value) or allowlist.is_builtin_exception(value):
            return value
        if type(value) in (partial, MethodType) or is_local_function(value):
            return self._substitute_for(value)  # a new proxy, so that `in` must compare them
        if id(value) not in self._admitted:
            # Stands in for a container that holds itself.
            self._admitted[id(value)] = value, Proxy(value, "a container that holds itself")
            self._admitted[id(value)] = value, self._substitute_for(value)
        return self._admitted[id(value)][1]

    def _bound(self, name: str, read: Callable[[], object]) -> Any:
        value = read()
        self.bindings.append(Binding(name, read, value))
        return self.admit(value)

    def _substitute_for(self, value: Any) -> Any:
        kind, name = type(value), _name_of(value)
        if kind in (np.ndarray, np.memmap):
            return self._array(value)
        if kind in (tuple, list, dict, set, frozenset, slice) or allowlist.is_plain_namedtuple(
            kind
        ):
            return self._container(value)
        if isinstance(value, ModuleType):
            return Proxy(value, name, read=partial(self._module_attribute, value))
        if kind is partial:
            return self._partial(value)
        if callable(value) and (translation := translation_of(value)):
            return FunctionProxy(value, name, call=translation)
        if kind is MethodType:
            call = partial(self._call_method, value.__func__, value.__self__)
            return Proxy(value, name, call=call)
        if allowed_call := self._allowed_call(value):
            read = partial(self._type_attribute, value)
            return FunctionProxy(value, name, call=allowed_call, read=read)
        if kind is FunctionType:
            return FunctionProxy(value, name, call=partial(self._call_copy, value))
        if isinstance(value, type):
            return FunctionProxy(value, name, read=partial(self._type_attribute, value))
        if is_traceable(kind):
            return Proxy(value, name, read=partial(self._library_attribute, value))
        if allowlist.is_plain_class(kind):
            call = partial(self._call_object, value)
            return Proxy(value, name, read=partial(self._field, value), call=call)
        return Proxy(value, name, read=partial(self._translated_method, value))

    def _translated_method(self, owner: Any, attribute: str) -> Any:
        found = self._assume(partial(inspect.getattr_static, owner, attribute, None))
        if inspect.isroutine(found) and translation_of(method := getattr(owner, attribute)):
            return self.admit(method)
        raise Untraceable(f"`{_name_of(owner)}.{attribute}` is not known to be pure")

    def _array(self, value: Any) -> Any:
        array = leaves.as_array(value)
        if (
            array is None
            or array.dtype != value.dtype
            or (array.dtype.hasobject and any(type(item) is not bytes for item in value.flat))
        ):
            return Proxy(value, f"an array of {value.dtype}")
        self.containers.append(value)
        ir.large_reads.count += not value.flags.aligned  # it was copied
        backwards = min(array.strides, default=0) < 0
        return opaque_view(
            snapshot(array), "an array from outside the function", backwards=backwards
        )

    def _container(self, value: Any) -> Any:
        if isinstance(value, slice):
            return map_container(self.admit, value)
        keys = value if isinstance(value, dict | set | frozenset) else ()
        items = value.values() if isinstance(value, dict) else value
        if len(value) > MOST_CAPTURED_ITEMS and not set(map(type, items)) <= _TABLE_TYPES:
            return Proxy(value, f"a {type(value).__name__} of over {MOST_CAPTURED_ITEMS} objects")
        self.containers += [value] * isinstance(value, list | dict | set)
        if not all(map(allowlist.is_constant, keys)):
            return Proxy(value, f"a {type(value).__name__} keyed by objects")
        if isinstance(value, set | frozenset):
            return CapturedSet(value) if isinstance(value, set) else value
        copy = map_container(self.admit, value)
        if isinstance(value, tuple):
            return CapturedFunctions(copy) if type(copy) is tuple and are_functions(copy) else copy
        return CapturedDict(copy) if isinstance(value, dict) else CapturedList(copy)

    def _module_attribute(self, module: ModuleType, attribute: str) -> Any:
        name = f"{module.__name__}.{attribute}"
        if module.__name__ == "pipeline" or name == "numpy.random":  # imported at first use
            getattr(module, attribute, None)
        is_absent = attribute not in vars(module)
        if is_absent and not name.startswith("numpy."):
            self._assume(partial(vars(module).get, attribute))
            raise Untraceable(f"`{name}` is not a plain attribute of its module")
        if is_absent:
            return Proxy(None, name, read=lambda inner: Proxy(None, f"{name}.{inner}"))
        return self._bound(name, partial(vars(module).get, attribute))

    def _type_attribute(self, kind: Any, attribute: str) -> Any:
        if attribute in ("dtype", "__numpy_dtype__") and isinstance(kind, type) and kind in RULES:
            return np.dtype(kind)  # how NumPy comes to accept the proxy as a dtype
        if isinstance(kind, np.ufunc) and (method := f"ufunc.{attribute}") in RULES:
            return Proxy(getattr(kind, attribute), method, call=partial(call_rule, method, kind))
        if is_traceable(kind) and isinstance(kind, type):
            return self._library_attribute(kind, attribute)
        if type(kind) is type and allowlist.is_plain_class(kind):
            found = self._assume(partial(inspect.getattr_static, kind, attribute, MISSING))
            if isinstance(found, staticmethod | FunctionType):
                return self.admit(getattr(kind, attribute))
            if found is not MISSING and not hasattr(type(found), "__get__"):
                return self._bound(attribute, partial(getattr, kind, attribute, None))
        raise Untraceable(f"`{_name_of(kind)}.{attribute}` is not known to be pure")

    def _library_attribute(self, owner: Any, attribute: str) -> Any:
        found = inspect.getattr_static(owner, attribute, None)
        function = found.__func__ if isinstance(found, staticmethod) else found
        if not isinstance(function, FunctionType) or not is_traceable(function):
            raise Untraceable(f"`.{attribute}` of a {_name_of(owner)} is not known to be pure")
        method = getattr(owner, attribute)
        return Proxy(method, attribute, call=partial(self._call_library, method))

    def _field(self, owner: Any, attribute: str) -> Any:
        found = inspect.getattr_static(owner, attribute, MISSING)
        on_class = found is inspect.getattr_static(type(owner), attribute, None)
        if on_class or found is MISSING:
            self._assume(partial(inspect.getattr_static, owner, attribute, MISSING))
        if found is MISSING:
            raise AttributeError(attribute)
        if (
            not on_class
            or type(found) is MemberDescriptorType
            or not hasattr(type(found), "__get__")
        ):
            return self._bound(attribute, partial(getattr, owner, attribute, None))
        if type(found) is property and found.fget is not None:
            return self._call_method(found.fget, owner)
        if type(found) in (FunctionType, staticmethod):
            return self.admit(getattr(owner, attribute))
        if type(found) is MethodDescriptorType:  # of a class in C that passes for a plain one
            return self._translated_method(owner, attribute)
        raise Untraceable(f"`.{attribute}` of a {_name_of(owner)} is not a plain field")

    def _partial(self, real: "partial[Any]") -> Proxy:
        if self._assume(real.keywords.__len__):
            self.containers.append(real.keywords)
        function, args = self.admit(real.func), map(self.admit, real.args)
        call = partial(function, *args, **map_container(self.admit, real.keywords))
        return Proxy(real, "functools.partial", call=call)

    def _call_method(self, function: Any, owner: Any, /, *args: Any, **kwargs: Any) -> Any:
        return self.admit(function)(self.admit(owner), *args, **kwargs)

    def _call_object(self, owner: Any, /, *args: Any, **kwargs: Any) -> Any:
        function = self._assume(lambda: inspect.getattr_static(type(owner), "__call__", None))
        if type(function) is not FunctionType:
            raise Untraceable(f"`{_name_of(owner)}` is not known to be pure")
        return self._call_method(function, owner, *args, **kwargs)

    def _call_copy(self, function: FunctionType, /, *args: Any, **kwargs: Any) -> Any:
        code = self._assume(partial(getattr, function, "__code__"))
        self._assume(partial(getattr, function, "__defaults__"))
        if keywords := self._assume(partial(getattr, function, "__kwdefaults__")):
            self.containers.append(keywords)
        if instruction := bytecode.find_unsupported(code):
            raise UnsupportedCode(instruction)
        builtins = {"__import__": __import__}  # NumPy's C code imports through its caller's
        namespace: dict[str, Any] = {"__builtins__": builtins, REAL_GLOBALS: function.__globals__}
        scopes = attrgetter("__globals__", "__builtins__")(function)
        for name in bytecode.global_names(code):
            if name not in scopes[0]:
                self._assume(partial(scopes[0].get, name, MISSING))
            if (scope := next((s for s in scopes if name in s), None)) is not None:
                namespace[name] = self._bound(name, partial(scope.get, name))
        for name, cell in zip(code.co_freevars, function.__closure__ or ()):
            self.bindings.append(Binding(name, partial(cell_contents, cell), cell_contents(cell)))
        return copy_function(function, namespace, self.admit)(*args, **kwargs)

    def _allowed_call(self, function: Any) -> Callable[..., Any] | None:
        if type(function) not in _FUNCTION_TYPES:
            return None
        if is_traceable(function):
            return partial(self._call_library, function)
        return replacement_for(function)

    def _call_library(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not is_inert((args, kwargs), callables=True):
            raise Untraceable(f"passing an object to `{function.__name__}`")
        args, kwargs = with_real_constants(unproxy((args, kwargs)))
        return self._adopt(function(*args, **kwargs))

    def _adopt(self, result: Any) -> Any:
        if isinstance(result, list | tuple | dict):
            return map_container(self._adopt, result)
        if isinstance(result, np.ndarray):
            return wrap(value_of(result), Kind.ARRAY)
        return result if isinstance(result, Tracer) else self.admit(result)
