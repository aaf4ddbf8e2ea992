"""Recognises the views that only reverse axes."""

import numpy as np

from ..._runtime.core.program import HAS_STEP
from .. import ir
from ..ir import Node, Value, ops


def flips_of(view: Node) -> dict[int, Value] | None:
    """The condition for each axis that it flips. None if it does anything else."""
    if view.op is ops.FLIP_IF:
        return {view.attrs["axis"]: view.inputs[1]}
    codes, steps = view.attrs["codes"], {step.constant_int() for step in view.inputs[1:]}
    if set(codes) - {0, HAS_STEP} or steps != {-1}:
        return None
    return {axis: ir.constant(np.array(True)) for axis, code in enumerate(codes) if code}
