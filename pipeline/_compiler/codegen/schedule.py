"""Orders the calls in each region, and finds the last use of each value."""

import math
from collections import defaultdict
from collections.abc import Sequence

from ..ir import Node, Value, ops
from ..ir.traversal import Scope, placements_of
from .fuse import Call, group
from .in_place import Uses, earlier_versions, readers_first

#: For a smaller array, a kernel's call in each case would cost more than the rows that it spares.
FEWEST_COSTLY_VALUES = 4096
#: For an axis whose size depends on the data: a vector is then cheap, and an image costly.
_GUESSED_SIZE = 64


def _costly(order: Sequence[Node]) -> set[Node]:
    """The nodes that make a large array, and those that read such a node's results."""
    found: set[Node] = set()
    for node in order:
        sizes = (
            math.prod(_GUESSED_SIZE if n is None else n for n in each.shape) for each in node.types
        )
        is_made = node.op.has_kernel and not node.op.is_view
        if (is_made and max(sizes, default=0) >= FEWEST_COSTLY_VALUES) or any(
            value.node in found for value in node.inputs
        ):
            found.add(node)
    return found


class Schedule:
    def __init__(self, order: Sequence[Node], roots: Sequence[Value]) -> None:
        placements = placements_of(order, roots, _costly(order))
        self._nodes: dict[Scope, list[Node]] = defaultdict(list)
        #: For each node that has regions, what the nodes in them read.
        self._read_inside: dict[Node, list[Value]] = defaultdict(list)
        self._inside: dict[Node, set[Node]] = defaultdict(set)
        #: By the label of their loop.
        self.carried: dict[object, list[Node]] = defaultdict(list)
        for node in order:
            if node.op is ops.CARRIED:  # which its loop sets
                self.carried[node.attrs["label"]].append(node)
            else:
                for scope in placements[node]:
                    self._nodes[scope].append(node)
        for node in reversed(order):
            for owner in dict.fromkeys(owner for scope in placements[node] for owner, _ in scope):
                self._read_inside[owner] += node.operands
                self._inside[owner].add(node)

    def read_inside(self, node: Node) -> list[Value]:
        return self._read_inside[node]

    def writes_inside(self, node: Node) -> bool:
        return any(each.op.updates_input for each in self._inside[node])

    def nodes_inside(self, node: Node) -> set[Node]:
        return self._inside[node]

    def _reads(self, call: Call) -> list[Value]:
        return [*call.operands, *(self._read_inside[call] if isinstance(call, Node) else ())]

    def calls(
        self, scope: Scope, results: Sequence[Value], *, fused: bool
    ) -> list[tuple[Call, list[Value]]]:
        """Each call in the region, with the values that it is the last to read."""
        nodes = self._nodes[scope]
        escaping = [*results, *(value for node in nodes for value in self._read_inside[node])]
        calls = group(nodes, escaping, fuse=fused)
        if any(node.op.updates_input for node in nodes):
            calls = readers_first(Uses(calls, self._reads))
        needed, planned = set(results), []
        for call in reversed(calls):
            read = self._reads(call)
            planned.append((call, [value for value in dict.fromkeys(read) if value not in needed]))
            needed.update(read)
        return planned[::-1]

    def outputs(self, returned: Sequence[Value], *, fused: bool) -> dict[Value, int]:
        """The values that may be written into an output, each with that output's number."""
        outputs = {value: number for number, value in reversed(list(enumerate(returned)))}
        if fused and any(value.node.op.updates_input for value in returned):
            calls = [call for call, _ in self.calls((), returned, fused=True)]
            outputs |= dict(earlier_versions(Uses(calls, self._reads), outputs))
        return outputs
