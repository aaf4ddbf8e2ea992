"""The functions from elsewhere that are known to be pure."""

import builtins
import math
import operator
from functools import cache, partial

import numpy as np

from .._runtime import leaves


def _named(module: object, names: str) -> set[object]:
    return {getattr(module, name) for name in names.split() if hasattr(module, name)}


#: They reach their arguments only through operators and iteration, so guards stay in force.
POLYMORPHIC = _named(
    builtins,
    "abs all any dict divmod enumerate filter list map pow range reversed round slice "
    "sorted tuple zip",
) | _named(
    operator,
    "add and_ eq floordiv ge getitem gt invert le lt mod mul ne neg not_ or_ sub truediv xor",
) | {math.prod, partial}  # fmt: skip

#: Of those below, the ones that can return their argument, or a view of it.
MAY_SHARE = _named(np, "array asarray broadcast_to") | {d.type for d in leaves.NUMERIC_DTYPES}


@cache
def on_constants() -> frozenset[object]:
    """They may be run for real when no argument depends on the data."""
    return frozenset(
        _named(builtins, "bool bytes chr float frozenset int len ord set str")
        | {
            value
            for value in vars(math).values()
            if callable(value) and not isinstance(value, type)
        }
        | {dtype.type for dtype in leaves.NUMERIC_DTYPES}
        | _named(
            np,
            "arange array asarray broadcast_to can_cast concatenate cumsum deg2rad diag dot dtype "
            "eye finfo full hamming hanning hstack identity iinfo indices issubdtype linspace "
            "logspace max mean meshgrid min ones outer prod promote_types repeat result_type stack "
            "std sum tile tri tril triu vstack zeros",
        )
    )


def is_numpy_ufunc(candidate: object) -> bool:
    """Not one from `np.frompyfunc`, which calls Python."""
    return isinstance(candidate, np.ufunc) and getattr(np, candidate.__name__, None) is candidate


def is_constant(candidate: object) -> bool:
    if isinstance(candidate, np.generic):
        return type(candidate).__module__ == "numpy" and not isinstance(candidate, np.void)
    immutable = (bool, int, float, complex, str, bytes, range, type(None), type(...))
    return type(candidate) in (*immutable, np.finfo, np.iinfo) or isinstance(candidate, np.dtype)


def is_builtin_exception(candidate: object) -> bool:
    return (
        isinstance(candidate, type)
        and issubclass(candidate, Exception)
        and getattr(builtins, candidate.__name__, None) is candidate
    )
