"""Proves a function pure by running a copy that can reach nothing impure.

The copy's globals, cells, defaults and builtins all pass through `Guard.admit`. What is not known
to be safe becomes a proxy that ends the trace as soon as it is used, before any effect.
"""

import inspect
from collections import namedtuple
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from types import (
    BuiltinFunctionType,
    CellType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

import numpy as np

from .._runtime import leaves
from . import bytecode, known
from .containers import (
    CapturedDict,
    CapturedFunctions,
    CapturedList,
    CapturedSet,
    ChosenFunction,
    are_functions,
)
from .proxies import MISSING, FunctionProxy, Proxy, cell_contents
from .rules.arithmetic import apply_ufunc
from .rules.python_builtins import OVER_ITEMS, real_type
from .state import REAL_GLOBALS, Untraceable, is_given_guards, is_traceable
from .tracer import (
    RULES,
    Kind,
    Tracer,
    apply_rule,
    contains_tracer,
    opaque_view,
    snapshot,
    value_of,
    wrap,
)

MOST_CAPTURED_ITEMS = 10_000
_HEAP_TYPE = 1 << 9
_ATTRIBUTE_HOOKS = ("__class__", "__getattr__", "__getattribute__")
_NAMEDTUPLE_NAMES = {*vars(namedtuple("Sample", ())), "__annotations__", "__orig_bases__"}
_NAMEDTUPLE_NAMES |= {
    "__firstlineno__",
    "__static_attributes__",
    "__annotate_func__",
    "__classdictcell__",
}


class Refused(Untraceable):
    def __init__(self, objection: bytecode.Objection) -> None:
        super().__init__(objection.reason)
        self.objection = objection


def _name_of(value: object) -> str:
    if isinstance(value, ModuleType):
        return value.__name__
    if isinstance(value, FunctionType | BuiltinFunctionType | MethodType | type | type(np.sum)):
        module = getattr(value, "__module__", None) or "builtins"
        return f"{module}.{value.__qualname__}".removeprefix("builtins.")
    return f"{type(value).__module__}.{type(value).__qualname__}".removeprefix("builtins.")


def is_plain_namedtuple(kind: type) -> bool:
    fields = vars(kind).get("_fields", ())
    return (
        kind.__bases__ == (tuple,)
        and "_fields" in vars(kind)
        and set(vars(kind)) <= _NAMEDTUPLE_NAMES.union(fields)
        and kind.__new__.__globals__["__name__"].startswith("namedtuple_")
    )


def _watches_attributes(kind: type) -> bool:
    """Even `isinstance` would run the code of such an object."""
    if is_traceable(kind):
        return False
    bases = (vars(base) for base in kind.__mro__ if base.__flags__ & _HEAP_TYPE)
    hooks = (own[name] for own in bases for name in _ATTRIBUTE_HOOKS if name in own)
    return any(isinstance(hook, FunctionType | property) for hook in hooks)


def _is_plain_class(kind: type) -> bool:
    """Written in Python throughout, so that its fields are all the state it has."""
    bases = [base for base in kind.__mro__ if base not in (object, SimpleNamespace)]
    return all(
        base.__flags__ & _HEAP_TYPE and vars(base).keys().isdisjoint(_ATTRIBUTE_HOOKS)
        for base in bases
    )


def _map_container(convert: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, dict):
        return {key: convert(item) for key, item in value.items()}
    if isinstance(value, list):
        return [convert(item) for item in value]
    if isinstance(value, slice):
        return slice(convert(value.start), convert(value.stop), convert(value.step))
    kind = tuple if type(value) is CapturedFunctions else type(value)
    return tuple.__new__(kind, [convert(item) for item in value])


def _copy_function(
    function: FunctionType, namespace: dict[str, Any], convert: Callable[[Any], Any]
) -> FunctionType:
    contents = [cell_contents(cell) for cell in function.__closure__ or ()]
    cells = tuple(CellType() if item is MISSING else CellType(convert(item)) for item in contents)
    defaults = tuple(map(convert, function.__defaults__ or ()))
    copy = FunctionType(function.__code__, namespace, function.__name__, defaults, cells)
    copy.__kwdefaults__ = _map_container(convert, function.__kwdefaults__ or {})
    return copy


def _escaping(value: Any) -> Any:
    real = _constant_form(unguard(value))
    if contains_tracer(real) or (isinstance(real, dict) and contains_tracer(list(real.values()))):
        raise Untraceable("an inner function that uses the outer function's data")
    return real


def unguard(value: Any) -> Any:
    """The real object, for code of our own that is called from a trace. Tracers stay."""
    if isinstance(value, ChosenFunction):
        raise Untraceable("passing on a function that the data chose")
    if isinstance(value, Proxy):
        return value._traced_real
    if isinstance(value, partial):
        return partial(_escaping(value.func), *_escaping(value.args), **_escaping(value.keywords))
    if isinstance(value, list | tuple | dict | slice):
        return _map_container(unguard, value)
    if isinstance(value, FunctionType) and REAL_GLOBALS in value.__globals__:
        return _copy_function(value, value.__globals__[REAL_GLOBALS], _escaping)
    return value


def _constant_form(value: Any) -> Any:
    """With constant tracers as read-only arrays."""
    if isinstance(value, list | tuple | dict):
        return _map_container(_constant_form, value)
    if isinstance(value, Tracer) and (array := value_of(value).array) is not None:
        array = array.view()
        array.flags.writeable = False
        return array
    return value


def _is_inert(value: Any, *, callables: bool = False) -> bool:
    """True if a known function can look at it without running the user's code."""
    if isinstance(value, list | tuple | dict):
        items = value.values() if isinstance(value, dict) else value
        return all(_is_inert(item, callables=callables) for item in items)
    if not isinstance(value, Proxy) or type(value) is FunctionProxy:
        return True
    kind = type(value._traced_real)
    return callables and (is_traceable(kind) or any("__call__" in vars(b) for b in kind.__mro__))


class Guard:
    def __init__(self) -> None:
        self._admitted: dict[int, tuple[object, Any]] = {}
        #: For each captured name: what to call it, how to read it again, and what it was.
        self.bindings: list[tuple[str, Callable[[], object], object]] = []

    def admit(self, value: Any) -> Any:
        if _watches_attributes(type(value)):
            return Proxy(value, type(value).__qualname__)
        if known.is_constant(value) or known.is_builtin_exception(value):
            return value
        if id(value) not in self._admitted:
            # Stands in for a container that holds itself.
            self._admitted[id(value)] = value, Proxy(value, "a container that holds itself")
            self._admitted[id(value)] = value, self._guarded(value)
        return self._admitted[id(value)][1]

    def _bound(self, name: str, read: Callable[[], object]) -> Any:
        value = read()
        self.bindings.append((name, read, value))
        return self.admit(value)

    def _guarded(self, value: Any) -> Any:
        kind, name = type(value), _name_of(value)
        if kind in (np.ndarray, np.memmap):
            array = leaves.as_array(value)
            if (
                array is None
                or array.dtype != value.dtype
                or (array.dtype.hasobject and any(type(item) is not bytes for item in value.flat))
            ):
                return Proxy(value, f"an array of {value.dtype}")
            backwards = min(array.strides, default=0) < 0
            return opaque_view(
                snapshot(array), "an array from outside the function", backwards=backwards
            )
        if kind in (tuple, list, dict, set, frozenset, slice) or is_plain_namedtuple(kind):
            return self._container(value)
        if isinstance(value, ModuleType):
            return Proxy(value, name, read=partial(self._module_attribute, value))
        if kind is partial:
            return self._partial(value)
        if kind is MethodType:
            call = partial(self._call_method, value.__func__, value.__self__)
            return Proxy(value, name, call=call)
        if known_call := self._known_call(value):
            return FunctionProxy(
                value, name, call=known_call, read=partial(self._type_attribute, value)
            )
        if kind is FunctionType:
            return FunctionProxy(value, name, call=partial(self._call_copy, value))
        if isinstance(value, type):
            return FunctionProxy(value, name, read=partial(self._type_attribute, value))
        if is_traceable(kind):
            return Proxy(value, name, read=partial(self._library_attribute, value))
        if _is_plain_class(kind):
            call = partial(self._call_object, value)
            return Proxy(value, name, read=partial(self._field, value), call=call)
        return Proxy(value, name)

    def _container(self, value: Any) -> Any:
        if isinstance(value, slice):
            return _map_container(self.admit, value)
        keys = value if isinstance(value, dict | set | frozenset) else ()
        if len(value) > MOST_CAPTURED_ITEMS:
            return Proxy(value, f"a {type(value).__name__} of over {MOST_CAPTURED_ITEMS} items")
        if not all(map(known.is_constant, keys)):
            return Proxy(value, f"a {type(value).__name__} keyed by objects")
        if isinstance(value, set | frozenset):
            return CapturedSet(value) if isinstance(value, set) else value
        copy = _map_container(self.admit, value)
        if isinstance(value, tuple):
            return CapturedFunctions(copy) if type(copy) is tuple and are_functions(copy) else copy
        return CapturedDict(copy) if isinstance(value, dict) else CapturedList(copy)

    def _module_attribute(self, module: ModuleType, attribute: str) -> Any:
        name = f"{module.__name__}.{attribute}"
        if attribute not in vars(module) or name.startswith("numpy.random."):
            return Proxy(None, name, read=lambda inner: Proxy(None, f"{name}.{inner}"))
        return self._bound(name, partial(vars(module).get, attribute))

    def _type_attribute(self, kind: Any, attribute: str) -> Any:
        if attribute in ("dtype", "__numpy_dtype__") and isinstance(kind, type) and kind in RULES:
            return np.dtype(kind)  # how NumPy comes to accept the proxy as a dtype
        if isinstance(kind, np.ufunc) and (method := f"ufunc.{attribute}") in RULES:
            return Proxy(getattr(kind, attribute), method, call=partial(_call_rule, method, kind))
        if is_traceable(kind) and isinstance(kind, type):
            return self._library_attribute(kind, attribute)
        if type(kind) is type and _is_plain_class(kind):
            found = inspect.getattr_static(kind, attribute, MISSING)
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
        raise Untraceable(f"`.{attribute}` of a {_name_of(owner)} is not a plain field")

    def _partial(self, real: "partial[Any]") -> Proxy:
        function, args = self.admit(real.func), map(self.admit, real.args)
        call = partial(function, *args, **_map_container(self.admit, real.keywords))
        return Proxy(real, "functools.partial", call=call)

    def _call_method(self, function: Any, owner: Any, /, *args: Any, **kwargs: Any) -> Any:
        return self.admit(function)(self.admit(owner), *args, **kwargs)

    def _call_object(self, owner: Any, /, *args: Any, **kwargs: Any) -> Any:
        function = inspect.getattr_static(type(owner), "__call__", None)
        if type(function) is not FunctionType:
            raise Untraceable(f"`{_name_of(owner)}` is not known to be pure")
        return self._call_method(function, owner, *args, **kwargs)

    def _call_copy(self, function: FunctionType, /, *args: Any, **kwargs: Any) -> Any:
        code = function.__code__
        if objection := bytecode.objection(code):
            raise Refused(objection)
        namespace: dict[str, Any] = {"__builtins__": {}, REAL_GLOBALS: function.__globals__}
        scopes = attrgetter("__globals__", "__builtins__")(function)
        for name in bytecode.global_names(code):
            if (scope := next((s for s in scopes if name in s), None)) is not None:
                namespace[name] = self._bound(name, partial(scope.get, name))
        for name, cell in zip(code.co_freevars, function.__closure__ or ()):
            self.bindings.append((name, partial(cell_contents, cell), cell_contents(cell)))
        return _copy_function(function, namespace, self.admit)(*args, **kwargs)

    def _known_call(self, function: Any) -> Callable[..., Any] | None:
        if type(function) not in (
            FunctionType,
            BuiltinFunctionType,
            type,
            np.ufunc,
            type(np.sum),
            type(np.dtype),
        ):
            return None
        if is_traceable(function):
            return partial(self._call_library, function)
        if function is isinstance:
            return _is_instance
        if function in OVER_ITEMS:
            return OVER_ITEMS[function]
        if (
            function in known.POLYMORPHIC
            or is_given_guards(function)
            or (type(function) is type and is_plain_namedtuple(function))
        ):
            return function  # type: ignore[no-any-return]
        if function in RULES or function in known.on_constants() or known.is_numpy_ufunc(function):
            return partial(_call_known, function)
        return None

    def _call_library(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not _is_inert((args, kwargs), callables=True):
            raise Untraceable(f"passing an object to `{function.__name__}`")
        return self._adopt(
            function(*_constant_form(unguard(args)), **_constant_form(unguard(kwargs)))
        )

    def _adopt(self, result: Any) -> Any:
        if isinstance(result, list | tuple | dict):
            return _map_container(self._adopt, result)
        if isinstance(result, np.ndarray):
            return wrap(value_of(result), Kind.ARRAY)
        return result if isinstance(result, Tracer) else self.admit(result)


def _is_instance(value: Any, kinds: Any) -> bool:
    real = unguard(kinds)
    plain = all(type(kind) is type for kind in (real if isinstance(real, tuple) else [real]))
    if not plain or isinstance(value, Proxy | FunctionType):
        raise Untraceable("`isinstance` that may run other code")
    return issubclass(real_type(value) if isinstance(value, Tracer) else type(value), real)


def _plain_arguments(name: str, args: Any, kwargs: Any) -> tuple[Any, Any]:
    if not _is_inert((args, kwargs)):
        raise Untraceable(f"passing an object to `{name}`")
    return unguard(args), unguard(kwargs)


def _call_rule(name: str, owner: Any, /, *args: Any, **kwargs: Any) -> Any:
    args, kwargs = _plain_arguments(name, args, kwargs)
    return apply_rule(name, owner, *args, **kwargs)


def _call_known(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    if function is len and args and not isinstance(args[0], Tracer):
        return len(*args)
    args, kwargs = _plain_arguments(function.__name__, args, kwargs)
    real_args, real_kwargs = _constant_form(args), _constant_form(kwargs)
    depends_on_data = contains_tracer((*real_args, *real_kwargs.values()))
    has_arrays = contains_tracer((*args, *kwargs.values()))
    is_ufunc = isinstance(function, np.ufunc)
    # A rule knows whether its result shares an argument's memory, or is written to one.
    needs_rule = depends_on_data or (has_arrays and (is_ufunc or function in known.MAY_SHARE))
    if needs_rule or not (is_ufunc or function in known.on_constants()):
        if function in RULES:
            return apply_rule(function, *args, **kwargs)
        if is_ufunc:
            return apply_ufunc(function, *args, **kwargs)
        raise Untraceable(f"`{function.__name__}` of a traced value has no native form")
    return _constant_result(function(*real_args, **real_kwargs))


def _constant_result(result: Any) -> Any:
    if isinstance(result, list | tuple):
        return _map_container(_constant_result, result)
    if not isinstance(result, np.ndarray):
        return result
    if result.dtype.kind in "OSUT" or not result.flags.writeable:
        raise Untraceable("an array of NumPy's strings, or a read-only view")
    return wrap(value_of(result), Kind.ARRAY)
