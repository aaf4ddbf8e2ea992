"""Parses only the features of a record that the program reads."""

from .. import ir
from ..ir import Node, Region, Value, ops
from ..report import Report


def prune_features(body: Region, report: Report) -> Region:
    read = {value for path in ir.paths(body) for value in path}
    read.update(value for node in ir.nodes_of(body) for value in node.operands)

    def rule(old: Node, new: Node) -> list[Value] | None:
        if old.op is not ops.PARSE_EXAMPLE or read.issuperset(old.results()):
            return None
        features, kept = old.attrs["features"], [v.slot for v in old.results() if v in read]
        parser = new.replace(*new.inputs, features=tuple(features[slot] for slot in kept))
        report.pruned_parsers += ((len(kept), len(features)),)
        return [Value(parser, kept.index(v.slot) if v in read else 0) for v in old.results()]

    return ir.rewrite(body, rule)
