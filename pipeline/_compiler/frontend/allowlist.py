"""The functions, values and classes of Python and NumPy that traced code may use."""

import builtins
import math
import operator
from collections import namedtuple
from functools import cache, partial
from types import FunctionType, SimpleNamespace

import numpy as np

from ..._runtime.core import leaves
from .state import is_traceable

_HEAP_TYPE = 1 << 9
_ATTRIBUTE_HOOKS = ("__class__", "__getattr__", "__getattribute__")
#: What `collections.namedtuple` defines, and what a class statement may add to that.
_NAMEDTUPLE_NAMES = {
    *vars(namedtuple("Sample", ())),
    *("__annotate_func__", "__annotations__", "__classdictcell__"),
    *("__firstlineno__", "__orig_bases__", "__static_attributes__", "_stored_as"),
}


def _named(module: object, names: str) -> set[object]:
    return {getattr(module, name) for name in names.split() if hasattr(module, name)}


#: These use their arguments only through operators and iteration, so they may be given proxies.
POLYMORPHIC = _named(
    builtins,
    "abs all any dict divmod enumerate filter list map pow range reversed round slice "
    "sorted tuple zip",
) | _named(
    operator,
    "add and_ eq floordiv ge getitem gt invert le lt mod mul ne neg not_ or_ sub truediv xor",
) | {math.prod, partial}  # fmt: skip

#: The functions in `on_constants` that can return their argument, or a view of it.
MAY_SHARE = _named(np, "array asarray") | {d.type for d in leaves.NUMERIC_DTYPES}


@cache
def on_constants() -> frozenset[object]:
    """The functions that are called directly when no argument depends on the data."""
    return frozenset(
        _named(builtins, "bool bytes chr float frozenset int len ord set str")
        | {
            value
            for value in vars(math).values()
            if callable(value) and not isinstance(value, type)
        }
        | {dtype.type for dtype in leaves.NUMERIC_DTYPES}
        # Not `cumsum`, which in NumPy 2.0 writes to an `out` that is read-only.
        | _named(
            np,
            "arange array asarray can_cast concatenate deg2rad diag dot dtype "
            "eye finfo full hamming hanning hstack identity iinfo indices issubdtype linspace "
            "logspace max mean meshgrid min ones outer prod promote_types repeat result_type stack "
            "std sum tile tri tril triu vstack zeros",
        )
    )


def is_numpy_ufunc(candidate: object) -> bool:
    """False for a ufunc from `np.frompyfunc`, which calls Python."""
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


def is_plain_namedtuple(kind: type) -> bool:
    fields = vars(kind).get("_fields", ())
    return (
        kind.__bases__ == (tuple,)
        and "_fields" in vars(kind)
        and set(vars(kind)) <= _NAMEDTUPLE_NAMES.union(fields)
        and kind.__new__.__globals__["__name__"].startswith("namedtuple_")
    )


def watches_attributes(kind: type) -> bool:
    """Whether the class hooks attribute access, so that even `isinstance` would run its code."""
    if is_traceable(kind):
        return False
    bases = (vars(base) for base in kind.__mro__ if base.__flags__ & _HEAP_TYPE)
    hooks = (own[name] for own in bases for name in _ATTRIBUTE_HOOKS if name in own)
    return any(isinstance(hook, FunctionType | property) for hook in hooks)


def is_plain_class(kind: type) -> bool:
    """Whether the class and its bases are pure Python, so that its fields are all its state."""
    bases = [base for base in kind.__mro__ if base not in (object, SimpleNamespace)]
    return all(
        base.__flags__ & _HEAP_TYPE and vars(base).keys().isdisjoint(_ATTRIBUTE_HOOKS)
        for base in bases
    )
