"""`shuffle` and `Dataset.random`."""

from ..._plan.analysis.typed import Effect
from ..._plan.logical.node import UNKNOWN
from ..._plan.logical.shuffles import RandomNumbers, Shuffle
from ..._plan.physical.operators import Operator
from ..._runtime.core.iterator import Iterator
from ..._runtime.iterators import shuffle
from ..iteration import Context
from .registry import Inputs, builds


@builds(Shuffle)
def _shuffle(node: Shuffle, operator: Operator, inputs: Inputs, context: Context) -> Iterator:
    use, typed = operator.use, operator.use.typed
    given = context.run, operator.info.label, inputs[0], node.size or 2**62, context.seed(use)
    iterator: Iterator
    if operator.gives_indices:
        iterator = shuffle.IndexShuffle(*given)
    else:
        can_skip = not use.scope.depth and typed.all_save_only_counts
        iterator = shuffle.Shuffle(
            *given,
            length=typed.cardinality if can_skip else UNKNOWN,
            may_read_files=bool(typed.all_effects & (Effect.READS_FILES | Effect.OPENS_DATASETS)),
        )
    iterator.counts_only = operator.gives_indices or typed.saves_only_a_count
    return iterator


@builds(RandomNumbers)
def _random(node: RandomNumbers, operator: Operator, inputs: Inputs, context: Context) -> Iterator:
    return shuffle.RandomNumbers(context.run, operator.info.label, context.seed(operator.use))
