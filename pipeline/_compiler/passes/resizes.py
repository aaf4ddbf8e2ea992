"""Fuses the flips and the arithmetic that follow a bilinear resize into it."""

import numpy as np

from ..._runtime.core.program import arithmetic_loop
from .. import ir
from ..ir import Node, Op, Region, Value, ops
from ..report import Report
from .combine import NOTHING, OPERATIONS
from .flips import flips_of

_FUSED = Op(
    "resize_bilinear_fused",
    lambda image, height, width, *_, **__: ops.RESIZE_BILINEAR.type_rule(image, height, width),
    ("first", "second"),
    parameters=lambda first, second: (0 if first == NOTHING else arithmetic_loop(first, second),),
)
#: Where the two flips, and the two operands, start among its inputs.
_FLIPS, _OPERANDS = 3, 5
_FUSIBLE = (ops.FLIP_IF, ops.INDEX, ops.ELEMENTWISE)


def _as_fused(node: Node) -> Node | None:
    if node.op is not ops.RESIZE_BILINEAR:
        return node if node.op is _FUSED else None
    never, unused = ir.constant(np.array(False)), ir.constant(np.zeros((), np.float32))
    inputs = (*node.inputs, never, never, unused, unused)
    return node.derive(_FUSED, *inputs, first=NOTHING, second=NOTHING)


def _with_input(node: Node, place: int, value: Value, **attrs: int) -> Node:
    return node.replace(*node.inputs[:place], value, *node.inputs[place + 1 :], **attrs)


def _flipped(resize: Node, view: Node) -> Node | None:
    if (flips := flips_of(view)) is None:
        return None
    for axis, condition in flips.items():
        place = _FLIPS + axis - (view.inputs[0].rank - 3)
        if not _FLIPS <= place < _OPERANDS or resize.inputs[place].array != np.False_:
            return None
        resize = _with_input(resize, place, condition)
    return resize


def _computed(resize: Node, step: Node) -> Node | None:
    name, (image, *operands) = step.attrs["loop"].name, step.inputs
    if name not in OPERATIONS or resize.attrs["second"] != NOTHING:
        return None
    (operand,) = operands
    is_per_channel = operand.rank <= 3 and operand.shape[-1:] in [(), (1,), (image.shape[-1] or 1,)]
    if not is_per_channel or set(operand.shape[:-1]) - {1} or step.types[0].dtype != np.float32:
        return None
    place = int(resize.attrs["first"] != NOTHING)
    operation = {("first", "second")[place]: OPERATIONS.index(name)}
    return _with_input(resize, _OPERANDS + place, operand, **operation)


def fuse_into_resizes(body: Region, report: Report) -> Region:
    uses = ir.count_uses(body)

    def rule(old: Node, new: Node) -> list[Value] | None:
        if new.op not in _FUSIBLE or uses[old.inputs[0].node] != 1:
            return None
        if (resize := _as_fused(new.inputs[0].node)) is None:
            return None
        fused = (_computed if new.op is ops.ELEMENTWISE else _flipped)(resize, new)
        return fused.results() if fused else None

    return ir.rewrite(body, rule)
