"""Turns a run of map stages into as few iterators as it can."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .._checks import AUTOTUNE
from .._compile import ir
from .._compile.encode import encode
from .._compile.optimize import optimize
from .._runtime.program import Program
from .._runtime.structure import LEAF
from .._spec import Spec, TensorSpec
from .._trace.state import MOST_PATHS
from .._trace.trace import NotTraced, Traced, trace
from .piece import Stage

_ONE_BOOL = Spec(LEAF, (TensorSpec((), np.bool_),))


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
    return None


def _can_join(group: list[Stage], stage: Stage) -> bool:
    if stage.traced is None or group[-1].traced is None or group[-1].filters or stage.filters:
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


def width_of(group: Sequence[Stage], default: int) -> int:
    """An explicit `num_parallel_calls` is a cap, and the lowest one holds."""
    caps = [stage.parallelism for stage in group if stage.parallelism not in (None, AUTOTUNE)]
    return min(filter(None, caps), default=default)


def compile_group(
    traces: Sequence[Any], spec: Spec, notes: list[str], *, optimized: bool
) -> Program:
    tree = traces[0].tree
    for number, traced in enumerate(traces[1:], 1):
        tree = ir.compose(tree, traced.tree, number)
    if optimized:
        tree = optimize(tree, notes)
    return encode(tree, spec, traces[-1].structure, optimized=optimized, notes=notes)
