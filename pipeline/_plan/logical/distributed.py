"""`distribute`."""

from typing import NamedTuple

from .node import Inputs, Node, Unary


class Partitioning(NamedTuple):
    """A graph cut in three: what is partitioned, what the actors do to it, and what is left."""

    #: It can start at any position without computing what comes before.
    core: Node
    #: Each from the first stage to the last.
    remote: list[Node]
    local: list[Node]
    #: Each row of the core names a file. Otherwise the output keeps the order of a local run.
    by_file: bool
    #: A partition is a multiple of this many of the core's rows.
    unit: int
    #: Each element comes from a known range of the core's rows.
    is_even: bool


class Distributed(Unary):
    """All of its input runs in Ray actors."""

    def __init__(self, source: Node, workers: int, parts: Partitioning) -> None:
        from ..._workers.ray.cluster import Actors  # which needs an extra

        super().__init__(source)
        self.workers, self.actors, self.parts = workers, Actors(workers), parts

    def signature(self) -> str:
        """Files take turns, so their order depends on how many are open."""
        return f"distribute({self.workers})" if self.parts.by_file else "distribute"

    def describe(self) -> str:
        return f"distribute({self.workers})"

    def cardinality(self, inputs: Inputs) -> int:
        return inputs[0].cardinality

    def runs_python(self, inputs: Inputs) -> bool:
        return True


class Partition(Unary):
    """In an actor: the range of the core's rows that it has been asked for."""

    def signature(self) -> str:
        return "partition"

    def cardinality(self, inputs: Inputs) -> int:
        return inputs[0].cardinality
