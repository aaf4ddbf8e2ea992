"""What the ranks that read one dataset settle among themselves: its seeds, and its steps."""

import json
import os
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from types import FunctionType
from typing import Any

import numpy as np

from ..._checkpoint.shards import without_rank
from ..._compiler.frontend import bytecode
from ..._compiler.frontend.proxies import cell_contents
from ..._plan.analysis.ordering import ordering_stages, reshuffles
from ..._plan.analysis.seeds import Pairs, SeedAllocator, SeedRequest
from ..._plan.fingerprint import digest_value
from ..._plan.logical.files import Files
from ..._plan.logical.generator import Generator
from ..._plan.logical.indexable import Indexable
from ..._plan.logical.maps import Filter
from ..._plan.logical.node import Node
from ..._plan.logical.random_access import Slices
from ..._plan.logical.readers import FileShard
from ..._plan.logical.segmented import Table
from ..._plan.logical.subsets import Shard
from ..._plan.rewrites import sharding
from ..._runtime.core.leaves import as_array
from ..._runtime.core.structure import flatten
from .ranks import Ranks

#: Timeouts for the next rank: to begin a dataset, the same once it has begun a similar one, and
#: to end an epoch.
_SECONDS_TO_JOIN, _SECONDS_TO_FOLLOW, _SECONDS_TO_END = 120.0, 10.0, 60.0
_FILES_COMPARED = 64
#: A rank may look at a dataset this many times in a row, and still be in step with the others.
_MOST_PREVIEWS = 3

#: How many datasets of each name have been trained on. One built anew gets new seeds.
_generations: Counter[str] = Counter()
#: By the kinds of their stages: the hints of the datasets that this rank has begun.
_begun: dict[str, list[str]] = {}


def _captured_integers(function: Any) -> list[int]:
    if type(function) is not FunctionType:
        return []
    named = map(function.__globals__.get, sorted(bytecode.global_names(function.__code__)))
    found = chain(
        named, map(cell_contents, function.__closure__ or ()), function.__defaults__ or ()
    )
    return [value for value in found if type(value) is int]


def _without_places(value: Any) -> list[Any]:
    """A value's numbers, and the last part of each path."""
    leaves = [as_array(leaf) for leaf in flatten(value)[1]]
    arrays = [array for array in leaves if array is not None and array.size]
    return [os.path.basename(a.flat[0]) if a.dtype.hasobject else a for a in arrays]


def _first_entries(items: Any) -> Iterator[Any]:
    """The first item of a list, or of each list in an object, such as a Subset's indices."""
    for field in [items, *getattr(items, "__dict__", {}).values()]:
        is_array = type(field) is np.ndarray and field.ndim > 0
        if (is_array or type(field) in (list, tuple, range)) and len(field):
            yield os.fspath(field[0]) if isinstance(field[0], os.PathLike) else field[0]


def _hint_of(node: Node) -> Any:
    """A sample that differs if ranks divide the data by hand, but not if only paths differ."""
    if isinstance(node, Slices) and node.count:
        return _without_places(node.look_up(0))
    if isinstance(node, Table):
        return node.data.arrays_at(range(min(1, node.data.segments.count)))
    if isinstance(node, Files):
        paths = node.files.paths[:_FILES_COMPARED]
        return [os.path.getsize(path) for path in paths if os.path.isfile(path)]
    if isinstance(node, Indexable):
        return _without_places(tuple(_first_entries(node.items)))
    if isinstance(node, Generator):
        return node.order.digests.get(0)
    return _captured_integers(node.function) if isinstance(node, Filter) else None


def _signatures_on_any_rank(node: Node) -> Iterator[str]:
    if isinstance(node, FileShard):  # whose files differ from rank to rank
        yield f"{node.count} shares of files"
        return
    for source in node.inputs:
        yield from _signatures_on_any_rank(source)
    yield without_rank(node.signature() or "")


