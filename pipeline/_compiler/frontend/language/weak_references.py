"""`weakref.ref`."""

import weakref
from collections.abc import Iterable
from typing import Any

from ..control.snapshot import Snapshot
from ..errors import as_python
from ..proxies import ValueProxy
from ..state import Untraceable, user_variables
from .objects import Admitter, LocalObject, ObjectProxy


class _LocalReference(ValueProxy):
    """To an object that the function made. It holds that, so that a join sees writes through it."""

    __slots__ = ()

    def __call__(self, /) -> Any:
        (target,) = self._traced_holds
        if id(target) not in _StrongSnapshot(user_variables()).reached:
            raise Untraceable("a weak reference to an object that no variable may still hold")
        return target


class _StrongSnapshot(Snapshot):
    def _record(self, thing: Any) -> Iterable[Any]:
        return () if type(thing) is _LocalReference else super()._record(thing)


def weak_reference(sandbox: Admitter, target: Any, /) -> Any:
    if not isinstance(target, ObjectProxy):
        raise Untraceable("a weak reference to anything but an instance of a Python class")
    real = as_python(weakref.ref, target._traced_real)
    if isinstance(target, LocalObject):
        return _LocalReference(real, "weakref.ref", target)
    return sandbox.admit(real)  # a captured object outlives the call
