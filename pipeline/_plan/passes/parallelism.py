"""Decides how many threads or processes each Python stage gets."""

from ..._base.checks import AUTOTUNE
from ..physical.info import Execution
from ..physical.operators import Apply, calls_of
from ..physical.plan import PhysicalPlan

MOST_PYTHON_CALLS, MOST_EXPLICIT_CALLS = 1024, 4096


def assign_parallelism(plan: PhysicalPlan) -> None:
    settings = plan.settings
    for operator in plan.operators():
        if not isinstance(operator, Apply):
            continue
        asked, info = [stage.node.parallelism for stage in operator.stages], operator.info
        calls = calls_of(asked)
        if settings.may_overlap_python and any(asked):
            operator.python_calls = min(calls, settings.threads or MOST_EXPLICIT_CALLS)
        if operator.compiled is None and operator.stages[0].node.processes is not None:
            wanted = settings.cores if calls == AUTOTUNE else calls
            count = min(wanted, settings.threads or MOST_PYTHON_CALLS)
            operator.processes = info.processes = count
            info.notes.insert(0, f"in {count} process{'es' * (count > 1)}")
        elif info.execution is Execution.PYTHON:
            threads = "tuned" if calls == AUTOTUNE else operator.python_calls
            is_serial = operator.python_calls is None
            info.notes.insert(0, "one element at a time" if is_serial else f"on {threads} threads")
