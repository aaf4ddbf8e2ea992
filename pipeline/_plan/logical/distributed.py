"""`distribute`."""

from typing import Any

from ..._base.errors import UsageError
from ..._checkpoint.positions import Remote
from ..._runtime.iterators.relay import Relay
from ..captures import Capture
from ..passes.partitioning import Split, split
from ..passes.rewriting import stacked_on
from ..piece import Mode, Piece
from ..planner import Planner
from .node import Node


class Distributed(Remote):
    """All of its source runs in the actors."""

    def __init__(self, source: Node, workers: int) -> None:
        from ..._workers.ray.cluster import Actors  # which needs an extra

        super().__init__(source)
        self.workers, self._actors = workers, Actors(workers)
        self._last_split = source, split(source)

    @property
    def parts(self) -> Split:
        """A copy that `with_inputs` has put on another source splits that."""
        if self._last_split[0] is not self.source:
            self._last_split = self.source, split(self.source)
        return self._last_split[1]

    def describe(self) -> str:
        return f"distribute({self.workers})"

    def signature(self) -> str:
        """Files take turns, so their order depends on how many are open."""
        return self.describe() if self.parts.by_file else "distribute"

    def cardinality(self) -> int:
        return self.source.cardinality()

    def position_after(self, given: int) -> dict[str, Any]:
        if not self.parts.is_even:
            return {"skip": given}
        return {"skip": 0, "at": given, "numbers": [given * self.parts.unit]}

    def _functions_now(self) -> Capture:
        from ..._workers.serialization import digest_of, pack_work

        def digest() -> object:
            functions = [node.user_objects() for node in self.source.walk()]
            return digest_of(pack_work(functions, "the pipeline")[0])

        def refuse() -> None:
            raise UsageError(
                f"a value that the stages before {self.label} use has changed under repeat, and "
                f"the actors cannot be told; iterate once for each epoch instead"
            )

        sent = digest()
        return Capture(
            [node for node in self.source.walk() if node.user_objects()],
            lambda: digest() != sent,
            refuse,
        )

    def lower(self, plan: Planner) -> Piece:
        from ..._execution.partition import Job
        from ..._workers.ray.feed import Feed, Rows

        if plan.depth:
            raise ValueError("distribute cannot be inside the function of an interleave")
        seeds, lines = len(plan.ledger.taken), len(plan.lines)
        with plan.setting(is_real=False, captures=None):
            piece = self.source.lower(plan)
            plan.finish(piece)
        for line in plan.lines[lines:]:
            if line.is_random and (problem := plan.if_random(line.label)):
                raise UsageError(problem)
            line.depth += 1
        parts = self.parts
        assert not parts.local
        how = "by file" if parts.by_file else "by index range"
        line = plan.line(self.label, f"runs the stages above on Ray, {how}", node=self)
        if plan.is_real or plan.peeking:
            self._actors.connect()
        job = Job(parts, self.source.options(), plan.ledger.taken[seeds:], plan.run.error_state)
        if plan.is_watching:
            plan.watch(self._functions_now())
        rows = Rows(parts.core.label, parts.core.cardinality(), parts.unit, parts.by_file)
        relay = Relay(plan.run, self.label, Feed(self._actors, job, rows, plan.run))
        relay.lines = (line,)
        iterator, mode = plan.read_ahead(relay, Mode.RUNS_PYTHON, node=self)
        return Piece(iterator, piece.spec, mode)


def distributed(root: Node, workers: int) -> Node:
    parts = split(root)
    remote = Distributed(stacked_on(parts.core, parts.remote[::-1]), workers)
    return stacked_on(remote, parts.local[::-1])
