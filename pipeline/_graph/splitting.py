"""Cuts a graph in three for `distribute`: what is split, what actors do to it, and what is left."""

from typing import NamedTuple

from .batch import Batch, Unbatch
from .generator import Generator
from .groups import Buckets
from .interleave import Interleave
from .maps import Filter, Map
from .node import Node, Unary
from .pack import Pack
from .passive import Prefetch, WithOptions
from .reading import Divided, Reader
from .repeat import Repeat
from .several import Concatenate, Zip
from .shuffles import GlobalShuffle, Shuffle
from .sieves import IgnoreErrors
from .subsets import Counted, Shard, Take

_PASSIVE = Prefetch | WithOptions | Divided
#: What these give for an element depends on no other.
_BY_ELEMENT = Map | Filter | IgnoreErrors | Unbatch | _PASSIVE
#: These only move elements, so the consumer runs those that cannot be split.
_LIGHT = Batch | Buckets | Pack | Unbatch | Take | Shard | Repeat | Shuffle | Counted | IgnoreErrors


class Split(NamedTuple):
    #: It can start at any position without computing what comes before.
    core: Node
    #: Each from the first stage to the last.
    remote: list[Node]
    local: list[Node]
    #: Each row of the core names a file. Otherwise the output keeps the order of a local run.
    by_file: bool
    #: A portion is a multiple of this many of the core's rows.
    unit: int

    @property
    def is_even(self) -> bool:
        return all(isinstance(node, Map | Batch | _PASSIVE) for node in self.remote)


def _shuffles_indices(source: Node) -> bool:
    has_maps = any(isinstance(node, Map) for node in source.walk())
    in_order = all(not isinstance(node, Repeat | Zip | Concatenate) for node in source.walk())
    return in_order and (not has_maps or source.known_spec() is not None)


def _can_seek(node: Node) -> bool:
    if not node.inputs:
        return node.counts_only and not isinstance(node, Generator)
    if isinstance(node, Zip | Concatenate):
        return node.counts_only and all(map(_can_seek, node.inputs))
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
    spec = node.source.known_spec()
    return spec is not None and any(leaf.dtype.hasobject for leaf in spec.leaves)


def split(root: Node) -> Split:
    core, later = _core_and_later(root)
    remote: list[Node] = []
    repeats: list[Node] = []
    by_file, unit = False, 0
    for node in later:
        is_even = all(isinstance(earlier, Map | _PASSIVE) for earlier in remote)
        if isinstance(node, Batch) and is_even:
            unit = node.size
        elif by_file and isinstance(node, Repeat):  # each file is read once in an epoch
            repeats.append(node)
            continue
        elif not unit and _opens_files(node):
            by_file = True
        elif not (
            isinstance(node, Map | _PASSIVE if unit else _BY_ELEMENT | Interleave)
            and not (unit and _opens_files(node))
        ) and not (by_file and isinstance(node, Shuffle)):
            break
        remote.append(node)
    local = repeats + later[len(remote) + len(repeats) :]
    # The consumer's one buffer mixes the files better than a buffer for each.
    while by_file and isinstance(remote[-1], Shuffle | Prefetch):
        local.insert(0, remote.pop())
    _check_light(local, later[len(remote) + len(repeats) :])
    return Split(core, remote, local, by_file, unit or 1)


def _check_light(local: list[Node], unsplit: list[Node]) -> None:
    for node in local:
        if isinstance(node, _LIGHT | _PASSIVE):
            continue
        first = next(earlier for earlier in unsplit if not isinstance(earlier, Shuffle | Prefetch))
        first = unsplit[0] if first is node else first
        after = "" if first is node else f", and {node.label} comes after it"
        raise _refusal(first, f"it must see every element{after}; call distribute before it")
