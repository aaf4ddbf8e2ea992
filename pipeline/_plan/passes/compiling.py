"""Gives each traced operator its program, which is compiled again only if a trace has changed."""

from collections.abc import Sequence

from ..._compiler.compile import Compiled, compile_functions
from ..._compiler.frontend.trace import Traced
from ..._runtime.core.program import RowIndex
from ..._types.spec import Spec
from ..logical.history import StageHistory
from ..logical.indexable import Indexable
from ..logical.maps import Elementwise, Scan
from ..physical.operators import Apply, Call, Stage
from ..physical.plan import PhysicalPlan

_MOST_PROGRAMS = 16


def _compiled(
    history: StageHistory,
    functions: list[tuple[Traced, bool]],
    spec: Spec,
    optimized: bool,
    row_index: RowIndex | None = None,
) -> Compiled:
    # The traces are no part of the key, so that a stale one is dropped, with what it captured.
    key = len(functions), spec, optimized, row_index
    compiled: Compiled | None
    known, compiled = history.programs.get(key, (None, None))
    if compiled is None or known != functions:
        compiled = compile_functions(functions, spec, optimized=optimized, row_index=row_index)
        if len(history.programs) >= _MOST_PROGRAMS:
            history.programs.clear()
        history.programs[key] = functions, compiled
    return compiled


def row_index_of(stages: Sequence[Stage]) -> RowIndex | None:
    """It speeds up the later epochs of JPEGs, which an inner dataset does not have."""
    own = [stage.use for stage in stages if isinstance(stage.node, Elementwise | Indexable)]
    if not own or own[-1].scope.depth:
        return None
    history = own[-1].typed.history
    history.row_index = history.row_index or RowIndex()
    return history.row_index


def compile_stages(stages: Sequence[Stage], *, optimized: bool) -> Compiled:
    functions = [(stage.traced, stage.filters) for stage in stages if stage.traced]
    spec = stages[0].input_spec
    assert spec is not None and len(functions) == len(stages)
    return _compiled(stages[-1].use.typed.history, functions, spec, optimized, row_index_of(stages))


def compile_programs(plan: PhysicalPlan) -> None:
    optimized = plan.settings.optimized
    for operator in plan.operators():
        typed = operator.use.typed
        if isinstance(operator, Apply) and operator.stages[0].traced:
            operator.compiled = compile_stages(operator.stages, optimized=optimized)
            operator.info.notes += operator.compiled.notes
        elif isinstance(operator, Call) and typed.trace and typed.compiled:
            functions, spec = [(typed.compiled, False)], typed.trace.input_spec
            operator.compiled = _compiled(typed.history, functions, spec, optimized)
            operator.info.notes += operator.compiled.notes if isinstance(typed.node, Scan) else ()
