"""Proves a function pure by running a copy that can reach nothing impure.

The copy's globals, cells, defaults and builtins all pass through `Sandbox.admit`. What is not known
to be safe becomes a proxy that ends the trace as soon as it is used, before any effect.
"""

import contextlib
import enum
import gc
import inspect
import sys
import threading
import typing
import warnings
from collections import OrderedDict, defaultdict
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from pathlib import PosixPath
from types import (
    BuiltinFunctionType,
    CellType,
    FunctionType,
    GenericAlias,
    MappingProxyType,
    MethodType,
    ModuleType,
)
from typing import Any

import numpy as np

from ..._runtime.core import leaves
from .. import ir
from . import allowlist, bytecode
from .assignments import UNASSIGNED, Assignments
from .calls import call_rule, is_inert, replacement_for
from .control.containers import (
    CAPTURED,
    CapturedDict,
    CapturedFunctions,
    CapturedSet,
    are_functions,
)
from .control.joins import join
from .copies import (
    PLAIN_TYPES,
    are_plain,
    copy_function,
    map_container,
    unproxy,
    with_code,
    with_real_constants,
)
from .errors import as_python, genuine
from .guards import Binding
from .language import standard_library, subclasses
from .language.assigned_dicts import AssignedDict
from .language.cached_functions import call_cached
from .language.classes import Annotation, ClassProxy, constructor_of, read_class
from .language.hooks import Hooks
from .language.objects import ObjectProxy
from .language.regular_expressions import RegexProxy, is_regex
from .language.rewriting import HOOKS, rewritten
from .proxies import MISSING, FunctionProxy, Proxy, cell_contents, is_local_function
from .state import (
    REAL_GLOBALS,
    Assumption,
    Impure,
    Strategy,
    Untraceable,
    current_path,
    is_traceable,
    this_path,
)
from .tables import captured_table
from .tracer import RULES, Kind, Tracer, opaque_view, snapshot, value_of, wrap
from .translations import stand_in_for, translation_of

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
    PosixPath,
    np.ndarray,
    *np.sctypeDict.values(),
}
#: Only these are looked up in the allowlist, since hashing another object may run code.
_FUNCTION_TYPES = (FunctionType, BuiltinFunctionType, type, np.ufunc, type(np.sum), type(np.dtype))
_LAZY_MODULES = ("numpy.fft", "numpy.linalg", "numpy.random")
_DESCRIPTIONS = ("__doc__", "__module__", "__qualname__")
#: Python 3.12 added the second.
_ANNOTATIONS = (GenericAlias, getattr(typing, "TypeAliasType", None))
_DICTS = (dict, OrderedDict)
_CONTAINERS = (tuple, list, dict, OrderedDict, defaultdict, set, frozenset, slice)


def _name_of(value: object) -> str:
    if isinstance(value, ModuleType):
        return value.__name__
    if inspect.isroutine(value) or isinstance(value, type | type(np.sum)):
        module = getattr(value, "__module__", None) or "builtins"
        return f"{module}.{getattr(value, '__qualname__', '')}".removeprefix("builtins.")
    return f"{type(value).__module__}.{type(value).__qualname__}".removeprefix("builtins.")


def _is_tabled(kind: type) -> bool:
    return kind in _TABLE_TYPES or kind.__name__ in ("PosixPath", "Tensor")


def _numpy_lacks(attribute: str) -> bool:
    """False also for a name that NumPy warns about."""
    with warnings.catch_warnings(action="error"), contextlib.suppress(Warning):
        return attribute not in dir(np) and not hasattr(np, attribute)
    return False


def _is_key(key: Any) -> bool:
    """Whether it hashes and compares without running the user's code, as its stand-in will."""
    if type(key) is tuple:
        return all(map(_is_key, key))
    if allowlist.is_constant(key) or type(type(key)) is enum.EnumType:
        return True
    methods = (allowlist.class_attribute(type(key), name) for name in ("__eq__", "__hash__"))
    is_function = isinstance(key, (type, *_FUNCTION_TYPES)) and not is_local_function(key)
    return is_function and not any(type(method) is FunctionType for method in methods)


