"""Maps, filters and lookups."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from ..._base.errors import UsageError
from ..._compiler.compile import Compiled
from ..._compiler.frontend.trace import NotTraced, Traced
from ..._interop.generators.replay import Replay
from ..._plan.analysis.seeds import SEED_FIELDS
from ..._plan.analysis.tracing import without_generators
from ..._plan.analysis.uses import Use
from ..._plan.logical.indexable import Indexable, item_of
from ..._plan.logical.maps import Elementwise, FunctionNode
from ..._plan.logical.node import Node
from ..._plan.logical.peeked import KeptResults
from ..._plan.passes.compiling import compile_stages, row_index_of
from ..._plan.physical.info import Execution
from ..._plan.physical.operators import Apply, Call, Operator, Stage, calls_of
from ..._plan.physical.plan import Purpose
from ..._runtime.core.input_watch import InputWatch
from ..._runtime.core.iterator import Iterator
from ..._runtime.core.program import Program
from ..._runtime.core.structure import Layout
from ..._runtime.core.transform import Fallbacks, Step, Transform
from ..._runtime.core.tuning import TuningBounds
from ..._runtime.iterators.map import Map
from ..._types.spec import Spec
from .. import diagnostics, safety
from ..iteration import Capture, Context
from .assignments import PythonStage, left_with_key
from .breaks import SplitStage
from .held_values import HeldValues
from .prefetch import PULLERS
from .processes import in_processes
from .registry import Inputs, builds, is_lockstep

_SHARE_FOR_ROW_INDEX = 1 / 8


def fallbacks_for(use: Use, context: Context) -> Fallbacks | None:
    """Where to count the rows that Python redoes, for `explain`."""
    if context.fallbacks is not None or not context.is_for_consumer:
        return context.fallbacks
    use.typed.history.fallbacks = fallbacks = Fallbacks()
    return fallbacks


def _watch(
    captures: list[Capture] | None,
    nodes: Sequence[Node],
    traces: list[Traced],
    retrace: Callable[[], list[Traced]],
) -> None:
    """`retrace` renews the stage, and gives its new traces."""
    if captures is None or not any(traced.guard.has_values for traced in traces):
        return

    watchers = [traced.guard.watch() for traced in traces]

    def renew() -> None:
        watchers[:] = [traced.guard.watch() for traced in retrace()]

    def has_changed(is_thorough: bool) -> bool:
        return any(watcher(is_thorough) for watcher in watchers)

    captures.append(Capture(nodes, has_changed, renew))


def _watch_input(
    transform: Transform, operator: Operator, traces: list[Traced], context: Context
) -> HeldValues | None:
    if not (is_lockstep(operator.inputs[0]) and any(each.guard.has_values for each in traces)):
        return None
    transform.input_watch = InputWatch(context.run, held := HeldValues(operator.info.label, traces))
    return held


def _check_kept(kept: KeptResults, use: Use, context: Context) -> None:
    if kept or context.is_peeking:
        seeds = (context.stored_seeds[number] for number in use.seeds)
        kept.expect([key for seed in seeds for key in seed[SEED_FIELDS:]])


def _translate_draws(
    transform: Transform, index: int, use: Use, traced: Traced | None, context: Context
) -> None:
    if traced is not None and traced.generators:
        node = use.node
        assert isinstance(node, FunctionNode | Indexable) and use.seed is not None
        function = partial(item_of, node.items) if isinstance(node, Indexable) else node.function
        key = context.generator_keys.key(use.seed, traced.generators)
        transform.translate_draws(index, key, Replay(function, traced.guard))


def _translate_stages(transform: Transform, stages: Sequence[Stage], context: Context) -> None:
    for index, stage in enumerate(stages):
        _translate_draws(transform, index, stage.use, stage.traced, context)


def _leave_to_python(transform: Transform) -> list[Traced]:
    transform.replace(None)
    return []


def transform_for(
    node: FunctionNode, operator: Call, context: Context, fallbacks: Fallbacks | None
) -> Transform:
    """For `scan` and `interleave`. If what the function captured changes, Python takes over."""
    use, typed = operator.use, operator.use.typed
    checked = safety.refusing_draws(node.function, safety.frozen_draws_error(use, context.plan))
    _check_kept(node.kept, use, context)
    function = node.kept.around(checked, peeking=context.is_peeking)
    inspect = safety.inspector(node.function, typed.history)
    step = Step(function, operator.info.label, context.seed(use), inspect=inspect)
    program = operator.compiled.program if operator.compiled else None
    transform = Transform(context.run, [step], program=program, fallbacks=fallbacks)
    _translate_draws(transform, 0, use, typed.compiled, context)
    traces = [typed.compiled] if typed.compiled else []
    with_inner = [each for each in typed.traces() if isinstance(each, Traced)] if traces else []
    _watch_input(transform, operator, with_inner, context)
    _watch(context.captures_for(use), (), traces, partial(_leave_to_python, transform))
    return transform


def _program_of(stages: Sequence[Stage], context: Context) -> Program:
    compiled = compile_stages(stages, optimized=context.plan.settings.optimized)
    return _with_budget(compiled, stages, context)


def _with_budget(compiled: Compiled, stages: Sequence[Stage], context: Context) -> Program:
    if compiled.uses_row_index and context.is_for_consumer and (index := row_index_of(stages)):
        index.limit(context.run.reserve_budget(_SHARE_FOR_ROW_INDEX))
    return compiled.program


def _retraced(stages: Sequence[Stage]) -> list[Stage]:
    """For the same input, with what the functions capture now. Empty if one does not compile."""
    renewed, spec = [], stages[0].input_spec
    for stage in stages:
        trace = None if stage.is_lookup else stage.use.typed.trace_for([spec])
        traced = stage.traced if trace is None else trace.outcome
        if not isinstance(traced, Traced) or isinstance(stage.node, Indexable):
            return []
        renewed.append(replace(stage, input_spec=spec, traced=traced))
        spec = spec if stage.filters else traced.spec
    return renewed


def _watch_stages(
    transform: Transform, operator: Apply, stages: Sequence[Stage], context: Context
) -> None:
    def retrace() -> list[Traced]:
        if transform.input_watch and transform.input_watch.has_seen_change:
            return []
        renewed = _retraced(stages)
        _translate_stages(transform, renewed, context)
        transform.replace(_program_of(renewed, context) if renewed else None)
        traces = [stage.traced for stage in renewed if stage.traced]
        if held:
            held.follow(traces)
        return traces

    use = stages[-1].use
    own = (stage for stage in stages if not stage.is_lookup or isinstance(stage.node, Indexable))
    nodes = [] if use.scope.depth else [stage.node for stage in own]
    traces = [stage.traced for stage in stages if stage.traced]
    held = _watch_input(transform, operator, traces, context)
    _watch(context.captures_for(use), nodes, traces, retrace)


def _prepare_deferred(transform: Transform, stage: Stage, context: Context) -> None:
    """For the native stage. If what the function captured changes, Python takes over."""
    use, traced = stage.use, stage.traced
    assert traced is not None and use.seed is not None
    if traced.generators:
        key = context.generator_keys.key(use.seed, traced.generators)
        transform.translate_draws(0, key, left_with_key)
    _watch(context.captures_for(use), [stage.node], [traced], partial(_leave_to_python, transform))


def _watch_length(node: Indexable, count: int, captures: list[Capture]) -> None:
    def refuse() -> None:
        raise UsageError(
            f"the length of {node.label} changed from {count} to {node.count} under repeat, "
            f"which keeps its first length; iterate once for each epoch instead"
        )

    captures.append(Capture((), lambda _: node.count != count, refuse))


def _trace_first_row(
    stage: Stage, context: Context, layout: Layout, ranks: list[int]
) -> Stage | None:
    trace = stage.use.typed.trace_for([Spec.from_ranks(layout, ranks)])
    assert trace is not None
    if context.plan.settings.purpose is Purpose.PARTITION:  # the consumer cannot know to key it
        trace = without_generators(trace, "in a Ray actor, after a Python stage")
    if context.is_for_consumer:
        stage.use.typed.history.late_trace = trace
    if isinstance(trace.outcome, NotTraced):
        stage.info.execution, stage.info.why_python = Execution.PYTHON, trace.outcome
        return None
    stage.info.execution = Execution.NATIVE
    stage.info.draws_at_random = draws = trace.outcome.draws_at_random
    if draws and (error := safety.frozen_draws_error(stage.use, context.plan)):
        raise UsageError(error)
    return replace(stage, input_spec=trace.input_spec, traced=trace.outcome)


def _step(stage: Stage, operator: Apply, context: Context, split: SplitStage | None) -> Step:
    if stage.is_segment:
        return Step(stage.function, stage.info.label, context.seed(stage.use), unpacks=False)
    node, function, many, inspect = stage.node, stage.function, None, None
    assigning = PythonStage(stage) if stage.deferred else None
    function = split.function() if split else assigning.call if assigning else function
    if isinstance(node, Elementwise | Indexable):
        function = safety.refusing_draws(
            function, safety.frozen_draws_error(stage.use, context.plan)
        )
        _check_kept(node.kept, stage.use, context)
        if operator.processes:
            function, many = in_processes(function, operator, context)
        else:
            function = node.kept.around(function, peeking=context.is_peeking)
    if isinstance(node, Elementwise) and stage.traced is None and not stage.deferred:
        inspect = safety.inspector(stage.function, stage.use.typed.history)
        inspect = split.inspector(inspect) if split and inspect else inspect
    unpacks, seed = not isinstance(node, FunctionNode) or node.unpacks, context.seed(stage.use)
    step = Step(function, stage.info.label, seed, unpacks, stage.filters, many, inspect)
    if stage.deferred and assigning:
        step.forward(stage.deferred.traced.spec.child(1).layout(), assigning.assigner())
    return step


def _python_bounds(operator: Apply, calls: int, context: Context) -> TuningBounds | None:
    if operator.python_calls is None:
        return None
    stage, limits = operator.stages[0], context.iteration.limits
    if operator.processes:
        bounds = limits.for_processes(operator.processes, stage.node)
    else:
        bounds = limits.for_python_map(calls, stage.node)
    if operator.compiled is None and context.is_for_consumer:
        if calls > bounds.parallelism:
            diagnostics.warn_of_capped_threads(stage.info.label, calls, bounds.parallelism)
        is_shared = calls != 1 and not operator.processes
        if is_shared and isinstance(stage.node, Elementwise | Indexable):
            safety.check_threads(stage.function, stage.info.label, stage.use.typed.history)
    return bounds


def _transform(
    operator: Apply, stages: list[Stage], context: Context, split: SplitStage | None
) -> Transform:
    # Of a function that runs as two stages, only one counts the rows that Python redoes.
    own = [
        stage.use
        for stage in stages
        if isinstance(stage.node, Elementwise | Indexable)
        and stage.is_segment == bool(stage.deferred)
    ]
    fallbacks = fallbacks_for(own[-1], context) if own else context.fallbacks
    steps = [_step(stage, operator, context, split) for stage in stages]
    if operator.info.execution is not Execution.DEFERRED:
        program = operator.compiled and _with_budget(operator.compiled, stages, context)
        transform = Transform(context.run, steps, program=program, fallbacks=fallbacks)
        if not stages[0].is_segment:
            _translate_stages(transform, stages, context)
            _watch_stages(transform, operator, stages, context)
        elif stages[0].deferred:
            _prepare_deferred(transform, stages[0], context)
        return transform

    def compile_for(transform: Transform, layout: Layout, ranks: list[int]) -> Program | None:
        if (stage := _trace_first_row(stages[0], context, layout, ranks)) is None:
            return None
        _translate_stages(transform, [stage], context)
        _watch_stages(transform, operator, [stage], context)
        return _program_of([stage], context)

    return Transform(context.run, steps, compiler=compile_for, fallbacks=fallbacks)


@builds(Apply)
def _apply(node: Node, operator: Apply, inputs: Inputs, context: Context) -> Iterator:
    stages, captures = operator.stages, context.captures_for(operator.use)
    if operator.info.execution is Execution.DEFERRED:  # its info changes, and the plan must not
        stages = [replace(stages[0], info=replace(operator.info))]
    if isinstance(node, Indexable) and captures is not None:
        _watch_length(node, operator.use.typed.cardinality, captures)
    calls = calls_of(stage.node.parallelism for stage in stages)
    split = SplitStage(stages[0]) if stages[0].split else None
    iterator = Map(
        context.run,
        operator.info.label,
        inputs[0],
        _transform(operator, stages, context, split),
        native_puller=PULLERS[operator.puller],
        native=context.iteration.limits.for_native_map(calls, stages[0].node),
        python=_python_bounds(operator, calls, context),
        lockstep=is_lockstep(operator.inputs[0]),
        may_merge=context.plan.settings.optimized,
    )
    iterator.infos = tuple(stage.info for stage in stages)
    if operator.batch_size is not None:
        iterator.write_into_batches(operator.batch_size)
    is_users = isinstance(node, Elementwise) and not stages[0].is_segment
    if operator.compiled is None and is_users and context.is_for_consumer:
        warn = partial(diagnostics.warn_of_slow_python, operator.use.typed.history, stages[0].info)
        iterator.watch(warn, diagnostics.PATIENCE)
    return split.with_tail(iterator, operator, context) if split else iterator
