"""Where each stage's seed and epoch come from."""

import itertools
import os
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .._base import machine
from .._compiler.frontend.state import current_path
from .._compiler.ir import constant
from .._runtime.core import draws
from .._runtime.core.draws import Seed

#: Seeds stay exact in any JSON reader.
_SEED_MASK = 2**53 - 1
_EPOCH_MASK = 2**64 - 1
# TensorFlow's stand-in for an unset global seed, and the modulus of its seeds.
_TF_DEFAULT, _TF_MODULUS = 87654321, 2**31 - 1

_global_seed: int | None = None
_picks = itertools.count()
_serials = itertools.count()
#: How often an op has been called with each seed of its own, outside any pipeline.
_loose_calls: Counter[int] = Counter()


def set_global_seed(seed: int | None) -> None:
    global _global_seed, _picks
    _global_seed, _picks = seed, itertools.count()
    _loose_calls.clear()
    draws.seed_loose_draws(None if seed is None else seed & _EPOCH_MASK)


def next_serial() -> int:
    return next(_serials)


def is_inside_pipeline() -> bool:
    """Whether this thread is tracing, or running, one of a pipeline's functions."""
    return current_path() is not None or draws.current_row() is not None


def call_with_seed(seed: int, function: Callable[[], Any]) -> Any:
    """Its draws depend on `seed`, the epoch and the element, and on no stage or earlier draw."""
    first_draw = draws.derive(seed & _EPOCH_MASK, 0) & _SEED_MASK // 2
    if path := current_path():
        outer = path.draws, path.has_own_seed
        path.draws, path.has_own_seed = (constant(np.array(0)), first_draw), True
        try:
            return function()
        finally:
            path.draws, path.has_own_seed = outer
    if (row := draws.current_row()) is None:
        _loose_calls[seed] += 1
        row = 0, _loose_calls[seed], (_global_seed or 0) & _EPOCH_MASK
    return draws.call_for_row((row[2], row[1], row[2]), function, (), first_draw)


def _pick() -> int:
    # Datasets that a running pipeline builds must not use up the stream: their number varies.
    if _global_seed is None or is_inside_pipeline():
        return int.from_bytes(os.urandom(8)) & _SEED_MASK
    return draws.derive(_global_seed & _EPOCH_MASK, next(_picks)) & _SEED_MASK


