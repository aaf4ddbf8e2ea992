"""Lowers each cache either to a Fetch of its stored rows, or to a Fill that stores them."""

from collections.abc import Iterator

from ..._base.errors import DataError
from ..._base.secrets import redacted
from ..._compiler.frontend.guards import Binding
from ..._io.formats import rowfile
from ..._runtime.core.stores import Store
from ..analysis import provenance
from ..analysis.typed import TypedNode
from ..analysis.uses import Use
from ..logical.stored import FileCache, Load, MemoryCache, Save, StoredSeeds
from .operators import Fetch, Fill, Indices, Operator
from .plan import PhysicalPlan


def _fetch(use: Use, plan: PhysicalPlan, origin: str, store: Store | None) -> Fetch:
    count = use.typed.cardinality if store is None else store.count
    info = plan.add_info(use, f"{count} stored elements")
    return Fetch(use, [Indices(use, [], info, count, origin)], info, origin, store)


def _fill(use: Use, inputs: list[Operator], plan: PhysicalPlan, origin: str) -> Fill:
    if use.scope.needs_indices:
        raise ValueError(f"{use.node.label} gives random access only once it is filled")
    return Fill(use, inputs, plan.add_info(use, "fills as it is read"), origin)


def _pin(use: Use, plan: PhysicalPlan, seeds: StoredSeeds) -> None:
    """The stages before a cache keep the seeds that it began to fill with."""
    for number, seed in zip(use.seeds, seeds):
        plan.seeds[number] = plan.seeds[number]._replace(pinned=seed)


def lower_memory_cache(
    node: MemoryCache, use: Use, inputs: list[Operator], plan: PhysicalPlan
) -> Operator:
    contents = use.typed.cache_contents
    plan.add_guard(lambda: node.slot.contents is contents)
    if contents is not None:
        _pin(use, plan, contents.seeds)
    if contents is None or not use.typed.is_filled:
        return _fill(use, inputs, plan, node.label)
    plan.detached += inputs
    return _fetch(use, plan, node.label, contents.store)


def _bindings(root: TypedNode) -> Iterator[Binding]:
    for member in root.walk():
        if member.compiled is not None:
            yield from member.compiled.guard.bindings
            yield from _bindings(member.template) if member.template else ()


def _open(node: FileCache, path: str) -> tuple[rowfile.Reader | None, str | None]:
    """The finished file, or else what is wrong with the one that is there."""
    try:
        return node.storage.open(path), None
    except rowfile.NewerVersion:
        raise
    except DataError as error:
        return None, str(error)
    except OSError:
        return None, None


def lower_file_cache(
    node: FileCache, use: Use, inputs: list[Operator], plan: PhysicalPlan
) -> Operator:
    plan.guards = None  # the file, and the files that it was made from, may change at any time
    pipeline, runs = provenance.identity(node.source), plan.settings.runs
    path = provenance.path_of(node, pipeline, runs=runs)
    file, problem = _open(node, path)
    begun = file.contents if file else node.storage.unfinished_contents(path)
    notes = begun.notes if begun else {}
    is_same = notes.get("pipeline") == pipeline and provenance.matches(node, notes, runs=runs)
    if is_same:
        _pin(use, plan, notes["seeds"])
    captured = provenance.Captured(_bindings(use.typed))
    if file is not None and is_same and captured.agree_with(notes["captured"]):
        plan.detached += inputs
        return _fetch(use, plan, path, file.store(use.typed.spec and use.typed.spec.structure))
    fill = _fill(use, inputs, plan, path)
    fill.notes = {"pipeline": pipeline, "captured": captured.digests}
    fill.problem = f"the pipeline that wrote {redacted(path)} has changed" if file else problem
    return fill


def lower_save(node: Save, use: Use, inputs: list[Operator], plan: PhysicalPlan) -> Operator:
    fill, spec = _fill(use, inputs, plan, node.path), use.typed.spec
    fill.notes = {"shapes": spec and [leaf.shape for leaf in spec.leaves]}
    return fill


def lower_load(node: Load, use: Use, inputs: list[Operator], plan: PhysicalPlan) -> Operator:
    return _fetch(use, plan, node.path, None)
