"""`shuffle` and `global_shuffle`."""

from dataclasses import replace

from ..._base.errors import UsageError
from ..._runtime.iterators import shuffle
from ..._types.spec import ONE_INT64, Spec
from ..piece import Piece, Positions
from ..planner import Planner
from ..seeds import Randomness
from .node import INFINITE, UNKNOWN, Node, Transparent


class Shuffle(Transparent):
    randomness: Randomness
    draws_order = True

    def __init__(self, source: Node, size: int | None, randomness: Randomness) -> None:
        """A `size` of None holds the whole input."""
        super().__init__(source)
        self.size, self.randomness = size, randomness

    def describe(self) -> str:
        return f"shuffle({self.size or 'all'})"

    @property
    def is_indexable(self) -> bool:
        return False

    @property
    def counts_only(self) -> bool:
        """Replaying a generator rebuilds the buffer, and indices are cheap to replay."""
        return self.source.counts_only

    def lower(self, plan: Planner) -> Piece:
        piece = self.source.lower(plan)
        size, seed = self.size or 2**62, plan.seed(self.randomness)
        if piece.gives_indices and plan.may_move_before_stages(piece):
            plan.line(self.label, "shuffles indices")
            indices = shuffle.IndexShuffle(plan.run, self.label, plan.base_of(piece), size, seed)
            indices.counts_only = True
            return replace(piece, base=indices)
        rows, mode = plan.finish(piece)
        plan.line(self.label)
        can_skip = not plan.depth and all(node.counts_only for node in self.walk())
        shuffled = shuffle.Shuffle(
            plan.run,
            self.label,
            rows,
            size,
            seed,
            length=self.cardinality() if can_skip else UNKNOWN,
            may_read_files=self.may_read_files,
        )
        return self.piece(shuffled, piece.spec, mode)


class GlobalShuffle(Transparent):
    randomness: Randomness
    draws_order = True

    def __init__(self, source: Node, randomness: Randomness) -> None:
        require_indexable(source, "global_shuffle")
        super().__init__(source)
        self.randomness = randomness

    def describe(self) -> str:
        return "global_shuffle"

    def lower(self, plan: Planner) -> Piece:
        with plan.setting(needs_positions=True):
            piece = self.source.lower(plan)
        assert isinstance(piece.base, Positions)
        plan.line(self.label, "permutes indices")
        return replace(piece, base=piece.base.permuted(plan.seed(self.randomness)))


def require_indexable(source: Node, method: str) -> None:
    if not source.is_indexable:
        culprit = source
        while len(culprit.inputs) == 1 and not culprit.inputs[0].is_indexable:
            culprit = culprit.inputs[0]
        earlier = "" if culprit.reads_files or not culprit.inputs else "call it earlier, or "
        raise ValueError(
            f"{method} needs random access, which {culprit.label} does not give; "
            f"{earlier}use shuffle(buffer_size), where UNKNOWN_CARDINALITY holds everything"
        )


class RandomNumbers(Node):
    randomness: Randomness

    def __init__(self, randomness: Randomness) -> None:
        self.randomness = randomness

    def describe(self) -> str:
        return "random"

    def cardinality(self) -> int:
        return INFINITE

    @property
    def counts_only(self) -> bool:
        return True

    def spec(self) -> Spec:
        return ONE_INT64

    def lower(self, plan: Planner) -> Piece:
        if self.randomness.each_epoch and (problem := plan.if_random("Dataset.random")):
            raise UsageError(problem)
        plan.line(self.label).is_random = True
        seed = plan.seed(self.randomness)
        return Piece(shuffle.RandomNumbers(plan.run, self.label, seed), ONE_INT64)
