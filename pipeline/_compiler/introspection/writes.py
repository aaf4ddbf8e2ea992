"""What a call may change of the values around it, as far as bytecode shows.

To report too much only leaves a later function uncompiled.
"""

import dis
from collections import defaultdict
from collections.abc import Collection, Mapping
from types import BuiltinFunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from .evaluator import CHANGING_METHODS, UNKNOWN, Method
from .exhaustive import ExhaustiveInterpreter, Instance, candidates, has_state, on_class_of
from .interpreter import Frame
from .references import has_type

#: Stands for the name of an attribute that only the running code can tell.
ANY_NAME = "*"
_OUTPUT_KEYWORDS = {"out", "output", "dst"}
#: Native functions and methods that write to their first argument.
_CHANGING_FIRST = {"copyto", "put", "place", "putmask", "put_along_axis", "fill_diagonal", "at"}
_CHANGING_FIRST |= {"heappush", "heappop", "heapify", "heapreplace", "heappushpop"}
_CHANGING_FIRST |= {"insort_left", "insort_right", "readinto", "setitem", "shuffle"}
_NATIVE_FUNCTIONS = (BuiltinFunctionType, type(np.copyto))


class Write(NamedTuple):
    #: An object or a container. UNKNOWN for a variable, or if it could be any object.
    owner: Any
    #: Of the attribute or the variable. None for a container's items.
    name: str | None


class _Finder(ExhaustiveInterpreter):
    def __init__(self, packages: Collection[str]) -> None:
        super().__init__(packages)
        self.writes: dict[tuple[int, str | None], Write] = {}

    def on_store(self, owner: Any, name: str | None) -> None:
        if owner is None or (owner is UNKNOWN and name and not self.in_library):
            self.writes[id(UNKNOWN), name] = Write(UNKNOWN, name)
        for each in candidates(owner):
            if type(each) is Method and each.name in ("__dict__", "flat"):
                self._store(each.owner, ANY_NAME if each.name == "__dict__" else None)
            elif has_type(each, ModuleType) or (has_state(each) and type(each) is not Instance):
                self._store(each, name)

    def _store(self, owner: Any, name: str | None) -> None:
        if owner is UNKNOWN or (id(owner), name) in self.writes:
            return
        self.writes[id(owner), name] = Write(owner, name)
        if name is None:
            self.call_special(owner, "__setitem__")
        elif has_type(found := on_class_of(owner, name), property):
            self.call(found.fset, [owner])
        else:
            self.call_special(owner, "__setattr__", name)
            if has_type(owner, dict):  # such a class often keeps its attributes as items
                self._store(owner, None)

    def on_call(self, callee: Any, positional: list[Any], keywords: Mapping[str, Any]) -> Any:
        first, second, *_ = *positional, UNKNOWN, UNKNOWN
        for name in _OUTPUT_KEYWORDS & keywords.keys():
            self.on_store(keywords[name], None)
        if callee is setattr or callee is object.__setattr__:
            self.on_store(first, second if type(second) is str else ANY_NAME)
        elif type(callee) in _NATIVE_FUNCTIONS and callee.__name__ in _CHANGING_FIRST:
            self.on_store(first, None)
        elif type(callee) is Method:
            is_in_place = callee.name.endswith("_") and not callee.name.startswith("_")  # torch's
            if is_in_place or callee.name in CHANGING_METHODS:
                self.on_store(callee.owner, None)
            elif callee.name in _CHANGING_FIRST:
                self.on_store(first, None)
        return super().on_call(callee, positional, keywords)

    def on_lookup(self, container: Any, key: Any) -> None:
        if has_type(container, defaultdict):
            self.on_store(container, None)

    def _step(self, frame: Frame, step: dis.Instruction) -> None:
        is_augmented = step.opname == "BINARY_OP" and step.argrepr.endswith("=")
        if (is_augmented or step.opname == "DELETE_SUBSCR") and len(frame.stack) > 1:
            self.on_store(frame.stack[-2], None)
        super()._step(frame, step)


def writes_of(
    callee: Any, arguments: list[Any], packages: Collection[str], *, iterates: bool
) -> list[Write]:
    """Further arguments are taken to be unknown. With `iterates`, the result is iterated over.

    `packages` are those whose globals matter.
    """
    finder = _Finder(packages)
    result = finder.call(callee, arguments)
    if iterates:
        finder.first_item(result)
    return list(finder.writes.values())
