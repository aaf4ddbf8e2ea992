"""Lowers a typed graph to operators, one for each node as far as it can. The passes do the rest."""

from collections.abc import Sequence
from functools import partial, singledispatch

import numpy as np

from ..._compiler.breaks.deferred import Deferred
from ..._compiler.frontend.trace import NotTraced, Traced
from ..._types.spec import ONE_INT64, Spec
from ..analysis import blocks, tracing
from ..analysis.seeds import SeedRequest
from ..analysis.typed import TypedNode
from ..analysis.uses import Scope, Use, uses_of
from ..logical import settings as setting_nodes
from ..logical.distributed import Distributed
from ..logical.groups import Collects
from ..logical.history import StageHistory
from ..logical.indexable import Indexable, item_of
from ..logical.maps import FunctionNode, Interleave, Scan
from ..logical.node import INFINITE, Node
from ..logical.random_access import RandomAccessSource, Range
from ..logical.randomness import Randomness
from ..logical.readers import FileShard, Rows
from ..logical.segmented import SegmentedSource
from ..logical.stored import FileCache, Load, MemoryCache, Save
from ..logical.virtual_shards import VirtualShard
from . import caches
from .info import Execution, StageInfo
from .operators import Apply, Call, Indices, Operator, Prefetch, Read, Stage
from .plan import PhysicalPlan, Purpose, Settings

_ENDLESS = 2**63 - 1


def _deferred(use: Use, settings: Settings) -> Deferred | NotTraced | None:
    is_local = not use.scope.is_remote and settings.purpose is not Purpose.PARTITION
    is_outer = not (use.scope.depth or use.scope.is_cached)
    return use.typed.deferred if is_local and is_outer and use.may_split else None


def _generators(use: Use, settings: Settings) -> tuple[object, ...]:
    typed = use.typed
    if not isinstance(use.node, FunctionNode) or use.scope.is_cached:
        return ()
    if isinstance(deferred := _deferred(use, settings), Deferred):
        return deferred.traced.generators
    # A state from between epochs must have the keys that a first row would ask for.
    late = typed.history.late_trace if settings.purpose is Purpose.EXPLAIN else None
    traced = late.outcome if late and typed.trace is None else typed.compiled
    return traced.generators if isinstance(traced, Traced) else ()


def _seed_request(randomness: Randomness, use: Use, settings: Settings) -> SeedRequest:
    scope = use.scope
    return SeedRequest(
        randomness,
        scope.epochs,
        scope.shards,
        generators=_generators(use, settings),
        virtual_shard=scope.virtual_shard,
        is_salted=scope.is_salted and use.node.draws_order,
    )


def lower(
    root: TypedNode, settings: Settings, scope: Scope, opener: Interleave | None = None
) -> PhysicalPlan:
    plan = PhysicalPlan(settings, uses_of(root, scope), opener)
    stack: list[Operator] = []
    for use in plan.uses:
        if (randomness := use.node.randomness) is not None:
            plan.seeds.append(_seed_request(randomness, use, settings))
        if not (scope.depth or use.scope.is_cached):
            for outcome in use.typed.traces():
                plan.add_guard(outcome.guard.holds)
        first = len(stack) - len(use.node.inputs)
        stack[first:] = [_operator(use.node, use, stack[first:], plan)]
    (plan.root,) = stack
    return plan


@singledispatch
def _operator(node: Node, use: Use, inputs: list[Operator], plan: PhysicalPlan) -> Operator:
    return Operator(use, inputs, plan.add_info(use))


_operator.register(MemoryCache, caches.lower_memory_cache)
_operator.register(FileCache, caches.lower_file_cache)
_operator.register(Save, caches.lower_save)
_operator.register(Load, caches.lower_load)


@_operator.register(setting_nodes.WithOptions | FileShard | VirtualShard)
def _(node: Node, use: Use, inputs: list[Operator], plan: PhysicalPlan) -> Operator:
    return inputs[0]


@_operator.register
def _(
    node: setting_nodes.Prefetch, use: Use, inputs: list[Operator], plan: PhysicalPlan
) -> Operator:
    if use.scope.needs_indices or not node.size:
        return inputs[0]
    return Prefetch(use, inputs, plan.add_info(use), node.size, node)


@_operator.register
def _(node: Collects, use: Use, inputs: list[Operator], plan: PhysicalPlan) -> Operator:
    notes = [] if node.box is None else ["makes a dataset of each"]
    return Operator(use, inputs, plan.add_info(use, *notes))


@_operator.register
def _(node: Rows, use: Use, inputs: list[Operator], plan: PhysicalPlan) -> Operator:
    return Operator(use, inputs, plan.add_info(use, "parses blocks through PyArrow"))


