"""An iteration that uses up no epoch, so what is trained on afterwards is the same."""

from .._plan.analysis.generator_keys import Access
from .._plan.analysis.seeds import SeedAllocator
from .._plan.logical.node import Node
from .._plan.planner import Planner
from .iterator import DatasetIterator


class UncountedIterator(DatasetIterator):
    def __init__(self, node: Node) -> None:
        super().__init__(Planner(node))

    def _access(self) -> Access:
        return Access.PEEK

    def _use_up_epoch(self, allocator: SeedAllocator) -> None:
        pass
