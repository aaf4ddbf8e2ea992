"""The methods that need random access to their input."""

from .._plan.logical.maps import Map
from .._plan.logical.node import Node
from .._plan.logical.randomness import Randomness
from .._plan.logical.shuffles import GlobalShuffle
from .._plan.rewrites.copying import stacked_on
from .._plan.rewrites.indexing import with_random_access
from . import diagnostics
from .split import Part


def global_shuffle(source: Node, randomness: Randomness) -> Node:
    """A part of a split goes by its rows' ids, so it can be picked from the shuffled whole."""
    later: list[Node] = []
    node, whole = source, source
    passed: list[Node] = []
    while isinstance(node, Map | Part):
        passed.append(node)
        if isinstance(node, Part):
            later, whole = passed[:], node.source
        node = node.source
    indexed = with_random_access(whole, any_order=True)
    diagnostics.check_indexable(indexed, "global_shuffle")
    return stacked_on(GlobalShuffle(indexed, randomness), later)
