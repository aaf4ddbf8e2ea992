"""Rings."""

from ..._base.checks import AUTOTUNE
from ..._plan.logical.node import Node
from ..._plan.physical.operators import Prefetch, Puller
from ..._runtime.core.iterator import Iterator
from ..._runtime.iterators import batch, group, prefetch, sized_batch
from ..iteration import Context
from .registry import Inputs, builds

PULLERS = {
    Puller.ANY: prefetch.ANYONE_PULLS,
    Puller.FEEDER: prefetch.FEEDER_PULLS,
    Puller.CALLER: prefetch.CALLER_PULLS,
}


@builds(Prefetch)
def _prefetch(node: Node, operator: Prefetch, inputs: Inputs, context: Context) -> Iterator:
    (source,), size, limits = inputs, operator.size, context.iteration.limits
    given = context.run, operator.info.label, source, PULLERS[operator.puller]
    if operator.puller is Puller.FEEDER:
        bounds = limits.for_prefetch(size, operator.owner, operator.role)
        limiter = context.limiter if operator.is_limited else None
        return prefetch.Prefetch(*given, bounds, max(size, 0), limiter)
    slots = size if size == AUTOTUNE else max(size, 2)
    bounds = limits.for_prefetch(slots, operator.owner, operator.role, copies=operator.stacks)
    ring = prefetch.Prefetch(*given, bounds)
    if operator.stacks:
        assert isinstance(source, batch.Batch | group.Group | sized_batch.SizedBatch)
        ring.stack_in_parallel(source.stacker)
    return ring
