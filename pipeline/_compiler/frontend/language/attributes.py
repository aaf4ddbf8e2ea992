"""Reads items, and reads and assigns attributes, of any value that traced code can hold."""

import inspect
from functools import partial
from typing import Any

import numpy as np

from ...ir import Value
from .. import allowlist, bytecode
from ..control.containers import dict_get, get_item, index_of
from ..errors import as_python, genuine, is_genuine
from ..proxies import MISSING, FunctionProxy, Proxy
from ..rules import weak
from ..rules.fallbacks import leave_unless
from ..rules.integers import as_index
from ..rules.loops import compute, select
from ..state import Untraceable
from ..tracer import Family, Kind, Tracer, contains_tracer, family_of, wrap
from . import messages
from .collecting import extend, to_list
from .objects import Admitter, ObjectProxy
from .reflection import type_of

_SAFE_METHODS = ("__contains__", "__getitem__", "__len__")
#: The methods of real containers that can take a traced argument.
_LOOKUPS = {(dict, "get"): dict_get, (list, "index"): index_of, (tuple, "index"): index_of}


def _missing(kind: type, name: str) -> AttributeError:
    return genuine(AttributeError(f"'{kind.__name__}' object has no attribute '{name}'"))


def _slice_indices(part: slice, length: Any, /) -> Any:
    has_step = part.step is not None and (type(part.step) is not int or part.step != 1)
    if has_step or not contains_tracer((part.start, part.stop, length)):
        return part.indices(length)
    size = as_index(length)
    leave_unless(compute(np.greater_equal, size, 0))

    def clamped(bound: Value) -> Any:
        counted = select(compute(np.less, bound, 0), compute(np.add, bound, size), bound)
        return wrap(
            weak.as_int(compute(np.minimum, compute(np.maximum, counted, 0), size)), Kind.WEAK
        )

    start = 0 if part.start is None else clamped(as_index(part.start))
    return start, clamped(size if part.stop is None else as_index(part.stop)), 1


def _of_real(sandbox: Admitter, owner: Any, name: str) -> Any:
    """For a constant, or a container or exception that the function made."""
    is_of_text = isinstance(owner, str | bytes) and callable(getattr(type(owner), name, None))
    if is_of_text and (name == "format" or not bytecode.is_unsafe_attribute(name)):
        return partial(messages.text_method, owner, name)
    for (kind, method), call in _LOOKUPS.items():
        if name == method and isinstance(owner, kind):
            return partial(call, owner)
    if type(owner) is list and name == "extend":
        return partial(extend, owner)
    if type(owner) is slice and name == "indices":
        return partial(_slice_indices, owner)
    if bytecode.is_unsafe_attribute(name) and name not in _SAFE_METHODS:
        raise Untraceable(f"the attribute `{name}`")
    found = (
        getattr(owner, name)
        if type_of(owner) is not type(owner)
        else as_python(getattr, owner, name)
    )
    return sandbox.admit(found) if isinstance(found, type) else found


def get(sandbox: Admitter, owner: Any, name: Any) -> Any:
    if type(name) is not str or name.startswith("_traced"):
        raise Untraceable("an attribute whose name depends on the data")
    if isinstance(owner, type):  # such as `dtype.type`, from code that was not rewritten
        if name == "__name__":
            return owner.__name__
        owner = sandbox.admit(owner)
    if name == "__class__":
        return sandbox.admit(type_of(owner))
    if isinstance(owner, Proxy):
        return owner._traced_get(name)
    if name == "extend" and family_of(owner) is Family.LIST:
        return lambda more, /: owner.extend(to_list(more))
    if isinstance(owner, Tracer):
        if owner._traced_weak_if is None and not hasattr(type_of(owner), name):
            raise _missing(type_of(owner), name)
        if name == "__array_namespace__":
            return lambda *, api_version=None: sandbox.admit(np)
        return Tracer.__getattr__(owner, name)
    if type_of(owner) is not type(owner) and not hasattr(type_of(owner), name):
        raise _missing(type_of(owner), name)
    return _of_real(sandbox, owner, name)


def get_or(sandbox: Admitter, owner: Any, name: Any, default: Any = MISSING, /) -> Any:
    """`getattr`."""
    try:
        return get(sandbox, owner, name)
    except AttributeError as error:
        if default is MISSING or not is_genuine(error):
            raise
    return default


def has(sandbox: Admitter, owner: Any, name: Any, /) -> bool:
    """`hasattr`."""
    if type(name) is str and not isinstance(owner, Proxy):
        if (kind := type_of(owner)) is type(owner):
            return hasattr(owner, name)
        return allowlist.class_attribute(kind, name) is not allowlist.ABSENT
    is_special = isinstance(owner, ObjectProxy) and type(name) is str and name.startswith("__")
    if (
        is_special
        and inspect.isroutine(owner._traced_on_class(name))
        and not owner._traced_watches()
    ):
        return True
    return get_or(sandbox, owner, name, allowlist.ABSENT) is not allowlist.ABSENT


def item(container: Any, key: Any) -> Any:
    """`container[key]`, for a real container."""
    try:
        return get_item(container, key)
    except (LookupError, TypeError) as error:
        parts = (key.start, key.stop, key.step) if isinstance(key, slice) else key
        is_plain = messages.is_concrete(parts) or isinstance(key, FunctionProxy)
        raise genuine(error) if is_plain else error from None


def assign(owner: Any, name: Any, value: Any, /) -> None:
    """`setattr`, or with MISSING `delattr`."""
    if isinstance(owner, BaseException) and type(name) is str and name == "__traceback__":
        return  # as `contextlib` does; traced code cannot read it
    if not isinstance(owner, Proxy) or type(name) is not str or name.startswith("_traced"):
        raise Untraceable(f"assigning to an attribute of a {type_of(owner).__name__}")
    owner._traced_set(name, value)
