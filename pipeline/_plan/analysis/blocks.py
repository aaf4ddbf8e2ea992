"""Decides whether `global_shuffle` must go by blocks: for data that is loaded, and does not fit."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..._base.errors import UsageError
from ..._io.formats.segments import Numbers
from ..logical.combine import Concatenate
from ..logical.node import Node
from ..logical.segmented import SegmentedSource
from ..logical.shuffles import GlobalShuffle
from ..logical.stored import Stored
from ..logical.subsets import Subset
from .typed import TypedNode

#: Stands in for a `ram_budget` that is not given. The order must be the same on every machine.
_DEFAULT_BUDGET = 4 << 30


def capacity(ram_budget: int | None) -> int:
    """The bytes that loaded segments may take. That is two windows."""
    return (ram_budget or _DEFAULT_BUDGET) // 2


def loaded_bytes(nodes: Iterable[Node]) -> int:
    sources = {node.data for node in nodes if isinstance(node, SegmentedSource)}
    return sum(int(data.segments.sizes.sum()) for data in sources)


class Blocks(NamedTuple):
    #: Each block's first row, and then the number of rows.
    bounds: Numbers
    sizes: Numbers

    def windows(self, ram_budget: int | None) -> int:
        return -(-2 * int(self.sizes.sum()) // max(1, capacity(ram_budget)))


def _like(model: Blocks, rows: int) -> Blocks:
    """Cuts rows that need no loading into blocks, so that every window has its share of them."""
    step = max(1, int(model.bounds[-1]) // len(model.sizes))
    bounds = np.append(np.arange(0, rows, step), rows)
    return Blocks(bounds, np.zeros(len(bounds) - 1, np.int64))


def _joined(parts: list[Blocks]) -> Blocks:
    firsts = np.cumsum([0, *(part.bounds[-1] for part in parts)])
    bounds = [part.bounds[:-1] + first for part, first in zip(parts, firsts)]
    sizes = np.concatenate([part.sizes for part in parts])
    return Blocks(np.concatenate([*bounds, firsts[-1:]]), sizes)


def _blocks_of(member: TypedNode) -> Blocks | None:
    node = member.node
    if isinstance(node, SegmentedSource):
        segments = node.data.segments
        return Blocks(segments.starts, segments.sizes) if segments.sizes.any() else None
    parts = [] if isinstance(node, Stored) else list(map(_blocks_of, member.inputs))
    if (first := next(filter(None, parts), None)) is None:
        return None
    if isinstance(node, GlobalShuffle):
        raise UsageError(
            "global_shuffle reads data that is remote, or too large for ram_budget, by blocks, so "
            "it cannot follow another; call it once, after any split, take or skip"
        )
    if isinstance(node, Concatenate):
        pairs = zip(parts, member.inputs)
        return _joined([part or _like(first, each.cardinality) for part, each in pairs])
    start, stride, count = 0, 1, member.cardinality
    if isinstance(node, Subset):
        start, stride, count = node.selection(member.inputs[0].cardinality)
    bounds = (-((start - first.bounds) // stride)).clip(0, count)
    has_rows = np.diff(bounds) > 0
    kept = Blocks(np.append(bounds[:-1][has_rows], count), first.sizes[has_rows])
    return kept if has_rows.any() else None


def blocks_for(shuffle: TypedNode, ram_budget: int | None) -> Blocks | None:
    """None if the GlobalShuffle can permute single rows."""
    if loaded_bytes(shuffle.node.walk()) <= capacity(ram_budget):
        return None
    return _blocks_of(shuffle.inputs[0])
