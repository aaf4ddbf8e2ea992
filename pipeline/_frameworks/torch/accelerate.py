"""Support for Accelerate and transformers' Trainer, which shard the data themselves."""

from enum import Enum

from ..._base import machine
from ..._ops.seeding import is_inside_pipeline
from ..._plan.analysis.ordering import ordering_stages
from ..._plan.analysis.seeds import SeedAllocator
from ..._plan.logical.node import Node
from ..._plan.rewrites import sharding
from ..common.callers import frames_of


class Readers(Enum):
    FIRST_RANK = "reads everything, and sends the others their parts"
    EVERY_RANK = "reads everything, and keeps its part"


def readers(root: Node, *, is_share: bool = False) -> Readers | None:
    """Returns which ranks read, or None if Accelerate is not the caller. Raises for a shard."""
    if not (frames := frames_of("accelerate.data_loader")):
        return None
    if is_share or sharding.own_shards(root):
        raise ValueError(
            "Accelerate divides this data among the ranks, but it is a shard already, so most "
            "elements would be lost; leave out the shard, or do not prepare the loader"
        )
    callers = {type(frame.f_locals.get("self")).__name__ for frame in frames}
    return Readers.FIRST_RANK if "DataLoaderDispatcher" in callers else Readers.EVERY_RANK


def check_dataset(root: Node) -> None:
    """Raises if Accelerate would shard a bare dataset that each rank shuffles differently."""
    if machine.rank_and_size()[1] == 1 or is_inside_pipeline() or machine.dataloader_worker():
        return
    if readers(root) is Readers.EVERY_RANK:
        seeds = SeedAllocator(root.options().seed)
        for node in ordering_stages(root):
            if node.randomness is not None and seeds.is_private(node.randomness):
                raise ValueError(
                    f"Accelerate shards what {node.label} shuffles with no seed, so the ranks' "
                    f"parts would overlap; give it seed=, or iterate over dataset.as_torch()"
                )
