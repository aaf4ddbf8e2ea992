"""`scan`."""

from functools import partial

from ..._base.errors import locate
from ..._plan.analysis.tracing import is_pair
from ..._plan.logical.maps import Scan
from ..._plan.physical.operators import Call
from ..._runtime.core.iterator import Iterator
from ..._runtime.core.layout_plans import LayoutPlan, LayoutPlans
from ..._runtime.core.structure import Layout
from ..._runtime.iterators import scan
from ..._types.spec import child_layout, tuple_of
from ..iteration import Context
from .combine import join_layouts
from .maps import fallbacks_for, transform_for
from .registry import Inputs, builds, is_lockstep


def _halves(label: str, layout: Layout) -> LayoutPlan:
    if is_pair(layout.structure):
        return LayoutPlan(child_layout(layout, 0), child_layout(layout, 1))
    error = TypeError(f"the function must return (state, output), got {layout.structure}")
    return LayoutPlan(refusal=locate(error, label, None))


@builds(Scan)
def _scan(node: Scan, operator: Call, inputs: Inputs, context: Context) -> Iterator:
    run, label, typed = context.run, operator.info.label, operator.use.typed
    arguments = results = None
    if typed.trace and typed.compiled:
        arguments = [typed.trace.input_spec.child(half).layout() for half in (0, 1)]
        results = [typed.compiled.spec.layout()]
    iterator = scan.Scan(
        run,
        label,
        inputs[0],
        transform_for(node, operator, context, fallbacks_for(operator.use, context)),
        node.initial,
        LayoutPlans(run, partial(join_layouts, tuple_of(2)), arguments, 2),
        LayoutPlans(run, partial(_halves, label), results),
        is_lockstep(operator),
    )
    iterator.infos = (operator.info,)
    return iterator
