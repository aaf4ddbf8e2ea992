"""Gives one virtual shard its share of each source, so that it reads and computes little else."""

import os
from collections.abc import Sequence

from ..._io.formats.segments import NoRandomAccess
from ..analysis.blocks import capacity, loaded_bytes
from ..analysis.typed import is_always_indexable, typed
from ..logical.batch import Batch, Unbatch
from ..logical.combine import Choose, Concatenate, WeightedRoundRobin
from ..logical.files import Files
from ..logical.filters import IgnoreErrors
from ..logical.groups import Buckets
from ..logical.maps import Filter, Map
from ..logical.node import UNKNOWN, Node, Unary
from ..logical.pack import Pack
from ..logical.readers import Reader, Rows
from ..logical.repeat import Repeat
from ..logical.settings import Prefetch, WithOptions
from ..logical.shuffles import GlobalShuffle, Shuffle
from ..logical.subsets import RankShard, RunShard
from .copying import stacked_on, with_inputs
from .indexing import indexed_files, length_of, names_of, reader_of

#: Shards may have whole files or row groups if that leaves them this even. A shorter shard would
#: be repeated more often than the others.
_MOST_IMBALANCE = 1.05
_BY_ELEMENT = Map | Filter | IgnoreErrors | Repeat | Prefetch | WithOptions


def is_divisible_mixture(node: Node) -> bool:
    is_weighted = isinstance(node, Choose) and node.weights is not None
    return is_weighted or isinstance(node, Concatenate | WeightedRoundRobin)


def _is_even(totals: Sequence[int]) -> bool:
    return min(totals) > 0 and max(totals) <= _MOST_IMBALANCE * min(totals)


def _file_sizes(names: Files) -> list[int]:
    stamps = names.files.stamps
    return [stamps[p].size or 0 if p in stamps else os.path.getsize(p) for p in names.files.paths]


def _length(node: Node) -> int:
    try:
        return length_of(node)
    except TypeError:
        return UNKNOWN


class Divider:
    def __init__(self, index: int, count: int, ram_budget: int | None) -> None:
        self._index, self._count, self._ram_budget = index, count, ram_budget
        #: Some source is read whole by every shard, at a cost.
        self.repeats_work = False

    def _shard(self, node: Node) -> Node:
        return RankShard(node, self._count, self._index, "keep")

    def _by_row_group(self, reader: Rows, names: Files) -> Node | None:
        totals, own = [0] * self._count, set()
        for part in names.parts():
            for group in reader.table.groups_of(part):
                shard = totals.index(min(totals))
                totals[shard] += reader.table.file_infos[part[0]].rows[group]
                own |= {(part[0], group)} if shard == self._index else set()
        if not _is_even(totals):
            return None
        share = with_inputs(reader, reader.inputs)
        assert isinstance(share, Rows)
        share.table, share.length = reader.table._replace(only=own), totals[self._index]
        share.access = reader.access._replace(ranges_of=share.table.ranges_of)
        return share

    def _by_file(self, node: Node, names: Files) -> Node | None:
        sizes = _file_sizes(names)
        if not _is_even([sum(sizes[first :: self._count]) for first in range(self._count)]):
            return None
        shuffles = [] if node.inputs[0] is names else [node.inputs[0]]
        return stacked_on(self._shard(names), [node, *shuffles])

    def _by_unit(self, node: Node, reader: Reader, names: Files) -> Node | None:
        if not reader.reads_parts:
            return self._by_file(node, names)
        return (
            self._by_row_group(reader, names)
            if node is reader and isinstance(reader, Rows)
            else None
        )

    def _by_index(self, node: Node, run: int) -> Node:
        if loaded_bytes(node.walk()) > capacity(self._ram_budget):
            self.repeats_work = True
        return self._shard(node) if run == 1 else RunShard(node, self._count, self._index, run)

    def _of_reader(self, node: Node, reader: Reader, run: int) -> Node | None:
        """None if each shard must read it all."""
        if (names := names_of(reader)) is None:
            return None
        if share := self._by_unit(node, reader, names):
            return share
        shuffle = reader.source if isinstance(reader.source, Shuffle) else None
        if reader.reads_parts or names.files.stamps or (shuffle and run > 1):
            return None
        try:
            if (rows := indexed_files(node)) is None or rows.data.segments.count < self._count:
                return None
        except NoRandomAccess:
            return None
        share = self._by_index(rows, run)
        return share if shuffle is None else GlobalShuffle(share, shuffle.randomness)

    def _of_source(self, node: Node, run: int) -> Node | None:
        if reader := reader_of(node):
            return self._of_reader(node, reader, run)
        member = typed(node)
        has_enough = is_always_indexable(member) and member.cardinality >= self._count
        return self._by_index(node, run) if has_enough else None

    def _whole(self, node: Node, later: list[Node], batch: Node | None) -> Node | None:
        """Each shard reads all of `node`, and keeps its share of those rows, or of `batch`'s."""
        chain, reader = [*later, node], reader_of(node)
        cut: Node | None = batch or node
        if is_divisible_mixture(node) or 0 <= _length(batch or node) < self._count:
            # Some shards would be empty, so this little is divided only once it is endless.
            above = chain[: chain.index(batch or node) + 1]
            cut = next((each for each in reversed(above) if typed(each).is_endless), None)
        else:
            names = reader and names_of(reader)
            is_local_parquet = reader and reader.reads_parts and names and not names.files.stamps
            self.repeats_work |= not is_local_parquet
        return cut and self._stacked(self._shard(cut), chain[: chain.index(cut)])

    def _stacked(self, source: Node, later: Sequence[Node]) -> Node:
        for node in reversed(later):
            source = with_inputs(node, [source])
            if isinstance(source, Shuffle) and source.size:  # together they hold as many as before
                source.size = -(-source.size // self._count)
        return source

    def share_of(self, node: Node) -> Node | None:
        """A copy of `node` that gives this shard's rows. None if it has too few to divide."""
        later: list[Node] = []
        # A `batch` that is undone later may be there to join neighbours, so those stay together.
        run, unbatched = 1, 0
        batch: Node | None = None
        while isinstance(node, Unary):
            if isinstance(node, Batch) and unbatched and not node.drop_remainder:
                run, unbatched, batch = run * node.size, unbatched - 1, batch or node
            elif isinstance(node, Unbatch) and run == 1:
                unbatched += 1
            elif isinstance(node, Shuffle | Pack | Buckets):
                run, batch = 1, None
            elif not isinstance(node, _BY_ELEMENT):
                break
            later.append(node)
            node = node.source
        if not is_divisible_mixture(node):
            share = self._of_source(node, run)
        else:
            parts = list(filter(None, map(self.share_of, node.inputs)))
            share = with_inputs(node, parts) if len(parts) == len(node.inputs) else None
        return self._whole(node, later, batch) if share is None else self._stacked(share, later)
