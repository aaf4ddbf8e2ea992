"""Iterations that are run only to be measured."""

from .._execution.uncounted import UncountedIterator
from .._plan.logical.node import Node
from .recording import Recording


class Trial(UncountedIterator):
    def __init__(self, node: Node, recording: Recording) -> None:
        super().__init__(node)
        self._recording = recording

    def _own_recorder(self) -> Recording:
        return self._recording
