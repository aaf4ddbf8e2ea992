"""The intermediate representation: nested regions over one graph of operations in SSA form."""

from .graph import (
    LARGEST_COPIED,
    OPS,
    Effect,
    Exit,
    Graph,
    If,
    Location,
    Node,
    Op,
    Region,
    Return,
    Value,
    arguments,
    captured_constant,
    constant,
    large_reads,
    make,
)  # fmt: skip
from .traversal import count_uses, in_order, nodes_of, output_types, paths, returns, rewrite
from .types import SIZE, TensorType, common_type

__all__ = [
    "LARGEST_COPIED", "OPS", "SIZE", "Effect", "Exit", "Graph", "If", "Location", "Node", "Op",
    "Region", "Return", "TensorType", "Value", "arguments", "captured_constant", "common_type",
    "constant", "count_uses", "in_order", "large_reads", "make", "nodes_of", "output_types",
    "paths", "returns", "rewrite",
]  # fmt: skip
