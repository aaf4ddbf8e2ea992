"""Puts a node into the middle of a dataset's graph, which itself stays as it is."""

import copy
from collections.abc import Sequence

from ..._base.weak import WeakKeys
from ..logical.batch import Batch
from ..logical.cache import MemoryCache
from ..logical.node import Node, Unary
from ..logical.passive import Prefetch, WithOptions
from ..logical.repeat import Repeat
from ..logical.subsets import Take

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


def with_arrays(root: Node) -> Node:
    """Its last batch stacks tensors as arrays, which can be cast natively, pinned and stored."""
    later, node = [], root
    while isinstance(node, Prefetch | WithOptions | Repeat | Take):
        later.append(node)
        node = node.source
    if not isinstance(node, Batch) or node.source.known_spec() is not None:
        return root
    batch = copy.copy(node)
    batch.gives_arrays, batch.peeked = True, None
    return stacked_on(batch, later)
