"""Records all that some traced code can reach and change, so that it can be put back."""

from collections.abc import Iterable
from functools import partial
from operator import is_
from types import BuiltinMethodType, CellType, FunctionType, ModuleType
from typing import Any

from .. import allowlist
from ..assignments import current_assignments
from ..proxies import MISSING, Proxy, cell_contents
from ..state import Untraceable
from ..tracer import Storage, Tracer

_ATOMS = {bool, int, float, str, bytes, type(None), object}


def is_mutable(thing: object) -> bool:
    kinds = (list, dict, set, Storage, CellType)
    return isinstance(thing, kinds) and not hasattr(thing, "_traced_read_only")


def contents_of(thing: Any) -> list[Any]:
    """For a mutable thing. A dict gives its keys, and then its values."""
    if isinstance(thing, Storage):
        return [thing.value, thing.is_stale]
    if isinstance(thing, CellType):
        return [cell_contents(thing)]
    return [*thing, *thing.values()] if isinstance(thing, dict) else list(thing)


def as_dict(contents: list[Any]) -> dict[Any, Any]:
    """The dict that has these contents."""
    return dict(zip(contents, contents[len(contents) // 2 :]))


def are_same(first: list[Any], second: list[Any]) -> bool:
    return len(first) == len(second) and all(map(is_, first, second))


def set_contents(thing: Any, contents: list[Any]) -> None:
    if isinstance(thing, Storage):
        thing.value, thing.is_stale = contents
        thing.written_through = None
    elif isinstance(thing, CellType):
        thing.cell_contents = contents[0]
        if contents[0] is MISSING:
            del thing.cell_contents
    elif isinstance(thing, list):
        thing[:] = contents
    elif isinstance(thing, set):
        thing.clear()
        thing.update(contents)
    else:
        items = as_dict(contents)
        if not are_same(list(thing), list(items)):  # or else a loop over it can go on
            thing.clear()
        thing.update(items)


def _parts(thing: Any) -> Iterable[Any] | None:
    """What an immutable thing refers to. None if it may have state that cannot be seen."""
    if isinstance(thing, Tracer):
        return thing._traced_storage.aliases
    if isinstance(thing, Proxy):
        return thing._traced_holds
    if hasattr(thing, "_traced_read_only") or isinstance(thing, type | ModuleType):
        return ()
    if isinstance(thing, tuple | frozenset):
        return thing
    if isinstance(thing, slice):
        return thing.start, thing.stop, thing.step
    if isinstance(thing, partial):
        return thing.func, thing.args, *thing.keywords.values()
    if isinstance(thing, FunctionType):
        defaults = *(thing.__defaults__ or ()), *(thing.__kwdefaults__ or {}).values()
        return *(thing.__closure__ or ()), *defaults
    if isinstance(thing, BuiltinMethodType):
        return (thing.__self__,)
    return () if allowlist.is_constant(thing) or isinstance(thing, BaseException) else None


class Snapshot:
    def __init__(self, roots: Iterable[Any]) -> None:
        #: By id: all that was reached.
        self.reached: dict[int, Any] = {}
        #: By id: what each of the mutable ones held.
        self.contents: dict[int, list[Any]] = {}
        #: By the id of a cell: the file and the name of its variable.
        self.variables: dict[int, tuple[str, str]] = {}
        #: Something, such as an iterator, whose state is not recorded.
        self.unrecorded: Any = None
        waiting = list(roots)
        if assignments := current_assignments():  # any code can reach these, by a global
            waiting.append(assignments.values)
        while waiting:
            if type(thing := waiting.pop()) not in _ATOMS and id(thing) not in self.reached:
                self.reached[id(thing)] = thing
                waiting += self._record(thing)

    def _record(self, thing: Any) -> Iterable[Any]:
        if is_mutable(thing):
            contents = self.contents[id(thing)] = contents_of(thing)
            return () if isinstance(thing, Storage) else contents
        if isinstance(thing, FunctionType):
            code = thing.__code__
            for name, cell in zip(code.co_freevars, thing.__closure__ or ()):
                self.variables[id(cell)] = code.co_filename, name
        if (parts := _parts(thing)) is None:
            self.unrecorded = thing
        return parts or ()

    def later(self, *more: Any) -> "Snapshot":
        """A snapshot of the same things as they are now, and of `more`."""
        return Snapshot([*map(self.reached.get, self.contents), *more])

    def _changed(self) -> list[int]:
        now = ((key, contents_of(self.reached[key])) for key in self.contents)
        return [key for key, contents in now if not are_same(contents, self.contents[key])]

    def restore(self) -> None:
        for key in self._changed():
            set_contents(self.reached[key], self.contents[key])

    def check_unchanged(self, what: str) -> None:
        if self.unrecorded is not None or self._changed():
            raise Untraceable(f"{what} that changes something outside it")
