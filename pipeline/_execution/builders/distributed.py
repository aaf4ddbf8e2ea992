"""`distribute`: the consumer's end, and the start of an actor's part."""

from ..._base.errors import UsageError
from ..._plan.analysis.typed import typed
from ..._plan.logical.distributed import Distributed, Partition
from ..._plan.physical.operators import Operator
from ..._runtime.core.iterator import Iterator
from ..._runtime.iterators import partition
from ..._runtime.iterators.receiver import Receiver
from ..iteration import Capture, Context
from .registry import Inputs, builds


@builds(Partition)
def _partition(node: Partition, operator: Operator, inputs: Inputs, context: Context) -> Iterator:
    return partition.Partition(context.run, operator.info.label, inputs[0], operator.gives_indices)


def _functions_now(node: Distributed) -> Capture:
    from ..._workers.serialization import digest_of, pack_work

    def digest() -> object:
        functions = [each.user_objects() for each in node.source.walk()]
        return digest_of(pack_work(functions, "the pipeline")[0])

    def refuse() -> None:
        raise UsageError(
            f"a value that the stages before {node.label} use has changed under repeat, and "
            f"the actors cannot be told; iterate once for each epoch instead"
        )

    sent, readers = digest(), [each for each in node.source.walk() if each.user_objects()]
    return Capture(readers, lambda _: digest() != sent, refuse)


@builds(Distributed)
def _receiver(node: Distributed, operator: Operator, inputs: Inputs, context: Context) -> Iterator:
    from ..._workers.ray.dispatcher import Dispatcher, Rows
    from .partition import Job

    run, parts = context.run, node.parts
    node.actors.connect()
    seeds = [context.stored_seeds[number] for number in operator.use.seeds]
    job = Job(parts, node.source.options(), seeds, run.error_state)
    if (captures := context.captures_for(operator.use)) is not None:
        captures.append(_functions_now(node))
    rows = Rows(parts.core.label, typed(parts.core).cardinality, parts.unit, parts.by_file)
    iterator = Receiver(run, operator.info.label, Dispatcher(node.actors, job, rows, run))
    iterator.infos = (operator.info,)
    return iterator
