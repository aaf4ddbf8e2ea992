"""Moves views above elementwise work.

That work is then done only for what the view keeps, fuses with what follows, and writes its result
in the final order.
"""

from collections import Counter

from ..._runtime.core.program import INTEGER, NEW_AXIS
from .. import ir
from ..ir import Node, Region, Value, ops
from ..report import Report

_DEEPEST_PUSH = 64


def _sliced_axes(view: Node) -> list[int] | None:
    """The axes, from the end, that a view slices or flips. None if it does anything else."""
    rank = len(view.types[0].shape)
    if view.op is ops.INDEX and not {INTEGER, NEW_AXIS}.intersection(view.attrs["codes"]):
        return [axis - rank for axis, code in enumerate(view.attrs["codes"]) if code]
    if view.op is ops.FLIP_IF:
        return [view.attrs["axis"] - rank]
    return [-3, -2] if view.op is ops.CROP else None


def _is_broadcast(value: Value, axes: list[int]) -> bool:
    return all(axis < -value.rank or value.shape[axis] == 1 for axis in axes)


def _commutes(view: Node, elementwise: Node) -> bool:
    """Each operand must be broadcast along all of the sliced axes, or along none."""
    rank = len(view.types[0].shape)
    if (axes := _sliced_axes(view)) is None:
        return view.op is ops.TRANSPOSE and len(elementwise.types[0].shape) == rank
    sliced = {value for value in elementwise.inputs if not _is_broadcast(value, axes)}
    if not sliced or any(value.rank < rank for value in sliced):
        return False
    return len({(axis, value.dims[axis]) for value in sliced for axis in axes}) == len(axes)


def _applied(view: Node, value: Value) -> Value:
    """The view of one operand."""
    if (axes := _sliced_axes(view)) is not None:
        return value if _is_broadcast(value, axes) else Value(view.replace(value, *view.inputs[1:]))
    if not value.rank:
        return value
    missing = len(view.attrs["axes"]) - value.rank
    if (array := value.array) is not None:
        return ir.constant(array[(None,) * missing].transpose(view.attrs["axes"]))
    if missing:
        value = Value(
            view.derive(ops.INDEX, value, codes=(NEW_AXIS,) * missing + (0,) * value.rank)
        )
    return Value(view.replace(value))


def views_first(body: Region, report: Report) -> Region:
    old_uses = ir.count_uses(body)
    # A rewritten node has the uses of the one that it replaces.
    uses: Counter[Node] = Counter()

    def pushed(view: Node, value: Value, depth: int) -> Value:
        below = value.node
        can_pass = depth <= _DEEPEST_PUSH and below.op is ops.ELEMENTWISE and uses[below] <= 1
        if not can_pass or not _commutes(view, below):
            return _applied(view, value) if depth else Value(view)
        moved = {operand: pushed(view, operand, depth + 1) for operand in set(below.inputs)}
        return Value(below.replace(*map(moved.__getitem__, below.inputs)))

    def rule(old: Node, new: Node) -> list[Value] | None:
        node = pushed(new, new.inputs[0], 0).node if new.op.is_view else new
        uses[node] = max(uses.get(node, 0), old_uses[old])
        return None if node is new else node.results()

    return ir.rewrite(body, rule)
