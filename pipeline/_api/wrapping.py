"""Wraps a node as a `Dataset`, for the modules that the class itself is built on."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeVar

from .._base.lazy import LazyModule

if TYPE_CHECKING:
    from .._plan.analysis import typed
    from .._plan.logical import node as nodes
    from .._plan.logical.node import Node
else:
    typed = LazyModule(".._plan.analysis.typed", __package__)
    nodes = LazyModule(".._plan.logical.node", __package__)

T = TypeVar("T")

_dataset_class: Any = None


def wraps_nodes(dataset_class: type[T]) -> type[T]:
    global _dataset_class
    _dataset_class = dataset_class
    return dataset_class


def checked(node: Node) -> Node:
    if type(node).check is not nodes.Node.check:
        node.check(typed.typed(node).inputs)
    return node


def dataset_of(node: Node, name: str | None = None) -> Any:
    if name is not None and not isinstance(name, str):
        raise TypeError(f"name must be a string, got {name!r}")
    node.name = name
    dataset = object.__new__(_dataset_class)
    dataset._traced_node = checked(node)
    return dataset
