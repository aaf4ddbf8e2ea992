"""Finds the captured values that an earlier stage changes as it goes.

A program holds them as constants, so a function that reads one must run as Python, row by row.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ..._compiler.breaks.deferred import Deferred
from ..._compiler.frontend.guards import Guard
from ..._compiler.frontend.trace import NotTraced
from ..._compiler.introspection.evaluator import Method
from ..._compiler.introspection.references import field_of
from ..._compiler.introspection.writes import Write, writes_of
from ..logical.generator import Generator
from ..logical.indexable import Indexable
from ..logical.maps import FunctionNode
from ..logical.node import Node


class StageWrite(NamedTuple):
    label: str
    write: Write


def writes_by(node: Node, deferred: object) -> list[StageWrite]:
    """For a stage that runs Python. A deferred trace shows those in installed packages too."""
    writes: list[Write] = []
    if isinstance(deferred, Deferred):
        places = deferred.assigned_places()
        writes += (Write(p.owner, None if p.is_item else str(p.key)) for p in places)
    elif isinstance(node, FunctionNode):
        writes += writes_of(node.function)
    elif isinstance(node, Generator):
        writes += writes_of(node.function, *node.args, iterates=True)
    elif isinstance(node, Indexable):
        writes += writes_of(Method(node.items, "__getitem__"))
    return [StageWrite(node.label, write) for write in writes]


def _name_in(guard: Guard, write: Write) -> str | None:
    """A binding does not say whose attribute it is, so the name and the value must both agree."""
    if write.name is None:
        return "a list, dict, set or array" if guard.reads_items_of(write.owner) else None
    values = (each.read() for each in guard.bindings if each.name.rpartition(".")[2] == write.name)
    is_read = any(write.owner is None or v is field_of(write.owner, write.name) for v in values)
    return f"`{write.name}`" if is_read else None


def stale_read(guard: Guard, earlier: Sequence[StageWrite]) -> NotTraced | None:
    for label, write in earlier:
        if name := _name_in(guard, write):
            reason = f"it reads {name}, which {label} changes; pass the value in the element"
            return NotTraced(reason, guard=guard)
    return None
