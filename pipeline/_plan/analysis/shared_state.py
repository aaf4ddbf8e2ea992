"""Finds the captured values that an earlier stage changes as it goes.

A program holds them as constants, so a function that reads one must run as Python, row by row.
"""

from collections.abc import Collection, Iterator, Sequence
from operator import getitem, is_
from types import CodeType, ModuleType
from typing import Any

import numpy as np

from ..._compiler.breaks.deferred import Deferred
from ..._compiler.frontend.assignments import Place
from ..._compiler.frontend.guards import Guard
from ..._compiler.frontend.trace import NotTraced
from ..._compiler.introspection.evaluator import UNKNOWN
from ..._compiler.introspection.origins import package_of_file
from ..._compiler.introspection.references import MISSING, field_of, has_type
from ..._compiler.introspection.writes import ANY_NAME, Write, writes_of
from ..._runtime.core.leaves import is_tensor
from ..logical.generator import Generator
from ..logical.indexable import Indexable
from ..logical.maps import FunctionNode
from ..logical.node import Node
from .inner_histories import captured_objects

#: A node that runs Python, and its trace if that leaves only the assignments to Python.
PythonStage = tuple[Node, Deferred | None]


def _call_of(node: Node) -> tuple[Any, ...]:
    """What the stage calls, and then the arguments that are known."""
    if isinstance(node, Generator):
        return node.function, *node.args
    if isinstance(node, Indexable):
        return getitem, node.items
    return (node.function,) if isinstance(node, FunctionNode) else ()


def _write_to(place: Place) -> Write:
    return Write(place.owner, None if place.is_item else str(place.key))


def _writes_by(stage: PythonStage, packages: Collection[str]) -> list[Write]:
    node, deferred = stage
    if not (call := _call_of(node)):
        return []
    found = writes_of(call[0], list(call[1:]), packages, iterates=isinstance(node, Generator))
    if deferred is None:
        return found
    restored = {(id(owner), name) for owner, name in map(_write_to, deferred.restored)}
    lasting = [write for write in found if (id(write.owner), write.name) not in restored]
    return [*map(_write_to, deferred.assigned), *lasting]


def _reads_items(guard: Guard, owner: Any) -> bool:
    if has_type(owner, np.ndarray):
        arrays = (each for each in guard.containers if has_type(each, np.ndarray))
        return any(each is owner or np.may_share_memory(each, owner) for each in arrays)
    is_container = has_type(owner, list | dict | set) or is_tensor(owner)
    return is_container and any(each is owner for each in guard.containers + guard.values)


def _names_read(guard: Guard, write: Write) -> Iterator[str]:
    """A binding does not say whose attribute it is, so the name and the value must both agree."""
    if write.name is None and _reads_items(guard, write.owner):
        yield "a list, dict, set or array"
    for binding in guard.bindings:
        if write.name in (name := binding.name.rpartition(".")[2], ANY_NAME):
            value = MISSING if write.owner is UNKNOWN else field_of(write.owner, name)
            if value is binding.read() or (value is MISSING and write.name == name):
                yield f"`{name}`"


def _packages_read(guard: Guard) -> set[str]:
    """The installed packages whose globals the trace may hold. It never enters NumPy."""
    files: list[Any] = [each.co_filename for each in guard.values if type(each) is CodeType]
    files += (vars(each).get("__file__") for each in guard.values if has_type(each, ModuleType))
    return set(filter(None, map(package_of_file, filter(None, files)))) - {"numpy"}


def _reason(guard: Guard, earlier: Sequence[PythonStage]) -> str | None:
    packages = _packages_read(guard)
    for stage in earlier:
        for write in _writes_by(stage, packages):
            for name in _names_read(guard, write):
                label = stage[0].label
                return f"it reads {name}, which {label} changes; pass the value in the element"
    return None


def stale_read(guard: Guard, earlier: Sequence[PythonStage]) -> NotTraced | None:
    """The search is too slow to repeat for each epoch, or for each dataset of an `interleave`."""
    if not earlier:
        return None
    objects = [x for node, trace in earlier for x in (trace, *captured_objects(_call_of(node)))]
    known, reason = guard.stale_after
    if len(known) != len(objects) or not all(map(is_, known, objects)):
        guard.stale_after = objects, (reason := _reason(guard, earlier))
    return NotTraced(reason, guard=guard) if reason else None
