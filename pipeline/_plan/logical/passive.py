"""Nodes that change how a pipeline runs, and never what it gives."""

from ..._base.checks import AUTOTUNE
from ..._types.options import Options
from ..piece import Piece
from ..planner import Planner
from .node import Node, Transparent


class Prefetch(Transparent):
    def __init__(self, source: Node, size: int) -> None:
        super().__init__(source)
        self.size = size

    def describe(self) -> str:
        return f"prefetch({'AUTOTUNE' if self.size == AUTOTUNE else self.size})"

    def signature(self) -> None:
        return None

    def lower(self, plan: Planner) -> Piece:
        piece = self.source.lower(plan)
        if plan.needs_positions or not self.size:
            return piece
        iterator, mode = plan.read_ahead(
            *plan.finish(piece), self.size, label=self.label, node=self
        )
        plan.line(self.label)
        return Piece(iterator, piece.spec, mode)


class WithOptions(Transparent):
    def __init__(self, source: Node, options: Options) -> None:
        super().__init__(source)
        self._options = options

    def describe(self) -> str:
        return "with_options"

    def signature(self) -> None:
        return None

    def options(self) -> Options:
        return self.source.options().merge(self._options)

    def lower(self, plan: Planner) -> Piece:
        return self.source.lower(plan)
