"""What caches and saved datasets share: filling a store, and fetching from a full one."""

from functools import partial
from typing import Any, NamedTuple

from ..._compiler.frontend.guards import Binding
from ..._execution.cache_writers import Seeds
from ..._runtime.core.iterator import Iterator
from ..._runtime.core.stores import Store
from ..._runtime.iterators import cache
from ..._types.spec import Spec
from ..checks import Caching
from ..piece import Mode, Piece, Positions, Stage
from ..planner import Planner
from .node import Unary
from .random_access import NO_SEED

SUFFIX = ".pipeline"


def fetching(plan: Planner, label: str, place: str, store: Store, spec: Spec | None) -> Piece:
    origin = plan.run.place(place)
    line = plan.line(label, f"{store.count} stored elements")
    fetch = partial(_fetch, plan, label, store, origin)
    stage = Stage(len, len, label, NO_SEED, line, None, is_source=True, fetch=fetch)
    return Piece(Positions(store.count, origin), spec, stages=[stage], gives_indices=True)


def _fetch(plan: Planner, label: str, store: Store, origin: int, indices: Iterator) -> Iterator:
    return cache.Fetch(plan.run, label, indices, store, origin)


class Upstream(NamedTuple):
    rows: Iterator
    mode: Mode
    spec: Spec | None
    seeds: Seeds
    bindings: list[Binding]
    caching: Caching


class Stored(Unary):
    #: The stages before it may draw at random.
    freezes = True

    def signature(self) -> str:
        return "cache"

    def cardinality(self) -> int:
        return self.source.cardinality()

    @property
    def counts_only(self) -> bool:
        return True

    @property
    def reshuffles(self) -> bool:
        return False

    def lower_source(self, plan: Planner, pinned: Seeds | None) -> Upstream:
        """Even a full cache does this, so that a pass takes the same seeds full or not.

        No epoch is used up: whenever the cache is filled, it gets the same elements.
        """
        seeds, bindings = len(plan.ledger.taken), len(plan.bindings)
        caching = Caching(self.label, self.freezes, plan.caching)
        settings = {"passes": 0, "needs_positions": False, "caching": caching}
        with plan.ledger.pinning(pinned), plan.setting(**settings):
            piece = self.source.lower(plan)
            rows, mode = plan.finish(piece)
        taken = plan.ledger.taken[seeds:]
        return Upstream(rows, mode, piece.spec, taken, plan.bindings[bindings:], caching)

    def filling(self, plan: Planner, upstream: Upstream, keeper: Any, place: str) -> Piece:
        if plan.needs_positions:
            raise ValueError(f"{self.label} gives random access only once it is filled")
        keeper.caching = upstream.caching
        plan.line(self.label, "fills as it is read")
        repeatable = upstream.mode is Mode.NATIVE
        origin = plan.run.place(place)
        iterator = cache.Cache(
            plan.run, self.label, upstream.rows, keeper, self.cardinality(), repeatable, origin
        )
        return Piece(iterator, upstream.spec, upstream.mode)