def _float64_leaves(spec: Spec | None) -> list[str]:
    leaves = spec.leaves if spec else ()
    if not spec or not any(leaf.dtype == np.float64 for leaf in leaves):
        return []
    pairs = zip(spec.structure.paths(), leaves)
    return [f"element{path}" for path, leaf in pairs if leaf.dtype == np.float64]


def _note_float64(info: StageInfo, before: Spec | None, after: Spec | None) -> None:
    if len(found := _float64_leaves(after)) > len(_float64_leaves(before)):
        info.notes.append(f"gives float64 in {', '.join(found)}, where models mostly want float32")


def _apply(stage: Stage, inputs: list[Operator]) -> Apply:
    paths = stage.traced.path_count if stage.traced else 1
    return Apply(stage.use, inputs, stage.info, [stage], stage.filters, paths)


def _notes_on_last_epoch(history: StageHistory) -> Sequence[str]:
    redone, rows = history.fallbacks.counts if history.fallbacks else (0, 0)
    note = f"last time Python did {redone} of {max(rows, redone)} elements that it could not"
    return [note] if redone else []


def _defer(info: StageInfo, history: StageHistory) -> None:
    info.execution = Execution.DEFERRED
    info.notes.append("traced when its first element arrives")
    if history.late_trace is not None:
        outcome = history.late_trace.outcome
        how = "native" if isinstance(outcome, Traced) else f"Python, {outcome}"
        info.notes.append(f"last time it was {how}")


@_operator.register
def _(node: FunctionNode, use: Use, inputs: list[Operator], plan: PhysicalPlan) -> Operator:
    typed, info = use.typed, plan.add_info(use)
    if typed.trace is None:
        _defer(info, typed.history)
    info.notes += _notes_on_last_epoch(typed.history)
    _note_float64(info, typed.inputs[0].spec, typed.compiled.spec if typed.compiled else None)
    stage = Stage(use, node, node.function, typed.inputs[0].spec, typed.compiled, info)
    if (deferred := _deferred(use, plan.settings)) is not None:
        plan.add_guard(deferred.guard.holds)
        if isinstance(deferred, Deferred):
            stage.deferred = deferred
        else:
            info.notes[info.notes.index(str(info.why_python))] = str(deferred)
    return _apply(stage, inputs)


@_operator.register(Interleave | Scan)
def _(node: FunctionNode, use: Use, inputs: list[Operator], plan: PhysicalPlan) -> Operator:
    typed, info = use.typed, plan.add_info(use, *_notes_on_last_epoch(use.typed.history))
    if isinstance(node, Interleave) and typed.template and typed.compiled:
        scope = use.scope.of_inner_dataset()
        template = plan.templates[use] = lower(typed.template, plan.settings, scope, node)
        plan.infos += template.infos
        plan.add_guard(template.is_valid)
    return Call(use, inputs, info)


@_operator.register
def _(node: RandomAccessSource, use: Use, inputs: list[Operator], plan: PhysicalPlan) -> Operator:
    info, count = plan.add_info(use), use.typed.cardinality
    origin = None if use.scope.depth else f"{node.label} at line {len(plan.infos)}"
    indices = Indices(use, [], info, _ENDLESS if count == INFINITE else count, origin)
    first, stride = use.scope.file_shard
    # Rows have the ids, and so the draws, that they have among all the files.
    indices.select(first, stride, indices.count)
    if isinstance(node, Range) and node.is_its_indices:
        return indices
    if isinstance(node, Indexable):
        plan.add_guard(lambda: node.count == count)
        return _apply(
            Stage(use, node, partial(item_of, node.items), ONE_INT64, None, info), [indices]
        )
    _note_float64(info, None, use.typed.spec)
    lookup = Stage(use, node, tracing.lookup_of(node, stride), ONE_INT64, None, info)
    return _apply(lookup, [indices])


@_operator.register
def _(node: Distributed, use: Use, inputs: list[Operator], plan: PhysicalPlan) -> Operator:
    if use.scope.depth:
        raise ValueError("distribute cannot be inside the function of an interleave")
    plan.detached += inputs
    how = "by file" if node.parts.by_file else "by index range"
    info = plan.add_info(use, f"runs the stages above on Ray, {how}")
    info.execution = Execution.NATIVE
    return Prefetch(use, [Operator(use, [], info)], StageInfo("read ahead"), owner=node)


@_operator.register
def _(node: SegmentedSource, use: Use, inputs: list[Operator], plan: PhysicalPlan) -> Operator:
    segments, budget = node.data.segments, plan.settings.ram_budget
    plan.add_guard(lambda: node.data.refresh() is segments)
    info = plan.add_info(use, "reads rows by index")
    origin = None if use.scope.depth else f"{node.label} at line {len(plan.infos)}"
    fits = blocks.loaded_bytes(each.node for each in plan.uses) <= blocks.capacity(budget)
    return Read(use, [Indices(use, [], info, segments.count, origin)], info, segments, fits)
