"""Turns arithmetic that is done to each channel in turn into arithmetic on the whole image.

`for c in range(3): x[..., c] *= k[c]` then takes one pass, where it packed and spread each channel.
"""

import numpy as np

from ..._runtime.core.program import INTEGER
from .. import ir
from ..ir import Node, Region, Value, ops
from ..report import Report

_MOST_CHANNELS = 4
#: These round alike whether an operand is one number or an array of them.
_EXACT = ("add", "subtract", "multiply", "divide")


def _steps_on_channel(write: Node) -> tuple[int, list[Node]] | None:
    """For `x[..., c] = f(x[..., c])`, where `f` is arithmetic with constants: c, and f's steps."""
    if write.op is not ops.ASSIGN or len(write.inputs) != 3:
        return None
    (array, value, index), steps = write.inputs, list[Node]()
    while (node := value.node).op is ops.ELEMENTWISE and node.attrs["loop"].name in _EXACT:
        value, operand = node.inputs
        if operand.rank or operand.memory is None or value.dtype != array.dtype:
            return None
        steps.insert(0, node)
    last, channel = array.rank - 1, index.constant_int()
    is_own = node.op is ops.PICK and node.inputs == (array, index) and node.attrs["axis"] == last
    is_last_axis = write.attrs["codes"] == (*[0] * last, INTEGER)
    return (channel, steps) if is_own and is_last_axis and steps and channel is not None else None


def _on_whole_image(old: Node, write: Node) -> list[Value] | None:
    count = write.types[0].shape[-1] if write.op is ops.ASSIGN and write.types[0].shape else None
    if not count or count > _MOST_CHANNELS:
        return None
    image, by_channel = Value(write), {}
    for _ in range(count):
        if (found := _steps_on_channel(image.node)) is None or not -count <= found[0] < count:
            return None
        image, by_channel[found[0] % count] = image.node.inputs[0], found[1]
    loops = {tuple(step.attrs["loop"] for step in steps) for steps in by_channel.values()}
    if len(by_channel) < count or len(loops) > 1:
        return None
    for steps in zip(*map(by_channel.__getitem__, range(count))):
        operands = np.stack([step.inputs[1].memory for step in steps])
        image = Value(steps[0].replace(image, ir.constant(operands)))
    return [image]


def merge_channel_arithmetic(body: Region, report: Report) -> Region:
    return ir.rewrite(body, _on_whole_image)
