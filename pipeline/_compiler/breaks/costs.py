"""Estimates, in microseconds for each row, whether a native segment is faster than Python.

They use no clock and no row's sizes, so that a function breaks at the same places in every run.
"""

import math

from .. import ir
from ..frontend.trace import Traced
from ..ir import Node, ops
from ..ir.graph import CONSTANT, INPUT

_CALL, _EACH_VALUE = 2.5, 0.5
#: What a step saves by not going through Python.
_VIEW, _UFUNC, _FUNCTION, _WHOLE_STAGE = 0.1, 1.0, 3.0, 30.0
#: Steps on an array as large as this, or with as many axes as an image, also gain from fusion.
_LARGE_SIZE, _LARGE_RANK, _LARGE_FACTOR = 4096, 3, 4


def _is_large(shape: tuple[int | None, ...]) -> bool:
    if None in shape:
        return len(shape) >= _LARGE_RANK
    return math.prod(filter(None, shape)) >= _LARGE_SIZE


def _saving(node: Node) -> float:
    op, shapes = node.op, [t.shape for t in node.types] + [value.shape for value in node.inputs]
    if op in (ops.DECODE_IMAGE, ops.PARSE_EXAMPLE) or op.effect is ir.Effect.READS_FILES:
        return _WHOLE_STAGE
    if (
        op in (INPUT, CONSTANT, ops.DIMENSION, ops.EVALUATED)
        or "callback" in node.attrs
        or not any(shapes)
    ):
        return 0
    if op.is_view:
        return _VIEW
    saving = _UFUNC if op is ops.ELEMENTWISE else _FUNCTION
    return saving * _LARGE_FACTOR if any(map(_is_large, shapes)) else saving


def pays(traced: Traced, guard_cost: float) -> bool:
    values = len(traced.graph.inputs) + traced.structure.width
    saving = sum(map(_saving, ir.nodes_of(traced.graph.body)))
    return saving > _CALL + _EACH_VALUE * values + guard_cost
