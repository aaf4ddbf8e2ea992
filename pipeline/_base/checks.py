"""Checks on arguments, made when a dataset is built. Each error quotes the value."""

import math
import numbers
import operator
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from .secrets import redacted

AUTOTUNE = -1
INFINITE_CARDINALITY = -1
UNKNOWN_CARDINALITY = -2
_LARGEST = 2**63 - 1
#: Each parallel call of a Python stage is a thread.
MAX_PARALLEL_CALLS = 4096


def integer(
    name: str, value: Any, *, at_least: int = -_LARGEST - 1, at_most: int = _LARGEST
) -> int:
    try:
        if isinstance(value, bool | np.bool_):
            raise TypeError
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, got {value!r}") from None
    if number < at_least:
        raise ValueError(f"{name} must be at least {at_least}, got {number}")
    if number > at_most:
        raise ValueError(f"{name} must be at most {at_most}, got {number}")
    return number


def optional_integer(name: str, value: Any, **bounds: int) -> int | None:
    return None if value is None else integer(name, value, **bounds)


def seed(value: Any) -> int | None:
    return optional_integer("seed", value, at_most=2**64 - 1)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | int | np.bool_ | np.integer) or value not in (0, 1):
        raise TypeError(f"{name} must be True or False, got {value!r}")
    return bool(value)


def optional_flag(name: str, value: Any) -> bool | None:
    return None if value is None else flag(name, value)


def function(name: str, value: Any) -> Callable[..., Any]:
    if not callable(value):
        raise TypeError(f"{name} must be callable, got {value!r}")
    return value  # type: ignore[no-any-return]


def parallelism(name: str, value: Any) -> int | None:
    count = optional_integer(name, value, at_most=MAX_PARALLEL_CALLS)
    if count is not None and count < 1 and count != AUTOTUNE:
        raise ValueError(f"{name} must be positive or AUTOTUNE, got {count}")
    return count


def choice(name: str, value: Any, choices: Iterable[Any]) -> Any:
    choices = list(choices)
    if not any(type(value) is type(known) and value == known for known in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}")
    return value


def paths(name: str, value: Any) -> list[str]:
    """Accepts one path or any collection of paths."""
    if isinstance(value, np.ndarray):
        value = value.ravel().tolist()
    single = isinstance(value, str | bytes | os.PathLike) or not isinstance(value, Iterable)
    try:
        return [os.fsdecode(path) for path in ([value] if single else value)]
    except TypeError:
        shown = redacted(repr(value))
        raise TypeError(f"{name} must be a path or a list of paths, got {shown:.200}") from None


def path(name: str, value: Any) -> str:
    if not isinstance(value, str | bytes | os.PathLike):
        raise TypeError(f"{name} must be a path, got {redacted(repr(value))}")
    return os.fsdecode(value)


def storage_options(value: Any) -> dict[str, Any] | None:
    # It may hold secrets, so only its type is quoted.
    if not isinstance(value, Mapping | None):
        raise TypeError(f"storage_options must be a dict, got a {type(value).__name__}")
    return None if value is None else dict(value)


def shard(value: Any) -> tuple[int, int]:
    """Returns `(index, count)`. None means the whole dataset."""
    if value is not None and (not isinstance(value, tuple | list) or len(value) != 2):
        raise TypeError(f"shard must be (index, count), got {value!r}")
    index, count = value or (0, 1)
    count = integer("shard's count", count, at_least=1)
    return integer("shard's index", index, at_least=0, at_most=count - 1), count


def names(name: str, values: Any) -> list[str] | None:
    if values is None:
        return None
    listed = list(values) if np.iterable(values) and not isinstance(values, str | bytes) else []
    if not listed or not all(isinstance(value, str) for value in listed):
        raise TypeError(f"{name} must be a list of strings that is not empty, got {values!r:.200}")
    if len(set(listed)) < len(listed):
        raise ValueError(f"{name} has an entry twice: {values!r:.200}")
    return list(map(str, listed))


def limit(name: str, value: Any) -> int:
    return integer(name, value, at_least=0, at_most=2**46)


def integers(name: str, values: Any, *, at_least: int, at_most: int = _LARGEST) -> list[int]:
    if not np.iterable(values):
        raise TypeError(f"{name} must be a list of integers, got {values!r}")
    return [integer(name, value, at_least=at_least, at_most=at_most) for value in values]


def shares(name: str, values: Any) -> list[float]:
    """Accepts weights that are not negative, and not all zero."""
    try:
        numbers = [float(value) for value in values]
    except (TypeError, ValueError):
        raise TypeError(f"{name} must be a list of numbers, got {values!r}") from None
    if not all(0 <= number < np.inf for number in numbers) or not any(numbers):
        raise ValueError(f"{name} must be finite, not negative, and not all zero; got {values!r}")
    return numbers


def seconds(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float | np.integer | np.floating):
        raise TypeError(f"{name} must be a number of seconds, got {value!r}")
    if not 0 <= value < 1e6:
        raise ValueError(f"{name} must be from 0 to a million seconds, got {value!r}")
    return float(value)


def positive(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, got {value!r:.100}")
    if not 0 < float(value) < math.inf:
        raise ValueError(f"{name} must be positive and finite, got {value!r}")
    return float(value)
