"""Drops the checks that a value was computed, where the results need that value anyway.

What a condition computes is kept to the end, and cannot be written in place or into the batch.
"""

from collections.abc import Iterator
from functools import reduce

from .. import ir
from ..ir import Node, Region, Value, ops
from ..ir.traversal import placements_of
from ..report import Report


def _is_conjunction(node: Node) -> bool:
    return node.op is ops.ELEMENTWISE and node.attrs["loop"].name == "logical_and"


def _terms(condition: Value) -> Iterator[Value]:
    pending = [condition]
    while pending:
        if _is_conjunction((value := pending.pop()).node):
            pending += reversed(value.node.inputs)
        else:
            yield value


def _always_computed(region: Region) -> set[Node] | None:
    """By every row that stays native. None if no row does."""
    if region is ir.Exit.RAISE:
        return None
    if isinstance(region, ir.If):
        sides = map(_always_computed, (region.then, region.otherwise))
        reached = [side for side in sides if side is not None]
        return _outside_regions([region.condition]) | set.intersection(*reached or [set()])
    return _outside_regions(list(region.values)) if isinstance(region, ir.Return) else set()


def _outside_regions(roots: list[Value]) -> set[Node]:
    """Those that the schedule leaves there, whichever nodes it repeats in the cases of a switch."""
    placements = placements_of(order := ir.in_order(roots), roots, costly=set(order))
    return {node for node, scopes in placements.items() if scopes == [()]}


def drop_needless_checks(region: Region, report: Report) -> Region:
    if not isinstance(region, ir.If):
        return region
    then, otherwise = (drop_needless_checks(side, report) for side in region[1:])
    terms = list(_terms(condition := region.condition))
    if otherwise is not ir.Exit.RAISE or all(term.node.op is not ops.EVALUATED for term in terms):
        return ir.If(condition, then, otherwise)
    computed = _always_computed(then) or set()
    needed = [
        term
        for term in terms
        if term.node.op is not ops.EVALUATED or term.node.inputs[0].node not in computed
    ]
    if not needed:
        return then
    joined = reduce(lambda first, second: Value(condition.node.replace(first, second)), needed)
    return ir.If(joined, then, otherwise)
