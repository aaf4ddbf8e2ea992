"""Turns a run of map stages into as few iterators as it can."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from .._base.checks import AUTOTUNE
from .._compiler import ir
from .._compiler.codegen.encode import encode
from .._compiler.frontend.state import MOST_PATHS
from .._compiler.frontend.trace import NotTraced, Traced, trace
from .._compiler.passes.optimize import optimize
from .._runtime.core.program import Program, RowIndex
from .._runtime.core.run import Run
from .._runtime.core.structure import LEAF, Structure
from .._types.spec import Spec, TensorSpec
from .piece import Stage

_ONE_BOOL = Spec(LEAF, (TensorSpec((), np.bool_),))
_SMALL_ROW = 256
_SHARE_FOR_ROW_INDEX = 1 / 8


def trace_stage(stage: Stage, spec: Spec) -> Traced | None:
    """Notes the outcome on the stage's line."""
    traced = trace(stage.function, spec, stage.unpacks)
    if stage.filters and isinstance(traced, Traced) and traced.spec != _ONE_BOOL:
        traced = NotTraced("it does not return one bool")
    if isinstance(traced, Traced):
        stage.line.runs_as = "native"
        stage.line.is_random = traced.draws_at_random
        return traced
    stage.line.runs_as = "Python"
    stage.line.notes.append(str(traced))
    stage.line.why_python = str(traced)
    return None


def _is_large(spec: Spec) -> bool:
    sizes = (leaf.shape or () for leaf in spec.leaves)
    return sum(math.prod(size or _SMALL_ROW for size in shape) for shape in sizes) >= _SMALL_ROW


def _can_join(group: list[Stage], stage: Stage) -> bool:
    if stage.traced is None or group[-1].traced is None:
        return False
    # A state has a level for each filter. Large results do better after it, written into the batch.
    if any(member.filters for member in group) and (stage.filters or _is_large(stage.traced.spec)):
        return False
    paths = stage.traced.path_count
    for member in group:
        paths *= member.traced.path_count if member.traced else 1
    return paths <= MOST_PATHS


def merged(stages: Sequence[Stage], *, optimized: bool) -> Iterator[list[Stage]]:
    group: list[Stage] = []
    for stage in stages:
        if group and not (optimized and _can_join(group, stage)):
            yield group
            group = []
        group.append(stage)
    if group:
        yield group


def calls_of(asked: Iterable[int | None]) -> int:
    """Of merged stages. An explicit `num_parallel_calls` is a cap, and the lowest one holds."""
    return min((calls for calls in asked if calls and calls != AUTOTUNE), default=AUTOTUNE)


def retraced(group: Sequence[Stage]) -> list[Stage] | None:
    """For the same input, with what the functions capture now. None if one no longer compiles."""
    stages, spec = [], group[0].spec
    for stage in group:
        assert spec is not None
        traced = stage.traced if stage.is_source else trace_stage(stage, spec)
        if traced is None:
            return None
        stages.append(replace(stage, spec=spec, traced=traced))
        spec = spec if stage.filters else traced.spec
    return stages


def compile_tree(
    tree: ir.Tree,
    spec: Spec,
    structure: Structure,
    notes: list[str],
    *,
    optimized: bool,
    row_index: Callable[[], RowIndex | None] = lambda: None,
) -> Program:
    """`row_index` is asked for only if a part of an image is decoded."""
    if optimized:
        tree = optimize(tree, notes)
    crops = any(node.op is ir.DECODE_IMAGE and len(node.inputs) > 1 for node in ir.nodes_of(tree))
    index = row_index() if crops else None
    return encode(tree, spec, structure, optimized=optimized, notes=notes, row_index=index)


def compile_stages(group: Sequence[Stage], run: Run, *, optimized: bool) -> Program:
    """One program for traced stages, which notes what it does on the last one's line."""
    spec = group[0].spec
    assert spec is not None
    forms = (ir.TensorType(leaf.dtype, leaf.shape or ()) for leaf in spec.leaves)
    tree: ir.Tree = ir.Return(tuple(ir.argument(i, form) for i, form in enumerate(forms)))
    structure = spec.structure
    for number, stage in enumerate(group):
        assert stage.traced is not None
        tree = ir.compose(tree, stage.traced.tree, number, filters=stage.filters)
        structure = structure if stage.filters else stage.traced.structure

    def row_index() -> RowIndex | None:
        if (index := group[-1].row_index) is not None:
            index.limit(run.set_aside(_SHARE_FOR_ROW_INDEX))
        return index

    notes = group[-1].line.notes
    return compile_tree(tree, spec, structure, notes, optimized=optimized, row_index=row_index)
