"""Cuts a stream into virtual shards, so that its global batches do not depend on the ranks.

Global row `n` is the next row of shard `n % shards`, and goes to rank `n % ranks`. So a rank runs
only the shards that share its remainder by the two counts' greatest common divisor.
"""

import math
from typing import NamedTuple

from ..analysis.typed import typed
from ..logical.batch import Batch, Unbatch
from ..logical.distributed import Distributed
from ..logical.maps import Map
from ..logical.node import INFINITE, Node
from ..logical.pack import Pack
from ..logical.repeat import Repeat
from ..logical.settings import Prefetch, WithOptions
from ..logical.stored import Stored
from ..logical.subsets import RankShard, Take
from ..logical.virtual_shards import RoundRobin, VirtualShard, VirtualSharding
from .copying import stacked_on
from .dividing import Divider, is_divisible_mixture
from .sharding import UNEVEN, Share, counts_steps, own_shards, sharded

#: The number of shards is a multiple of this, and of the first run's number of ranks.
_FEWEST_SHARDS = 8


class _Steps(NamedTuple):
    """A graph, cut before its last batch."""

    rows: Node
    #: From the last stage backwards.
    later: list[Node]


def _cut(root: Node) -> _Steps:
    later, node = list[Node](), root
    while isinstance(node, Map | Repeat | Prefetch | WithOptions) or (
        isinstance(node, Take) and counts_steps(node)
    ):
        later.append(node)
        node = node.source
    if isinstance(node, Batch):
        return _Steps(node.source, [*later, node])
    while later and not isinstance(later[-1], Take):  # its rows are its steps
        node = later.pop()
    return _Steps(node, later)


def _endless(steps: _Steps) -> _Steps | None:
    """Shards end at different times, so each must be repeated by itself."""
    if typed(steps.rows).is_endless:
        return steps
    first = next((n for n in reversed(steps.later) if isinstance(n, Repeat | Take)), None)
    if not isinstance(first, Repeat) or first.count != INFINITE:
        return None
    return _Steps(stacked_on(steps.rows, [first]), [n for n in steps.later if n is not first])


def _may_be_copied(root: Node) -> bool:
    has_own_state = any(isinstance(node, Stored | Distributed) for node in root.walk())
    return not has_own_state and not own_shards(root)


def _pays(rows: Node) -> bool:
    """Whether a plain shard would leave every rank the same work, or rows that depend on it."""
    for node in rows.walk():
        if isinstance(node, Pack):
            return True
        is_barrier = isinstance(node, Unbatch) or is_divisible_mixture(node)
        if is_barrier and any(isinstance(n, Map) and n.part_of is None for n in node.walk()):
            return True
    return False


def sharding_for(root: Node, ranks: int) -> VirtualSharding | None:
    """For a run that starts afresh. None if a plain shard serves as well."""
    steps = _endless(_cut(root))
    if steps is None or not _may_be_copied(root) or not _pays(steps.rows):
        return None
    for shards in (math.lcm(ranks, _FEWEST_SHARDS), ranks):
        divider = Divider(0, shards, root.options().ram_budget)
        if (
            shards > 1
            and divider.share_of(steps.rows)
            and (shards == ranks or not divider.repeats_work)
        ):
            return VirtualSharding(shards)
    return None


def _divided(root: Node, index: int, shards: int) -> _Steps | None:
    if (steps := _endless(_cut(root))) is None:
        return None
    rows = Divider(index, shards, root.options().ram_budget).share_of(steps.rows)
    return None if rows is None else _Steps(rows, steps.later)


def _as_a_rank(root: Node, share: Share) -> _Steps | None:
    rows, later = _cut(sharded(root, share).node)
    is_even = typed(rows).is_endless or not (
        share.remainder == "keep" and any(isinstance(node, UNEVEN) for node in rows.walk())
    )
    has_shard = any(type(node) is RankShard for node in rows.walk())
    is_repeated = any(isinstance(node, Repeat) for node in later)
    return _Steps(rows, later) if is_even and has_shard and not is_repeated else None


def virtually_sharded(root: Node, share: Share, sharding: VirtualSharding) -> Node | None:
    """None if the graph cannot be cut in that way."""
    shards, remainder = sharding
    if not _may_be_copied(root):
        return None
    groups, own = math.gcd(shards, share.among), list[Node]()
    for index in range(share.own % groups, shards, groups):
        if remainder is None:
            steps = _divided(root, index, shards)
        else:
            steps = _as_a_rank(root, Share(index, shards, remainder))
        if steps is None:
            return None
        own.append(VirtualShard(steps.rows, index, sharding))
    assert steps is not None
    rows: Node = RoundRobin(own, share.among)
    if groups < share.among:
        kept = {"drop": "drop", "repeat": "pad"}.get(remainder or "", "keep")
        rows = RankShard(rows, share.among // groups, share.own // groups, kept)
    return stacked_on(rows, steps.later)
