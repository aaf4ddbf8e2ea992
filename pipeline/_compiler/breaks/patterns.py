"""The types of the values that a native segment takes from Python."""

from collections.abc import Iterator
from dataclasses import dataclass
from types import BuiltinMethodType, MethodType
from typing import Any, NamedTuple

import numpy as np

from ..._runtime.core import leaves
from ..._types.spec import DType, Shape, TensorSpec
from ..frontend import allowlist
from ..frontend.rules.weak import LARGEST
from ..frontend.tracer import ITEM_KINDS, LIST_KINDS, Kind

_MOST_LEAVES = 64
_DTYPES: dict[type, DType] = {
    **{kind: np.dtype(kind) for kind in (bool, int, float)},
    **dict.fromkeys((bytes, str), leaves.STRING),
}
_KINDS = {bool: Kind.WEAK, int: Kind.WEAK, float: Kind.WEAK, bytes: Kind.STRING, str: Kind.STR}


class Inputs(NamedTuple):
    """What matching finds in the values of one call."""

    #: Every container and leaf, each before its parts.
    nodes: list[Any]
    leaves: list[Any]


def _is_held_exactly(value: Any) -> bool:
    if type(value) is int:
        return -LARGEST <= value <= LARGEST
    if type(value) is not str or value.isascii():
        return True
    try:
        value.encode()
    except UnicodeEncodeError:
        return False
    return True


def _layout_of(array: Any) -> tuple[bool, bool, bool]:
    flags = array.flags
    is_packed = flags.c_contiguous
    return flags.writeable, is_packed, not is_packed and min(array.strides) < 0


_PLAIN_LAYOUT = True, True, False


@dataclass(frozen=True, slots=True)
class Leaf:
    """A value that a program takes. The program itself checks the shape."""

    kind: Kind
    #: Its exact type, or for a list that of its items.
    type: type
    dtype: DType
    shape: Shape = ()
    #: Of an array: whether it is writable, is C-contiguous, and has a negative stride.
    layout: tuple[bool, bool, bool] = _PLAIN_LAYOUT

    def match(self, value: Any, found: Inputs) -> bool:
        found.nodes.append(value)
        found.leaves.append(value)
        if self.kind is Kind.ARRAY:
            is_alike = type(value) is np.ndarray and value.dtype == self.dtype
            return is_alike and _layout_of(value) == self.layout
        if self.kind not in ITEM_KINDS:
            return type(value) is self.type and _is_held_exactly(value)
        if type(value) is not list or set(map(type, value)) != {self.type}:
            return False
        extremes = (min(value), max(value)) if self.type is int else value
        return self.type not in (int, str) or all(map(_is_held_exactly, extremes))


@dataclass(frozen=True, slots=True)
class Container:
    type: type
    keys: tuple[Any, ...] | None
    parts: tuple["Pattern", ...]

    def match(self, value: Any, found: Inputs) -> bool:
        found.nodes.append(value)
        if type(value) is not self.type or len(value) != len(self.parts):
            return False
        if self.keys is not None:
            if not all(type(a) is type(b) and a == b for a, b in zip(value, self.keys)):
                return False
            value = value.values()
        for part, item in zip(self.parts, value):  # noqa: SIM110 - it is faster
            if not part.match(item, found):
                return False
        return True


@dataclass(frozen=True, slots=True, eq=False)
class Same:
    """A value that is the same in every call, and so a constant of the trace."""

    value: Any

    def match(self, value: Any, found: Inputs) -> bool:
        found.nodes.append(value)
        if value is self.value:
            return True
        is_method = type(value) in (MethodType, BuiltinMethodType)
        return is_method and type(value) is type(self.value) and bool(value == self.value)


Pattern = Leaf | Container | Same


def walk(pattern: Pattern) -> Iterator[Pattern]:
    """In the order of `Inputs.nodes`."""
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
    return Leaf(Kind.ARRAY, kind, value.dtype, shape, _layout_of(value)) if is_held else None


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
