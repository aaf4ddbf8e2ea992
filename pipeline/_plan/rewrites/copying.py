"""Copies nodes onto other inputs, so that a rewrite leaves the original graph as it is."""

import copy
from collections.abc import Sequence

from ..._base.weak import WeakKeys
from ..analysis.typed import typed
from ..logical.batch import Batch
from ..logical.distributed import Distributed
from ..logical.node import Node
from ..logical.repeat import Repeat
from ..logical.settings import Prefetch, WithOptions
from ..logical.stored import MemoryCache
from ..logical.subsets import Take
from .partitioning import partition

#: The copies of each memory cache, by input. Copies on equal inputs share their contents.
_caches: WeakKeys[dict[object, Node]] = WeakKeys()


def with_inputs(node: Node, inputs: Sequence[Node]) -> Node:
    """A copy, which shares the node's seed and epochs."""
    if isinstance(node, MemoryCache):
        graph = tuple((type(each), each.signature()) for each in inputs[0].walk())
        return _caches.setdefault(node, {}).setdefault(graph, MemoryCache(inputs[0], node.freezes))
    changed = copy.copy(node)
    changed.inputs = tuple(inputs)
    if isinstance(changed, Distributed):
        changed.parts = partition(inputs[0])
    return changed


def stacked_on(source: Node, later: Sequence[Node]) -> Node:
    """Copies of `later` on top of `source`. The list runs from the last stage backwards."""
    for node in reversed(later):
        source = with_inputs(node, [source])
    return source


def with_arrays(root: Node) -> Node:
    """Makes the last batch stack tensors as arrays, which can be cast, pinned and stored."""
    later, node = [], root
    while isinstance(node, Prefetch | WithOptions | Repeat | Take):
        later.append(node)
        node = node.source
    if not isinstance(node, Batch) or typed(node.source).spec is not None:
        return root
    batch = copy.copy(node)
    batch.gives_arrays = True
    return stacked_on(batch, later)
