"""Works out a position from a count of steps, so that they need not be replayed."""

from typing import Any

from .._graph.batch import Batch
from .._graph.distributed import Distributed
from .._graph.maps import Map
from .._graph.node import INFINITE, UNKNOWN, Node, Unary
from .._graph.reading import Divided
from .._graph.repeat import Repeat
from .._graph.splitting import split
from .._graph.subsets import Shard, Skip, Take


def _rows_read(node: Unary, given: int) -> int | None:
    if isinstance(node, Batch):
        return given * node.size
    if isinstance(node, Shard):
        return given * node.count
    if isinstance(node, Skip):
        return given + node.count
    return given if isinstance(node, Take | Repeat) else None


def position_after(node: Node, given: int) -> dict[str, Any]:
    """Like `len`, it assumes no errors. Where lengths are unknown, it says to replay."""
    if not given or node.counts_only or not isinstance(node, Unary):
        return {"skip": given}
    if isinstance(node, Map | Divided) or node.signature() is None:
        return position_after(node.source, given)
    if isinstance(node, Distributed) and (parts := split(node.source)).is_even:
        return {"skip": 0, "at": given, "numbers": [given * parts.unit]}
    length, read = node.source.cardinality(), _rows_read(node, given)
    if read is None or length in (UNKNOWN, 0):
        return {"skip": given}
    position: dict[str, Any] = {"skip": 0, "at": given}
    if isinstance(node, Repeat):
        repetition = 0 if length == INFINITE else (given - 1) // length
        position["numbers"], read = [repetition], given - repetition * length
    read = read if length == INFINITE else min(read, length)
    return position | {"inputs": [position_after(node.source, read)]}
