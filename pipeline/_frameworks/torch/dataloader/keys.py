"""Keys compiled draws from the generators that torch's loader would have drawn them from."""

import copy
import os
from collections.abc import Iterable
from functools import partial, reduce
from typing import Any

from ...._compiler.frontend.trace import Traced
from ...._compiler.introspection.generators import draw_key
from ...._interop.generators.stream import UNSEEDED
from ...._runtime.core.draws import derive
from . import generators
from .iterators import python_iterator_over


def _combined(keys: Iterable[int]) -> int:
    return reduce(derive, keys, 0)


def _draw(generator: Any) -> int:
    is_unseeded = generator is UNSEEDED
    return int.from_bytes(os.urandom(8)) if is_unseeded else draw_key(generator)


def key_in_process(traced: Traced) -> int:
    """It moves each generator on, as the draws themselves would."""
    return _combined(map(_draw, traced.generators))


def key_of_workers(traced: Traced, seed: int) -> int:
    """A worker seeds the global generators from the base seed, and has a copy of any other."""
    return _combined(
        seed if generators.is_global(each) else _draw(copy.deepcopy(each))
        for each in traced.generators
    )


def _report(traced: Traced, samples: list[Any]) -> tuple[bool, int]:
    return traced.guard.holds(), key_in_process(traced)


def key_after_init(traced: Traced, seed: int, loader: Any) -> int | None:
    """Runs `worker_init_fn` in real workers, which are each given one empty batch.

    Returns None if it changed something that the trace read.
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
    return _combined(key for _, key in reports) if all(holds for holds, _ in reports) else None
