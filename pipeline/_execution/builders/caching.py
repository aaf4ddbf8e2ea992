"""Caches, snapshots and saved datasets."""

import warnings

from ..._plan.analysis import provenance
from ..._plan.logical.node import Node
from ..._plan.logical.stored import FileCache, Load, MemoryCache, Save, Stored
from ..._plan.physical.operators import Fetch, Fill, Mode
from ..._runtime.core.iterator import Iterator
from ..._runtime.iterators import cache
from ..cache_writers import CacheWriter, FileCacheWriter, MemoryCacheWriter, SaveWriter
from ..iteration import Context
from .registry import Inputs, builds


@builds(Fetch)
def _fetch(node: Node, operator: Fetch, inputs: Inputs, context: Context) -> Iterator:
    store = node.open_store() if isinstance(node, Load) else operator.store
    assert store is not None
    origin = context.run.add_source(operator.origin)
    return cache.Fetch(context.run, operator.info.label, inputs[0], store, origin)


def _writer(node: Stored, operator: Fill, context: Context) -> CacheWriter:
    label, path, spec = operator.info.label, operator.origin, operator.use.typed.spec
    seeds = [context.stored_seeds[number] for number in operator.use.seeds]
    is_repeatable = operator.mode is Mode.NATIVE
    if isinstance(node, MemoryCache):
        return MemoryCacheWriter(label, node.slot, seeds, is_repeatable, spec)
    if isinstance(node, Save):
        return SaveWriter(label, node.storage, path, operator.notes, False, None)
    assert isinstance(node, FileCache)
    if operator.problem and context.is_for_consumer:
        warnings.warn(f"{operator.problem}, so it is being rebuilt", stacklevel=2)
    notes = operator.notes | {"seeds": seeds}
    later_notes = provenance.begin_filling(node, notes) if context.plan.settings.runs else None
    return FileCacheWriter(label, node.storage, path, notes, is_repeatable, spec, later_notes)


@builds(Fill)
def _fill(node: Stored, operator: Fill, inputs: Inputs, context: Context) -> Iterator:
    run, use, writer = context.run, operator.use, _writer(node, operator, context)
    assert use.input_scope.cache is not None
    writer.outages, writer.scope = context.iteration.outages, use.input_scope.cache
    length, is_repeatable = use.typed.cardinality, operator.mode is Mode.NATIVE
    origin = run.add_source(operator.origin)
    return cache.Cache(run, operator.info.label, inputs[0], writer, length, is_repeatable, origin)
