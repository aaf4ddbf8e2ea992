"""`distribute`."""

from .._plan.piece import Mode, Piece
from .._plan.planner import Planner
from .._runtime.relay import Relay
from .node import Node, Unary
from .rewriting import stacked_on
from .splitting import split


class Distributed(Unary):
    """All of its source runs in the actors."""

    def __init__(self, source: Node, workers: int) -> None:
        from .._workers.cluster import Actors  # which needs an extra

        super().__init__(source)
        self.workers, self._actors = workers, Actors(workers)

    def describe(self) -> str:
        return f"distribute({self.workers})"

    def signature(self) -> str:
        """Files take turns, so their order depends on how many are open."""
        return self.describe() if split(self.source).by_file else "distribute"

    def cardinality(self) -> int:
        return self.source.cardinality()

    @property
    def is_even(self) -> bool:
        """Each of its elements comes from a known range of indices."""
        return split(self.source).is_even

    def lower(self, plan: Planner) -> Piece:
        from .._workers.feed import Feed

        if plan.depth:
            raise ValueError("distribute cannot be inside the function of an interleave")
        seeds, lines = len(plan.ledger.taken), len(plan.lines)
        with plan.setting(is_real=False):
            piece = self.source.lower(plan)
            plan.finish(piece)
        for line in plan.lines[lines:]:
            line.depth += 1
        parts = split(self.source)
        assert not parts.local
        how = "by file" if parts.by_file else "by index range"
        line = plan.line(self.label, f"runs the stages above on Ray, {how}", node=self)
        if plan.is_real or plan.peeking:
            self._actors.connect()
        feed = Feed(self._actors, self.source, parts, plan.ledger.taken[seeds:], plan.run)
        relay = Relay(plan.run, self.label, feed)
        relay.lines = (line,)
        iterator, mode = plan.read_ahead(relay, Mode.RUNS_PYTHON, node=self)
        return Piece(iterator, piece.spec, mode)


def distributed(root: Node, workers: int) -> Node:
    parts = split(root)
    remote = Distributed(stacked_on(parts.core, parts.remote[::-1]), workers)
    return stacked_on(remote, parts.local[::-1])
