"""Instances of Python classes: those that a function captured and can only read, and those that it
makes. Their methods run in the sandbox."""

from collections import namedtuple
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from operator import is_
from types import (
    FunctionType,
    MemberDescriptorType,
    MethodDescriptorType,
    MethodType,
    SimpleNamespace,
    WrapperDescriptorType,
)
from typing import Any, NoReturn, Protocol

from ...._runtime.core.guard_checks import field, own_field
from ..allowlist import ABSENT, CACHED_FUNCTION, CONTAINER_BASES, class_attribute, container_base
from ..assignments import UNASSIGNED, Assigns, Place, assigned_value, current_assignments
from ..errors import genuine, is_genuine
from ..proxies import BINARY_METHODS, MISSING, OTHER_METHODS, Proxy
from ..state import Untraceable, or_else
from ..tracer import Tracer

#: The key under which a local object's fields have its items, if its class extends a container.
ITEMS: Any = ...
_TUPLE_FIELD = type(namedtuple("Sample", "field").field)  # type: ignore[attr-defined]
_C_METHODS = (MethodDescriptorType, WrapperDescriptorType)


_PLAIN_SETTERS = (object.__setattr__, SimpleNamespace.__setattr__)


class Admitter(Protocol):
    """What objects need of the sandbox."""

    def admit(self, value: Any) -> Any: ...

    def assume(self, read: Callable[[], Any]) -> Any: ...

    def bind(self, name: str, read: Callable[[], object]) -> Any: ...

    def translated_method(self, owner: Any, attribute: str) -> Any: ...

    def inherited_method(self, base: type, name: str) -> Callable[..., Any]: ...


def _copy_of_items(owner: Any) -> Any:
    base: Any = container_base(type(owner))
    if base is str:
        return "".join(str.__iter__(owner))
    return dict(dict.items(owner)) if base is dict else base(base.__iter__(owner))


def _if_unchanged(owner: Any, items: Any) -> Any:
    """`items`, if the owner still has just those."""
    now = _copy_of_items(owner)
    pairs = [(now, items), (now.values(), items.values())] if type(now) is dict else [(now, items)]
    return items if len(now) == len(items) and all(all(map(is_, *p)) for p in pairs) else now


def _has(descriptor: Any, *methods: str) -> bool:
    return any(class_attribute(type(descriptor), name) is not ABSENT for name in methods)


def _is_data_descriptor(found: Any) -> bool:
    return type(found) is not MemberDescriptorType and _has(found, "__set__", "__delete__")


def _builtin_method(sandbox: Admitter, method: Any) -> Callable[..., Any] | None:
    """What to call for a method of `object`, or of a container, with its owner first."""
    base, name = method.__objclass__, method.__name__
    if base in CONTAINER_BASES and name != "__getattribute__":
        return sandbox.inherited_method(base, name)
    return _OBJECT_METHODS.get(name) if base in (object, *CONTAINER_BASES) else None


def _accessor(sandbox: Admitter, found: property, name: str) -> Any:
    if name not in ("fget", "fset", "fdel"):
        raise Untraceable(f"`.{name}` of a property")
    return sandbox.admit(getattr(found, name))


def bound_attribute(sandbox: Admitter, found: Any, name: str, kind: type, instance: Any) -> Any:
    """What `found`, an attribute of a class, gives for `instance`, or with None for the class."""
    descriptor = type(found)
    if descriptor is staticmethod:
        return sandbox.admit(found.__func__)
    if descriptor is classmethod:
        return sandbox.admit(MethodType(found.__func__, kind))
    if descriptor in (FunctionType, CACHED_FUNCTION):
        if instance is None:
            return sandbox.admit(found)
        method = MethodType(found, instance._traced_real)
        if not isinstance(instance, LocalObject):
            return sandbox.admit(method)
        return Proxy(method, name, call=partial(sandbox.admit(found), instance), holds=(instance,))
    if descriptor is property and instance is not None and found.fget is not None:
        return sandbox.admit(found.fget)(instance)
    if descriptor is property and instance is None:
        return Proxy(found, name, read=partial(_accessor, sandbox, found))
    if descriptor is cached_property and isinstance(instance, LocalObject):
        value = instance._traced_holds[0][found.attrname] = sandbox.admit(found.func)(instance)
        return value
    if descriptor is _TUPLE_FIELD and instance is not None and container_base(kind) is tuple:
        return instance._traced_items()[found.__reduce__()[1][0]]
    if not _has(found, "__get__"):
        return sandbox.admit(found)
    if type(get := class_attribute(descriptor, "__get__")) is FunctionType:
        return sandbox.admit(get)(sandbox.admit(found), instance, sandbox.admit(kind))
    if descriptor in _C_METHODS and (call := _builtin_method(sandbox, found)) is not None:
        if instance is None:
            return Proxy(found, name, call=call)
        return Proxy(None, name, call=partial(call, instance), holds=(instance,))
    if instance is None or isinstance(instance, LocalObject):
        raise Untraceable(f"`{kind.__qualname__}.{name}` is not known to be pure")
    return sandbox.translated_method(instance._traced_real, name)


