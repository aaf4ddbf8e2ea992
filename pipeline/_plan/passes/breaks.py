"""Splits the maps that do not compile, so that their pure parts still run natively."""

from functools import partial
from typing import Any

from ..._compiler.breaks.split import Head, SplitFunction, split_function
from ..physical.info import Execution, StageInfo
from ..physical.operators import Apply, Operator, Stage
from ..physical.plan import PhysicalPlan


def _split_of(stage: Stage, optimized: bool) -> SplitFunction | None:
    history, key = stage.use.typed.history, (stage.input_spec, optimized)
    known_key, split = history.split or (None, None)
    if split is None or known_key != key or not split.holds():
        why = stage.info.why_python
        split = split_function(stage.function, stage.input_spec, why, optimized=optimized)
        history.split = (key, split) if split else None
    return split


def _left_to_python(element: Any) -> tuple[Any, None]:
    return element, None


def _head_of(operator: Apply, head: Head, plan: PhysicalPlan) -> Apply:
    (stage,) = operator.stages
    assert stage.split is not None
    label = f"{stage.info.label}, {stage.split.lines_of(head.segment)}"
    info = StageInfo(label, Execution.NATIVE, stage.node, stage.info.indent)
    plan.infos.insert(next(i for i, own in enumerate(plan.infos) if own is stage.info), info)
    first = Stage(stage.use, stage.node, _left_to_python, stage.input_spec, head.traced, info)
    first.is_segment = True
    return Apply(stage.use, operator.inputs, info, [first])


def _with_breaks(operator: Operator, plan: PhysicalPlan) -> Operator:
    if not isinstance(operator, Apply) or operator.stages[0].traced is not None:
        return operator
    (stage,) = operator.stages
    if stage.is_segment or stage.deferred or not stage.use.may_split:
        return operator
    if (split := _split_of(stage, plan.settings.optimized)) is None:
        return operator
    head = split.head
    plan.add_guard(lambda: split.head is head and split.holds())
    stage.split = split
    stage.info.notes += [note for note in split.notes() if note not in stage.info.notes]
    if head is None or stage.use.typed.stale_read(head.traced.guard):
        return operator
    # With threads of its own, the stage runs every segment in parallel as it is.
    if plan.settings.optimized and not stage.node.parallelism:
        operator.inputs, stage.follows_head = [_head_of(operator, head, plan)], True
    return operator


def break_graphs(plan: PhysicalPlan) -> None:
    plan.rewrite(partial(_with_breaks, plan=plan))
