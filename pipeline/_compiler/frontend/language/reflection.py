"""`type`, `isinstance`, `callable` and `is`, for values that may be stand-ins."""

import abc
import typing
from functools import partial
from types import FunctionType, MethodType, NoneType, UnionType
from typing import Any

import numpy as np

from .. import allowlist
from ..control.containers import CAPTURED, ChosenFunction
from ..errors import as_python
from ..proxies import FunctionProxy, Proxy, ValueProxy
from ..rules.python_builtins import real_type
from ..rules.writes import may_share_memory
from ..state import REAL_GLOBALS, Untraceable, assume
from ..tracer import Kind, Tracer, is_array, kind_of
from .objects import ObjectProxy

_REAL_CONTAINERS = {captured: real for real, captured in CAPTURED.items()}
_PLAIN_CHECKS = [vars(meta)[name] for meta in (type, abc.ABCMeta) for name in
                 ("__instancecheck__", "__subclasscheck__")]  # fmt: skip


def _is_stand_in_method(value: Any) -> bool:
    """Such as `x.sum`, which is a Python function here and a built-in method on a real array."""
    if type(value) in (MethodType, partial):
        return _is_stand_in_method(value.func if type(value) is partial else value.__func__)
    if type(value) is not FunctionType or REAL_GLOBALS in value.__globals__:
        return False
    return str(value.__globals__.get("__name__")).startswith("pipeline._compiler.")


def type_of(value: Any) -> type:
    """The type that `value` has in plain Python."""
    if _is_stand_in_method(value):
        raise Untraceable("the type of a method")
    if isinstance(value, Tracer):
        return real_type(value)
    if not isinstance(value, Proxy):
        return _REAL_CONTAINERS.get(type(value), type(value))
    kind = type(value._traced_real)
    # A proxy that stands for no one object has a placeholder.
    if kind is NoneType or (kind is object and type(value) is Proxy):
        value._traced_refuse()
    if allowlist.watches_attributes(kind) and not isinstance(value, ObjectProxy):
        raise Untraceable(f"the type of a {kind.__name__}, which may pose as another")
    return kind


def real_classes(kinds: Any) -> tuple[type, ...]:
    """For the second argument of `isinstance`."""
    if isinstance(kinds, tuple):
        return tuple(kind for each in kinds for kind in real_classes(each))
    real = kinds._traced_real if isinstance(kinds, Proxy) else kinds
    if type(real) is UnionType:
        return real_classes(real.__args__)
    if type(real).__module__ == "typing" and not issubclass(type(real), type):
        origin, arguments = typing.get_origin(real), typing.get_args(real)
        if origin is typing.Union or not arguments:
            return real_classes(arguments or origin)
    meta = type(real)
    checks = (allowlist.class_attribute(meta, f"__{n}check__") for n in ("instance", "subclass"))
    if not issubclass(meta, type) or not all(check in _PLAIN_CHECKS for check in checks):
        raise Untraceable("`isinstance` that may run other code")
    return (real,)


def _inherits(kind: type, bases: tuple[type, ...]) -> bool:
    if any(isinstance(base, abc.ABCMeta) for base in bases):
        return assume(partial(issubclass, kind, bases))  # a class can be registered later
    return issubclass(kind, bases)


def is_instance(value: Any, kinds: Any, /) -> bool:
    bases = real_classes(kinds)
    if isinstance(value, Tracer) and value._traced_weak_if is not None:
        dtype = value._traced_storage.value.dtype
        answers = {_inherits(kind, bases) for kind in (dtype.type, type(dtype.type().item()))}
        if len(answers) == 1:
            return answers.pop()
    return _inherits(type_of(value), bases)


def is_subclass(kind: Any, kinds: Any, /) -> bool:
    real = kind._traced_real if isinstance(kind, FunctionProxy) else kind
    if not issubclass(type(real), type):
        return as_python(issubclass, None, object)
    return _inherits(real, real_classes(kinds))


def is_callable(value: Any, /) -> bool:
    if isinstance(value, ChosenFunction):
        raise Untraceable("`callable` of a function that the data chose")
    if _is_stand_in_method(value):
        return True
    return allowlist.class_attribute(type_of(value), "__call__") is not allowlist.ABSENT


def _is_same_tracer(tracer: Tracer, other: Any) -> Any:
    if isinstance(other, Tracer) and is_array(tracer) and is_array(other):
        is_captured = tracer._traced_storage.frozen_because and other._traced_storage.frozen_because
        if not is_captured and not may_share_memory(tracer, other):
            return False
    elif other is None or isinstance(other, Proxy) or type_of(tracer) is not type_of(other):
        return False
    elif type_of(other) in (bool, np.bool_) and kind_of(tracer) is not Kind.ARRAY:
        equal = tracer == other
        return equal if kind_of(equal) is Kind.WEAK else equal.item()
    raise Untraceable("`is` between values of the data; write `==`")


def is_same(left: Any, right: Any) -> Any:
    """`left is right`."""
    if isinstance(left, Tracer) or isinstance(right, Tracer):
        return _is_same_tracer(*((left, right) if isinstance(left, Tracer) else (right, left)))
    if left is None or right is None:
        return left is right
    if isinstance(left, FunctionProxy) and isinstance(right, FunctionProxy):
        return left == right
    if any(isinstance(each, Proxy) for each in (left, right)):
        if left is right or type_of(left) is not type_of(right):
            return left is right
        if isinstance(left, ValueProxy):  # a join makes a new one
            raise Untraceable(f"`is` between two of `{left._traced_name}`")
        if any(isinstance(each, Proxy) and each._traced_holds for each in (left, right)):
            return False  # an object that the function made has one proxy
        left, right = (x._traced_real if isinstance(x, Proxy) else x for x in (left, right))
    are_tuples = isinstance(left, tuple) and isinstance(right, tuple)
    if are_tuples and left is not right and len(left) == len(right):  # a join makes a copy
        raise Untraceable("`is` between tuples; write `==`")
    return left is right
