"""Gives each stage its seed and its epoch."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from ..._base import machine
from ..._ops.seeding import EPOCH_MASK, SEED_MASK
from ..._runtime.core import draws
from ..._runtime.core.draws import Seed
from ..logical.randomness import Randomness
from ..logical.stored import StoredSeeds

Pairs = dict[Randomness, tuple[int, int]]
#: A stored seed has two halves and an epoch. Any further numbers are its generators' keys.
SEED_FIELDS = 3


class SeedRequest(NamedTuple):
    randomness: Randomness
    #: `epochs` and `shards` are as in Scope.
    epochs: int = 0
    shards: tuple[tuple[int, int], ...] = ()
    #: What a cache began to fill with, and must go on with.
    pinned: list[int] | None = None
    #: What the stage's translated draws stand for, if that is known before its first row.
    generators: tuple[object, ...] = ()
    virtual_shard: int | None = None
    #: It draws another way in each virtual shard, from the same stored seed.
    is_salted: bool = False


class SeedAllocator:
    """Hands out the seeds of one iteration. No node's epoch changes until `commit`."""

    def __init__(
        self,
        default_seed: int | None,
        saved: StoredSeeds | None = None,
        *,
        reader: Hashable = None,
        agreed: Pairs | None = None,
    ) -> None:
        """`reader` names the count of epochs. `agreed` are the seeds that ranks settled on."""
        self._default_seed, self._saved, self._reader = default_seed, saved, reader
        self.agreed = agreed or {}
        self._next_epochs: dict[tuple[Randomness, Hashable], int] = {}
        self._pairs: Pairs = {}
        self.taken: StoredSeeds = []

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
        derived = draws.derive(self._default_seed & EPOCH_MASK, len(self._pairs)) & SEED_MASK
        return self._pairs.get(randomness, (derived, 0))

    def _take(self, request: SeedRequest) -> Seed:
        randomness, reader = (
            request.randomness,
            (self._reader, request.shards, request.virtual_shard),
        )
        if self._saved is not None:
            value, second, epoch, *keys = self._saved[len(self.taken)]
        else:
            (value, second), keys = self._pair(randomness), []
            epoch = self._next_epochs.get((randomness, reader), randomness.next_epoch(reader))
        self._pairs[randomness] = value, second
        self._next_epochs[randomness, reader] = (epoch + request.epochs) & EPOCH_MASK
        value, second, epoch, *keys = request.pinned or (value, second, epoch, *keys)
        self.taken.append([value, second, epoch, *keys])
        if request.is_salted and request.virtual_shard is not None:
            second = draws.derive(second, request.virtual_shard)
        return Seed(value, second, epoch, each_epoch=randomness.each_epoch)

    def allocate(self, requests: Sequence[SeedRequest]) -> list[Seed]:
        return list(map(self._take, requests))

    def commit(self) -> None:
        for (randomness, reader), epoch in self._next_epochs.items():
            if self._saved is None:
                randomness.next_epochs[reader] = epoch
            else:
                randomness.resume_at(epoch)
                randomness.pair, randomness.is_restored = self._pairs[randomness], True


def _inner_seed(randomness: Randomness, number: int, serial: int) -> Seed:
    if not randomness.is_given and randomness.each_epoch:
        return Seed(0, number, 0)
    is_captured = randomness.serial < serial
    pair = randomness.pair if is_captured or randomness.is_given else (0, number)
    salted = randomness.each_epoch if is_captured else not randomness.is_given
    return Seed(*pair, 0, each_epoch=randomness.each_epoch, salted=salted)


def inner_seeds(requests: Sequence[SeedRequest], serial: int) -> list[Seed]:
    """For a dataset that `interleave` opens, whose randomness comes from the row that opened it.

    As in tf.data, a seeded stage that the function built, after `serial`, starts afresh each time.
    """
    return [_inner_seed(each.randomness, at, serial) for at, each in enumerate(requests, 1)]
