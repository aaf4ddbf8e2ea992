"""Made-up arguments, on which a pure function is called to find the types of its results."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...._runtime.core.row_callback import Placeholder

#: An array of up to this many values may hold sizes or factors.
_MOST_SIZES = 8


class _Trial(NamedTuple):
    #: Of an unknown axis. 0 borrows the size of that axis in another argument.
    size: int
    integer: int
    real: float


# Odd numbers suit filters' sizes, and 0 to 2 suit flags. Large and small sizes reveal limits.
_TRIALS = (
    _Trial(67, 3, 0.4),
    _Trial(40, 5, 1.7),
    _Trial(3, 1, 0.8),
    _Trial(300, 2, 0.15),
    _Trial(16, 0, 0.6),
)
_LAST_RESORT = _Trial(0, 3, 0.4)


def _size(operand: Placeholder, axis: int, trial: _Trial, others: Sequence[Placeholder]) -> int:
    rank = len(operand.shape)
    if (known := operand.shape[axis]) is not None:
        return known
    if not trial.size:
        sizes = (other.shape[axis] for other in others if len(other.shape) == rank)
        return next(filter(None, sizes), 2)
    if rank > 2 and axis == rank - 1:  # probably channels
        return 4 if trial is _TRIALS[2] else 3
    return trial.size if rank < 4 else min(trial.size, 9 + trial.integer)


def _array(shape: list[int], dtype: np.dtype[Any], trial: _Trial) -> Any:
    count = math.prod(shape)
    if dtype.kind in "biu":
        values = np.resize(np.arange(7) + trial.integer + 1, shape)
        return values % 3 > 0 if dtype.kind == "b" else values.astype(dtype)
    ramp = np.linspace(0.3, 1, count).reshape(shape) * trial.real  # ascending, as knots must be
    if len(shape) >= 2 and shape[-1] == shape[-2]:  # positive definite
        ramp = ramp / (2 * shape[-1] + 1) + np.eye(shape[-1])
    return np.asarray(ramp, dtype)


def _sample(operand: Placeholder, trial: _Trial, others: Sequence[Placeholder]) -> Any:
    if operand.kind is bytes:
        return b" a sample" * trial.integer
    if operand.kind is not np.ndarray:
        return operand.kind(trial.real if operand.dtype.kind in "fc" else trial.integer)
    shape = [_size(operand, axis, trial, others) for axis in range(len(operand.shape))]
    array = np.asarray(_array(shape, operand.dtype, trial))
    array.flags.writeable = False
    return array


def may_change_sizes(operands: Sequence[Placeholder]) -> bool:
    """Whether rows may differ in a way that changes the size of a result."""
    sizes = (math.prod(size or 0 for size in operand.shape) for operand in operands)
    return any(size <= _MOST_SIZES for size in sizes)


def usual_samples(operands: Sequence[Placeholder]) -> Iterator[list[Any]]:
    return ([_sample(each, trial, operands) for each in operands] for trial in _TRIALS)


def matching_sample(operands: Sequence[Placeholder]) -> list[Any]:
    """For a function whose arguments must agree in size."""
    return [_sample(each, _LAST_RESORT, operands) for each in operands]
