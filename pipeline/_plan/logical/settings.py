"""Nodes that change how a pipeline runs, and never what it gives."""

from ..._base.checks import AUTOTUNE
from ..._types.options import Options
from .node import Node, Transparent


class Prefetch(Transparent):
    def __init__(self, source: Node, size: int) -> None:
        super().__init__(source)
        self.size = size

    def signature(self) -> None:
        return None

    def describe(self) -> str:
        return f"prefetch({'AUTOTUNE' if self.size == AUTOTUNE else self.size})"


class WithOptions(Transparent):
    def __init__(self, source: Node, options: Options) -> None:
        super().__init__(source)
        self.own_options = options

    def signature(self) -> None:
        return None

    def describe(self) -> str:
        return "with_options"
