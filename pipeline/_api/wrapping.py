"""Wraps a node as a `Dataset`, for the modules that the class itself is built on."""

from typing import Any, TypeVar

from .._plan.analysis.typed import typed
from .._plan.logical.node import Node

T = TypeVar("T")

_dataset_class: Any = None


def wraps_nodes(dataset_class: type[T]) -> type[T]:
    global _dataset_class
    _dataset_class = dataset_class
    return dataset_class


def checked(node: Node) -> Node:
    if type(node).check is not Node.check:
        node.check(typed(node).inputs)
    return node


def dataset_of(node: Node, name: str | None = None) -> Any:
    if name is not None and not isinstance(name, str):
        raise TypeError(f"name must be a string, got {name!r}")
    node.name = name
    dataset = object.__new__(_dataset_class)
    dataset._traced_node = checked(node)
    return dataset
