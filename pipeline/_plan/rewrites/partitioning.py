"""Cuts a graph in three for `distribute`: what is split, what actors do to it, and what is left."""

from ..analysis.typed import typed
from ..logical.batch import Batch, Unbatch
from ..logical.combine import Concatenate, Zip
from ..logical.distributed import Partitioning
from ..logical.filters import IgnoreErrors
from ..logical.generator import Generator
from ..logical.groups import Buckets
from ..logical.maps import Filter, Interleave, Map
from ..logical.node import Node, Unary
from ..logical.pack import Pack
from ..logical.readers import FileShard, Reader
from ..logical.repeat import Repeat
from ..logical.settings import Prefetch, WithOptions
from ..logical.shuffles import GlobalShuffle, Shuffle
from ..logical.subsets import AssertCardinality, Shard, Take

_PASSIVE = Prefetch | WithOptions | FileShard
#: What these give for an element depends on no other.
_BY_ELEMENT = Map | Filter | IgnoreErrors | Unbatch | _PASSIVE
#: These only move elements, so the consumer runs those that cannot be split.
_LIGHT = (
    Batch
    | Buckets
    | Pack
    | Unbatch
    | Take
    | Shard
    | Repeat
    | Shuffle
    | AssertCardinality
    | IgnoreErrors
)


def _shuffles_indices(source: Node) -> bool:
    has_maps = any(isinstance(node, Map) for node in source.walk())
    in_order = all(not isinstance(node, Repeat | Zip | Concatenate) for node in source.walk())
    return in_order and (not has_maps or typed(source).spec is not None)


def _can_seek(node: Node) -> bool:
    if not node.inputs:
        return typed(node).saves_only_a_count and not isinstance(node, Generator)
    if isinstance(node, Zip | Concatenate):
        return typed(node).saves_only_a_count and all(map(_can_seek, node.inputs))
    if isinstance(node, Shuffle):
        return _can_seek(node.source) and _shuffles_indices(node.source)
    picks_or_maps = isinstance(node, GlobalShuffle | Take | Shard | Repeat | Map | _PASSIVE)
    return picks_or_maps and _can_seek(node.inputs[0])


def _refusal(culprit: Node, reason: str) -> ValueError:
    return ValueError(f"distribute cannot split {culprit.label}: {reason}")


def _core_and_later(root: Node) -> tuple[Node, list[Node]]:
    later: list[Node] = []
    while not _can_seek(root) or isinstance(root, Map | Prefetch | WithOptions):
        if isinstance(root, Generator):
            raise _refusal(root, "it has neither indices nor files")
        if not isinstance(root, Unary):
            raise _refusal(root, "it joins streams; distribute each of them instead")
        later.insert(0, root)
        root = root.source
    return root, later


def _opens_files(node: Node) -> bool:
    if not isinstance(node, Interleave) or node.cycle > 1:
        return isinstance(node, Reader | Interleave)
    spec = typed(node.source).spec
    return spec is not None and any(leaf.dtype.hasobject for leaf in spec.leaves)


def _runs_remotely(node: Node, remote: list[Node]) -> bool:
    """Whether the actors can run `node` after the stages in `remote`."""
    if any(isinstance(earlier, Batch) for earlier in remote):
        return isinstance(node, Map | _PASSIVE)
    if isinstance(node, Batch):
        return all(isinstance(earlier, Map | _PASSIVE) for earlier in remote)
    if isinstance(node, Shuffle):
        return any(map(_opens_files, remote))
    return isinstance(node, _BY_ELEMENT | Interleave | Reader)


def _check_light(unsplit: list[Node]) -> None:
    for node in unsplit:
        if not isinstance(node, _LIGHT | _PASSIVE):
            culprit = unsplit[0] if isinstance(node, _BY_ELEMENT | Interleave | Reader) else node
            after = "" if culprit is node else f", and {node.label} comes after it"
            raise _refusal(culprit, f"it must see every element{after}; call distribute before it")


def partition(root: Node) -> Partitioning:
    core, later = _core_and_later(root)
    remote: list[Node] = []
    moved: list[Node] = []  # past the actors' stages, which have one file at a time
    by_file = False
    for place, node in enumerate(later):
        if by_file and isinstance(node, Repeat | AssertCardinality):
            moved.append(node)
            continue
        if not _runs_remotely(node, remote):
            _check_light(later[place:])
            moved += later[place:]
            break
        if not isinstance(node, Map | Shuffle | _PASSIVE):  # the count no longer holds
            moved = [each for each in moved if not isinstance(each, AssertCardinality)]
        remote.append(node)
        by_file = by_file or _opens_files(node)
    # The consumer's one buffer mixes the files better than a buffer for each.
    while by_file and isinstance(remote[-1], Shuffle | Prefetch):
        moved.append(remote.pop())
    unit = next((node.size for node in remote if isinstance(node, Batch)), 1)
    is_even = all(isinstance(node, Map | Batch | _PASSIVE) for node in remote)
    return Partitioning(core, remote, sorted(moved, key=later.index), by_file, unit, is_even)
