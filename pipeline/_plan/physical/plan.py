"""A physical plan, and the settings that it was made for."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from ..analysis.seeds import SeedRequest
from ..analysis.typed import Effect
from ..analysis.uses import Use
from ..logical.maps import Interleave
from ..traversal import post_order
from .info import Execution, StageInfo
from .operators import Operator


class Purpose(Enum):
    ITERATE = auto()
    EXPLAIN = auto()
    #: To find the spec of the first element.
    PEEK = auto()
    #: In a Ray actor.
    PARTITION = auto()


class Settings(NamedTuple):
    purpose: Purpose
    optimized: bool
    cores: int
    #: `Options.threads`.
    threads: int | None
    #: It may use no thread but the caller's.
    is_alone: bool
    ram_budget: int | None = None

    @property
    def runs(self) -> bool:
        return self.purpose in (Purpose.ITERATE, Purpose.PEEK)

    @property
    def may_overlap_python(self) -> bool:
        return self.purpose is not Purpose.PEEK and not self.is_alone


@dataclass(eq=False)
class PhysicalPlan:
    settings: Settings
    uses: list[Use]
    #: The `interleave` that opens this dataset, if it is an inner one.
    opener: Interleave | None
    root: Operator = field(init=False)
    #: Operators that do not run here, since a cache has their rows or Ray runs them.
    detached: list[Operator] = field(default_factory=list)
    #: For each use of a compiled `interleave`: the plan of all the datasets that it opens.
    templates: dict[Use, "PhysicalPlan"] = field(default_factory=dict)
    seeds: list[SeedRequest] = field(default_factory=list)
    infos: list[StageInfo] = field(default_factory=list)
    #: Another epoch may use the plan while all of these return True. None means that none may.
    guards: list[Callable[[], bool]] | None = field(default_factory=list)
    _order: list[Operator] | None = None

    def is_valid(self) -> bool:
        return self.guards is not None and all(guard() for guard in self.guards)

    def add_guard(self, guard: Callable[[], bool]) -> None:
        if self.guards is not None:
            self.guards.append(guard)

    def add_info(self, use: Use, *notes: str) -> StageInfo:
        typed, scope = use.typed, use.scope
        execution = Execution.PYTHON if Effect.RUNS_PYTHON in typed.effects else Execution.NATIVE
        info = StageInfo(use.node.label, execution, use.node, scope.depth + scope.is_remote)
        info.why_python, info.draws_at_random = typed.why_python, Effect.DRAWS in typed.effects
        info.notes += [*notes, str(info.why_python)] if info.why_python else notes
        self.infos.append(info)
        return info

    def _roots(self) -> list[Operator]:
        return (
            [*self.detached, self.root] if self.settings.purpose is Purpose.EXPLAIN else [self.root]
        )

    def operators(self) -> list[Operator]:
        """Inputs first. The detached ones count only for `explain`."""
        if self._order is None:
            self._order = [operator for root in self._roots() for operator in post_order(root)]
        return self._order

    def rewrite(self, rule: Callable[[Operator], Operator]) -> None:
        """Replaces each operator by `rule(operator)`, once its inputs have been replaced.

        A pass that adds, removes or moves an operator does so through this.
        """
        for operator in self.operators():
            operator.inputs[:] = map(rule, operator.inputs)
        *self.detached, self.root = map(rule, self._roots())
        self._order = None
