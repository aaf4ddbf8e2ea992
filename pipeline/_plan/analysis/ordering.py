"""Which stages decide at random what elements come, or in what order."""

from collections.abc import Iterator
from typing import Any

from ..._base import machine
from ..._base.errors import UsageError
from ..logical.node import Node
from ..planner import Planner


def reachable_from(*roots: Any) -> Any:
    from ..._compiler.introspection.reachable import Reachable  # which few pipelines need

    return Reachable(*roots)


def ordering_stages(root: Node) -> Iterator[Node]:
    """Those before a cache too."""
    return (node for node in root.walk() if node.draws_order)


def check_shard(source: Node, plan: Planner) -> None:
    """Shards are parts of one whole only if every process has the same order."""
    for node in source.walk():
        if (randomness := node.randomness) is None:
            continue
        if plan.ledger.is_private(randomness) and node.draws_order:
            raise UsageError(
                f"a shard follows {node.label}, which has no seed, so each process would shuffle "
                f"its own way and the shards would overlap; give it seed=, or call "
                f"pipeline.random.set_seed with the same number in each"
            )
        is_forgotten = randomness.each_epoch and randomness.is_reset_by_workers
        if is_forgotten and machine.rank_and_size()[1] > 1 and node.draws_order:
            raise UsageError(
                f"a shard follows {node.label} in a DataLoader worker, which cannot tell what "
                f"epoch the other ranks are in; call the dataset's set_epoch before each, or use "
                f"as_torch() and no worker"
            )
