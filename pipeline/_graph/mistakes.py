"""Warnings about pipelines that run, and silently do the wrong thing."""

import warnings

from .._weak import WeakKeys
from .files import Files
from .node import Node
from .several import Choose
from .shuffles import GlobalShuffle, Shuffle

_USER = 3  # the stack level of the call that built the dataset
_cuts: WeakKeys[set[str]] = WeakKeys()


def check_cut(source: Node, method: str) -> None:
    if not source.reshuffles:
        return
    methods = _cuts.setdefault(source, set())
    if methods and method not in methods:
        warnings.warn(
            "take and skip are splitting a dataset that is reshuffled every epoch, so each part "
            "will see the other's elements; use split(), or reshuffle_each_iteration=False",
            stacklevel=_USER,
        )
    methods.add(method)


def check_shuffle(source: Node, size: int) -> None:
    nodes = list(source.walk())
    classes = max((len(n.class_names or ()) for n in nodes if isinstance(n, Files)), default=0)
    mixed = any(isinstance(node, Shuffle | GlobalShuffle | Choose) for node in nodes)
    folder = next((node for node in nodes if isinstance(node, Files)), None)
    rows = source.cardinality() if source.cardinality() >= 0 or not folder else folder.count
    if classes > 1 and not mixed and 0 < size < rows / 2:
        warnings.warn(
            f"the folder is sorted by class, and shuffle({size}) holds too few of its {rows} "
            f"elements to mix the classes; use global_shuffle()",
            stacklevel=_USER,
        )


def check_shard(source: Node, count: int) -> None:
    shuffles = (node for node in source.walk() if isinstance(node, Shuffle | GlobalShuffle))
    unseeded = any(node.randomness.is_from_entropy for node in shuffles)
    if count > 1 and unseeded and source.options().seed is None:
        warnings.warn(
            "shard follows a shuffle with no seed, so other processes will shuffle another way, "
            "and the shards will overlap; give it a seed",
            stacklevel=_USER,
        )
