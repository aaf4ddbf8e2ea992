"""What traced code can do with a class: read its attributes, and make an instance."""

import dataclasses
import enum
import inspect
from collections.abc import Callable, Iterator
from functools import partial
from types import FunctionType, MemberDescriptorType, SimpleNamespace
from typing import Any

from .. import allowlist
from ..allowlist import ABSENT, class_attribute
from ..errors import as_python, genuine
from ..proxies import UNKNOWN, FunctionProxy, Proxy
from ..state import Impure, Untraceable
from .objects import ITEMS, Admitter, LocalObject, bound_attribute

_NAMES = ("__name__", "__qualname__", "__module__")
_ANCESTRY = ("__bases__", "__mro__")


class Annotation(Proxy):
    """For such as `list[int]`, which traced code can only pass to `typing.cast`."""

    __slots__ = ()

    def __getitem__(self, parameters: Any) -> "Annotation":
        return Annotation(None, self._traced_name)


class ClassProxy(FunctionProxy):
    __slots__ = ("_traced_sandbox",)

    def __init__(self, sandbox: Admitter, real: type, name: str, **uses: Any) -> None:
        super().__init__(real, name, **uses)
        self._traced_sandbox = sandbox

    def __or__(self, other: Any) -> Any:
        real = other._traced_real if isinstance(other, Proxy) else other
        if not isinstance(other, ClassProxy | type | None) and type(real) is not type(int | str):
            self._traced_refuse()
        return self._traced_sandbox.admit(type.__or__(self._traced_real, real))

    __ror__ = __or__

    def _traced_members(self) -> dict[str, Any]:
        kind = self._traced_real
        if type(kind) is not enum.EnumType or enum.Flag in kind.__mro__:
            self._traced_refuse()
        return dict(kind.__members__)

    def __iter__(self) -> Iterator[Any]:
        members = {id(member): member for member in self._traced_members().values()}
        return map(self._traced_sandbox.admit, members.values())

    def __contains__(self, member: Any) -> bool:
        real = member._traced_real if isinstance(member, Proxy) else member
        if type(type(real)) is not enum.EnumType or not self._traced_members():
            self._traced_refuse()
        return type(real) is self._traced_real or self._traced_refuse()

    def __len__(self) -> int:
        return len(list(iter(self)))

    def __getitem__(self, name: Any) -> Any:
        if not issubclass(self._traced_real, enum.Enum) and self._traced_real.__module__ in (
            "builtins",
            "collections.abc",
            "numpy",
        ):
            return Annotation(None, "a type annotation")
        return self._traced_sandbox.admit(as_python(self._traced_members().__getitem__, name))


def read_class(sandbox: Admitter, kind: type, name: str) -> Any:
    meta = type(kind)
    if name in _NAMES:
        return getattr(kind, name)
    if name in _ANCESTRY and class_attribute(meta, name) is vars(type)[name]:
        return sandbox.admit(sandbox.assume(partial(getattr, kind, name)))
    if issubclass(meta, enum.EnumType) and name in kind._member_map_:  # type: ignore[attr-defined]
        return sandbox.admit(kind._member_map_[name])  # type: ignore[attr-defined]
    found = sandbox.assume(partial(class_attribute, kind, name))
    is_inherited = class_attribute(meta, name) not in (ABSENT, vars(object).get(name, ABSENT))
    if found is ABSENT and not is_inherited and class_attribute(meta, "__getattr__") is ABSENT:
        raise genuine(AttributeError(f"type object '{kind.__name__}' has no attribute '{name}'"))
    hides = class_attribute(type(class_attribute(meta, name)), "__set__") is not ABSENT
    if found is ABSENT or hides or type(found) is MemberDescriptorType:
        raise Impure(f"`{kind.__qualname__}.{name}` is not known to be pure")
    if class_attribute(type(found), "__get__") is ABSENT:
        return sandbox.bind(name, partial(class_attribute, kind, name))
    return bound_attribute(sandbox, found, name, kind, None)


def _member(sandbox: Admitter, kind: Any, value: Any, /) -> Any:
    """`kind(value)`, for an Enum."""
    real = value._traced_real if isinstance(value, Proxy) else value
    if type(real) is kind:
        return value
    if not allowlist.is_constant(value):
        raise Untraceable(f"choosing a `{kind.__name__}` by a value of the data")
    if value in kind._value2member_map_:
        return sandbox.admit(kind._value2member_map_[value])
    if class_attribute(kind, "_missing_") is not vars(enum.Enum)["_missing_"]:
        raise Impure(f"`{kind.__name__}._missing_` is not known to be pure")
    raise genuine(ValueError(f"{value!r} is not a valid {kind.__qualname__}"))


