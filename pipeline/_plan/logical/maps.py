"""`map` and `filter`."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from ..._compiler.frontend.trace import Traced, trace
from ..._execution.executors import Processes
from ..._execution.peeking import KeptResults, peek_spec
from ..._runtime.core.program import RowIndex
from ..._types.spec import Spec
from .. import checks
from ..advice import Advice
from ..analysis.ordering import reachable_from
from ..piece import Piece, Stage
from ..planner import Planner
from ..seeds import Randomness
from .node import Node, Transparent, Unary, name_of


class _Applies(Unary):
    randomness: Randomness

    def __init__(
        self,
        source: Node,
        function: Callable[..., Any],
        parallelism: int | None = None,
        processes: Processes | None = None,
        *,
        part_of: str | None = None,
        randomness: Randomness | None = None,
    ) -> None:
        """`part_of` names the method that this is a step of. Its function takes elements whole."""
        super().__init__(source)
        self.function, self.parallelism, self.part_of = function, parallelism, part_of
        self.randomness, self.processes = randomness or Randomness(), processes
        self._kept, self._advice, self._row_index = KeptResults(), Advice(), RowIndex()

    def add_to(self, piece: Piece, plan: Planner, *, filters: bool) -> Piece:
        # The draws of `split` are the same in every epoch, and those of a mixture only order it.
        may_draw = not self.randomness.each_epoch or (self.part_of and self.draws_order)
        if_random = None if may_draw else plan.if_random(self.label)
        checked = checks.checking_draws(self.function, if_random)
        stage = Stage(
            self.function,
            self._kept.around(checked, peeking=plan.peeking),
            self.label,
            plan.seed(self.randomness),
            plan.line(self.label, node=self),
            piece.spec,
            parallelism=self.parallelism,
            filters=filters,
            unpacks=self.part_of is None,
            advice=self._advice,
            row_index=self._row_index if plan.is_real and not plan.depth else None,
            if_random=if_random,
            is_watched=plan.is_watching,
        )
        if self.processes is not None:
            stage.in_processes = self.processes.calling(checked, self, self._kept, plan)
        return plan.add_stage(piece, stage)

    def functions(self) -> list[Callable[..., Any]]:
        return [self.function]


class Map(_Applies, Transparent):
    def describe(self) -> str:
        return self.part_of or f"map({name_of(self.function)})"

    def signature(self) -> str:
        return "map"

    def spec(self) -> Spec:
        traced = trace(self.function, self.source.spec(), self.part_of is None)
        if isinstance(traced, Traced):
            return traced.spec
        return peek_spec(self)

    def lower(self, plan: Planner) -> Piece:
        return self.add_to(self.source.lower(plan), plan, filters=False)


class Filter(_Applies):
    def describe(self) -> str:
        return self.part_of or f"filter({name_of(self.function)})"

    def signature(self) -> str:
        return "filter"

    @cached_property
    def draws_order(self) -> bool:  # type: ignore[override]
        from ..._compiler.introspection import generators

        found = reachable_from(*[] if self.part_of else [self.function])
        if not generators.names_our_draws(found):
            return generators.names_other_draws(found) and not generators.seeding_call(found)
        traced = (spec := self.source.known_spec()) and trace(self.function, spec)
        return not isinstance(traced, Traced) or traced.draws_at_random

    def lower(self, plan: Planner) -> Piece:
        return self.add_to(self.source.lower(plan), plan, filters=True)
