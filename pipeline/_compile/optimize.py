"""Rewrites that save work and change no bit of the result."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from . import ir
from .ir import Form, Node, Tree, Value

_SIZE = Form(np.dtype(np.int64), ())
_DEEPEST_PUSH = 64


def optimize(tree: Tree, notes: list[str]) -> Tree:
    """Appends to `notes` what a person would want to know was done."""
    return _transpose_inputs(_decode_only_crops(tree, notes))


def _decodes_needed_whole(tree: Tree) -> set[Node]:
    whole: set[Node] = set()
    for path in ir.paths(tree):
        whole.update(value.node for value in path)
        cropped: set[Node] = set()
        for node in ir.in_order(path):
            for value in node.inputs if node.op is not ir.DIMENSION else ():
                # Two crops would each pay for the entropy decoding.
                if node.op is not ir.CROP or value.node in cropped:
                    whole.add(value.node)
                cropped.add(value.node)
    return whole


def _decode_only_crops(tree: Tree, notes: list[str]) -> Tree:
    whole = _decodes_needed_whole(tree)

    def rule(node: Node, inputs: tuple[Value, ...]) -> list[Value] | None:
        if node.op not in (ir.CROP, ir.DIMENSION) or node.inputs[0].node in whole:
            return None
        decode = inputs[0].node
        if decode.op is not ir.DECODE_IMAGE or len(decode.inputs) > 1:
            return None
        if node.op is ir.DIMENSION:
            size = ir.make(ir.IMAGE_SIZE, decode.inputs, decode.params, [_SIZE] * 3)
            return [Value(size, node.params[0])]
        if "decodes only the crop" not in notes:
            notes.append("decodes only the crop")
        return ir.make(decode.op, decode.inputs + inputs[1:], decode.params, node.forms).results()

    return ir.rewrite(tree, rule)


def _transposed(value: Value, axes: Sequence[int]) -> Value:
    """Broadcasts to the rank of `axes` first."""
    if not value.form.shape:
        return value
    if (array := value.array) is not None:
        padded = array.reshape((1,) * (len(axes) - array.ndim) + array.shape)
        return ir.constant(padded.transpose(axes))
    while len(value.form.shape) < len(axes):
        form = value.form._replace(shape=(1, *value.form.shape))
        value = Value(ir.make(ir.EXPAND, [value], [0], [form]))
    form = value.form._replace(shape=tuple(value.form.shape[axis] for axis in axes))
    return Value(ir.make(ir.TRANSPOSE, [value], axes, [form]))


def _transpose_inputs(tree: Tree) -> Tree:
    """Moves a transpose above elementwise work, which then writes its result in the final order."""
    uses: Counter[Node] = Counter()
    for path in ir.paths(tree):
        used = Counter(v.node for node in ir.in_order(path) for v in set(node.inputs))
        uses |= used + Counter(value.node for value in path)

    def pushed(old: Value, new: Value, axes: Sequence[int], depth: int) -> Value:
        node = new.node
        movable = node.op is old.node.op is ir.ELEMENTWISE and uses[old.node] == 1
        if not movable or len(new.form.shape) < len(axes) or depth > _DEEPEST_PUSH:
            return _transposed(new, axes)
        pairs = list(zip(old.node.inputs, node.inputs))
        moved = {pair: pushed(*pair, axes, depth + 1) for pair in set(pairs)}
        form = new.form._replace(shape=tuple(new.form.shape[axis] for axis in axes))
        return Value(ir.make(node.op, map(moved.__getitem__, pairs), node.params, [form]))

    def rule(node: Node, inputs: tuple[Value, ...]) -> list[Value] | None:
        if node.op is not ir.TRANSPOSE or inputs[0].node.op is not ir.ELEMENTWISE:
            return None
        return [pushed(node.inputs[0], inputs[0], node.params, 0)]

    return ir.rewrite(tree, rule)
