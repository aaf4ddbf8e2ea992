"""Describes the types of the values that a native segment takes from Python."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..._runtime.core import leaves
from ..._runtime.core.patterns import Container, Leaf, Pattern, Same, layout_of
from ..._types.spec import DType, TensorSpec
from ..frontend import allowlist
from ..frontend.tracer import LIST_KINDS, Kind

_MOST_LEAVES = 64
_DTYPES: dict[type, DType] = {
    **{kind: np.dtype(kind) for kind in (bool, int, float)},
    **dict.fromkeys((bytes, str), leaves.STRING),
}
_KINDS = {bool: Kind.WEAK, int: Kind.WEAK, float: Kind.WEAK, bytes: Kind.STRING, str: Kind.STR}


def walk(pattern: Pattern) -> Iterator[Pattern]:
    """Each container comes before its parts."""
    yield pattern
    for part in pattern.parts if isinstance(pattern, Container) else ():
        yield from walk(part)


def leaf_of_spec(spec: TensorSpec) -> Leaf:
    """For a leaf of an element, as a Python map receives it."""
    if spec.shape:
        return Leaf(Kind.ARRAY, np.ndarray, spec.dtype, spec.shape)
    if spec.dtype.hasobject:
        return Leaf(Kind.STRING, bytes, spec.dtype)
    return Leaf(Kind.SCALAR, spec.dtype.type, spec.dtype)


def is_container(value: object) -> bool:
    kind = type(value)
    if kind is dict:
        return all(type(key) in (str, bytes, int) for key in value)  # type: ignore[attr-defined]
    return kind in (tuple, list) or (
        issubclass(kind, tuple) and allowlist.is_plain_namedtuple(kind)
    )


def is_singleton(value: object) -> bool:
    return value is None or value is ... or issubclass(type(value), np.dtype)


def _leaf_of(value: Any) -> Leaf | None:
    kind = type(value)
    if kind in _KINDS:
        return Leaf(_KINDS[kind], kind, _DTYPES[kind])
    if kind is list and value and (item := type(value[0])) in _KINDS:
        is_uniform = all(type(each) is item for each in value)
        return Leaf(LIST_KINDS[_KINDS[item]], item, _DTYPES[item], (None,)) if is_uniform else None
    if kind is not np.ndarray and not (issubclass(kind, np.generic) and kind.__module__ == "numpy"):
        return None
    if value.dtype.kind not in "biufcmM" or not value.dtype.isnative:
        return None
    if kind is not np.ndarray:
        return Leaf(Kind.SCALAR, kind, value.dtype)
    shape = (None,) * value.ndim
    is_held = value.ndim <= leaves.MAX_RANK
    return Leaf(Kind.ARRAY, kind, value.dtype, shape, layout_of(value)) if is_held else None


def pattern_of(value: Any, depth: int = 4) -> Pattern | None:
    """What values like this one have in common. None if a program cannot take it."""
    if type(value) is Leaf:
        return value
    if is_singleton(value):
        return Same(value)
    if (leaf := _leaf_of(value)) is not None:
        return leaf
    if not depth or not is_container(value) or len(value) > _MOST_LEAVES:
        return None
    keys, items = (tuple(value), value.values()) if type(value) is dict else (None, value)
    parts = tuple(filter(None, (pattern_of(item, depth - 1) for item in items)))
    return Container(type(value), keys, parts) if len(parts) == len(value) else None
