"""Specs: the structure, dtypes and shapes of a dataset's elements."""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._runtime.core import leaves
from .._runtime.core.structure import LEAF, Layout, Structure, flatten, intern_layout

Shape = tuple[int | None, ...]
DType = np.dtype[Any]


def as_dtype(dtype: object) -> DType:
    """Converts anything that names a dtype. Every string dtype becomes `object`."""
    try:
        if dtype is None:
            raise TypeError
        resolved: DType = np.dtype(dtype)  # type: ignore[call-overload]
    except TypeError:
        raise TypeError(f"expected a NumPy dtype, or `bytes` for strings, got {dtype!r}") from None
    return leaves.STRING if resolved.kind in "OSUT" else resolved.newbyteorder("=")


def as_shape(shape: object) -> Shape:
    sizes: Any = shape if isinstance(shape, Iterable) else [shape]
    try:
        checked = tuple(None if size is None else operator.index(size) for size in sizes)
    except TypeError:
        raise TypeError(f"a shape holds integers and None, got {shape!r}") from None
    if any(size is not None and size < 0 for size in checked):
        raise ValueError(f"a shape cannot hold a negative size, got {shape!r}")
    return checked


@dataclass(frozen=True, init=False, repr=False)
class TensorSpec:
    """The shape and dtype of one leaf of an element.

    A size of None may differ from element to element. A shape of None is of unknown rank, as is
    any Python object that is not an array. The dtype of strings is `object`.

    >>> pipeline.TensorSpec((None, 3), np.uint8)
    TensorSpec(shape=(None, 3), dtype=uint8)
    """

    __module__ = "pipeline"

    shape: Shape | None
    dtype: DType

    def __init__(self, shape: object, dtype: object = np.float32, name: str | None = None) -> None:
        object.__setattr__(self, "shape", None if shape is None else as_shape(shape))
        object.__setattr__(self, "dtype", as_dtype(dtype))

    def __repr__(self) -> str:
        return f"TensorSpec(shape={self.shape}, dtype={self.dtype})"


def common_shape(shapes: Iterable[Shape]) -> Shape:
    """Merges shapes of one rank, with None for each size that differs."""
    return tuple(sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*shapes))


def shape_fits(shape: Shape, pattern: Shape | None) -> bool:
    return pattern is None or (
        len(shape) == len(pattern) and all(p is None or p == s for s, p in zip(shape, pattern))
    )


class Spec(NamedTuple):
    """A whole element: its structure, and a TensorSpec for each leaf."""

    structure: Structure
    leaves: tuple[TensorSpec, ...]

    @classmethod
    def from_signature(cls, signature: object) -> "Spec":
        structure, specs = flatten(signature)
        for path, spec in zip(structure.paths(), specs):
            if not isinstance(spec, TensorSpec):
                raise TypeError(f"output_signature{path} must be a TensorSpec, got {spec!r}")
        return cls(structure, tuple(specs))

    @classmethod
    def from_ranks(cls, layout: Layout, ranks: Iterable[int]) -> "Spec":
        specs = (
            TensorSpec(None if kind == leaves.OBJECT else (None,) * rank, dtype)
            for dtype, kind, rank in zip(layout.dtypes, layout.kinds, ranks)
        )
        return cls(layout.structure, tuple(specs))

    @classmethod
    def from_element(cls, element: object) -> "Spec":
        """Infers the structure, dtypes and ranks. Sizes are unknown, since elements may differ."""
        structure, values = flatten(element)
        arrays = map(leaves.as_array, values)
        specs = (
            TensorSpec(None, object) if a is None else TensorSpec((None,) * a.ndim, a.dtype)
            for a in arrays
        )
        return cls(structure, tuple(specs))

    @property
    def has_ranks(self) -> bool:
        return all(leaf.shape is not None for leaf in self.leaves)

    def varying_leaves(self) -> list[bool]:
        """For each leaf, whether its shape may differ from element to element."""
        return [leaf.shape is None or None in leaf.shape for leaf in self.leaves]

    def nested(self) -> Any:
        return self.structure.pack(self.leaves)

    def layout(self) -> Layout:
        kinds = (
            leaves.OBJECT if leaf.shape is None else leaves.kind_of(leaf.dtype)
            for leaf in self.leaves
        )
        dtypes = tuple(leaf.dtype for leaf in self.leaves)
        return intern_layout(self.structure, dtypes, bytes(kinds))

    def child(self, index: int) -> "Spec":
        return Spec.from_signature(self.nested()[index])

    def merged(self, other: "Spec", method: str) -> "Spec":
        """Returns the narrowest spec that covers both. Structures and dtypes must match."""
        if self.structure != other.structure:
            raise TypeError(
                f"{method} needs one structure, got {self.structure} and {other.structure}"
            )
        specs = []
        for path, a, b in zip(self.structure.paths(), self.leaves, other.leaves):
            if a.dtype != b.dtype:
                raise TypeError(
                    f"{method} needs one dtype for element{path}, got {a.dtype} and {b.dtype}"
                )
            ranked = a.shape is not None and b.shape is not None and len(a.shape) == len(b.shape)
            shape = common_shape([a.shape or (), b.shape or ()]) if ranked else None
            specs.append(TensorSpec(shape, a.dtype))
        return Spec(self.structure, tuple(specs))

    def with_axis(self, size: int | None) -> "Spec":
        specs = (
            TensorSpec(None if leaf.shape is None else (size, *leaf.shape), leaf.dtype)
            for leaf in self.leaves
        )
        return Spec(self.structure, tuple(specs))

    def without_axis(self) -> "Spec":
        specs = (
            TensorSpec(None if leaf.shape is None else leaf.shape[1:], leaf.dtype)
            for leaf in self.leaves
        )
        return Spec(self.structure, tuple(specs))


ONE_INT64 = Spec(LEAF, (TensorSpec((), np.int64),))


def joined(structure: Structure, parts: Sequence[Spec]) -> Spec:
    """Returns the spec of `structure` with each leaf replaced by one of `parts`."""
    return Spec(
        nest_structures(structure, [p.structure for p in parts]), sum((p.leaves for p in parts), ())
    )


def nest_structures(structure: Structure, parts: Sequence[Structure]) -> Structure:
    return flatten(structure.pack(part.pack([0] * part.width) for part in parts))[0]


def joined_layout(structure: Structure, *parts: Layout) -> Layout:
    whole = nest_structures(structure, [part.structure for part in parts])
    dtypes = sum((part.dtypes for part in parts), ())
    return intern_layout(whole, dtypes, b"".join(part.kinds for part in parts))


def child_layout(layout: Layout, index: int) -> Layout:
    children = layout.structure.children
    first = sum(child.width for child in children[:index])
    span = slice(first, first + children[index].width)
    return intern_layout(children[index], layout.dtypes[span], layout.kinds[span])


def tuple_of(count: int) -> Structure:
    return Structure(tuple, (LEAF,) * count)
