"""`repeat`."""

from ..._runtime.iterators import repeat
from .node import INFINITE, UNKNOWN, Inputs, IteratorCall, Node, Unary


class Repeat(Unary):
    def __init__(self, source: Node, count: int) -> None:
        """A `count` of INFINITE is for ever."""
        super().__init__(source)
        self.count = count

    def signature(self) -> str:
        return "repeat()" if self.count == INFINITE else f"repeat({self.count})"

    @property
    def epochs(self) -> int:
        """How many epochs of the stages before it one iteration uses up."""
        return repeat.ENDLESS_EPOCHS if self.count == INFINITE else self.count

    def cardinality(self, inputs: Inputs) -> int:
        rows = inputs[0].cardinality if self.count else 0
        if rows == 0:
            return 0
        if INFINITE in (rows, self.count):
            return INFINITE
        return UNKNOWN if rows == UNKNOWN else rows * self.count

    def iterator(self) -> IteratorCall:
        return repeat.Repeat, (self.count,)
