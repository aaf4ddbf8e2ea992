"""Copies an array before a loop that writes to it, unless nothing else can see it.

Otherwise each row would be copied at its own first write, and the rows would end up scattered.
"""

from .. import ir
from ..ir import Node, Op, Region, Value, ops
from ..report import Report

_WRITABLE = Op("writable", ops.same_type, updates_input=True)


def _is_written(value: Value) -> bool:
    waiting, seen = [value], set()
    while waiting:
        node, slot = waiting.pop()
        if node.op.updates_input:
            return True
        inner = {case.values[slot] for case in node.regions if isinstance(case, ir.Return)}
        waiting += inner - seen
        seen |= inner
    return False


def copy_before_loops(body: Region, report: Report) -> Region:
    def rule(old: Node, new: Node) -> list[Value] | None:
        if new.op is not ops.WHILE:
            return None
        inputs = [
            Value(new.derive(_WRITABLE, first))
            if first.shape and not first.dtype.hasobject and _is_written(last)
            else first
            for first, last in zip(new.inputs, new.results())
        ]
        return new.replace(*inputs).results()

    return ir.rewrite(body, rule)
