"""The functions, values and classes of Python and NumPy that traced code may use."""

import bisect
import builtins
import collections
import enum
import inspect
import itertools
import math
import operator
import re
import sys
from collections import namedtuple
from functools import cache, lru_cache, partial, reduce
from types import FunctionType, SimpleNamespace
from typing import Any

import numpy as np

from ..._runtime.core import leaves
from ..._runtime.core.guard_checks import on_class
from .state import is_traceable

_HEAP_TYPE = 1 << 9
_ATTRIBUTE_HOOKS = ("__class__", "__getattribute__")
ABSENT: Any = object()
CONTAINER_BASES = (dict, list, str, tuple)
#: Their methods are in Python, but pure.
_LIBRARY_ENUMS = (re.RegexFlag, np._CopyMode, type(inspect.Parameter.KEYWORD_ONLY))
CACHED_FUNCTION = type(cache(abs))
#: By module and name, since their modules need not be loaded. Each is written in C.
_IMMUTABLE_CLASSES = {
    ("decimal", "Decimal"),
    *(("datetime", name) for name in ("date", "datetime", "timedelta")),
    *(("torch", name) for name in ("device", "dtype", "finfo", "iinfo", "layout", "memory_format")),
}
_IMMUTABLE_TYPES = {
    *(bool, int, float, complex, str, bytes, range, type(None), type(...), type(NotImplemented)),
    *(np.finfo, np.iinfo, type(sys.version_info), type(sys.float_info)),
}
#: What `collections.namedtuple` defines, and what a class statement may add to that.
_NAMEDTUPLE_NAMES = {
    *vars(namedtuple("Sample", ())),
    *("__annotate_func__", "__annotations__", "__classdictcell__"),
    *("__firstlineno__", "__orig_bases__", "__static_attributes__", "_stored_as"),
}


def _named(module: object, names: str) -> set[object]:
    return {getattr(module, name) for name in names.split() if hasattr(module, name)}


#: These use their arguments only through operators and iteration, so they may be given proxies.
POLYMORPHIC = (
    _named(builtins, "abs dict divmod filter frozenset iter map next pow round slice")
    | _named(builtins, "enumerate reversed zip")
    | _named(
        operator,
        "abs add and_ eq floordiv ge getitem gt index invert itemgetter le lshift lt matmul mod "
        "mul ne neg not_ or_ pos pow rshift sub truediv truth xor",
    )
    | _named(
        itertools,
        "accumulate batched chain combinations combinations_with_replacement compress count cycle "
        "dropwhile filterfalse groupby islice pairwise permutations product repeat starmap "
        "takewhile tee zip_longest",
    )
    | _named(collections, "OrderedDict _count_elements defaultdict deque")
    | {bisect.bisect_left, bisect.bisect_right, math.prod, partial, reduce}
)

#: The functions in `on_constants` that can return their argument, or a view of it.
MAY_SHARE = _named(np, "array asarray") | {d.type for d in leaves.NUMERIC_DTYPES}


@cache
def on_constants() -> frozenset[object]:
    """The functions that are called directly when no argument depends on the data."""
    return frozenset(
        _named(builtins, "bin bool bytes chr complex float hex int oct ord")
        | {
            value
            for value in vars(math).values()
            if callable(value) and not isinstance(value, type)
        }
        | {dtype.type for dtype in leaves.NUMERIC_DTYPES}
        | {np.lib.array_utils.normalize_axis_index}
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


def class_attribute(kind: type, name: str, after: type | None = None) -> Any:
    """What the class or a base holds under `name`, or ABSENT. This runs none of the user's code."""
    return on_class(kind, name, ABSENT, after)


def is_immutable_class(kind: Any) -> bool:
    return type(kind) is type and (kind.__module__, kind.__name__) in _IMMUTABLE_CLASSES


@lru_cache(maxsize=256)
def _is_plain_enum(kind: Any) -> bool:
    """Whether its members hold only constants, and have none of the user's methods."""
    own = [base for base in kind.__mro__ if base.__module__ not in ("builtins", "enum")]
    stock = [value for base in kind.__mro__ if base not in own for value in vars(base).values()]
    methods = (
        value
        for base in own
        for name, value in vars(base).items()
        if hasattr(type(value), "__get__") and name not in kind._member_map_
        if not (name[0] == name[-1] == "_" and name[1] != "_")
        and name not in ("__dict__", "__weakref__")
    )
    fields = (value for member in kind._member_map_.values() for value in vars(member).values())
    parts = (part for field in fields for part in (field if type(field) is tuple else [field]))
    return all(
        any(getattr(method, "__func__", method) is getattr(s, "__func__", s) for s in stock)
        for method in methods
    ) and all(part is kind or type(part) in _IMMUTABLE_TYPES for part in parts)


def is_constant(candidate: object) -> bool:
    kind: Any = type(candidate)
    if type(kind) is type and kind in _IMMUTABLE_TYPES:
        return True
    if issubclass(kind, np.generic):
        return bool(kind.__module__ == "numpy") and not issubclass(kind, np.void)
    if type(kind) is enum.EnumType:
        return kind in _LIBRARY_ENUMS or _is_plain_enum(kind)
    if is_immutable_class(kind):
        return getattr(candidate, "tzinfo", None) is None
    return issubclass(kind, np.dtype)


def is_builtin_exception(candidate: object) -> bool:
    return (
        type(candidate) is type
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


def container_base(kind: type) -> type | None:
    """The one of `CONTAINER_BASES` that a class extends.

    A dict must be read in the usual way, since C code, as for `**`, may go past its methods.
    """
    base = next((each for each in kind.__mro__[1:] if id(each) in map(id, CONTAINER_BASES)), None)
    readers = ("__getitem__", "__iter__", "keys") if base is dict else ()
    return base if all(class_attribute(kind, n) is vars(dict)[n] for n in readers) else None


def is_plain_class(kind: type) -> bool:
    """Whether the class and its bases are pure Python, so that its fields and items are all its
    state. It may have a `__getattribute__` in Python."""
    known = object, SimpleNamespace, container_base(kind)
    return all(
        base.__flags__ & _HEAP_TYPE
        and "__class__" not in vars(base)
        and type(vars(base).get("__getattribute__", is_plain_class)) is FunctionType
        for base in kind.__mro__
        if not any(base is each for each in known)
    )
