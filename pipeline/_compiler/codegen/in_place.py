"""Arranges calls so that a write changes its array in place, and does not copy it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

from ..ir import Node, Value
from .fuse import Call, node_of

#: Their results never share memory with an operand.
_COPYING = {
    *("accumulate", "arg_extreme", "compress", "concatenate", "copy", "dimension"),
    *("elementwise", "gather", "matmul", "reduce", "sort", "tile_blocks"),
}


class Uses:
    """Which of a region's calls, by position, produce and read each value."""

    def __init__(self, calls: Sequence[Call], reads: Callable[[Call], list[Value]]) -> None:
        self.calls = calls
        self.nodes = list(map(node_of, calls))
        self.positions: dict[Node, int] = {node: at for at, node in enumerate(self.nodes)}
        self.reads = list(map(reads, calls))
        self.readers: dict[Value, list[int]] = defaultdict(list)
        for at, values in enumerate(self.reads):
            for value in values:
                self.readers[value].append(at)

    def sources(self, at: int) -> list[int]:
        return [self.positions[v.node] for v in self.reads[at] if v.node in self.positions]

    def through_views(self, value: Value) -> Iterator[int]:
        """The readers of `value` and of its views, once for each read."""
        pending, seen = [value], set()
        while pending:
            for at in self.readers[pending.pop()]:
                yield at
                if self.nodes[at].op.is_view and at not in seen:
                    seen.add(at)
                    pending += self.nodes[at].results()


def readers_first(uses: Uses) -> list[Call]:
    """Moves whatever reads an array ahead of the write to it, unless it needs a later write."""
    latest_write: list[int] = []
    for at, node in enumerate(uses.nodes):
        earlier = (latest_write[source] for source in uses.sources(at))
        latest_write.append(at if node.op.updates_input else max(earlier, default=-1))
    order: dict[int, None] = {}
    for at, node in enumerate(uses.nodes):
        pending, needed = [], set()
        if node.op.updates_input and (array := node.inputs[0]).node in uses.positions:
            while array.node.op.is_view and array.node.inputs[0].node in uses.positions:
                array = array.node.inputs[0]
            pending = [reader for reader in uses.through_views(array) if latest_write[reader] < at]
        while pending:
            if (reader := pending.pop()) not in order and reader not in needed:
                needed.add(reader)
                pending += uses.sources(reader)
        order.update(dict.fromkeys([*sorted(needed), at]))
    return [uses.calls[at] for at in order]


def earlier_versions(uses: Uses, outputs: Mapping[Value, int]) -> Iterator[tuple[Value, int]]:
    """The arrays that become an output by writes, and so can live in its memory from the start."""
    for value, number in outputs.items():
        while value.node.op.updates_input and not value.slot and value.node in uses.positions:
            write, value = uses.positions[value.node], value.node.inputs[0]
            readers = list(uses.through_views(value))
            others = [uses.nodes[at] for at in readers if at < write]
            is_last_read = len(others) == len(readers) - 1
            may_escape = value in outputs or any(
                Value(node) in outputs if node.op.is_view else not _copies(node) for node in others
            )
            if may_escape or not is_last_read or value.node not in uses.positions:
                break
            yield value, number


def _copies(node: Node) -> bool:
    return node.op.updates_input or node.op.name in _COPYING
