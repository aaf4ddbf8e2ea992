"""Puts a node into the middle of a dataset's graph, which itself stays as it is."""

import copy
from collections.abc import Sequence

from .._graph.cache import MemoryCache
from .._graph.node import Node, Unary


def with_inputs(node: Node, inputs: Sequence[Node]) -> Node:
    """A copy, which shares the node's seed and epochs."""
    if isinstance(node, MemoryCache):
        changed: Node = MemoryCache(inputs[0])
        changed.name = node.name
        return changed
    changed = copy.copy(node)
    changed.inputs, changed.peeked = tuple(inputs), None
    if isinstance(changed, Unary):
        changed.source = inputs[0]
    return changed


def stacked_on(source: Node, later: Sequence[Node]) -> Node:
    """`later` runs from the last stage backwards."""
    for node in reversed(later):
        source = with_inputs(node, [source])
    return source
