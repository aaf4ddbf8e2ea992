"""Turns a run of map stages into as few iterators as it can."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from .._base.checks import AUTOTUNE
from .._compiler.compile import compile_functions
from .._compiler.frontend.state import MOST_PATHS
from .._compiler.frontend.trace import NotTraced, Traced, trace
from .._runtime.core.program import Program
from .._runtime.core.run import Run
from .._runtime.core.structure import LEAF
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


def compile_stages(group: Sequence[Stage], run: Run, *, optimized: bool) -> Program:
    """One program for traced stages, which notes what it does on the last one's line."""
    spec = group[0].spec
    assert spec is not None
    functions = [(stage.traced, stage.filters) for stage in group if stage.traced]
    index = group[-1].row_index
    compiled = compile_functions(functions, spec, optimized=optimized, row_index=index)
    if index is not None and compiled.uses_row_index:
        index.limit(run.set_aside(_SHARE_FOR_ROW_INDEX))
    notes = group[-1].line.notes
    notes += compiled.notes
    return compiled.program
