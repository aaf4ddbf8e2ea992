"""Decides where each node is computed, and when its result is no longer needed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import takewhile

from .. import ir
from ..ir import Node, Value
from . import fuse

#: The cases that lead to some code, outermost first: each a switch and the number of its case.
Region = tuple[tuple[Node, int], ...]


def _uses(node: Node, region: Region) -> Iterator[tuple[Value, Region]]:
    if node.op is not ir.SWITCH:
        yield from ((value, region) for value in node.inputs)
        return
    yield node.inputs[0], region
    for number, values in enumerate(ir.cases_of(node)):
        yield from ((value, (*region, (node, number))) for value in values or ())


def _enclosing(first: Region, second: Region) -> Region:
    return tuple(pair[0] for pair in takewhile(lambda pair: pair[0] == pair[1], zip(first, second)))


class Schedule:
    """A node goes in the innermost case that holds all its uses, so it is written only once."""

    def __init__(self, order: Sequence[Node], roots: Sequence[Value]) -> None:
        home: dict[Node, Region] = {root.node: () for root in roots}
        #: For each switch, what the nodes in its cases read.
        self._read_inside: dict[Node, list[Value]] = defaultdict(list)
        for node in reversed(order):
            for value, region in _uses(node, home[node]):
                home[value.node] = _enclosing(home.get(value.node, region), region)
            for switch, _ in home[node]:
                self._read_inside[switch] += node.inputs
        self._nodes: dict[Region, list[Node]] = defaultdict(list)
        for node in order:
            self._nodes[home[node]].append(node)

    def calls(
        self, region: Region, results: Sequence[Value], *, fused: bool
    ) -> list[tuple[Node | fuse.Pass, list[Value]]]:
        """Each call in the region, with the values that it is the last to read."""
        nodes = self._nodes[region]
        escaping = [*results, *(value for node in nodes for value in self._read_inside[node])]
        needed, planned = set(results), []
        for call in reversed(fuse.group(nodes, escaping, fuse=fused)):
            if isinstance(call, fuse.Pass):
                read = call.inputs()
            else:
                read = [*call.inputs, *self._read_inside[call]]
            planned.append((call, [value for value in dict.fromkeys(read) if value not in needed]))
            needed.update(read)
        return planned[::-1]
