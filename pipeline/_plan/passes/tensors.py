"""Runs natively the functions that return torch's tensors, which a program cannot hold.

The program gives arrays, and a Python stage after it makes tensors that share their memory.
"""

from functools import partial

from ..analysis.tracing import trace_of_items
from ..logical.history import Trace
from ..logical.indexable import Indexable
from ..logical.maps import Map
from ..physical.info import Execution, StageInfo
from ..physical.operators import Apply, Operator, Stage
from ..physical.plan import PhysicalPlan, Purpose


def _trace_of(stage: Stage, plan: PhysicalPlan) -> Trace | None:
    """The analyses took the stage for Python, so it must not be where its draws matter to them."""
    node, use = stage.node, stage.use
    if not isinstance(node, Map | Indexable) or node.processes is not None:
        return None
    if use.scope.depth or use.scope.cache or use.scope.is_remote:
        return None
    if plan.settings.purpose is Purpose.PARTITION:
        return None
    return use.typed.trace if isinstance(node, Map) else trace_of_items(node, use.typed.history)


def _with_program(operator: Operator, plan: PhysicalPlan) -> Operator:
    if not isinstance(operator, Apply) or operator.stages[0].traced is not None:
        return operator
    (stage,) = operator.stages
    if (trace := _trace_of(stage, plan)) is None or (found := trace.as_arrays) is None:
        return operator
    info, stage.traced = stage.info, found.traced
    plan.add_guard(found.traced.guard.holds)
    info.notes[:] = [note for note in info.notes if note != str(info.why_python)]
    info.execution, info.why_python = Execution.NATIVE, None
    info.draws_at_random = found.traced.draws_at_random
    if not any(found.classes):
        return operator
    last = StageInfo("to tensors", Execution.PYTHON, stage.node, info.indent)
    plan.infos.insert(next(i for i, own in enumerate(plan.infos) if own is info) + 1, last)
    making = Stage(stage.use, stage.node, found.with_tensors, None, None, last, is_segment=True)
    return Apply(stage.use, [operator], last, [making])


def compile_tensor_functions(plan: PhysicalPlan) -> None:
    plan.rewrite(partial(_with_program, plan=plan))
