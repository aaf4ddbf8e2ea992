"""`inspect.signature` and `inspect.getattr_static`."""

import inspect
from collections.abc import Callable
from functools import partial
from types import FunctionType, MethodType, NoneType
from typing import Any

from ..allowlist import ABSENT, class_attribute
from ..errors import genuine
from ..proxies import MISSING, Proxy, is_local_function
from ..state import Untraceable
from ..tracer import Tracer
from .objects import Admitter
from .reflection import type_of

_PARTS = ("__code__", "__defaults__", "__kwdefaults__", "__annotations__")


def _signature(sandbox: Admitter, function: Any, /) -> Any:
    is_captured = isinstance(function, Proxy) and not function._traced_holds
    real: Any = function._traced_real if is_captured else None
    inner = real.__func__ if type(real) is MethodType else real
    # What a wrapper shows is read from the function inside it.
    while type(inner) is FunctionType and not is_local_function(inner):
        for name in _PARTS:
            sandbox.assume(partial(getattr, inner, name))
        if sandbox.assume(partial(vars(inner).get, "__signature__")) is not None:
            break
        if (inner := sandbox.assume(partial(vars(inner).get, "__wrapped__"))) is None:
            assert callable(real)
            return sandbox.admit(inspect.signature(real))
    raise Untraceable("`inspect.signature` of anything but a module's function, or a method")


def _static_attribute(sandbox: Admitter, owner: Any, name: Any, default: Any = MISSING) -> Any:
    """Only to find that a value, which has no fields of its own, lacks an attribute."""
    is_value = isinstance(owner, Tracer) or type_of(owner) in (NoneType, dict, list, tuple)
    if not is_value or type(name) is not str or class_attribute(type_of(owner), name) is not ABSENT:
        raise Untraceable("this use of `inspect.getattr_static`; write `getattr`")
    if default is MISSING:
        raise genuine(AttributeError(name))
    return default


#: Each is given the sandbox first.
FUNCTIONS: dict[object, Callable[..., Any]] = {
    inspect.getattr_static: _static_attribute,
    inspect.signature: _signature,
}
