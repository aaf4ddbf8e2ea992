"""Avoids copying rows into batches, or else moves that copy onto the pool."""

from ..analysis.templates import whole_batch_size
from ..logical.batch import Batch, PaddedBatch
from ..logical.filters import IgnoreErrors
from ..logical.groups import Buckets, Group
from ..logical.maps import Interleave
from ..logical.repeat import Repeat
from ..logical.subsets import Take
from ..physical.info import Execution
from ..physical.operators import Apply, Batching, Call, Mode, Operator, Prefetch
from ..physical.plan import PhysicalPlan


def _map_that_fills(batch: Operator) -> Apply | None:
    """The map whose results reach the batch in the order that it writes them."""
    (rows,) = batch.inputs
    while type(rows) is Operator and type(rows.use.node) in (Take, Repeat, IgnoreErrors):
        (rows,) = rows.inputs
    return rows if isinstance(rows, Apply) and not rows.filters else None


def _stacks_natively(operator: Operator) -> bool:
    node = operator.use.node
    is_native = type(operator) is Operator and operator.info.execution is Execution.NATIVE
    return is_native and isinstance(node, Batch) and not isinstance(node, PaddedBatch)


def _copies(operator: Operator) -> bool:
    if _stacks_natively(operator):
        return _map_that_fills(operator) is None
    return type(operator) is Operator and isinstance(operator.use.node, Batch | Buckets | Group)


def write_into_batches(plan: PhysicalPlan) -> None:
    for operator in plan.operators() if plan.settings.optimized else ():
        node = operator.use.node
        if isinstance(operator, Prefetch):
            operator.stacks = operator.mode is Mode.NATIVE and _copies(operator.inputs[0])
        if not (isinstance(node, Batch) and _stacks_natively(operator)):
            continue
        (source,) = operator.inputs
        if isinstance(source, Apply):
            source.batching = Batching(keeps_tensors=not node.gives_arrays)
        if producer := _map_that_fills(operator):
            producer.batch_size = node.size
            if producer is source and producer.compiled:
                producer.info.notes.append("writes into the batch")


def pass_on_whole_windows(plan: PhysicalPlan) -> None:
    """`window(n).flat_map(lambda w: w.batch(n))` needs no dataset for a window that is full."""
    for operator in plan.operators() if plan.settings.optimized else ():
        node, template = operator.use.node, plan.templates.get(operator.use)
        if not (template and isinstance(operator, Call) and isinstance(node, Interleave)):
            continue
        is_serial = node.cycle == 1 and not node.parallelism
        if is_serial and operator.mode is Mode.NATIVE and operator.use.typed.spec:
            operator.whole_batch_size = whole_batch_size(template.uses[-1].node)
        if operator.whole_batch_size:
            operator.info.notes.append("passes on each full window as it is")
