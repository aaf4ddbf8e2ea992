"""Shards a pipeline among the workers of torch's DataLoader, each of which has a copy of it."""

import sys

from ..._base import machine
from ..._compiler.introspection.origins import is_users
from ..._compiler.introspection.reachable import Reachable
from ..._ops.seeding import is_inside_pipeline
from ..._plan.logical.node import Node
from ..common.callers import frames_of

_BASES = ("builtins", "typing", "abc", "collections.abc", "torch.utils.data.dataset", "pipeline.")


def _divides_itself(wrapper: object, root: Node) -> bool:
    """Whether the wrapper, the pipeline or `worker_init_fn` shards by `get_worker_info`."""
    bases = type(wrapper).__mro__
    if not all(is_users(base) or base.__module__.startswith(_BASES) for base in bases):
        return True  # another package's class, whose code is not inspected
    starts = [
        frame.f_locals.get("init_fn") for frame in frames_of("torch.utils.data._utils.worker")
    ]
    functions = [node.user_objects() for node in root.walk()]
    in_dataset = "get_worker_info" in Reachable(wrapper, *functions).names
    return in_dataset or {"get_worker_info", "dataset"} <= Reachable(*starts).names


def undivided_share(root: Node) -> tuple[int, int] | None:
    """Returns `(worker id, worker count)` if every worker would otherwise yield every element."""
    worker = machine.dataloader_worker()
    if worker is None or worker.num_workers == 1 or is_inside_pipeline():
        return None
    is_stream = isinstance(worker.dataset, sys.modules["torch.utils.data"].IterableDataset)
    if not is_stream or _divides_itself(worker.dataset, root):
        return None
    return worker.id, worker.num_workers


def check_divided(root: Node) -> None:
    if undivided_share(root):
        raise RuntimeError(
            "each DataLoader worker would give every element; iterate over dataset.as_torch(), "
            "which divides itself among workers and needs none, or shard by get_worker_info()"
        )