class Sandbox:
    def __init__(self, assignments: Assignments | None = None) -> None:
        self._assignments = assignments
        if assignments is not None:
            assignments.real_of = self._real_of
        self._admitted: dict[int, tuple[object, Any]] = {}
        #: By id: the copies of the cells of captured functions.
        self._captured_cells: dict[int, CellType] = {}
        self.bindings: list[Binding] = []
        #: The code and methods that it ran, and the names that it found to be absent.
        self.assumptions: list[Assumption] = []
        #: The lists, dicts, sets and arrays whose contents the function could read.
        self.containers: list[Any] = []

    def assume(self, read: Callable[[], Any]) -> Any:
        self.assumptions.append((read, value := read()))
        return value

    def admit(self, value: Any) -> Any:
        if type(value) in PLAIN_TYPES:
            return value
        if allowlist.watches_attributes(type(value)):
            return self._watcher(value)
        if allowlist.is_constant(value) or allowlist.is_builtin_exception(value):
            return value
        if type(value) in (partial, MethodType) or is_local_function(value):
            return self._substitute_for(value)  # a new proxy, so that `in` must compare them
        if id(value) not in self._admitted:
            # Stands in for a container that holds itself.
            self._admitted[id(value)] = value, Proxy(value, "a container that holds itself")
            self._admitted[id(value)] = value, self._substitute_for(value)
        return self._admitted[id(value)][1]

    def _real_of(self, stand_in: Any) -> Any:
        return next((real for real, own in self._admitted.values() if own is stand_in), UNASSIGNED)

    def bind(self, name: str, read: Callable[[], object]) -> Any:
        value = read()
        self.bindings.append(Binding(name, read, value))
        return self.admit(value)

    def _watcher(self, value: Any) -> Any:
        """For an object whose class hooks attribute access."""
        kind = type(value)
        refused = Proxy(value, kind.__qualname__)
        if id(value) not in self._admitted:
            if current_path() is None or not allowlist.is_plain_class(kind):
                return refused
            proxy = ObjectProxy(self, value, kind.__qualname__)
            self._admitted[id(value)] = value, proxy
            is_safe = False
            try:
                is_safe = proxy._traced_shows_its_class()
            finally:
                self._admitted[id(value)] = value, proxy if is_safe else refused
        return self._admitted[id(value)][1]

    def _substitute_for(self, value: Any) -> Any:
        kind = type(value)
        if kind in (np.ndarray, np.memmap):
            return self._array(value)
        if self._assignments is not None and id(value) in self._assignments.dicts:
            return AssignedDict(self, self._assignments, value)
        if value is sys.modules:
            return standard_library.LoadedModules(self)
        if kind in _CONTAINERS or allowlist.is_plain_namedtuple(kind):
            return self._container(value)
        if kind is MappingProxyType and type(shown := gc.get_referents(value)[0]) in _DICTS:
            items = self.admit(shown)
            return CAPTURED[kind](items) if isinstance(items, CapturedDict) else items
        if kind is threading.local:
            return Proxy(value, "threading.local", read=partial(self._thread_attribute, value))
        if kind in _ANNOTATIONS:
            return Annotation(value, "a type annotation")
        if is_regex(value):
            return RegexProxy(value)
        if (stand_in := stand_in_for(self, value)) is not None:
            return stand_in
        if isinstance(value, ModuleType):
            return Proxy(value, value.__name__, read=partial(self._module_attribute, value))
        if isinstance(value, type):
            return self._class(value)
        if is_traceable(kind):
            return Proxy(value, _name_of(value), read=partial(self._library_attribute, value))
        # Asking such an object for anything may run its code.
        is_dynamic = type(allowlist.class_attribute(kind, "__getattr__")) is FunctionType
        if callable(value) and not is_dynamic and (function := self._function(value)) is not None:
            return function
        name = f"{kind.__module__}.{kind.__qualname__}".removeprefix("builtins.")
        if allowlist.is_plain_class(kind):
            return ObjectProxy(self, value, name)
        name = name if is_dynamic else _name_of(value)
        return Proxy(value, name, read=partial(self.translated_method, value))

    def _class(self, kind: type) -> Proxy:
        call = translation_of(kind) or self._allowed_call(kind) or constructor_of(self, kind)
        return self.class_proxy(kind, call)

    def class_proxy(self, kind: type, call: Callable[..., Any] | None) -> ClassProxy:
        read = partial(self._class_attribute, kind)
        return ClassProxy(self, kind, _name_of(kind), call=call, read=read)

    def _function(self, value: Any) -> Proxy | None:
        kind, name = type(value), _name_of(value)
        if kind is partial:
            return self._partial(value)
        read = partial(self._function_attribute, value)
        if call := translation_of(value) or self._allowed_call(value):
            return FunctionProxy(value, name, call=call, read=read)
        if kind is MethodType:
            call = partial(self._call_method, value.__func__, value.__self__)
            return Proxy(value, name, call=call, read=read)
        if kind is allowlist.CACHED_FUNCTION:
            call = partial(call_cached, self, value)
        elif kind is FunctionType:
            call = partial(self.call_copy, value)
        else:
            call = standard_library.method_call(self, value)
        return FunctionProxy(value, name, call=call, read=read) if call else None

    def translated_method(self, owner: Any, attribute: str) -> Any:
        found = self.assume(partial(inspect.getattr_static, owner, attribute, None))
        is_method = not allowlist.watches_attributes(type(owner)) and inspect.isroutine(found)
        if is_method and translation_of(method := getattr(owner, attribute)):
            return self.admit(method)
        raise Impure(f"`{type(owner).__qualname__}.{attribute}` is not known to be pure")

    def inherited_method(self, base: type, name: str) -> Callable[..., Any]:
        return partial(subclasses.call_inherited, self, base, name)

    def _thread_attribute(self, local: threading.local, attribute: str) -> Any:
        read = partial(getattr, local, attribute, MISSING)
        if read() is not MISSING:
            return self.bind(attribute, read)
        self.assume(read)
        raise genuine(AttributeError(f"'_thread._local' object has no attribute '{attribute}'"))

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
        is_long = type(value) is list and len(value) > MOST_CAPTURED_ITEMS
        if is_long and (table := captured_table(value)):
            self.containers += table[1]
            return table[0]
        keys = value if isinstance(value, dict | set | frozenset) else ()
        items = value.values() if isinstance(value, dict) else value
        if len(value) > MOST_CAPTURED_ITEMS and not all(map(_is_tabled, set(map(type, items)))):
            return Proxy(value, f"a {type(value).__name__} of over {MOST_CAPTURED_ITEMS} objects")
        self.containers += [value] * isinstance(value, list | dict | set)
        if type(value) is dict and are_plain(keys) and are_plain(items):
            return CapturedDict(value)
        if not all(map(allowlist.is_constant, keys)):
            if not all(map(_is_key, keys)):
                return Proxy(value, f"a {type(value).__name__} keyed by objects")
            if isinstance(value, dict):
                pairs = (map(self.admit, pair) for pair in value.items())
                return CAPTURED[type(value)](map(tuple, pairs))
            return (CapturedSet if type(value) is set else frozenset)(list(map(self.admit, value)))
        if isinstance(value, set | frozenset):
            return CapturedSet(value) if isinstance(value, set) else value
        copy = map_container(self.admit, value)
        if isinstance(value, tuple):
            return CapturedFunctions(copy) if type(copy) is tuple and are_functions(copy) else copy
        return CAPTURED[type(value)](copy)

    def _module_attribute(self, module: ModuleType, attribute: str) -> Any:
        name = f"{module.__name__}.{attribute}"
        if module.__name__ == "pipeline" or name in _LAZY_MODULES:  # imported at first use
            getattr(module, attribute, None)
        if attribute in vars(module):
            return self.bind(name, partial(vars(module).get, attribute))
        self.assume(partial(vars(module).get, attribute))
        is_fixed = type(module) is ModuleType and "__getattr__" not in vars(module)
        if is_fixed or (module is np and _numpy_lacks(attribute)):
            raise genuine(
                AttributeError(f"module {module.__name__!r} has no attribute {attribute!r}")
            )
        if find := translation_of(vars(module).get("__getattr__")):
            return self.admit(find(attribute))
        raise Untraceable(f"`{name}` is not a plain attribute of its module")

    def _class_attribute(self, kind: type, attribute: str) -> Any:
        if attribute in ("dtype", "__numpy_dtype__") and kind.__module__ in ("builtins", "numpy"):
            if kind not in RULES and kind not in (object, *np.sctypeDict.values()):
                raise Untraceable(f"`{kind.__name__}` as a dtype")
            return np.dtype(kind)  # how NumPy comes to accept the proxy as a dtype
        if type(kind) is type and is_traceable(kind):
            return self._library_attribute(kind, attribute)
        method = type(kind) is type and standard_library.builtin_method(self, kind, attribute)
        return method or read_class(self, kind, attribute)

    def _function_attribute(self, function: Any, attribute: str) -> Any:
        if isinstance(function, np.ufunc) and (method := f"ufunc.{attribute}") in RULES:
            call = partial(call_rule, method, function)
            return Proxy(getattr(function, attribute), method, call=call)
        # Local functions with one code share a trace, so only what they all have can be read.
        is_shared = is_local_function(function)
        if attribute == "__name__" and not (
            is_shared and function.__name__ != function.__code__.co_name
        ):
            return self.assume(partial(getattr, function, attribute))
        if attribute in ("__func__", "__self__") and type(function) is MethodType:
            return self.admit(getattr(function, attribute))
        if attribute in _DESCRIPTIONS and type(function) is FunctionType and not is_shared:
            return self.admit(self.assume(partial(getattr, function, attribute)))
        if (
            type(function) is FunctionType
            and not is_shared
            and not hasattr(FunctionType, attribute)
        ):
            if self.assume(partial(vars(function).__contains__, attribute)):
                return self.bind(attribute, partial(vars(function).get, attribute))
            raise genuine(AttributeError(f"'function' object has no attribute '{attribute}'"))
        raise Impure(f"`{_name_of(function)}.{attribute}` is not known to be pure")

    def _library_attribute(self, owner: Any, attribute: str) -> Any:
        found = inspect.getattr_static(owner, attribute, None)
        function = found.__func__ if isinstance(found, staticmethod) else found
        if not isinstance(function, FunctionType) or not is_traceable(function):
            raise Untraceable(f"`.{attribute}` of a {_name_of(owner)} is not known to be pure")
        method = getattr(owner, attribute)
        return Proxy(method, attribute, call=partial(self._call_library, method))

    def _partial(self, real: "partial[Any]") -> Proxy:
        if self.assume(real.keywords.__len__):
            self.containers.append(real.keywords)
        function, args = self.admit(real.func), map(self.admit, real.args)
        call = partial(function, *args, **map_container(self.admit, real.keywords))
        return Proxy(real, "functools.partial", call=call)

    def _call_method(self, function: Any, owner: Any, /, *args: Any, **kwargs: Any) -> Any:
        return self.admit(function)(self.admit(owner), *args, **kwargs)

    def call_copy(self, function: FunctionType, /, *args: Any, **kwargs: Any) -> Any:
        """Traces the function's own code, even if it has a translation."""
        code = self.assume(partial(getattr, function, "__code__"))
        self.assume(partial(getattr, function, "__defaults__"))
        if keywords := self.assume(partial(getattr, function, "__kwdefaults__")):
            self.containers.append(keywords)
        builtins = {"__import__": __import__}  # NumPy's C code imports through its caller's
        namespace: dict[str, Any] = {"__builtins__": builtins, REAL_GLOBALS: function.__globals__}
        namespace[HOOKS] = Hooks(self, function.__globals__.get("__package__"), self._call_local)
        scopes = attrgetter("__globals__", "__builtins__")(function)
        for name in bytecode.global_names(code):
            if name not in scopes[0]:
                self.assume(partial(scopes[0].get, name, MISSING))
            if (scope := next((s for s in scopes if name in s), None)) is not None:
                namespace[name] = self.bind(name, partial(scope.get, name))
        for name, cell in zip(code.co_freevars, function.__closure__ or ()):
            self.bindings.append(Binding(name, partial(cell_contents, cell), cell_contents(cell)))
        copy = copy_function(function, namespace, self.admit)
        self._captured_cells |= {id(cell): cell for cell in copy.__closure__ or ()}
        return self._call_local(copy, *args, **kwargs)

    def _call_local(self, function: FunctionType, /, *args: Any, **kwargs: Any) -> Any:
        """For a function whose globals and cells are already in the sandbox."""
        code, context = function.__code__, this_path().context
        context.count_call()
        for name, cell in zip(code.co_freevars, function.__closure__ or ()):
            if id(cell) in self._captured_cells and name in bytecode.assigned_outer_names(code):
                location = ir.Location(code.co_filename, code.co_firstlineno)
                reason = f"assigning to the outer variable `{name}`; use a local variable"
                raise Untraceable(reason, location)
        unsupported = bytecode.find_unsupported(code)
        if unsupported or context.strategy is not Strategy.FORK_STATEMENTS:
            if new_code := rewritten(code, finds_blockers=context.blockers is not None):
                function = with_code(function, new_code)
            elif unsupported:
                raise Untraceable(*unsupported)
        return join(partial(as_python, function, *args, **kwargs), id(code))

    def _allowed_call(self, function: Any) -> Callable[..., Any] | None:
        if type(function) not in _FUNCTION_TYPES and function is not contextlib.nullcontext:
            return None
        if is_traceable(function):
            return partial(self._call_library, function)
        return standard_library.replacement_for(self, function) or replacement_for(function)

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
