"""A node's seed, and its count of epochs."""

import itertools
import os
from collections.abc import Hashable
from typing import Any

from ..._base import machine
from ..._ops.seeding import SEED_MASK, global_seed, pick_seed

# TensorFlow's stand-in for an unset global seed, and the modulus of its seeds.
_TF_DEFAULT, _TF_MODULUS = 87654321, 2**31 - 1

_serials = itertools.count()


def next_serial() -> int:
    """Tells the nodes that were built before some moment from those built after it."""
    return next(_serials)


class Successors(dict[int, tuple[bytes, Any]]):
    """By the id of a generator: its state, and a copy that goes on as it did in a saved run.

    The copy keys the next epoch if the generator is still in that state.
    """

    #: Analyses of the user's code skip it.
    _traced_contents = ()


class Randomness:
    """A node's seed, and its next epoch. Every dataset built on the node shares them."""

    def __init__(
        self, seed: int | None = None, *, each_epoch: bool = True, absolute: bool = False
    ) -> None:
        """An `absolute` seed is not combined with the global one."""
        base = global_seed()
        self.is_given = seed is not None
        self.is_from_entropy = seed is None and base is None
        self.each_epoch = each_epoch
        self.is_restored = False
        self.serial = next_serial()
        self._process = os.getpid()
        self._first_epoch: int | None = None
        #: Each loader and each shard has its own count, so that it goes through every epoch.
        self.next_epochs: dict[Hashable, int] = {}
        #: What `set_epoch` was last given. A generator moves by itself, so its keys take only this.
        self.chosen_epoch = 0
        self.successors = Successors()
        if seed is None:
            self.pair = (pick_seed(), 0)
        elif absolute:
            self.pair = (seed & SEED_MASK, 0)
        else:
            first = _TF_DEFAULT if base is None else base
            pair = (first % _TF_MODULUS, seed % _TF_MODULUS)
            self.pair = pair if any(pair) else (0, _TF_MODULUS)

    def set_epoch(self, epoch: int) -> None:
        self.chosen_epoch = epoch
        self.resume_at(epoch)

    def resume_at(self, epoch: int) -> None:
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
            self.set_epoch((worker.seed - worker.id) & SEED_MASK // 2)
        return self.next_epochs.get(reader, self._first_epoch or 0)
