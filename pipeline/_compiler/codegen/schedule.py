"""Orders the calls in each region, and finds the last use of each value."""

from collections import defaultdict
from collections.abc import Sequence

from ..ir import Node, Value, ops
from ..ir.traversal import Scope, scopes_of
from .fuse import Call, group


class Schedule:
    def __init__(self, order: Sequence[Node], roots: Sequence[Value]) -> None:
        scopes = scopes_of(order, roots)
        self._nodes: dict[Scope, list[Node]] = defaultdict(list)
        #: For each node that has regions, what the nodes in them read.
        self._read_inside: dict[Node, list[Value]] = defaultdict(list)
        for node in order:
            if node.op is not ops.CARRIED:  # which its loop sets
                self._nodes[scopes[node]].append(node)
        for node in reversed(order):
            for owner, _ in scopes[node]:
                self._read_inside[owner] += node.operands

    def calls(
        self, scope: Scope, results: Sequence[Value], *, fused: bool
    ) -> list[tuple[Call, list[Value]]]:
        """Each call in the region, with the values that it is the last to read."""
        nodes = self._nodes[scope]
        escaping = [*results, *(value for node in nodes for value in self._read_inside[node])]
        needed, planned = set(results), []
        for call in reversed(group(nodes, escaping, fuse=fused)):
            read = [*call.operands, *(self._read_inside[call] if isinstance(call, Node) else ())]
            planned.append((call, [value for value in dict.fromkeys(read) if value not in needed]))
            needed.update(read)
        return planned[::-1]