def _is_generated(function: Any) -> bool:
    return type(function) is FunctionType and function.__code__.co_filename == "<string>"


def _initialize_dataclass(
    sandbox: Admitter, owner: Any, instance: LocalObject, args: Any, kwargs: Any
) -> None:
    """As the `__init__` that was generated for `owner`, which has no source."""
    fields = dataclasses.fields(owner)
    signature = inspect.signature(vars(owner)["__init__"])
    if list(signature.parameters)[1:] != [
        field.name for field in sorted(fields, key=lambda f: bool(f.kw_only)) if field.init
    ]:
        raise Untraceable(f"`{owner.__name__}`, a dataclass with an `InitVar`")
    given = signature.bind(instance, *args, **kwargs).arguments
    assign = (
        instance._traced_plain_set if owner.__dataclass_params__.frozen else instance._traced_set
    )
    for field in fields:
        if field.name in given:
            assign(field.name, given[field.name])
        elif field.default_factory is not dataclasses.MISSING:
            assign(field.name, sandbox.admit(field.default_factory)())
        elif field.default is not dataclasses.MISSING and (
            field.init or "__slots__" in vars(owner)
        ):
            assign(field.name, sandbox.admit(field.default))
    if class_attribute(owner, "__post_init__") is not ABSENT:
        instance._traced_get("__post_init__")()


def _can_make(kind: type) -> bool:
    is_complete = class_attribute(kind, "__del__") is ABSENT and not inspect.isabstract(kind)
    return is_complete and allowlist.is_plain_class(kind)


def _blank(sandbox: Admitter, kind: type, fields: dict[str, Any]) -> LocalObject:
    instance = LocalObject(sandbox, kind, fields)
    # The fields must be empty, as those of its `real` are, and stay so.
    if instance._traced_watches() and (not instance._traced_shows_its_class() or fields):
        raise Impure(f"`{kind.__qualname__}.__getattribute__` is not known to be pure")
    return instance


def new_instance(base: type, sandbox: Admitter, kind: Any, /, *args: Any, **kwargs: Any) -> Any:
    """`base.__new__(kind, ...)`, where `base` is `object` or a container."""
    real = kind._traced_real if isinstance(kind, ClassProxy) else None
    if base is tuple and real is not None and allowlist.is_plain_namedtuple(real):
        return as_python(tuple.__new__, real, *args, **kwargs)
    if (
        real is None
        or not _can_make(real)
        or (allowlist.container_base(real) or object) is not base
        or (base is object and (args or kwargs))
    ):
        raise Untraceable(f"this use of `{base.__name__}.__new__`")
    items = as_python(tuple, *args, **kwargs) if base is tuple else base()
    return _blank(sandbox, real, {} if base is object else {ITEMS: items})


def _instance(sandbox: Admitter, kind: type, /, *args: Any, **kwargs: Any) -> Any:
    new, init = (sandbox.assume(partial(class_attribute, kind, n)) for n in ("__new__", "__init__"))
    if new in (object.__new__, SimpleNamespace.__new__):
        instance = _blank(sandbox, kind, {})
    else:
        make = bound_attribute(sandbox, new, "__new__", kind, None)
        instance = make(sandbox.admit(kind), *args, **kwargs)
        if not isinstance(instance, LocalObject) or type(instance._traced_real) is not kind:
            raise Impure(f"making a `{kind.__qualname__}`, whose `__new__` gives no new one")
        if init is object.__init__:
            return instance
    owner = next(base for base in kind.__mro__ if "__init__" in vars(base))
    if owner is SimpleNamespace and not args:
        instance._traced_holds[0].update(kwargs)
    elif _is_generated(init) and "__dataclass_params__" in vars(owner):
        _initialize_dataclass(sandbox, owner, instance, args, kwargs)
    elif (result := instance._traced_method("__init__")(*args, **kwargs)) is UNKNOWN:
        return result
    elif result is not None:
        raise Untraceable("an `__init__` that returns a value")
    return instance


def constructor_of(sandbox: Admitter, kind: type) -> Callable[..., Any] | None:
    call = class_attribute(type(kind), "__call__")
    if call is vars(enum.EnumType)["__call__"]:
        return partial(_member, sandbox, kind)
    if call is dict:  # a TypedDict
        return partial(as_python, dict)
    if call is not vars(type)["__call__"] or class_attribute(kind, "__del__") is not ABSENT:
        return None
    if issubclass(kind, BaseException):
        own = (vars(base) for base in kind.__mro__ if base.__module__ != "builtins")
        has_code = any(callable(value) for names in own for value in names.values())
        return None if has_code else kind
    return partial(_instance, sandbox, kind) if _can_make(kind) else None
