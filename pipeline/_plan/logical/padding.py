"""The shapes and values that `padded_batch` and bucketing pad to."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._base.errors import ShapeError
from ..._runtime.core import leaves
from ..._runtime.core.layout_plans import LayoutPlan, LayoutPlans
from ..._runtime.core.run import Run
from ..._runtime.core.stacker import Stacker
from ..._runtime.core.structure import Layout, Structure
from ..._runtime.core.writer import Constant
from ..._types import stacking
from ..._types.spec import DType, Shape, Spec, TensorSpec, as_shape
from ..analysis.fingerprint import digest_value
from .node import Node


def _per_leaf(structure: Structure, value: Any, name: str, *, spreads: bool) -> list[Any]:
    """With `spreads`, one value stands for every leaf under it. None does, as does no key."""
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


def _as_paddable(leaf: Any) -> Any:
    if leaves.is_tensor(leaf):
        return (leaf.float() if "bfloat16" in str(leaf.dtype) else leaf).numpy(force=True)
    return np.asarray(stacking.as_array(leaf))


def _as_given(padded: Any, column: Sequence[Any]) -> Any:
    """Tensors stay tensors."""
    if not all(map(leaves.is_tensor, column)):
        return padded
    tensor = sys.modules["torch"].from_numpy(padded).to(column[0].device)
    return tensor.bfloat16() if "bfloat16" in str(column[0].dtype) else tensor


class Padding(NamedTuple):
    shapes: Any
    values: Any

    def _targets(self, structure: Structure) -> list[Shape | None]:
        return list(map(_target, _per_leaf(structure, self.shapes, "padded_shapes", spreads=False)))

    def _fills(self, structure: Structure, dtypes: Sequence[DType]) -> list[Any]:
        given = _per_leaf(structure, self.values, "padding_values", spreads=True)
        names = [f"the padding value of element{path}" for path in structure.paths()]
        return list(map(scalar_of, dtypes, given, names))

    def contents(self) -> str:
        return digest_value(list(self))

    def check(self, source: Node) -> None:
        if self != (None, None) and (spec := source.known_spec()):
            self.padded(spec)
            self._fills(spec.structure, [leaf.dtype for leaf in spec.leaves])

    def padded(self, spec: Spec) -> Spec:
        specs = []
        for path, leaf, target in zip(
            spec.structure.paths(), spec.leaves, self._targets(spec.structure)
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

    def _recipe(self, layout: Layout) -> LayoutPlan:
        try:
            fills, targets = (
                self._fills(layout.structure, layout.dtypes),
                self._targets(layout.structure),
            )
        except (TypeError, ValueError) as error:
            return LayoutPlan(refusal=error.with_traceback(None))
        numbers = []
        for target in targets:
            sizes = [-1 if size is None else size for size in target or ()]
            numbers += [
                -1 if target is None else len(target),
                *(sizes + [-1] * leaves.MAX_RANK)[: leaves.MAX_RANK],
            ]
        return LayoutPlan(constants=list(map(Constant, fills)), numbers=numbers)

    def _stack(self, elements: Sequence[Any], describe: stacking.Describe, open_size: int) -> Any:
        structure, columns = stacking.columns_of(elements, describe)
        arrays = [list(map(_as_paddable, column)) for column in columns]
        dtypes = [
            np.result_type(*{array.dtype for array in column if array.size} or {column[0].dtype})
            for column in arrays
        ]
        per_leaf = zip(
            arrays, self._targets(structure), self._fills(structure, dtypes), structure.paths()
        )
        padded = (_pad_leaf(*leaf, open_size, describe) for leaf in per_leaf)
        return structure.pack(map(_as_given, padded, columns))

    def stacker(
        self, run: Run, label: str, spec: Spec | None, gives_arrays: bool = False
    ) -> Stacker:
        expected = None if spec is None else [spec.layout()]
        stack = stacking.stacking_arrays(self._stack) if gives_arrays else self._stack
        return Stacker(run, label, stack, LayoutPlans(run, self._recipe, expected))


def _pad_leaf(
    arrays: list[Any],
    target: Shape | None,
    fill: Any,
    path: str,
    open_size: int,
    describe: stacking.Describe,
) -> Any:
    wanted = (None,) * arrays[0].ndim if target is None else target
    limits = tuple(open_size if size is None and open_size >= 0 else size for size in wanted)
    for row, array in enumerate(arrays):
        if array.ndim != len(limits) or any(
            size is not None and own > size for own, size in zip(array.shape, limits)
        ):
            raise ShapeError(
                f"cannot pad element{path} of shape {array.shape} to {limits}, in {describe(row)}"
            )
    longest = [max(sizes) for sizes in zip(*(array.shape for array in arrays))]
    batch = np.full(
        (len(arrays), *(own if size is None else size for own, size in zip(longest, limits))), fill
    )
    for row, array in enumerate(arrays):
        batch[(row, *map(slice, array.shape))] = array  # type: ignore[index]
    return batch
