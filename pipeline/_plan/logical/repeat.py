from ..._runtime.iterators import repeat
from ..piece import Piece
from ..planner import Planner
from .node import INFINITE, UNKNOWN, Node, Unary


class Repeat(Unary):
    def __init__(self, source: Node, count: int) -> None:
        """A `count` of INFINITE is for ever."""
        super().__init__(source)
        self.count = count

    def describe(self) -> str:
        return "repeat()" if self.count == INFINITE else f"repeat({self.count})"

    def cardinality(self) -> int:
        rows = self.source.cardinality() if self.count else 0
        if rows == 0:
            return 0
        if INFINITE in (rows, self.count):
            return INFINITE
        return UNKNOWN if rows == UNKNOWN else rows * self.count

    def lower(self, plan: Planner) -> Piece:
        epochs = repeat.ENDLESS_EPOCHS if self.count == INFINITE else self.count
        chain = [self.source]
        while isinstance(chain[-1], Unary):
            chain.append(chain[-1].source)
        with plan.setting(passes=plan.passes * epochs, repeated=chain):
            return self.on_top(
                plan, lambda rows: repeat.Repeat(plan.run, self.label, rows, self.count)
            )
