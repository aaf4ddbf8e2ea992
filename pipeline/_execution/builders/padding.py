"""Pads rows into a batch: natively where it can, and otherwise in Python."""

import sys
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ..._base.errors import ShapeError
from ..._plan.logical.padding import Padding
from ..._runtime.core import leaves
from ..._runtime.core.layout_plans import LayoutPlan, LayoutPlans
from ..._runtime.core.run import Run
from ..._runtime.core.stacker import Stacker
from ..._runtime.core.structure import Layout
from ..._runtime.core.writer import Constant
from ..._types import stacking
from ..._types.spec import Shape, Spec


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


def _layout_plan(padding: Padding, layout: Layout) -> LayoutPlan:
    try:
        fills, targets = (
            padding.fills(layout.structure, layout.dtypes),
            padding.targets(layout.structure),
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


def _stack(
    padding: Padding, elements: Sequence[Any], describe: stacking.Describe, open_size: int
) -> Any:
    structure, columns = stacking.columns_of(elements, describe)
    arrays = [list(map(_as_paddable, column)) for column in columns]
    dtypes = [
        np.result_type(*{array.dtype for array in column if array.size} or {column[0].dtype})
        for column in arrays
    ]
    per_leaf = zip(
        arrays, padding.targets(structure), padding.fills(structure, dtypes), structure.paths()
    )
    padded = (_pad_leaf(*leaf, open_size, describe) for leaf in per_leaf)
    return structure.pack(map(_as_given, padded, columns))


def padding_stacker(
    padding: Padding, run: Run, label: str, spec: Spec | None, gives_arrays: bool = False
) -> Stacker:
    plans = LayoutPlans(run, partial(_layout_plan, padding), spec and [spec.layout()])
    stack = partial(_stack, padding)
    return Stacker(run, label, stacking.stacking_arrays(stack) if gives_arrays else stack, plans)
