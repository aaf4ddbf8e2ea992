"""Drops the results of switches, and the variables of loops, that nothing reads."""

from collections.abc import Sequence

from .. import ir
from ..ir import Node, Region, Return, Value
from ..ir.ops import CARRIED, SWITCH, WHILE
from ..report import Report


def _loops(region: Region) -> dict[object, Node]:
    return {node.attrs["label"]: node for node in ir.nodes_of(region) if node.op is WHILE}


def used_values(region: Region) -> set[Value]:
    """A loop's result stands for its variable."""
    return _used(region, _loops(region))


def _used(region: Region, loops: dict[object, Node]) -> set[Value]:
    used, waiting = set(), [value for path in ir.paths(region) for value in path]
    while waiting:
        if (value := waiting.pop()) in used:
            continue
        used.add(value)
        node, slot = value
        returned = [case.values[slot] for case in node.regions if isinstance(case, Return)]
        if node.op is WHILE:
            waiting += [Value(node), node.inputs[slot], *returned]
        elif node.op is CARRIED:
            waiting.append(Value(loops[node.attrs["label"]], node.attrs["number"]))
        else:
            waiting += [*node.inputs, *returned]
    return used


def drop_unused_results(region: Region, report: Report) -> Region:
    loops = _loops(region)
    used = _used(region, loops)

    def kept_slots(node: Node) -> list[int]:
        return [value.slot for value in node.results() if value in used]

    def rule(old: Node, new: Node) -> Sequence[Value] | None:
        if old.op is CARRIED and Value(old) in used:
            number = kept_slots(loops[old.attrs["label"]]).index(old.attrs["number"])
            return new.replace(number=number).results()
        if old.op not in (SWITCH, WHILE) or len(slots := kept_slots(old)) in (0, len(old.types)):
            return None
        regions = tuple(
            Return(tuple(case.values[slot] for slot in slots)) if isinstance(case, Return) else case
            for case in new.regions
        )
        inputs, attrs = new.inputs, dict(new.attrs)
        if old.op is WHILE:
            inputs = tuple(inputs[slot] for slot in slots)
            attrs["types"] = tuple(attrs["types"][slot] for slot in slots)
        kept = dict(zip(slots, ir.make(new.op, inputs, attrs, regions, new.location).results()))
        return [kept.get(value.slot, value) for value in new.results()]

    return ir.rewrite(region, rule)
