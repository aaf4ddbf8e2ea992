"""Replaces short chains of float32 arithmetic by the loops of csrc/kernels/array/arithmetic.c."""

import numpy as np

from ..._runtime.core import program
from .. import ir
from ..ir import Node, Region, Value, ops
from ..report import Report

OPERATIONS = ("add", "subtract", "multiply", "divide")
NOTHING = len(OPERATIONS)
_CAST, AS_LEVELS = "astype(float32)", "clip, astype(uint8)"


def _loop_name(node: Node) -> str | None:
    is_float32 = node.op is ops.ELEMENTWISE and node.types[0].dtype == np.float32
    return node.attrs["loop"].name if is_float32 and node.types[0].shape else None


def _combined(node: Node, inputs: list[Value], names: list[str]) -> list[Value]:
    first, second, *_ = (*(OPERATIONS.index(n) for n in names if n in OPERATIONS), NOTHING)
    address = program.arithmetic_loop(
        first, second, from_bytes=_CAST in names, to_bytes=AS_LEVELS in names
    )
    loop = ops.Loop(", ".join(names), address, operators=(first, second))
    return node.replace(*inputs, loop=loop).results()


def combine_arithmetic(body: Region, report: Report) -> Region:
    uses = ir.count_uses(body)
    #: For each step of arithmetic that is not yet part of a pair: its input, operand and names.
    singles: dict[Node, tuple[Value, Value, list[str]]] = {}

    def is_private(value: Value, user: Node) -> bool:
        return uses[value.node] == 1 and value.shape == user.types[0].shape

    def rule(old: Node, new: Node) -> list[Value] | None:
        if new.op is ops.ELEMENTWISE and new.attrs["loop"].name == AS_LEVELS:
            steps = new.inputs[0].node
            names = (_loop_name(steps) or "").split(", ")
            if is_private(old.inputs[0], old) and names[0] == _CAST and names[1:]:
                return _combined(old, list(steps.inputs), [*names, AS_LEVELS])
        name = _loop_name(old)
        if name is None or name not in OPERATIONS:
            return None
        swaps = name in ("add", "multiply") and not is_private(old.inputs[0], old)
        before, (x, operand) = old.inputs[swaps], new.inputs[::-1] if swaps else new.inputs
        if is_private(before, old) and before.node in singles:
            x, first_operand, names = singles[before.node]
            return _combined(old, [x, first_operand, operand], [*names, name])
        is_cast = is_private(before, old) and _loop_name(x.node) == _CAST
        if is_cast and x.node.inputs[0].dtype == np.uint8:
            singles[old] = x.node.inputs[0], operand, [_CAST, name]
            return _combined(old, [x.node.inputs[0], operand, operand], [_CAST, name])
        singles[old] = x, operand, [name]
        return None

    return ir.rewrite(body, rule)
