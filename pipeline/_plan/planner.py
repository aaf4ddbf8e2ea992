"""Plans a graph: types it, lowers it to operators, and runs the passes over those."""

from collections.abc import Callable

from .._base import machine
from .analysis.seeds import SeedRequest
from .analysis.typed import typed
from .analysis.uses import Scope, Use
from .logical.maps import Interleave
from .logical.node import Node
from .passes.assignments import defer_assignments
from .passes.batching import pass_on_whole_windows, write_into_batches
from .passes.blockers import list_blockers
from .passes.breaks import break_graphs
from .passes.compiling import compile_programs
from .passes.fusion import fuse_maps
from .passes.lookups import trace_lookups
from .passes.parallelism import assign_parallelism
from .passes.prefetching import insert_prefetches
from .passes.pushdown import push_down_selections
from .passes.tensors import compile_tensor_functions
from .physical.info import render
from .physical.lowering import lower
from .physical.plan import PhysicalPlan, Purpose, Settings
from .rewrites.indexing import refresh

#: Each changes a plan in place. None changes an element, a seed or a saved state.
PASSES: tuple[Callable[[PhysicalPlan], None], ...] = (
    push_down_selections,  # first, so that the maps on either side of a selection can be fused
    trace_lookups,
    fuse_maps,
    compile_tensor_functions,  # before `break_graphs`, which would split them
    defer_assignments,  # after fusion, as the next is
    break_graphs,  # after fusion, since a segment's stage has no trace of its own to renew
    compile_programs,
    assign_parallelism,
    insert_prefetches,  # which needs to know what is compiled, and what has threads
    write_into_batches,  # which needs the rings
    pass_on_whole_windows,
)


def _optimize(plan: PhysicalPlan) -> PhysicalPlan:
    for template in plan.templates.values():
        _optimize(template)
    for run_pass in PASSES:
        run_pass(plan)
    return plan


def plan_inner_dataset(root: Node, opener: Use, settings: Settings) -> PhysicalPlan:
    """For a dataset that an `interleave` function has returned in Python."""
    assert isinstance(opener.node, Interleave)
    graph = typed(root, opener.typed.shared_histories)
    return _optimize(lower(graph, settings, opener.scope.of_inner_dataset(), opener.node))


class Planner:
    """Plans one graph, and keeps the plan until a guard fails or the settings change."""

    #: As for StageHistory.
    _traced_contents = ()

    def __init__(self, root: Node) -> None:
        self.root, self.options = root, root.options()
        self._plan: PhysicalPlan | None = None

    def _lower(self, settings: Settings) -> PhysicalPlan:
        refresh(self.root)
        return lower(typed(self.root), settings, Scope())

    def _settings(self, purpose: Purpose, is_alone: bool = False) -> Settings:
        optimized, threads = self.options.optimize is not False, self.options.threads
        return Settings(
            purpose, optimized, machine.pool_width(), threads, is_alone, self.options.ram_budget
        )

    def plan(self, purpose: Purpose, *, is_alone: bool = False) -> PhysicalPlan:
        settings, plan = self._settings(purpose, is_alone), self._plan
        if plan is None or plan.settings != settings or not plan.is_valid():
            self._plan = None
            plan = _optimize(self._lower(settings))
            self._plan = None if plan.guards is None else plan
        return plan

    def seed_requests(self) -> list[SeedRequest]:
        """What a plan would ask for now."""
        return self._lower(self._settings(Purpose.EXPLAIN)).seeds

    def explain(self) -> str:
        plan = self._lower(self._settings(Purpose.EXPLAIN))
        list_blockers(plan)
        return render(_optimize(plan).infos)