class Agreement:
    def __init__(self, root: Node, is_divided: bool, is_unasked: bool) -> None:
        """`root` is the dataset as the user wrote it. `is_unasked` means divided by default."""
        # One rank may read it all by itself, which must not be taken for the others' dataset.
        self._root = root
        self._name = digest_value([list(_signatures_on_any_rank(root)), is_divided])
        self._kinds = digest_value([type(node).__name__ for node in root.walk()])
        self._is_divided, self._needs_neighbour = is_divided, is_unasked
        self._hints: str | None = None
        self._generation: int | None = None
        self._pairs: Pairs = {}
        self.epochs = self._previews = self._last_complete = 0
        for node in root.walk():
            if isinstance(node, Generator) and is_unasked:
                node.order.is_recording = True

    @property
    def _key(self) -> str:
        generation = _generations[self._name] if self._generation is None else self._generation
        return f"{self._name}/{generation}"

    def seeds(self, ranks: Ranks) -> Pairs:
        """The seeds that ranks must share: all if the data is sharded, else the unseeded ones."""
        if self._generation is not None:
            return self._pairs
        allocator = SeedAllocator(self._root.options().seed)
        members = [node.randomness for node in self._root.walk() if node.randomness]
        allocator.allocate(list(map(SeedRequest, members)))
        agreed = json.loads(ranks.first(f"{self._key}/seeds", json.dumps(allocator.taken)))
        is_unseeded = self._root.options().seed is None
        shards = (node for node in sharding.own_shards(self._root) if isinstance(node, Shard))
        before_shards = {node.randomness for shard in shards for node in ordering_stages(shard)}
        self._pairs = {
            randomness: (value, second)
            for randomness, (value, second, _) in zip(members, agreed)
            if self._is_divided
            or randomness in before_shards
            or (randomness.is_from_entropy and is_unseeded)
        }
        return self._pairs

    def announce(self, ranks: Ranks) -> None:
        """Tells the other ranks of this dataset. Only an element tells generators apart."""
        if self._is_divided and self._hints is None:
            self._hints = digest_value([self._name, *map(_hint_of, self._root.walk())])
            begun = _begun.setdefault(self._kinds, [])
            begun += [self._hints] * (self._hints not in begun)
            ranks.put(f"{self._kinds}/{ranks.rank}", json.dumps(begun))

    def may_be_a_preview(self) -> bool:
        """Asked once an epoch. A program that only takes first batches must still get new ones."""
        self._previews += 1
        return self._previews <= _MOST_PREVIEWS

    def count_epoch(self, *, is_new: bool, was_long: bool) -> None:
        if self._generation is None:
            self._generation = _generations[self._name]
            _generations[self._name] += 1
        self.epochs += is_new
        self._previews = 0 if was_long else self._previews

    def check_neighbour(self, ranks: Ranks) -> None:
        """Raises if the next rank does not read this dataset, which then must not be sharded."""
        if not self._needs_neighbour:
            return
        begun = set(_begun[self._kinds])

        def has_joined(text: str) -> bool:
            return self._hints in json.loads(text)

        def has_begun_any(text: str) -> bool:
            return has_joined(text) or not begun.issuperset(json.loads(text))

        if not (
            ranks.await_neighbour(self._kinds, has_begun_any, _SECONDS_TO_JOIN)
            and ranks.await_neighbour(self._kinds, has_joined, _SECONDS_TO_FOLLOW)
        ):
            raise ValueError(
                f"rank {ranks.rank} was given only its share of a dataset that the next rank has "
                f"not read, so the rest is lost. If each rank has its own data, or only this one "
                f"reads it, give shard=False. If they do read the same, give shard=True"
            )
        self._needs_neighbour = False

    def note_epoch(self, ranks: Ranks, *, is_complete: bool) -> None:
        """Raises if the next rank dropped an epoch that this one read, as their orders differ."""
        if not self._is_divided or not reshuffles(self._root):
            return
        key = f"{self._key}/epochs"
        self._last_complete = self.epochs if is_complete else self._last_complete
        ranks.put(f"{key}/{ranks.rank}", json.dumps([self.epochs, self._last_complete]))
        found = ranks.await_neighbour(key, bool, 0) if is_complete else None
        begun, complete = json.loads(found or "[0, 0]")
        if complete < self.epochs < begun:
            raise ValueError(
                f"the rank after rank {ranks.rank} dropped this epoch and went on to another, so "
                f"their shares may overlap; to read a dataset on one rank only, give shard=False"
            )

    def check_lengths(self) -> None:
        longest, shortest = sharding.lengths_of_own_shards(self._root)
        if longest != shortest:
            raise ValueError(_uneven(f"from {shortest} to {longest}"))

    def note_progress(self, ranks: Ranks, number: int, steps: int, has_ended: bool) -> None:
        """Publishes the steps of an epoch of unknown length, and raises if ranks end apart."""
        key = f"{self._name}/progress"
        ranks.put(f"{key}/{ranks.rank}", json.dumps([number, steps, has_ended]))
        if not has_ended:
            return

        def is_settled(text: str) -> bool:
            their_number, their_steps, have_ended = json.loads(text)
            return bool((their_number, have_ended or their_steps > steps) > (number, False))

        found = json.loads(ranks.await_neighbour(key, is_settled, _SECONDS_TO_END) or "null")
        if found and found[0] == number and found[1] != steps:
            others = "more" if found[1] > steps else found[1]
            raise ValueError(_uneven(f"{steps} on rank {ranks.rank}, and {others} on the next"))


def _uneven(counts: str) -> str:
    return (
        f"the pipeline shards itself, and its ranks have different numbers of steps ({counts}), so "
        f"training would hang. Leave the sharding to the adapter, give shard remainder='drop' and "
        f"filter nothing after it, or end with .repeat().take(steps). If ranks may differ, give "
        f"the adapter remainder='keep'"
    )
