"""Replaces short chains of float32 arithmetic by the single loops of csrc/kernels/arithmetic.c."""

import numpy as np

from ..._runtime.core import program
from .. import ir
from ..ir import Loop, Node, Tree, Value

_OPERATIONS = ("add", "subtract", "multiply", "divide")
_NOTHING = len(_OPERATIONS)
_CAST = "astype(float32)"


def _loop_name(node: Node) -> str | None:
    is_float32 = node.op is ir.ELEMENTWISE and node.forms[0].dtype == np.float32
    return node.params[0].name if is_float32 and node.forms[0].shape else None


def combine_arithmetic(tree: Tree) -> Tree:
    uses = ir.count_uses(tree)
    #: For each step of arithmetic that is not yet part of a pair: its input, operand and names.
    singles: dict[Node, tuple[Value, Value, list[str]]] = {}

    def is_private(value: Value, user: Node) -> bool:
        return uses[value.node] == 1 and value.form.shape == user.forms[0].shape

    def combined(node: Node, inputs: list[Value], names: list[str]) -> list[Value]:
        first, second, *_ = (*(_OPERATIONS.index(n) for n in names if n != _CAST), _NOTHING)
        loop = Loop(", ".join(names), program.arithmetic_loop(_CAST in names, first, second))
        return ir.make(ir.ELEMENTWISE, inputs, [loop], node.forms).results()

    def rule(node: Node, inputs: tuple[Value, ...]) -> list[Value] | None:
        name = _loop_name(node)
        if name is None or name not in _OPERATIONS:
            return None
        swaps = name in ("add", "multiply") and not is_private(node.inputs[0], node)
        before, (x, operand) = node.inputs[swaps], inputs[::-1] if swaps else inputs
        if is_private(before, node) and before.node in singles:
            x, first_operand, names = singles[before.node]
            return combined(node, [x, first_operand, operand], [*names, name])
        is_cast = is_private(before, node) and _loop_name(x.node) == _CAST
        if is_cast and x.node.inputs[0].form.dtype == np.uint8:
            singles[node] = x.node.inputs[0], operand, [_CAST, name]
            return combined(node, [x.node.inputs[0], operand, operand], [_CAST, name])
        singles[node] = x, operand, [name]
        return None

    return ir.rewrite(tree, rule)