class ObjectProxy(Proxy):
    """For a captured object."""

    __slots__ = ("_traced_own_items", "_traced_sandbox")

    def __init__(
        self, sandbox: Admitter, real: Any, name: str, holds: tuple[Any, ...] = ()
    ) -> None:
        is_callable = _has(real, "__call__")
        super().__init__(real, name, call=self._traced_invoke if is_callable else None, holds=holds)
        self._traced_sandbox = sandbox
        self._traced_own_items: Any = None

    def _traced_items(self) -> Any:
        """If its class extends a container: a plain one, of the same items."""
        if self._traced_own_items is None:
            read = partial(_if_unchanged, self._traced_real, _copy_of_items(self._traced_real))
            self._traced_own_items = self._traced_sandbox.bind(self._traced_name, read)
        return self._traced_own_items

    def _traced_watches(self) -> bool:
        return type(class_attribute(type(self._traced_real), "__getattribute__")) is FunctionType

    def _traced_shows_its_class(self) -> bool:
        """Our own `isinstance` runs its `__getattribute__` for real, so that must be harmless."""
        with suppress(Exception):
            shown = or_else(partial(self._traced_get, "__class__"), lambda: None)
            return shown is self._traced_sandbox.admit(type(self._traced_real))
        return False

    def _traced_on_class(self, name: str) -> Any:
        return self._traced_sandbox.assume(partial(class_attribute, type(self._traced_real), name))

    def _traced_bind(self, found: Any, name: str) -> Any:
        return bound_attribute(self._traced_sandbox, found, name, type(self._traced_real), self)

    def _traced_field(self, name: str, on_class: Any) -> Any:
        """A field of its own, or else plain data of its class, or else MISSING."""
        sandbox, real = self._traced_sandbox, self._traced_real
        if name == "__dict__":
            return sandbox.admit(object.__getattribute__(real, name))
        if (assigned := assigned_value(Place(object.__setattr__, real, name))) is not UNASSIGNED:
            return assigned
        is_data = on_class is not ABSENT and not _has(on_class, "__get__")
        if is_data or own_field(real, name, MISSING) is not MISSING:
            return sandbox.bind(name, partial(field, real, name, ABSENT))
        return sandbox.assume(partial(own_field, real, name, MISSING))

    def _traced_own_fields(self) -> Any:
        """What its `__dict__` holds now, with what this call has assigned."""
        real, assignments = self._traced_real, current_assignments()
        if assignments is None:
            return self._traced_plain_get("__dict__")
        own = object.__getattribute__(real, "__dict__")
        names = assignments.list_attributes(real, tuple(own))
        self._traced_sandbox.assume(partial(set(names).issuperset, own))
        return {name: self._traced_field(name, ABSENT) for name in names}

    def _traced_set(self, attribute: str, value: Any) -> None:
        real, found = self._traced_real, self._traced_on_class(attribute)
        if type(found) is MemberDescriptorType:  # a built-in type's may be read-only
            has_place = "__slots__" in vars(found.__objclass__)
        else:
            has_place = _has(real, "__dict__")
        is_plain = has_place and not _is_data_descriptor(found) and value is not MISSING
        if not is_plain or self._traced_on_class("__setattr__") not in _PLAIN_SETTERS:
            super()._traced_set(attribute, value)
        if (assignments := current_assignments()) is None:
            raise Assigns(f"assigning to `.{attribute}` of an object from outside the function")
        assignments.write(Place(object.__setattr__, real, attribute), value)

    def _traced_plain_get(self, name: str) -> Any:
        """As `object.__getattribute__`."""
        if name == "__class__":
            return self._traced_sandbox.admit(type(self._traced_real))
        found = class_attribute(type(self._traced_real), name)
        is_field = name == "__dict__" or not _is_data_descriptor(found)
        if is_field and (own := self._traced_field(name, found)) is not MISSING:
            return own
        if self._traced_on_class(name) is ABSENT or type(found) is MemberDescriptorType:
            kind = type(self._traced_real).__name__
            raise genuine(AttributeError(f"'{kind}' object has no attribute '{name}'"))
        return self._traced_bind(found, name)

    def _traced_get(self, attribute: str) -> Any:
        try:
            if self._traced_watches():
                return self._traced_method("__getattribute__")(attribute)
            return self._traced_plain_get(attribute)
        except AttributeError as error:
            if not is_genuine(error) or self._traced_on_class("__getattr__") is ABSENT:
                raise
        return self._traced_method("__getattr__")(attribute)

    def _traced_method(self, name: str) -> Any:
        """A special method, which Python looks for only on the class."""
        if (found := self._traced_on_class(name)) is ABSENT or found is None:
            raise genuine(TypeError(f"'{type(self._traced_real).__name__}' object has no {name}"))
        return self._traced_bind(found, name)

    def _traced_overrides(self, name: str) -> bool:
        found = self._traced_on_class(name)
        return found is not ABSENT and found is not vars(object).get(name)

    def _traced_invoke(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._traced_method("__call__")(*args, **kwargs)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._traced_invoke(*args, **kwargs)

    def __bool__(self) -> bool:
        name = next(filter(self._traced_overrides, ("__bool__", "__len__")), None)
        return name is None or bool(self._traced_method(name)())

    def __hash__(self) -> int:
        if self._traced_overrides("__hash__"):
            return self._traced_method("__hash__")()  # type: ignore[no-any-return]
        return object.__hash__(self._traced_real)

    def __eq__(self, other: object) -> Any:
        if self._traced_overrides("__eq__"):
            return self._traced_binary("__eq__", other)
        return self is other or NotImplemented

    def __ne__(self, other: object) -> Any:
        if self._traced_overrides("__ne__"):
            return self._traced_binary("__ne__", other)
        equal = self.__eq__(other)
        return equal if equal is NotImplemented else not equal

    def __iter__(self) -> Any:
        if not self._traced_overrides("__iter__") and self._traced_overrides("__getitem__"):
            self._traced_refuse()
        return self._traced_method("__iter__")()

    def __contains__(self, item: Any) -> Any:
        if self._traced_overrides("__contains__"):
            return self._traced_method("__contains__")(item)
        return item in iter(self)

    def _traced_binary(self, name: str, other: Any) -> Any:
        kind = type(self._traced_real)
        # Python would ask a subclass first, but it sees only our classes.
        if isinstance(other, ObjectProxy) and kind in type(other._traced_real).__mro__[1:]:
            raise Untraceable(f"an operator on a {kind.__name__} and an object of a subclass")
        return self._traced_method(name)(other) if self._traced_overrides(name) else NotImplemented


def _forwarded(name: str) -> Callable[..., Any]:
    def call(proxy: ObjectProxy, *args: Any) -> Any:
        if name in BINARY_METHODS:
            return proxy._traced_binary(name, *args)
        if name not in _REQUIRED and not proxy._traced_overrides(name):
            proxy._traced_refuse()  # Python has a default, or tries another method
        result = proxy._traced_method(name)(*args)
        if name in _CONCRETE and isinstance(result, Tracer | Proxy):
            raise Untraceable(f"`{name}` that gives a value of the data")
        return result

    return call


_REQUIRED = ("__len__", "__next__", "__getitem__", "__setitem__", "__delitem__")
_CONCRETE = [f"__{name}__" for name in ("len", "str", "repr", "format", "index", "int", "float")]
for _name in {*BINARY_METHODS, *OTHER_METHODS} - {*vars(ObjectProxy), "__array__"}:
    setattr(ObjectProxy, _name, _forwarded(_name))


class LocalObject(ObjectProxy):
    """For an object that the function made. `real` is a blank instance; a dict has its fields."""

    __slots__ = ()

    def __init__(self, sandbox: Admitter, kind: type, fields: dict[str, Any]) -> None:
        base: Any = SimpleNamespace if issubclass(kind, SimpleNamespace) else container_base(kind)
        super().__init__(sandbox, (base or object).__new__(kind), kind.__qualname__, (fields,))

    def _traced_items(self) -> Any:
        return self._traced_holds[0][ITEMS]

    def _traced_own_fields(self) -> Any:
        return self._traced_plain_get("__dict__")

    def _traced_with_fields(self, fields: dict[str, Any]) -> "LocalObject":
        return LocalObject(self._traced_sandbox, type(self._traced_real), fields)

    def _traced_field(self, name: str, on_class: Any) -> Any:
        fields, kind = self._traced_holds[0], type(self._traced_real)
        if name == "__dict__":
            has_slots = any(vars(base).get("__slots__") for base in kind.__mro__)
            return self._traced_refuse() if has_slots or ITEMS in fields else fields
        if name not in fields and on_class is not ABSENT and not _has(on_class, "__get__"):
            return self._traced_sandbox.bind(name, partial(class_attribute, kind, name))
        return fields.get(name, MISSING)

    def _traced_set(self, attribute: str, value: Any) -> None:
        hook, given = ("__delattr__", ()) if value is MISSING else ("__setattr__", (value,))
        if type(self._traced_on_class(hook)) is FunctionType:
            self._traced_method(hook)(attribute, *given)
        else:
            self._traced_plain_set(attribute, value)

    def _traced_plain_set(self, name: str, value: Any = MISSING) -> None:
        """As `object.__setattr__`, or with no value `object.__delattr__`."""
        found, fields, admit = (
            self._traced_on_class(name),
            self._traced_holds[0],
            self._traced_sandbox.admit,
        )
        has_place = type(found) is MemberDescriptorType or _has(self._traced_real, "__dict__")
        if type(found) is property and found.fset and value is not MISSING:
            admit(found.fset)(self, value)
        elif (
            type(set_ := class_attribute(type(found), "__set__")) is FunctionType
            and value is not MISSING
        ):
            admit(set_)(admit(found), self, value)
        elif (
            _is_data_descriptor(found) or not has_place or (value is MISSING and name not in fields)
        ):
            raise Untraceable(f"changing `.{name}` of a {self._traced_name}")
        elif value is MISSING:
            del fields[name]
        else:
            fields[name] = value


def _plain_set(owner: Any, name: str, value: Any = MISSING, /) -> None:
    if not isinstance(owner, LocalObject) or type(name) is not str:
        _refuse_owner()
    owner._traced_plain_set(name, value)


def _plain_get(owner: Any, name: str, /) -> Any:
    if not isinstance(owner, ObjectProxy) or type(name) is not str:
        _refuse_owner()
    return owner._traced_plain_get(name)


def _refuse_owner() -> NoReturn:
    raise Untraceable("a method of `object`, on something from outside the function")


_OBJECT_METHODS: dict[str, Callable[..., Any]] = {
    "__init__": lambda owner: None,
    "__setattr__": _plain_set,
    "__delattr__": _plain_set,
    "__getattribute__": _plain_get,
}


def super_of(sandbox: Admitter, kind: Any, owner: Any) -> Proxy:
    """`super(kind, owner)`."""
    real = owner._traced_real if isinstance(owner, Proxy) else None
    instance = owner if isinstance(owner, ObjectProxy) else None
    start: Any = type(real) if instance is not None else real
    if not isinstance(kind, Proxy) or not any(
        base is kind._traced_real for base in getattr(start, "__mro__", ())
    ):
        raise Untraceable("`super` with these arguments")

    def read(name: str) -> Any:
        found = sandbox.assume(partial(class_attribute, start, name, kind._traced_real))
        if found is ABSENT:
            raise genuine(AttributeError(f"'super' object has no attribute '{name}'"))
        return bound_attribute(sandbox, found, name, start, instance)

    return Proxy(None, "super", read=read, holds=(owner,))
