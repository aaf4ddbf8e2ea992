"""Gives each rank its share of a pipeline that was written for one process."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from ..._base.stored_names import stored_as
from ..._compiler.frontend.trace import arguments_of, as_element
from ..analysis.typed import is_always_indexable, typed
from ..logical.batch import Batch
from ..logical.distributed import Distributed
from ..logical.filters import IgnoreErrors
from ..logical.groups import Buckets
from ..logical.maps import Filter, Map
from ..logical.node import INFINITE, Node, Unary
from ..logical.pack import Pack
from ..logical.readers import FileShard
from ..logical.repeat import Repeat
from ..logical.settings import Prefetch, WithOptions
from ..logical.shuffles import Shuffle
from ..logical.stored import FileCache, MemoryCache
from ..logical.subsets import RankShard, Shard, Take
from .copying import stacked_on, with_inputs
from .numbering import padded_shard

_CACHES = MemoryCache | FileCache
_PASSIVE = Prefetch | WithOptions
#: How many elements these give depends on the data.
UNEVEN = Filter | IgnoreErrors | Buckets | Pack


class Share(NamedTuple):
    own: int
    among: int
    remainder: str


class Sharded(NamedTuple):
    node: Node
    #: After the same number of steps, every rank is at the same place in the source.
    moves_in_step: bool
    #: The stage that the shard could not go before, and those that come after the shard.
    obstacle: Node | None = None
    later: Sequence[Node] = ()


def own_shards(node: Node) -> list[Node]:
    return [m for m in node.walk() if isinstance(m, Shard | FileShard) and m.count > 1]


def _as_shard(node: Node, end: int) -> Node:
    """The graph of the first shard, or with an `end` of -1 that of the last."""
    if isinstance(node, FileShard):
        return FileShard(node.build, end % node.count, node.count)
    changed = (
        with_inputs(node, [_as_shard(part, end) for part in node.inputs]) if node.inputs else node
    )
    if isinstance(changed, Shard):
        changed.index = end % changed.count
    return changed


def lengths_of_own_shards(node: Node) -> tuple[int, int]:
    """The lengths of the longest and the shortest shard."""
    return typed(_as_shard(node, 0)).cardinality, typed(_as_shard(node, -1)).cardinality


def has_batches(node: Node) -> bool:
    return any(isinstance(member, Batch | Buckets) for member in node.walk())


def counts_steps(node: Take) -> bool:
    """A `take` or `skip` of endless batches counts steps. Any other picks part of the data."""
    return typed(node.source).is_endless and has_batches(node)


def _may_go_before(node: Unary, later: list[Node], share: Share) -> bool:
    is_batched = any(isinstance(member, Batch | Buckets) for member in later)
    if isinstance(node, Batch):  # an earlier one makes elements, such as sequences of tokens
        return not is_batched
    if isinstance(node, UNEVEN):
        may_be_uneven = share.remainder == "keep" or _is_endless(later)
        return may_be_uneven and not (is_batched and isinstance(node, Buckets))
    if isinstance(node, Take):
        return not is_batched and counts_steps(node)
    if isinstance(node, Shuffle):  # indices are shuffled for free, and among all ranks
        return not (is_always_indexable(source := typed(node.source)) and source.spec)
    if isinstance(node, Repeat):  # no rank may be left with nothing to repeat
        return not 0 <= typed(node.source).cardinality < share.among
    if isinstance(node, Distributed):
        return node.parts.is_even and not (is_batched and has_batches(node))
    return isinstance(node, Map | _CACHES | _PASSIVE)


@stored_as("_beside_validity")
def _beside_validity(function: Callable[..., Any], unpacks: bool, pair: Any) -> Any:
    result = function(*arguments_of(pair[0])) if unpacks else function(pair[0])
    return as_element(result) if type(result) is list else result, pair[1]


def _padded(node: Node, share: Share) -> Node:
    later: list[Node] = []
    is_batched = has_batches(node)
    while is_batched:
        if not isinstance(node, Map | Batch | Repeat | _CACHES | _PASSIVE):
            raise ValueError(f"remainder='pad' cannot mark the rows that come out of {node.label}")
        later.append(node)
        if isinstance(node, Map):
            function = partial(_beside_validity, node.function, node.part_of is None)
            later[-1] = Map(
                node.source,
                function,
                node.parallelism,
                node.processes,
                part_of=node.label,
                randomness=node.randomness,
            )
        is_batched, node = not isinstance(node, Batch), node.source
    return stacked_on(padded_shard(node, share.among, share.own), later)


def _is_endless(later: list[Node]) -> bool:
    return any(isinstance(node, Repeat) and node.count == INFINITE for node in later)


def _remainder_of(share: Share, source: Node, later: list[Node]) -> str:
    """The Shard node's `remainder`. There, "pad" repeats an element and marks nothing."""
    if share.remainder != "repeat":
        return share.remainder
    count = (whole := typed(source)).cardinality
    is_even = whole.is_endless or (count >= 0 and not count % share.among)
    drops_anyway = any(isinstance(node, Batch | Buckets) and node.drop_remainder for node in later)
    return "drop" if is_even or drops_anyway else "pad"


def _changes_order(node: Node, later: list[Node]) -> bool:
    """Whether the global batches would depend on the ranks, if each ran `node` on its share."""
    is_batched = any(isinstance(member, Batch) for member in later)
    return isinstance(node, UNEVEN | Shuffle) or (is_batched and isinstance(node, Repeat))


def sharded(root: Node, share: Share, *, keeps_order: bool = False) -> Sharded:
    """The shard goes before the last batch, and before as many maps as it can."""
    if share.remainder == "pad":
        return Sharded(_padded(root, share), moves_in_step=False)
    passed: list[Node] = []
    later: list[Node] = []
    node = source = root
    while isinstance(node, Unary) and _may_go_before(node, passed, share):
        if keeps_order and _changes_order(node, passed):
            break
        passed.append(node)
        if isinstance(node, Map | Batch | Buckets | Pack | Filter | Distributed | Take):
            later, source = passed[:], node.source
        node = node.source

    remainder = "keep" if _is_endless(later) else _remainder_of(share, source, later)
    shard = RankShard(source, share.among, share.own, remainder)
    in_step = remainder == "drop" and not any(isinstance(n, UNEVEN) for n in later)
    return Sharded(stacked_on(shard, later), in_step, node, later)
