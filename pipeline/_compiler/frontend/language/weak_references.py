"""`weakref.ref`."""

import weakref
from typing import Any

from ..control.snapshot import Snapshot
from ..errors import as_python
from ..proxies import Proxy
from ..state import Untraceable, user_variables
from .objects import Admitter, LocalObject, ObjectProxy


class _LocalReference(Proxy):
    """To an object that the function made. It does not hold that, so a join does not renew it."""

    __slots__ = ()
    _traced_is_real = False


def _if_alive(target: LocalObject) -> LocalObject:
    if id(target) not in Snapshot(user_variables()).reached:
        raise Untraceable("a weak reference to an object that no variable may still hold")
    return target


def weak_reference(sandbox: Admitter, target: Any, /) -> Any:
    if not isinstance(target, ObjectProxy):
        raise Untraceable("a weak reference to anything but an instance of a Python class")
    real = as_python(weakref.ref, target._traced_real)
    if isinstance(target, LocalObject):
        return _LocalReference(real, "a weak reference", call=lambda: _if_alive(target))
    return sandbox.admit(real)  # a captured object outlives the call
