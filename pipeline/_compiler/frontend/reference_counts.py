"""Tells whether `items += more` may give a new list, where Python would change `items` itself.

A real list cannot take on a length that depends on the data. Giving a new one in its place is the
same only if nothing else refers to it.
"""

import sys
from types import FrameType

from . import bytecode


class _Counter:
    def __radd__(self, items: object) -> int:
        return sys.getrefcount(items)


def _references_to_an_unshared_list() -> int:
    """As `__radd__` counts them, which varies with the version of Python."""
    variable, holder = [], [[]]  # type: ignore[var-annotated]
    variable += _Counter()  # type: ignore[arg-type]
    holder[0] += _Counter()  # type: ignore[arg-type]
    return min(variable, holder[0])  # type: ignore[return-value]


_UNSHARED = _references_to_an_unshared_list()


def is_replaceable(references: int, caller: FrameType) -> bool:
    """`references` is the count of a real list, taken in the reflected operator that it met."""
    return references <= _UNSHARED or bytecode.is_plain_operator(caller.f_code, caller.f_lasti)
