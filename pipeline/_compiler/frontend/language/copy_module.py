"""`copy.copy` and `copy.deepcopy`."""

import copy
import copyreg
from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from types import FunctionType
from typing import Any

from .. import allowlist
from ..proxies import FunctionProxy
from ..state import Untraceable
from ..tracer import Kind, Tracer, is_array
from . import messages, reflection
from .classes import new_instance
from .objects import Admitter, ObjectProxy

_IMMUTABLE_KINDS = (Kind.SCALAR, Kind.WEAK, Kind.STRING, Kind.STR)
#: Each of these can change how an object is copied.
_HOOKS = (
    *("__copy__", "__deepcopy__", "__getattr__", "__getattribute__", "__new__"),
    *("__getnewargs__", "__getnewargs_ex__", "__getstate__", "__setstate__"),
    *("__reduce__", "__reduce_ex__"),
)


def _copy_object(sandbox: Admitter, value: ObjectProxy, part: Callable[[Any], Any]) -> Any:
    kind = type(value._traced_real)
    has_slots = any(vars(base).get("__slots__") for base in kind.__mro__)
    if has_slots or kind in copyreg.dispatch_table or any(map(value._traced_overrides, _HOOKS)):
        raise Untraceable(f"copying a {kind.__name__}, which does that in its own way")
    made = new_instance(object, sandbox, sandbox.admit(kind))
    fields = value._traced_own_fields()
    made._traced_holds[0].update({name: part(field) for name, field in fields.items()})
    return made


def _has_copy_method(value: Any) -> bool:
    return (
        isinstance(value, ObjectProxy) and type(value._traced_on_class("__copy__")) is FunctionType
    )


def _copy(sandbox: Admitter, value: Any, memo: dict[int, Any] | None) -> Any:
    """With `memo`, a deep copy."""
    if memo is not None and id(value) in memo:
        return memo[id(value)]
    part: Any = (lambda item: item) if memo is None else partial(_copy, sandbox, memo=memo)
    if isinstance(value, Tracer):
        if is_array(value):
            made = value.copy(order="K")
        else:
            made = value if value._traced_kind in _IMMUTABLE_KINDS else value.copy()
    elif allowlist.is_constant(value) or isinstance(value, FunctionProxy):
        made = value
    elif memo is None and _has_copy_method(value):
        made = value._traced_method("__copy__")()
    elif isinstance(value, ObjectProxy):
        made = _copy_object(sandbox, value, part)
    elif (kind := reflection.type_of(value)) in (list, tuple):
        made = kind(map(part, value))
    elif kind in (dict, OrderedDict) and (memo is None or messages.is_concrete(list(value))):
        made = kind(zip(value, map(part, value.values())))
    elif allowlist.is_plain_namedtuple(kind):
        made = kind(*map(part, value))
    else:
        raise Untraceable(f"copying a {kind.__name__}")
    if memo is not None:
        memo[id(value)] = made
    return made


#: Each is given the sandbox first.
FUNCTIONS: dict[object, Callable[..., Any]] = {
    copy.copy: lambda sandbox, x: _copy(sandbox, x, None),
    copy.deepcopy: lambda sandbox, x: _copy(sandbox, x, {}),
}
