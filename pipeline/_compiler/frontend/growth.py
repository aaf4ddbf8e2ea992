"""Measures the variables of the code that is being traced."""

import sys
from collections import deque
from collections.abc import Iterable
from itertools import islice
from typing import Any

#: The walk is short, since a variable may hold a whole vocabulary.
_MOST_OBJECTS, _MOST_ITEMS = 128, 8
_SEQUENCES = (list, tuple, set, deque)
_SIZED = (*_SEQUENCES, dict, str, bytes, bytearray, int)


def _parts_of(value: Any) -> Iterable[Any]:
    kind = type(value)
    if kind is dict:
        return islice(reversed(value.values()), _MOST_ITEMS)
    if kind in _SEQUENCES:
        return islice(value, _MOST_ITEMS)
    # A proxy holds the fields of an object that the code made.
    return value._traced_holds if hasattr(kind, "_traced_holds") else ()


def bytes_held(variables: Iterable[Any]) -> int:
    """The size of the built-in values among these, and among the first objects that they reach."""
    waiting, total = deque(variables), 0
    for _ in range(len(waiting) + _MOST_OBJECTS):
        if not waiting:
            break
        value = waiting.popleft()
        total += sys.getsizeof(value) if type(value) in _SIZED else 0
        waiting.extend(_parts_of(value))
    return total
