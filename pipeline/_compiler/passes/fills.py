"""Fills an array where the program would copy a constant that holds one value, as `np.zeros` is."""

import numpy as np

from .. import ir
from ..ir import Node, Region, Value, ops
from ..ir.traversal import replace_returns
from ..report import Report

_SMALLEST_FILLED = 4096


def _as_fill(value: Value) -> Value:
    array = value.memory
    if array is None or array.dtype.hasobject:
        return value
    if not _SMALLEST_FILLED <= array.nbytes <= ir.LARGEST_COPIED:  # a larger one may change
        return value
    bits = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    if not np.array_equal(bits[array.itemsize :], bits[: -array.itemsize]):
        return value
    first = ir.constant(array[(0,) * array.ndim + (...,)])
    sizes = (ir.constant(np.array(size, np.int64)) for size in array.shape)
    return Value(ir.make(ops.BROADCAST, (first, *sizes), {}))


def fill_constants(body: Region, report: Report) -> Region:
    def rule(old: Node, new: Node) -> list[Value] | None:
        if not new.op.updates_input or (fill := _as_fill(new.inputs[0])) == new.inputs[0]:
            return None
        return new.replace(fill, *new.inputs[1:]).results()

    if any(node.op.updates_input for node in ir.nodes_of(body)):
        body = ir.rewrite(body, rule)
    return replace_returns(body, lambda values: ir.Return(tuple(map(_as_fill, values))))
