"""Moves views above elementwise work.

That work is then done only for what the view keeps, fuses with what follows, and writes its result
in the final order.
"""

from collections import Counter
from collections.abc import Callable

from ..._runtime.core.program import INTEGER, NEW_AXIS
from .. import ir
from ..ir import Node, Tree, Value

_DEEPEST_PUSH = 64


def _with_rank(value: Value, rank: int) -> Value:
    shape = value.form.shape
    new = rank - len(shape)
    if not new:
        return value
    if (array := value.array) is not None:
        return ir.constant(array[(None,) * new])
    form = value.form._replace(shape=(1,) * new + shape)
    return Value(ir.make(ir.INDEX, [value], [rank, *[NEW_AXIS] * new, *[0] * len(shape)], [form]))


def _transposed(value: Value, axes: tuple[int, ...]) -> Value:
    if not value.form.shape:
        return value
    value = _with_rank(value, len(axes))
    if (array := value.array) is not None:
        return ir.constant(array.transpose(axes))
    form = value.form._replace(shape=tuple(value.form.shape[axis] for axis in axes))
    return Value(ir.make(ir.TRANSPOSE, [value], axes, [form]))


def _cut_axes(view: Node) -> list[int] | None:
    """The axes, counted from the end, that a view cuts or flips; None if it does anything else."""
    rank = len(view.forms[0].shape)
    if view.op is ir.INDEX and not {INTEGER, NEW_AXIS}.intersection(view.params[1:]):
        return [axis - rank for axis, code in enumerate(view.params[1:]) if code]
    if view.op is ir.FLIP_IF:
        return [view.params[0] - rank]
    return [-3, -2] if view.op is ir.CROP else None


def _is_stretched(value: Value, axes: list[int]) -> bool:
    shape = value.form.shape
    return all(axis < -len(shape) or shape[axis] == 1 for axis in axes)


def _can_cut_operands(node: Node, axes: list[int], rank: int) -> bool:
    """Only if none is stretched along some of the axes and not others, or may be at run time."""
    shape = node.forms[0].shape
    cut = {value for value in node.inputs if not _is_stretched(value, axes)}
    if not cut or any(len(value.form.shape) < rank for value in cut):
        return False
    sizes = {(axis, value.form.shape[axis]) for value in cut for axis in axes}
    return len(sizes) == len(axes) and (len(cut) == 1 or all(shape[axis] for axis in axes))


def _mover(
    view: Node, inputs: tuple[Value, ...]
) -> tuple[Callable[[Value], Value], Callable[[Node], bool]] | None:
    """How to apply the view to an operand, and which elementwise nodes it may pass."""
    rank = len(view.forms[0].shape)
    if view.op is ir.TRANSPOSE:
        return (lambda v: _transposed(v, view.params)), lambda n: len(n.forms[0].shape) == rank
    axes = _cut_axes(view)
    if axes is None:
        return None

    def cut(value: Value) -> Value:
        shape = list(value.form.shape)
        for axis in axes:
            shape[axis] = view.forms[0].shape[axis]
        form = value.form._replace(shape=tuple(shape))
        return Value(ir.make(view.op, (value, *inputs[1:]), view.params, [form]))

    def applied(value: Value) -> Value:
        return value if _is_stretched(value, axes) else cut(value)

    return applied, lambda node: _can_cut_operands(node, axes, rank)


def views_first(tree: Tree) -> Tree:
    uses = ir.count_uses(tree)
    # What a rewrite makes has the uses of what it replaces.
    made_uses: Counter[Node] = Counter()

    def rule(node: Node, inputs: tuple[Value, ...]) -> list[Value]:
        results = ir.make(node.op, inputs, node.params, node.forms).results() if inputs else None
        if node.op.is_view and (mover := _mover(node, inputs)):
            applied, may_pass = mover

            def movable(below: Node) -> bool:
                return below.op is ir.ELEMENTWISE and made_uses[below] <= 1 and may_pass(below)

            def pushed(value: Value, depth: int) -> Value:
                below = value.node
                if depth > _DEEPEST_PUSH or not movable(below):
                    return applied(value)
                moved = {operand: pushed(operand, depth + 1) for operand in set(below.inputs)}
                operands = map(moved.__getitem__, below.inputs)
                return Value(ir.make(below.op, operands, below.params, [applied(value).form]))

            if movable(inputs[0].node):
                results = [pushed(inputs[0], 0)]
        results = results or node.results()
        made_uses[results[0].node] = max(made_uses[results[0].node], uses[node])
        return results

    return ir.rewrite(tree, rule)
