"""The methods that need random access to their input."""

import operator
from typing import Any

from .._execution.uncounted import UncountedIterator
from .._plan.logical.maps import Map
from .._plan.logical.node import Node
from .._plan.logical.randomness import Randomness
from .._plan.logical.shuffles import GlobalShuffle
from .._plan.logical.subsets import Slice
from .._plan.rewrites.copying import stacked_on
from .._plan.rewrites.indexing import length_of, with_random_access
from . import diagnostics
from .split import Part, has_fixed_order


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
    remedy = "use shuffle(buffer_size), where UNKNOWN_CARDINALITY holds everything"
    diagnostics.check_indexable(indexed, "global_shuffle", remedy)
    return stacked_on(GlobalShuffle(indexed, randomness), later)


def _indexed(source: Node) -> Node:
    indexed = with_random_access(source, any_order=False)
    diagnostics.check_indexable(indexed, "indexing", "use take, skip or preview")
    return indexed


def sliced(source: Node, bounds: slice) -> Node:
    given = (bounds.start, bounds.stop, bounds.step)
    start, stop, step = (None if bound is None else operator.index(bound) for bound in given)
    if step is not None and step < 1:
        raise ValueError(f"a slice's step must be positive, got {step}")
    if not has_fixed_order(source, has_seed=True):
        raise ValueError(
            "the order changes each epoch, so slices would overlap; slice before the shuffle, or "
            "use split"
        )
    return Slice(_indexed(source), slice(start, stop, step))


def element_at(source: Node, index: Any) -> Any:
    rank = getattr(index, "ndim", 0)
    if rank or isinstance(index, bool) or not hasattr(index, "__index__"):
        raise TypeError(f"an index must be an integer or a slice, got {index!r:.100}")
    count, given = length_of(indexed := _indexed(source)), operator.index(index)
    if not -count <= given < count:
        raise IndexError(f"there is no element {given}, since the dataset has {count}")
    with UncountedIterator(Slice(indexed, slice(given % count, given % count + 1))) as elements:
        return next(elements)
