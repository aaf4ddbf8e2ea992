"""What the ranks that read one dataset settle among themselves: its seeds, and its steps."""

import json
import os
import warnings
from collections import Counter
from itertools import chain
from types import FunctionType
from typing import Any

import numpy as np

from .._graph.fingerprint import digest_value
from .._graph.maps import Filter
from .._graph.node import Node
from .._graph.tables import Slices
from .._plan.seeds import Ledger, Pairs
from .._resume.shards import without_rank
from .._runtime.structure import flatten
from .._trace import bytecode
from .._trace.proxies import cell_contents
from . import sharding
from .ranks import Ranks

_SECONDS_TO_JOIN, _SECONDS_TO_END = 10.0, 60.0
#: A rank may look at a dataset this many times in a row, and still be in step with the others.
_MOST_PREVIEWS = 3

#: How many datasets of each name have been trained on. One built anew gets new seeds.
_generations: Counter[str] = Counter()


def _captured_integers(function: Any) -> list[int]:
    if type(function) is not FunctionType:
        return []
    named = map(function.__globals__.get, sorted(bytecode.global_names(function.__code__)))
    found = chain(
        named, map(cell_contents, function.__closure__ or ()), function.__defaults__ or ()
    )
    return [value for value in found if type(value) is int]


def _hints_of(root: Node) -> str:
    """Likely to differ between ranks that divide the data by hand, and not by where it lies."""
    nodes = list(root.walk())
    rows = tuple(node.look_up(0) for node in nodes if isinstance(node, Slices) and node.count)
    leaves = flatten(rows)[1]
    texts = [os.path.basename(leaf) for leaf in leaves if isinstance(leaf, bytes)]
    numbers = [np.array(leaf) for leaf in leaves if isinstance(leaf, np.ndarray | np.generic)]
    captured = [_captured_integers(node.function) for node in nodes if isinstance(node, Filter)]
    return digest_value(
        [texts, [array for array in numbers if not array.dtype.hasobject], captured]
    )


class Agreement:
    def __init__(self, root: Node, is_sharded_here: bool, is_unasked: bool) -> None:
        """`root` is the dataset as the user wrote it."""
        signatures = [without_rank(node.signature() or "") for node in root.walk()]
        # One rank may read it all by itself, which must not be taken for the others' dataset.
        self._root, self._name = root, digest_value([signatures, is_sharded_here])
        self._is_sharded_here = is_sharded_here
        self._hints = _hints_of(root) if is_sharded_here and is_unasked else None
        self._generation: int | None = None
        self._pairs: Pairs = {}
        self.passes = self._previews = self._last_complete = 0

    @property
    def _key(self) -> str:
        generation = _generations[self._name] if self._generation is None else self._generation
        return f"{self._name}/{generation}"

    def seeds(self, ranks: Ranks) -> Pairs:
        """A share is a share only under the same seeds. Otherwise, those that were chosen stand."""
        if self._generation is not None:
            return self._pairs
        ledger = Ledger(self._root.options().seed)
        members = [node.randomness for node in self._root.walk() if node.randomness]
        for randomness in members:
            ledger.take(randomness, 0)
        agreed = json.loads(ranks.first(f"{self._key}/seeds", json.dumps(ledger.taken)))
        is_unseeded = self._root.options().seed is None
        self._pairs = {
            randomness: (value, second)
            for randomness, (value, second, _) in zip(members, agreed)
            if self._is_sharded_here or (randomness.is_from_entropy and is_unseeded)
        }
        ranks.put(f"{self._name}/{self._hints}/{ranks.rank}", "joined")
        return self._pairs

    def may_be_a_preview(self) -> bool:
        """Asked once for each pass. One who only ever takes a first batch must get new ones."""
        self._previews += 1
        return self._previews <= _MOST_PREVIEWS

    def count_pass(self, *, is_new: bool, was_long: bool) -> None:
        if self._generation is None:
            self._generation = _generations[self._name]
            _generations[self._name] += 1
        self.passes += is_new
        self._previews = 0 if was_long else self._previews

    def check_company(self, ranks: Ranks) -> None:
        """Well into a pass. Ranks that each have their own data were not to be sharded."""
        hints, self._hints = self._hints, None
        if hints and not ranks.await_neighbour(f"{self._name}/{hints}", bool, _SECONDS_TO_JOIN):
            warnings.warn(
                f"rank {ranks.rank} was given only its share of a dataset that the next rank has "
                f"not read; if each rank has its own data, or only this one reads it, give "
                f"shard=False",
                stacklevel=2,
            )

    def note_epoch(self, ranks: Ranks, *, is_complete: bool) -> None:
        """A rank that has dropped an epoch which another went through is shuffling another way."""
        if not self._is_sharded_here or not self._root.reshuffles:
            return
        key = f"{self._key}/epochs"
        self._last_complete = self.passes if is_complete else self._last_complete
        ranks.put(f"{key}/{ranks.rank}", json.dumps([self.passes, self._last_complete]))
        found = ranks.await_neighbour(key, bool, 0) if is_complete else None
        begun, complete = json.loads(found or "[0, 0]")
        if complete < self.passes < begun:
            warnings.warn(
                f"the rank after rank {ranks.rank} dropped this epoch and went on to another, so "
                f"their shares may overlap; to read a dataset on one rank only, give shard=False",
                stacklevel=2,
            )

    def check_lengths(self) -> None:
        longest, shortest = sharding.lengths_of_own_shards(self._root)
        if longest != shortest:
            raise ValueError(_uneven(f"from {shortest} to {longest}"))

    def note_progress(self, ranks: Ranks, number: int, steps: int, has_ended: bool) -> None:
        """For a length that is not known. At the end of pass `number`, it raises if they differ."""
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
