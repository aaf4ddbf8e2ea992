"""Finds the types of a pure function's results, by calling it on made-up arguments."""

import math
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from ...._runtime.core import leaves
from ...._runtime.core.row_callback import TARGET, Placeholder
from .. import allowlist
from ..state import Untraceable

#: An array of up to this many values may hold sizes or factors.
_MOST_SIZES = 8


class Sizes(Enum):
    """What decides the sizes of a function's results, and so how far samples can be trusted."""

    #: The arguments' shapes and numbers. A size that depends on one changes whenever that does.
    PROPORTIONAL = "proportional"
    #: The same, but a size may be the least or the greatest of several, which samples can miss.
    BOUNDED = "bounded"
    #: The values in an array.
    OF_THE_DATA = "of the data"


class _Trial(NamedTuple):
    #: Of an unknown axis. 0 borrows the size of that axis in another argument.
    size: int
    integer: int
    real: float


# Odd numbers suit filters' sizes, and 0 to 2 suit flags. Large and small sizes reveal limits.
_TRIALS = (
    _Trial(67, 3, 0.4),
    _Trial(40, 5, 1.7),
    _Trial(3, 1, 0.7),
    _Trial(150, 2, 0.15),
    _Trial(16, 0, 0.6),
)
_LAST_RESORT = _Trial(0, 3, 0.4)


def map_leaves(convert: Callable[[Any], Any], value: Any) -> Any:
    """Converts the leaves of nested tuples, lists and dicts."""
    if type(value) is dict:
        return {key: map_leaves(convert, item) for key, item in value.items()}
    if type(value) is list:
        return [map_leaves(convert, item) for item in value]
    if type(value) is tuple or allowlist.is_plain_namedtuple(type(value)):
        return tuple.__new__(type(value), [map_leaves(convert, item) for item in value])
    return convert(value)


def leaves_of(value: Any) -> list[Any]:
    found: list[Any] = []
    map_leaves(found.append, value)
    return found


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
    if dtype.kind in "biumM":
        cycle = np.arange(7) + trial.integer + 1
        values = cycle % 3 > 0 if dtype.kind == "b" else cycle.astype(dtype)
        return np.tile(values, count // 7 + 1)[:count].reshape(shape)
    ramp = np.linspace(0.3, 1, count).reshape(shape) * trial.real  # ascending, as knots must be
    if len(shape) >= 2 and shape[-1] == shape[-2]:  # positive definite
        ramp = ramp / (2 * shape[-1] + 1) + np.eye(shape[-1])
    return ramp.astype(dtype)


def _sample(operand: Placeholder, trial: _Trial, others: Sequence[Placeholder]) -> Any:
    if operand.dtype.hasobject:
        text = " a sample" * trial.integer
        return text if operand.kind is str else text.encode()
    if operand.kind is np.ndarray:
        shape = [_size(operand, axis, trial, others) for axis in range(len(operand.shape))]
        return np.asarray(_array(shape, operand.dtype, trial))
    # Later numbers are larger, as the ends of a range must be.
    real = trial.real * (1 + others.index(operand) / (4 * len(others)))
    number = np.array(real if operand.dtype.kind in "fc" else trial.integer, operand.dtype)[()]
    return (
        number if isinstance(number, operand.kind) and operand.kind is not float else number.item()
    )


def _as_array(result: Any, name: str) -> Any:
    is_number = type(result) in (np.ndarray, bool, int, float) or isinstance(result, np.generic)
    if not is_number or (array := np.asarray(result)).dtype.kind not in "biufcmM":
        raise Untraceable(f"`{name}` gives a {type(result).__name__} that is not numbers")
    if not array.flags.writeable or not array.dtype.isnative or array.ndim > leaves.MAX_RANK:
        raise Untraceable(f"`{name}` may give a view of its argument; pass it what it will copy")
    return array


class Outcome:
    """What one call gave: its result, with `TARGET` for the array that it was to write to."""

    def __init__(self, name: str, result: Any, target: Any) -> None:
        self.target = target
        self.result = map_leaves(lambda x: TARGET if x is target is not None else x, result)
        new = (leaf for leaf in leaves_of(self.result) if leaf is not None and leaf is not TARGET)
        self.arrays = [_as_array(leaf, name) for leaf in new]
        for number, array in enumerate(self.arrays):
            if any(np.may_share_memory(array, other) for other in (target, *self.arrays[:number])):
                raise Untraceable(f"the results of `{name}` may share memory")

    def signature(self) -> str:
        types = [(array.dtype, array.ndim) for array in self.arrays]
        return repr((map_leaves(type, self.result), types))

    def template(self, alike: Sequence["Outcome"] = (), *, fixes_sizes: bool = True) -> Any:
        """With `fixes_sizes`, a size is fixed if the outcomes in `alike` agree with this one."""
        first = int(self.target is not None)
        columns = enumerate(zip(*(outcome.arrays for outcome in (self, *alike))), first)

        def placeholder(leaf: Any) -> Any:
            if leaf is None or leaf is TARGET:
                return leaf
            index, arrays = next(columns)
            by_axis = zip(*(array.shape for array in arrays))
            shape = tuple(s[0] if fixes_sizes and len(set(s)) == 1 else None for s in by_axis)
            return Placeholder(index, type(leaf), arrays[0].dtype, shape, _order_of(arrays))

        return map_leaves(placeholder, self.result)


def _order_of(arrays: Sequence[Any]) -> int:
    if any(min(array.strides, default=0) < 0 for array in arrays):
        return -1
    return all(array.flags.c_contiguous for array in arrays)


Run = Callable[[list[Any]], Outcome]


def _outcomes(
    run: Run, operands: Sequence[Placeholder], trials: Iterable[_Trial], errors: list[str]
) -> Iterator[Outcome]:
    for trial in trials:
        try:
            with warnings.catch_warnings(action="ignore"):  # each row gives its own
                outcome = run([_sample(operand, trial, operands) for operand in operands])
        except Exception as error:
            errors.append(f"{type(error).__name__}: {' '.join(str(error).split()):.200}")
        else:
            yield outcome


def infer(run: Run, name: str, operands: Sequence[Placeholder], sizes: Sizes) -> Any:
    """The template of the result. `run` takes a value for each of the operands, which vary."""
    deciding = [x for x in operands if math.prod(size or 0 for size in x.shape) <= _MOST_SIZES]
    is_bounded = any(None in x.shape or x.dtype.kind not in "fc" for x in deciding)
    fixes_sizes = sizes is Sizes.PROPORTIONAL or (sizes is Sizes.BOUNDED and not is_bounded)
    errors: list[str] = []
    found = []
    for outcome in _outcomes(run, operands, _TRIALS, errors):
        found.append(outcome)
        if not deciding:
            break
    found = found or list(_outcomes(run, operands, [_LAST_RESORT], errors))
    if not found:
        raise Untraceable(f"`{name}` failed on a sample of its arguments, with {errors[0]}")
    usual = Counter(outcome.signature() for outcome in found).most_common(1)[0][0]
    first, *alike = (outcome for outcome in found if outcome.signature() == usual)
    return first.template(alike, fixes_sizes=fixes_sizes and bool(alike or not deciding))
