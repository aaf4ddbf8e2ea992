"""A captured dict that the function assigns to. assignments.py says how that is traced."""

from functools import partial
from typing import Any

from ...._runtime.core.native import have_same_items
from .. import allowlist
from ..assignments import UNASSIGNED, Assignments, Place
from ..errors import genuine
from ..proxies import MISSING, Proxy
from ..state import Untraceable
from .objects import Admitter


class AssignedDict(Proxy):
    """It has only a few methods, since its length and order may depend on earlier rows."""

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

    def _traced_copy(self) -> dict[Any, Any]:
        keys = self._traced_assignments.list_keys(real := self._traced_real)
        self._traced_sandbox.assume(lambda: have_same_items(list(real), keys))
        return {key: self[key] for key in keys}

    def _traced_get(self, attribute: str) -> Any:
        calls = {"copy": self._traced_copy, "get": self._traced_item, "update": self._traced_update}
        if attribute not in calls:
            self._traced_refuse()
        return Proxy(None, f"dict.{attribute}", call=calls[attribute])  # type: ignore[arg-type]

    def __getitem__(self, key: Any) -> Any:
        if (value := self._traced_item(key, MISSING)) is MISSING:
            raise genuine(KeyError(key))
        return value

    def __setitem__(self, key: Any, value: Any) -> None:
        self._traced_assignments.write(self._traced_place(key), value)

    def __contains__(self, key: Any) -> bool:
        return self._traced_item(key, MISSING) is not MISSING
