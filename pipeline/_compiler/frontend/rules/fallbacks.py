"""The conditions under which a row stays native, whatever the function goes on to use."""

import numpy as np

from ... import ir
from ...ir import Value, ops
from ..state import FALSE, TRUE, Path, this_path, tracing_path
from .loops import compute


# It runs on no path, since what it computes may belong to one that has ended.
@tracing_path(None)
def both(first: Value, second: Value) -> Value:
    if first == TRUE or second == FALSE:
        return second
    return first if second == TRUE or first == FALSE else compute(np.logical_and, first, second)


def evaluated(value: Value) -> Value:
    return Value(ir.make(ops.EVALUATED, (value,), {}))


def evaluate_fallible(path: Path) -> None:
    """Has rows compute what was done in a `try`, even if it is not used, since it may raise."""
    read = {value.node for result in path.fallible for value in result.node.inputs}
    for result in dict.fromkeys(each for each in path.fallible if each.node not in read):
        path.stays_native = both(path.stays_native, evaluated(result))
    path.fallible.clear()


def leave_unless(condition: Value) -> None:
    """Leaves to Python the rows in which it is false, whatever the function goes on to use."""
    path = this_path()
    path.stays_native = both(path.stays_native, condition)
