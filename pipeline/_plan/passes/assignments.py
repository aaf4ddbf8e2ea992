"""Runs a map natively if it needs Python only to assign to the objects that it captured."""

from functools import partial
from typing import Any

from ..physical.info import Execution, StageInfo
from ..physical.operators import Apply, Operator, Stage
from ..physical.plan import PhysicalPlan


def left_to_python(element: Any) -> tuple[int, Any, tuple[()]]:
    """What the native stage gives for a row that it cannot do."""
    return -1, element, ()


def _with_native_stage(operator: Operator, plan: PhysicalPlan) -> Operator:
    if not isinstance(operator, Apply) or (deferred := operator.stages[0].deferred) is None:
        return operator
    (stage,) = operator.stages
    info = StageInfo(stage.info.label, Execution.NATIVE, stage.node, stage.info.indent)
    info.draws_at_random = deferred.traced.draws_at_random
    plan.infos.insert(next(i for i, own in enumerate(plan.infos) if own is stage.info), info)
    stage.info.label += ", assignments"
    info.notes += [note for note in stage.info.notes if note != str(stage.info.why_python)]
    stage.info.notes[:] = [f"assigns to {', '.join(deferred.places())}"]
    stage.info.why_python, stage.info.other_blockers = None, []
    first = Stage(stage.use, stage.node, left_to_python, stage.input_spec, deferred.traced, info)
    first.is_segment, first.deferred = True, deferred
    operator.inputs = [Apply(stage.use, operator.inputs, info, [first])]
    return operator


def defer_assignments(plan: PhysicalPlan) -> None:
    plan.rewrite(partial(_with_native_stage, plan=plan))
