"""The methods that a class inherits from `dict`, `list`, `str` or `tuple`.

They work on a plain container of the object's items.
"""

import operator
from functools import partial
from typing import Any

from .. import allowlist
from ..control.containers import contains
from ..errors import as_python
from ..state import Untraceable
from . import attributes
from .objects import Admitter, LocalObject, ObjectProxy
from .reflection import type_of

_OPERATORS = {
    "__contains__": contains,
    "__delitem__": partial(as_python, operator.delitem),
    "__getitem__": attributes.item,
    "__hash__": hash,
    "__iter__": iter,
    "__len__": len,
    "__setitem__": partial(as_python, operator.setitem),
}


_COMPARISONS = {"__eq__": operator.eq, "__ne__": operator.ne}


def _compare(base: type, name: str, items: Any, other: Any, /) -> Any:
    if not issubclass(type_of(other), base):
        return NotImplemented
    is_object = isinstance(other, ObjectProxy)
    return _COMPARISONS[name](items, other._traced_items() if is_object else other)


def call_inherited(
    sandbox: Admitter, base: type, name: str, owner: Any, /, *args: Any, **kwargs: Any
) -> Any:
    """`base.name(owner, ...)`."""
    kind = type(owner._traced_real) if isinstance(owner, ObjectProxy) else object
    if allowlist.container_base(kind) is not base:
        raise Untraceable(f"`{base.__name__}.{name}` of another type")
    items = owner._traced_items()
    if name == "__init__" and isinstance(owner, LocalObject):
        return as_python(items.__init__, *args, **kwargs)
    has_default = (base, name) == (dict, "__getitem__") and owner._traced_overrides("__missing__")
    if has_default and not contains(items, *args):
        return owner._traced_method("__missing__")(*args)
    if name in _COMPARISONS:
        return _compare(base, name, items, *args)
    method: Any = _OPERATORS.get(name)
    if method is not None:
        return method(items, *args, **kwargs)
    return as_python(attributes.get(sandbox, items, name), *args, **kwargs)
