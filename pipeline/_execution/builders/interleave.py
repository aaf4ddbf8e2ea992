"""`interleave` and `flat_map`.

A compiled function has a template: one plan for all its datasets, with an instance in each slot.
Any other function is called for each row, and its dataset is planned then.
"""

from functools import partial
from typing import Any

from ..._plan.analysis.seeds import inner_seeds
from ..._plan.analysis.tracing import inner_node
from ..._plan.analysis.typed import Effect
from ..._plan.analysis.uses import Use
from ..._plan.logical.maps import Interleave
from ..._plan.logical.randomness import next_serial
from ..._plan.physical.operators import Call
from ..._plan.physical.plan import PhysicalPlan
from ..._plan.planner import plan_inner_dataset
from ..._runtime.core.iterator import Iterator
from ..._runtime.iterators import interleave
from .. import safety
from ..iteration import Capture, Context
from .maps import fallbacks_for, transform_for
from .registry import Inputs, build, builds, is_lockstep


def _inner_context(outer: Context, plan: PhysicalPlan, serial: int) -> Context:
    seeds = inner_seeds(plan.seeds, serial)
    return outer._replace(plan=plan, seeds=seeds, stored_seeds=[[] for _ in seeds])


def _open(outer: Context, opener: Use, serial: int, dataset: Any) -> Iterator:
    plan = plan_inner_dataset(inner_node(dataset), opener, outer.plan.settings)
    if outer.is_for_consumer:
        safety.check_plan(plan)
    return build(_inner_context(outer, plan, serial))


def _late_instance(context: Context) -> Iterator:
    """What the template captured may have changed since it was planned."""
    captures: list[Capture] = []
    instance = build(context._replace(captures=None if context.captures is None else captures))
    for capture in captures:
        if capture.has_changed(False):
            capture.renew()
    if context.captures is not None:
        context.captures.extend(captures)
    return instance


@builds(Interleave)
def _interleave(node: Interleave, operator: Call, inputs: Inputs, context: Context) -> Iterator:
    use, typed, template = (
        operator.use,
        operator.use.typed,
        context.plan.templates.get(operator.use),
    )
    instances, new_instance, reads_files = [], None, True
    if template is not None and typed.trace is not None:
        inner = _inner_context(context, template, typed.trace.serial)
        inner = inner._replace(fallbacks=fallbacks_for(use, context), limiter=None)
        # Nested ones are built as they are needed, or their number would be exponential.
        instances = [build(inner) for _ in range(1 if use.scope.depth else node.cycle)]
        new_instance = partial(_late_instance, inner)
        reads_files = Effect.READS_FILES in template.uses[-1].typed.all_effects
        is_eager = not is_lockstep(operator) or bool(node.parallelism)
    else:
        is_eager = bool(node.parallelism) and context.plan.settings.may_overlap_python
    limits, calls = context.iteration.limits, node.parallelism
    limiter = limits.for_interleave(calls, node.cycle, node) if calls else None
    # A dataset that Python opens is checked against what it captures as it is planned.
    opened = context._replace(captures=None, limiter=limiter)
    iterator = interleave.Interleave(
        context.run,
        operator.info.label,
        inputs[0],
        transform_for(node, operator, context, context.fallbacks),
        context.seed(use),
        partial(_open, opened, use, next_serial()),
        instances,
        new_instance,
        cycle=node.cycle,
        block=node.block,
        eager=is_eager and node.cycle > 1,
    )
    iterator.infos, iterator.may_read_files = (operator.info,), reads_files
    if operator.whole_batch_size and typed.spec:
        iterator.pass_on_whole_batches(operator.whole_batch_size, typed.spec.layout())
    return iterator
