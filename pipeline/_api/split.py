"""`split`."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from .._base.stored_names import stored_as
from .._compiler.frontend.rules.strings import holds_strings, is_str
from .._compiler.frontend.state import traceable
from .._compiler.frontend.trace import arguments_of
from .._ops import random
from .._ops.text.strings import to_hash_bucket_fast
from .._plan.analysis.ordering import opens_shuffling_generators, ordering_stages
from .._plan.analysis.typed import is_always_indexable, typed
from .._plan.logical.batch import Batch
from .._plan.logical.combine import Zip
from .._plan.logical.generator import Generator
from .._plan.logical.groups import Buckets, Group, Window
from .._plan.logical.indexable import Indexable
from .._plan.logical.maps import Filter
from .._plan.logical.node import Node
from .._plan.logical.pack import Pack
from .._plan.logical.randomness import Randomness
from .._plan.logical.repeat import Repeat
from .._plan.logical.shuffles import GlobalShuffle
from .._plan.logical.subsets import Skip, Take
from .._runtime.core import draws
from .derived import as_int64

_BY_KEY = "give split key=, a function that identifies each element"


class Part(Filter):
    """Keeps one part's rows, each by its id or its key."""


@stored_as("_falls_within")
def _falls_within(low: float, high: float, element: Any) -> Any:
    return low <= random.random() < high


@traceable
def _fraction_of(key: Any, salt: Any) -> Any:
    """Hashes a key to a number from 0 to 1, by SplitMix64's finaliser."""
    is_text = holds_strings(key) or is_str(key) or isinstance(key, str)
    number = to_hash_bucket_fast(key, 2**48) if is_text else as_int64(key, "a key that is not text")
    bits = np.add(number.astype(np.uint64), salt)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = np.multiply(bits ^ (bits >> np.uint64(shift)), np.uint64(factor))
    return ((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) / 2.0**53


@stored_as("_key_falls_within")
def _key_falls_within(
    key_of: Callable[..., Any], salt: Any, low: float, high: float, element: Any
) -> Any:
    fraction = _fraction_of(key_of(*arguments_of(element)), salt)
    return (low <= fraction) & (fraction < high)


def has_fixed_order(root: Node, has_seed: bool) -> bool:
    seeds = [node.randomness for node in ordering_stages(root) if node.randomness]
    return not any(each.each_epoch or (each.is_from_entropy and not has_seed) for each in seeds)


def _check_ids(source: Node, has_seed: bool) -> None:
    """Raises unless each row has the same id in every epoch and run."""
    for node in source.walk():
        is_grouping = isinstance(node, Batch | Buckets | Group | Window | Pack)
        ordered = [node] * is_grouping
        if isinstance(node, Zip):  # whose ids are those of one input
            ordered = [each for at, each in enumerate(node.inputs) if at != node.lead]
        if isinstance(node, Repeat) or not all(has_fixed_order(n, has_seed) for n in ordered):
            raise ValueError(
                f"split must come before {node.label}, or the parts would overlap; or {_BY_KEY}"
            )
        if opens_shuffling_generators(node):
            raise ValueError(
                f"{node.label} opens a generator that shuffles, so the parts would overlap; split "
                f"before it, or {_BY_KEY}"
            )
    for node in source.walk():
        if isinstance(node, Generator):
            node.order.require("split", _BY_KEY)


def spans_of(fractions: Sequence[float]) -> list[tuple[float, float]]:
    return list(pairwise([0.0, *(min(1.0, round(total, 12)) for total in accumulate(fractions))]))


def split(
    source: Node, fractions: Sequence[float], seed: int, key: Callable[..., Any] | None
) -> list[Node]:
    def fixed() -> Randomness:
        return Randomness(seed, each_epoch=False, absolute=True)

    def by_chance(predicate: Callable[..., Any]) -> list[Node]:
        return [
            Part(source, partial(predicate, *span), part_of=f"split{span}", randomness=fixed())
            for span in spans
        ]

    spans = spans_of(fractions)
    if key is not None:
        return by_chance(partial(_key_falls_within, key, np.uint64(draws.derive(seed % 2**64, 0))))
    nodes, has_seed = list(source.walk()), source.options().seed is not None
    for node in nodes:
        if isinstance(node, Indexable):
            node.was_split_at = node.count
    if is_always_indexable(whole := typed(source)) and has_fixed_order(source, has_seed):
        rows, shuffled = whole.cardinality, GlobalShuffle(source, fixed())
        return [Skip(Take(shuffled, round(high * rows)), round(low * rows)) for low, high in spans]
    _check_ids(source, has_seed)
    return by_chance(_falls_within)
