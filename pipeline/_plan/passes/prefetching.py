"""Works out where Python runs, and adds rings so that native stages work ahead of it."""

from ..analysis.typed import Effect
from ..logical.node import Node
from ..logical.readers import Rows
from ..physical.info import Execution, StageInfo
from ..physical.operators import Apply, Indices, Mode, Operator, Prefetch, Puller, Read
from ..physical.plan import PhysicalPlan, Purpose, Settings


def _place(ring: Prefetch, settings: Settings) -> Operator:
    """Python before a ring needs a thread of its own. Where it may have none, the ring goes."""
    (source,) = ring.inputs
    if source.mode is Mode.NATIVE:
        return ring
    if not settings.may_overlap_python:
        return source
    ring.puller, ring.mode = Puller.FEEDER, Mode.WAITS_FOR_PYTHON
    return ring


def _ring_after(source: Operator, owner: Node | None = None) -> Prefetch:
    return Prefetch(source.use, [source], StageInfo("read ahead"), owner=owner)


def _ahead_of_python(source: Operator, owner: Node | None = None) -> Operator:
    """Native work goes on while Python, or the training loop, has the last rows."""
    has_ring = isinstance(source, Apply | Prefetch | Read) or isinstance(source.use.node, Rows)
    if source.mode is not Mode.NATIVE or has_ring or isinstance(source, Indices):
        return source
    return _ring_after(source, owner)


def _place_apply(apply: Apply, settings: Settings) -> None:
    (source,), is_parallel = apply.inputs, apply.python_calls is not None
    if apply.info.execution is Execution.PYTHON:
        source = _ahead_of_python(source)
    elif apply.compiled is None and is_parallel and source.mode is Mode.RUNS_PYTHON:
        # Its first row is pulled before its own ring exists, but must come from the same thread.
        source = _place(_ring_after(source), settings)
    apply.inputs = [source]
    if source.mode is not Mode.NATIVE:
        waits = source.mode is Mode.WAITS_FOR_PYTHON and settings.may_overlap_python
        apply.puller = Puller.FEEDER if is_parallel or waits else Puller.CALLER
    if apply.compiled is None:
        apply.mode = Mode.WAITS_FOR_PYTHON if is_parallel else Mode.RUNS_PYTHON
    else:
        apply.mode = Mode.WAITS_FOR_PYTHON if apply.puller is Puller.FEEDER else source.mode


def _with_last_ring(root: Operator, plan: PhysicalPlan) -> Operator:
    opener = plan.opener
    if opener is None:
        has_consumer = plan.settings.purpose is Purpose.ITERATE
        return _ahead_of_python(root, plan.uses[-1].node) if has_consumer else root
    if opener.cycle == 1 and not opener.parallelism:
        return root
    reads_files = root.mode is Mode.NATIVE and Effect.READS_FILES in plan.uses[-1].typed.all_effects
    if not (opener.parallelism or reads_files):
        return root
    ring = _ring_after(root, opener)
    ring.role, ring.is_limited = "reads" if reads_files else "prefetch", True
    return _place(ring, plan.settings)


def _placed(operator: Operator, settings: Settings) -> Operator:
    if isinstance(operator, Prefetch):
        return _place(operator, settings)
    if isinstance(operator, Apply):
        _place_apply(operator, settings)
    elif not isinstance(operator, Indices) and Effect.RUNS_PYTHON in operator.use.typed.effects:
        operator.inputs[:] = map(_ahead_of_python, operator.inputs)
        operator.mode = Mode.RUNS_PYTHON
    elif operator.inputs:
        operator.mode = max(each.mode for each in operator.inputs)
    return operator


def insert_prefetches(plan: PhysicalPlan) -> None:
    def rule(operator: Operator) -> Operator:
        placed = _placed(operator, plan.settings)
        return _with_last_ring(placed, plan) if operator is plan.root else placed

    plan.rewrite(rule)
