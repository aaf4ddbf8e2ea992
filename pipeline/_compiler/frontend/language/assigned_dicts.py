"""A captured dict that the function assigns to. assignments.py says how that is traced."""

from functools import partial
from typing import Any

from .. import allowlist
from ..assignments import UNASSIGNED, Assignments, Place
from ..errors import genuine
from ..proxies import MISSING, Proxy
from ..state import Untraceable
from .objects import Admitter


class AssignedDict(Proxy):
    """Only single items can be used, since its length and order depend on earlier rows."""

    __slots__ = ("_traced_assignments", "_traced_sandbox")
    _traced_is_real = False

    def __init__(self, sandbox: Admitter, assignments: Assignments, real: dict[Any, Any]) -> None:
        super().__init__(real, "a dict that the function assigns to")
        self._traced_sandbox, self._traced_assignments = sandbox, assignments

    def _traced_place(self, key: Any) -> Place:
        if not allowlist.is_constant(key):
            raise Untraceable("changing a dict from outside the function, at a key from the data")
        return Place(dict.__setitem__, self._traced_real, key)

    def _traced_item(self, key: Any, default: Any = None, /) -> Any:
        if (value := self._traced_assignments.read(self._traced_place(key))) is not UNASSIGNED:
            return value
        if not self._traced_sandbox.assume(partial(self._traced_real.__contains__, key)):
            return default
        return self._traced_sandbox.bind(str(key), partial(self._traced_real.get, key))

    def _traced_update(self, items: Any = (), /, **more: Any) -> None:
        for key, value in dict(items, **more).items():
            self[key] = value

    def _traced_get(self, attribute: str) -> Any:
        if attribute not in ("get", "update"):
            self._traced_refuse()
        call = self._traced_item if attribute == "get" else self._traced_update
        return Proxy(None, f"dict.{attribute}", call=call)

    def __getitem__(self, key: Any) -> Any:
        if (value := self._traced_item(key, MISSING)) is MISSING:
            raise genuine(KeyError(key))
        return value

    def __setitem__(self, key: Any, value: Any) -> None:
        self._traced_assignments.write(self._traced_place(key), value)

    def __contains__(self, key: Any) -> bool:
        return self._traced_item(key, MISSING) is not MISSING
