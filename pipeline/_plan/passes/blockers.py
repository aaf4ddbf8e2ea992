"""Finds all that keeps a function from compiling. It traces again, so only `explain` runs it."""

from ..._compiler.frontend.trace import blockers
from ..logical.maps import FunctionNode
from ..physical.plan import PhysicalPlan

_MOST_LISTED = 12


def list_blockers(plan: PhysicalPlan) -> None:
    traces = {use.node: use.typed.trace for use in plan.uses}
    for info in plan.infos:
        node, first = info.node, info.why_python
        trace = traces.get(node) if node else None
        if isinstance(node, FunctionNode) and trace and first and first is trace.outcome:
            found = blockers(node.function, trace.input_spec, node.unpacks)
            others = [
                each for each in found if each.where != first.where and str(each) not in info.notes
            ]
            info.other_blockers = others[:_MOST_LISTED]
