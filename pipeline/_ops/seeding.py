"""The global seed, and the draws of an op that has a seed of its own."""

import itertools
import os
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from .._compiler.frontend.state import assume, current_path
from .._compiler.ir import constant
from .._runtime.core import draws

#: Seeds stay exact in any JSON reader.
SEED_MASK = 2**53 - 1
EPOCH_MASK = 2**64 - 1

_global_seed: int | None = None
_picks = itertools.count()
#: How often an op has been called with each seed of its own, outside any pipeline.
_loose_calls: Counter[int] = Counter()


def global_seed() -> int | None:
    return assume(lambda: _global_seed)


def set_global_seed(seed: int | None) -> None:
    global _global_seed, _picks
    _global_seed, _picks = seed, itertools.count()
    _loose_calls.clear()
    draws.seed_global_draws(None if seed is None else seed & EPOCH_MASK)


def is_inside_pipeline() -> bool:
    """Whether this thread is tracing, or running, one of a pipeline's functions."""
    return current_path() is not None or draws.current_row() is not None


def call_with_seed(seed: int, function: Callable[[], Any]) -> Any:
    """Its draws depend on `seed`, the epoch and the element, and on no stage or earlier draw."""
    first_draw = draws.derive(seed & EPOCH_MASK, 0) & SEED_MASK // 2
    if path := current_path():
        outer = path.draws, path.has_own_seed
        path.draws, path.has_own_seed = (constant(np.array(0)), first_draw), True
        try:
            return function()
        finally:
            path.draws, path.has_own_seed = outer
    if (row := draws.current_row()) is None:
        _loose_calls[seed] += 1
        row = 0, _loose_calls[seed], (_global_seed or 0) & EPOCH_MASK
    return draws.call_for_row((row[2], row[1], row[2]), function, (), first_draw)


def pick_seed() -> int:
    # Datasets that a running pipeline builds must not use up the stream: their number varies.
    if _global_seed is None or is_inside_pipeline():
        return int.from_bytes(os.urandom(8)) & SEED_MASK
    return draws.derive(_global_seed & EPOCH_MASK, next(_picks)) & SEED_MASK
