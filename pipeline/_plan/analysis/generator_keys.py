"""Keys a stage's translated draws from the state of the generators that they stand for.

An iteration takes one number from each such generator, and seeds it anew with that. So seeding it
repeats the draws, and every other epoch, stage or dataset finds it in another state. The keys
follow the stage's seed and epoch in `StoredSeeds`.
"""

import copy
import os
from collections.abc import Sequence
from enum import Enum, auto
from functools import reduce
from typing import Any

from ..._interop.generators.stream import UNSEEDED
from ..._ops.seeding import EPOCH_MASK, SEED_MASK
from ..._runtime.core import draws
from ..logical.randomness import Randomness, Successors
from ..logical.stored import StoredSeeds
from .seeds import SEED_FIELDS, SeedRequest


class Access(Enum):
    #: It reads copies, and so leaves the generators as they are.
    PEEK = auto()
    ADVANCE = auto()
    #: The keys are from a saved state, and later epochs are to follow that run.
    RESUME = auto()


def _state_of(generator: Any) -> bytes:
    from ..._compiler.introspection.generators import state_of  # which few pipelines need

    return state_of(generator)


def _reseed(generator: Any, key: int) -> None:
    from ..._compiler.introspection.generators import reseed

    reseed(generator, key)


def _advance(generator: Any, randomness: Randomness) -> int:
    from ..._compiler.introspection.generators import draw_key

    drawn = draw_key(generator)
    key = draws.derive(drawn, randomness.chosen_epoch & EPOCH_MASK) & SEED_MASK
    _reseed(generator, key)
    return key


class GeneratorKeys:
    """Adds the keys of one iteration to its seeds."""

    def __init__(self, requests: Sequence[SeedRequest], seeds: StoredSeeds, access: Access) -> None:
        self._requests, self._seeds, self._access = requests, seeds, access
        self._done: set[int] = set()
        self._copies: dict[int, Any] = {}
        self._successors = Successors()
        for number, request in enumerate(requests):
            if request.generators:
                self.key(number, request.generators)

    def _own(self, value: Any) -> Any:
        """Itself, or a copy if it must not change."""
        if self._access is not Access.PEEK:
            return value
        if id(value) not in self._copies:
            self._copies[id(value)] = value, copy.deepcopy(value)
        return self._copies[id(value)][1]

    def _take(self, real: Any, randomness: Randomness) -> int:
        if real is UNSEEDED:
            return int.from_bytes(os.urandom(8)) & SEED_MASK
        generator, successors = self._own(real), self._own(randomness.successors)
        state, successor = successors.pop(id(real), (None, None))
        is_untouched = successor is not None and state == _state_of(generator)
        key = _advance(generator, randomness)
        if not is_untouched:
            return key
        successors[id(real)] = _state_of(generator), successor
        return _advance(successor, randomness)

    def _resume(self, generator: Any, key: int, randomness: Randomness) -> None:
        """Only a generator that is where the saved run's was is moved as that was. The user may
        have restored any other, or seeded it for this rank."""
        randomness.successors, successor = self._successors, copy.deepcopy(generator)
        if _advance(successor, randomness) == key:
            _reseed(generator, key)
            self._successors.pop(id(generator), None)
        else:
            _reseed(successor, key)
            self._successors[id(generator)] = _state_of(generator), successor

    def key(self, number: int, generators: Sequence[Any]) -> int:
        """For the stage that has this seed. One traced at its first row asks only then."""
        seed, request = self._seeds[number], self._requests[number]
        if len(seed) == SEED_FIELDS:
            seed += [self._take(generator, request.randomness) for generator in generators]
        elif self._access is Access.RESUME and not (number in self._done or request.pinned):
            for generator, key in zip(generators, seed[SEED_FIELDS:]):
                if generator is not UNSEEDED:
                    self._resume(generator, key, request.randomness)
        self._done.add(number)
        return reduce(draws.derive, seed[SEED_FIELDS:], 0)
