from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from .._plan.piece import Mode, Piece
from .._plan.planner import Planner
from .._plan.seeds import Randomness
from .._runtime import generator
from .._runtime.writer import settle
from .._spec import Spec
from .fingerprint import digest_value
from .node import Node, name_of
from .peeking import KeptValues, peek_spec
from .signature import conform


class Generator(Node):
    randomness: Randomness

    def __init__(
        self, function: Callable[..., Iterable[Any]], args: tuple[Any, ...], declared: Spec | None
    ) -> None:
        self.function, self.args, self.declared = function, args, declared
        self.randomness = Randomness()
        self._kept = KeptValues()

    def describe(self) -> str:
        return f"from_generator({name_of(self.function)})"

    def signature(self) -> str:
        return "from_generator"

    @property
    def counts_only(self) -> bool:
        return True

    def spec(self) -> Spec:
        return self.declared or peek_spec(self)

    def functions(self) -> list[Callable[..., Any]]:
        return [self.function]

    def contents(self) -> object:
        return digest_value((self.args, self.declared and self.declared.leaves))

    def _start(self) -> Iterable[Any]:
        return self.function(*settle(self.args))

    def lower(self, plan: Planner) -> Piece:
        start = partial(self._kept.keeping if plan.peeking else self._kept.reusing, self._start)
        check = None if self.declared is None else partial(conform, self.declared)
        iterator = generator.Generator(
            plan.run, self.label, start, check, plan.seed(self.randomness)
        )
        iterator.lines = (plan.line(self.label, runs_as="Python", node=self),)
        known = self.declared if self.declared and self.declared.has_ranks else None
        return Piece(iterator, known, Mode.RUNS_PYTHON)
