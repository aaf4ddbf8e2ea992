"""Adds a loader's `dtype` cast to a graph."""

from ..._types.spec import DType
from ..analysis.typed import typed
from ..logical.batch import Batch
from ..logical.maps import Cast
from ..logical.node import Node, Unary
from ..logical.repeat import Repeat
from ..logical.settings import Prefetch, WithOptions
from ..logical.subsets import Take
from .copying import stacked_on


def _only_moves_rows(node: Node) -> bool:
    # What Python gives may become an array only when it is stacked.
    stacks_arrays = type(node) is Batch and typed(node.source).spec is not None
    return stacks_arrays or isinstance(node, Prefetch | WithOptions | Repeat | Take)


def with_cast(node: Node, dtype: DType) -> Node:
    """Casts as early as gives the same result, so that the cast fuses with the last map."""
    later = []
    while isinstance(node, Unary) and _only_moves_rows(node):
        later.append(node)
        node = node.source
    return stacked_on(Cast(node, dtype), later)
