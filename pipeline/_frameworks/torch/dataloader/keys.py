"""Keys compiled draws from the generators that torch's loader would have drawn them from."""

import copy
import os
from collections.abc import Iterable
from functools import partial, reduce
from typing import Any, NamedTuple

from ...._compiler.frontend.trace import Traced
from ...._compiler.introspection.generators import draw_key, reseed
from ...._interop.generators.stream import UNSEEDED
from ...._runtime.core.draws import derive
from . import generators
from .iterators import python_iterator_over
from .position import Position

CHANGED_BY_INIT = "`worker_init_fn` changes something that it reads"


class Keys(NamedTuple):
    """One epoch's."""

    #: For our own random ops.
    own: int
    translated: int
    collation: int


def _combined(keys: Iterable[int]) -> int:
    return reduce(derive, keys, 0)


def _draw(generator: Any) -> int:
    is_unseeded = generator is UNSEEDED
    return int.from_bytes(os.urandom(8)) if is_unseeded else draw_key(generator)


def _key_in_process(traced: Traced) -> int:
    """It moves each generator on, as the draws themselves would."""
    return _combined(map(_draw, traced.generators))


def _key_of_workers(traced: Traced, seed: int) -> int:
    """A worker seeds the global generators from the base seed, and has a copy of any other."""
    return _combined(
        seed if generators.is_global(each) else _draw(copy.deepcopy(each))
        for each in traced.generators
    )


def _report(traced: Traced, samples: list[Any]) -> tuple[bool, int, int]:
    return traced.guard.holds(), _key_in_process(traced), _combined(map(_draw, generators.GLOBAL))


def _keys_after_init(traced: Traced, seed: int, loader: Any) -> tuple[int, int] | None:
    """Runs `worker_init_fn` in real workers, which are each given one empty batch.

    Returns a key for the trace's generators and one for the global ones, or None if it changed
    something that the trace read.
    """
    reports = list(
        python_iterator_over(
            loader,
            [[]] * loader.num_workers,
            seed,
            collate_fn=partial(_report, traced),
            _auto_collation=True,
            in_order=True,
            pin_memory=False,
            device=None,
        )
    )
    holds, translated, collation = zip(*reports)
    return (_combined(translated), _combined(collation)) if all(holds) else None


class DrawKeys:
    """Gives the keys for each epoch of one iterator."""

    def __init__(self, traced: Traced) -> None:
        self.traced = traced
        #: What `worker_init_fn` left in the workers' generators.
        self._after_init: tuple[int, int] | None = None

    def survive_worker_init(self, loader: Any, position: Position) -> bool:
        """False if the loader's `worker_init_fn` changes something that the trace read."""
        if loader.num_workers and loader.worker_init_fn and self._after_init is None:
            assert position.seed is not None
            self._after_init = _keys_after_init(self.traced, position.seed, loader)
            return self._after_init is not None
        return True

    def of_epoch(self, position: Position, *, in_workers: bool) -> Keys:
        """It records a new key in the position, so that a saved state has it."""
        assert position.seed is not None
        translated, collation = self._after_init or (None, position.seed)
        if position.key is None and in_workers:
            key = translated or _key_of_workers(self.traced, position.seed)
            position.key = derive(key, position.repetition)
        elif position.key is None:
            position.key = _key_in_process(self.traced)
        repetition = position.repetition
        return Keys(derive(position.seed, repetition), position.key, derive(collation, repetition))


def seed_collation(keys: Keys, number: int) -> None:
    """Seeds the global generators by a batch's number, so that a resumed epoch collates alike."""
    for generator in generators.GLOBAL:
        reseed(generator, derive(keys.collation, number + 1))
