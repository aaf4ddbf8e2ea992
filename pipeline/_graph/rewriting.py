"""Puts a node into the middle of a dataset's graph, which itself stays as it is."""

import copy
from collections.abc import Sequence

from .._weak import WeakKeys
from .cache import MemoryCache
from .node import Node, Unary

#: A cache holds other elements on each input, but the same for every dataset built on it.
_caches: WeakKeys[dict[object, Node]] = WeakKeys()


def with_inputs(node: Node, inputs: Sequence[Node]) -> Node:
    """A copy, which shares the node's seed and epochs."""
    if isinstance(node, MemoryCache):
        kept = _caches.setdefault(node, {})
        return kept.setdefault(
            tuple(n.describe() for n in inputs[0].walk()), MemoryCache(inputs[0], node.freezes)
        )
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
