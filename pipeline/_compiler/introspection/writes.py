"""What a call may change of the values around it, as far as the user's bytecode shows."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from .evaluator import UNKNOWN, Method
from .interpreter import Interpreter
from .references import MISSING

_MUTATING = {"add", "append", "clear", "discard", "extend", "fill", "insert", "pop", "popitem"}
_MUTATING |= {"remove", "reverse", "setdefault", "sort", "update"}


class Write(NamedTuple):
    #: An object or a container. None for a global or a nonlocal variable.
    owner: Any
    #: Of the attribute or the variable. None for a container's items.
    name: str | None


class _Finder(Interpreter):
    def __init__(self) -> None:
        super().__init__()
        self.writes: dict[tuple[int, str | None], Write] = {}

    def on_store(self, owner: Any, name: str | None) -> None:
        if owner is not UNKNOWN:
            self.writes[id(owner), name] = Write(owner, name)

    def on_call(self, callee: Any, positional: list[Any], keywords: Mapping[str, Any]) -> Any:
        if type(callee) is Method and callee.name in _MUTATING:
            self.on_store(callee.owner, None)
        elif callee is setattr and len(positional) == 3 and type(positional[1]) is str:
            self.on_store(*positional[:2])
        return MISSING


def writes_of(callee: Any, *arguments: Any, iterates: bool = False) -> list[Write]:
    """Further arguments are taken to be unknown. With `iterates`, the result is iterated over."""
    finder = _Finder()
    result = finder.call(callee, list(arguments))
    if iterates and result is not UNKNOWN:
        for name in ("__iter__", "__next__"):
            finder.call(Method(result, name), [])
    return list(finder.writes.values())
