"""The shapes and values that `padded_batch` and bucketing pad to."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._runtime.core import leaves
from ..._runtime.core.structure import Structure
from ..._types.spec import DType, Shape, Spec, TensorSpec, as_shape
from ..fingerprint import digest_value


def _per_leaf(structure: Structure, value: Any, name: str, *, spreads: bool) -> list[Any]:
    """None stands for every leaf under it, and so does any one value if `spreads` is set."""
    nested = isinstance(value, Mapping | tuple | list)
    if structure.container is None or value is None or (spreads and not nested):
        return [value] * structure.width
    steps: Any = range(len(structure.children)) if structure.keys is None else structure.keys
    keyed = isinstance(value, Mapping)
    if keyed and structure.keys is not None:
        value = dict.fromkeys(steps) | dict(value)
    if (
        not nested
        or keyed != (structure.keys is not None)
        or set(value if keyed else range(len(value))) != set(steps)
    ):
        raise TypeError(f"{name} must be nested as the elements are, {structure}; got {value!r}")
    pairs = zip(steps, structure.children)
    return [
        x for step, child in pairs for x in _per_leaf(child, value[step], name, spreads=spreads)
    ]


def _target(shape: Any) -> Shape | None:
    if shape is None:
        return None
    sizes = list(shape) if np.iterable(shape) else [shape]
    return as_shape([None if size is None or size == -1 else size for size in sizes])


def scalar_of(dtype: DType, value: Any, name: str) -> Any:
    """`value` as a 0-d array, if the dtype holds it."""
    if value is None:
        return leaves.as_array(b"") if dtype.hasobject else np.zeros((), dtype)
    array = leaves.as_array(value)
    if array is not None and not array.ndim and array.dtype.hasobject == dtype.hasobject:
        with np.errstate(all="ignore"):
            converted = array.astype(dtype)
        if dtype.kind in "fcO" or converted == array:
            return converted
    raise TypeError(f"{name} must be one {'string' if dtype.hasobject else dtype}, got {value!r}")


class Padding(NamedTuple):
    shapes: Any
    values: Any

    def targets(self, structure: Structure) -> list[Shape | None]:
        return list(map(_target, _per_leaf(structure, self.shapes, "padded_shapes", spreads=False)))

    def fills(self, structure: Structure, dtypes: Sequence[DType]) -> list[Any]:
        given = _per_leaf(structure, self.values, "padding_values", spreads=True)
        names = [f"the padding value of element{path}" for path in structure.paths()]
        return list(map(scalar_of, dtypes, given, names))

    def contents(self) -> str:
        return digest_value(list(self))

    def check(self, spec: Spec) -> None:
        self.padded(spec)
        self.fills(spec.structure, [leaf.dtype for leaf in spec.leaves])

    def padded(self, spec: Spec) -> Spec:
        specs = []
        for path, leaf, target in zip(
            spec.structure.paths(), spec.leaves, self.targets(spec.structure)
        ):
            if target is not None and leaf.shape is not None:
                pairs = list(zip(leaf.shape, target))
                too_small = any(
                    own is not None and size is not None and size < own for own, size in pairs
                )
                if len(target) != len(leaf.shape) or too_small:
                    raise ValueError(
                        f"element{path} has shape {leaf.shape}, which cannot be padded to {target}"
                    )
            specs.append(TensorSpec(leaf.shape if target is None else target, leaf.dtype))
        return Spec(spec.structure, tuple(specs))
