"""What the ranks that read one dataset settle among themselves: its seeds, and its steps."""

import json
import re
import warnings
from collections import Counter

import numpy as np

from .._graph.fingerprint import digest_value
from .._graph.generator import Generator
from .._graph.node import Node
from .._graph.tables import Slices
from .._plan.seeds import Ledger, Pairs
from .._runtime.structure import flatten
from . import sharding
from .ranks import Ranks

_SECONDS_TO_JOIN, _SECONDS_TO_END = 10.0, 60.0
#: A rank may look at a dataset this many times in a row, and still be in step with the others.
_MOST_PREVIEWS = 3

#: How many datasets of each name have been trained on. One built anew gets new seeds.
_generations: Counter[str] = Counter()


def without_shard_numbers(signatures: list[str]) -> list[str]:
    return [re.sub(r"^(shard\(\d+), \d+", r"\1", signature) for signature in signatures]


def _name_of(root: Node) -> str:
    """The same on every rank that has the same pipeline and data, wherever its files lie."""
    nodes = list(root.walk())
    signatures = without_shard_numbers([node.signature() or "" for node in nodes])
    samples = [node.look_up(0) for node in nodes if isinstance(node, Slices) and node.count]
    samples += [node.args for node in nodes if isinstance(node, Generator)]
    leaves = (
        leaf for leaf in flatten(tuple(samples))[1] if isinstance(leaf, np.ndarray | np.generic)
    )
    return digest_value(
        [signatures, [np.array(leaf) for leaf in leaves if not leaf.dtype.hasobject]]
    )


class Agreement:
    def __init__(self, root: Node, is_sharded_here: bool, is_unasked: bool) -> None:
        """`root` is the dataset as the user wrote it."""
        self._root, self._name = root, _name_of(root)
        self._is_sharded_here = is_sharded_here
        self._expects_company = is_sharded_here and is_unasked
        self._generation: int | None = None
        self._pairs: Pairs = {}
        self.passes = self._previews = 0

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
        ranks.put(f"{self._name}/joined/{ranks.rank}", "yes")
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
        """At the end of a pass. Ranks that each have their own data were not to be sharded."""
        expects, self._expects_company = self._expects_company, False
        if expects and not ranks.await_neighbour(f"{self._name}/joined", bool, _SECONDS_TO_JOIN):
            warnings.warn(
                f"rank {ranks.rank} was given only its share of a dataset that the next rank has "
                f"not read; if each rank has its own data, or only this one reads it, give "
                f"shard=False",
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
