"""Warnings that a loader's sharding leaves every rank the same work to do."""

from collections.abc import Sequence

from ..._plan.analysis.typed import typed
from ..._plan.logical.batch import Batch
from ..._plan.logical.distributed import Distributed
from ..._plan.logical.maps import Map
from ..._plan.logical.node import Node
from ..._plan.logical.subsets import Take
from ..._plan.rewrites.sharding import UNEVEN, Sharded, has_batches


def _repeated_work(obstacle: Node, later: Sequence[Node]) -> str | None:
    if isinstance(obstacle, Distributed):
        return (
            f"every rank has {obstacle.label} make the whole dataset, and keeps a share; to divide "
            f"that work, call shard before it, or give the reader its own shard="
        )
    maps = [node for node in obstacle.walk() if isinstance(node, Map) and node.part_of is None]
    is_batched_later = any(isinstance(node, Batch) for node in later)
    if maps and isinstance(obstacle, Take) and has_batches(obstacle) and not is_batched_later:
        return (
            f"every rank runs {maps[-1].label} on the whole dataset, since {obstacle.label} comes "
            f"after the batches are made; to divide that work, move it before them"
        )
    if maps and isinstance(obstacle, UNEVEN) and typed(obstacle).is_endless:
        return (
            f"every rank runs {maps[-1].label} on the whole dataset; to divide that work, move "
            f"repeat() after {obstacle.label}"
        )
    if maps and isinstance(obstacle, UNEVEN):
        return (
            f"every rank runs {maps[-1].label} on the whole dataset, since after {obstacle.label} "
            f"the ranks would have different numbers of steps; to divide that work, end with "
            f".repeat().take(steps), or give remainder='keep'"
        )
    return None


def repeated_work(sharded: Sharded) -> str | None:
    return None if sharded.obstacle is None else _repeated_work(sharded.obstacle, sharded.later)


AS_SAVED = (
    "every rank computes the whole stream, to keep the order of the run that saved the state; an "
    "endless stream is divided if its run starts on several ranks, or with shard=(0, 1)"
)