class Randomness:
    """A node's seed, and its next epoch. Every dataset built on the node shares them."""

    def __init__(
        self, seed: int | None = None, *, each_epoch: bool = True, absolute: bool = False
    ) -> None:
        """An `absolute` seed is not combined with the global one."""
        self.is_given = seed is not None
        self.is_from_entropy = seed is None and _global_seed is None
        self.each_epoch = each_epoch
        self.is_restored = False
        self.serial = next_serial()
        self._process = os.getpid()
        self._first_epoch: int | None = None
        #: Adapters and shards count their own, so that each of them goes through every epoch.
        self.next_epochs: dict[Hashable, int] = {}
        if seed is None:
            self.pair = (_pick(), 0)
        elif absolute:
            self.pair = (seed & _SEED_MASK, 0)
        else:
            first = _TF_DEFAULT if _global_seed is None else _global_seed
            pair = (first % _TF_MODULUS, seed % _TF_MODULUS)
            self.pair = pair if any(pair) else (0, _TF_MODULUS)

    def set_epoch(self, epoch: int) -> None:
        self._first_epoch, self.next_epochs = epoch, {}

    @property
    def is_a_workers_copy(self) -> bool:
        return self._process != os.getpid() and machine.dataloader_worker() is not None

    @property
    def is_reset_by_workers(self) -> bool:
        """A DataLoader's workers, and so their counts of epochs, may be new in each epoch."""
        return self._first_epoch is None and self.is_a_workers_copy

    def next_epoch(self, reader: Hashable) -> int:
        if self.is_reset_by_workers:  # torch gives an epoch's workers one seed, plus their numbers
            worker = machine.dataloader_worker()
            self.set_epoch((worker.seed - worker.id) & _SEED_MASK // 2)
        return self.next_epochs.get(reader, self._first_epoch or 0)


Pairs = dict[Randomness, tuple[int, int]]


class SeedAllocator:
    """Hands out the seeds of one pass. Nothing changes until `commit`."""

    def __init__(
        self,
        default_seed: int | None,
        saved: list[list[int]] | None = None,
        *,
        reader: Hashable = None,
        agreed: Pairs | None = None,
    ) -> None:
        """`reader` names the count of epochs. `agreed` are the seeds that ranks settled on."""
        self._default_seed, self.agreed = default_seed, agreed or {}
        self._reader = reader
        self._saved: Iterator[list[int]] | None = None if saved is None else iter(saved)
        self._next_epochs: dict[tuple[Randomness, Hashable], int] = {}
        self._pairs: Pairs = {}
        self._pinned: Iterator[list[int]] | None = None
        self.taken: list[list[int]] = []
        self.takers: list[Randomness] = []

    @contextmanager
    def pinning(self, seeds: list[list[int]] | None) -> Iterator[None]:
        """Hands out `seeds`, if any, so that a partly filled cache goes on as it began."""
        outer = self._pinned
        self._pinned = outer if outer is not None or seeds is None else iter(seeds)
        try:
            yield
        finally:
            self._pinned = outer

    @contextmanager
    def for_shard(self, count: int, index: int) -> Iterator[None]:
        outer, self._reader = self._reader, (self._reader, count, index)
        try:
            yield
        finally:
            self._reader = outer

    def is_private(self, randomness: Randomness) -> bool:
        """Whether another process that runs the same program has another seed."""
        is_settled = randomness.is_restored or randomness in self.agreed or self._saved is not None
        is_settled |= randomness.is_a_workers_copy and machine.rank_and_size()[1] == 1
        return randomness.is_from_entropy and not is_settled and self._default_seed is None

    def _pair(self, randomness: Randomness) -> tuple[int, int]:
        if randomness in self.agreed and not randomness.is_restored:
            return self.agreed[randomness]
        if randomness.is_given or randomness.is_restored or self._default_seed is None:
            return randomness.pair
        derived = draws.derive(self._default_seed & _EPOCH_MASK, len(self._pairs)) & _SEED_MASK
        return self._pairs.get(randomness, (derived, 0))

    def take(self, randomness: Randomness, passes: int) -> Seed:
        """`passes` is how many times the enclosing repeats will run the stage."""
        key = randomness, self._reader
        if self._saved is not None:
            value, second, epoch = next(self._saved)
        else:
            value, second = self._pair(randomness)
            epoch = self._next_epochs.get(key, randomness.next_epoch(self._reader))
        self._pairs[randomness] = value, second
        self._next_epochs[key] = (epoch + passes) & _EPOCH_MASK
        if self._pinned is not None:
            value, second, epoch = next(self._pinned)
        self.taken.append([value, second, epoch])
        self.takers.append(randomness)
        return Seed(value, second, epoch, each_epoch=randomness.each_epoch)

    def commit(self) -> None:
        for (randomness, reader), epoch in self._next_epochs.items():
            if self._saved is None:
                randomness.next_epochs[reader] = epoch
            else:
                randomness.set_epoch(epoch)
                randomness.pair, randomness.is_restored = self._pairs[randomness], True


class InnerSeedAllocator(SeedAllocator):
    """For a dataset that `interleave` opens, whose randomness comes from the row that opened it.

    As in tf.data, a seeded stage that the function itself builds starts afresh every time.
    """

    def __init__(self, built_after: int) -> None:
        super().__init__(0)
        self._built_after = built_after

    def take(self, randomness: Randomness, passes: int) -> Seed:
        self.taken.append([])
        if not randomness.is_given and randomness.each_epoch:
            return Seed(0, len(self.taken), 0)
        captured = randomness.serial < self._built_after
        pair = randomness.pair if captured or randomness.is_given else (0, len(self.taken))
        salted = randomness.each_epoch if captured else not randomness.is_given
        return Seed(*pair, 0, each_epoch=randomness.each_epoch, salted=salted)
