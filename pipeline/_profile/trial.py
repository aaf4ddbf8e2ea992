"""Iterations that are run only to be measured."""

from .._execution.iterator import DatasetIterator
from .._plan.analysis.generator_keys import Access
from .._plan.analysis.seeds import SeedAllocator
from .._plan.logical.node import Node
from .._plan.planner import Planner
from .recording import Recording


class Trial(DatasetIterator):
    """It uses up no epoch, so what is trained on afterwards is the same."""

    def __init__(self, node: Node, recording: Recording) -> None:
        super().__init__(Planner(node))
        self._recording = recording

    def _access(self) -> Access:
        return Access.PEEK

    def _use_up_epoch(self, allocator: SeedAllocator) -> None:
        pass

    def _own_recorder(self) -> Recording:
        return self._recording
