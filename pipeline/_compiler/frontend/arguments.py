"""Checks of ops' arguments, which may be traced."""

from typing import Any

import numpy as np

from ..._base import checks
from .rules.integers import as_index
from .rules.loops import compute, require, require_within
from .tracer import Tracer, kind_of, shape_of, value_of, wrap

_LARGEST = 2**63 - 1


def integer_argument(name: str, value: Any, minus: int = 0) -> Any:
    """A Python int, or a traced int64."""
    if isinstance(value, Tracer):
        index = as_index(value)
        return wrap(compute(np.subtract, index, minus) if minus else index)
    return checks.integer(name, value, at_most=_LARGEST + minus) - minus


def bounded(name: str, value: Any, low: int, high: int = _LARGEST) -> Any:
    """Checks the range of a result of `integer_argument`."""
    high = min(high, _LARGEST)
    if isinstance(value, Tracer):
        return wrap(require_within(value_of(value), low, high))
    return checks.integer(name, value, at_least=low, at_most=high)


def integer_within(name: str, value: Any, low: int, high: int = _LARGEST) -> Any:
    return bounded(name, integer_argument(name, value), low, high)


def checked(value: Any, holds: Any, problem: str) -> Any:
    """Returns `value`, or raises ValueError unless `holds`. If traced, Python reruns those rows."""
    if isinstance(holds, Tracer):
        return wrap(require(value_of(value), value_of(holds)), kind_of(value))
    if not holds:
        raise ValueError(problem)
    return value


def shape_argument(name: str, shape: Any, *, at_least: int = 0) -> list[Any]:
    """Each size, as a Python int or a traced int64."""
    listed = list(shape) if isinstance(shape, tuple | list) or shape_of(shape) else [shape]
    return [integer_within(name, size, at_least) for size in listed]
