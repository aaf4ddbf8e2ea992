"""Numbers each use of a node, and works out what the nodes after it require of it.

A node that is read twice has two uses. They are numbered in post-order, and so are their seeds.
Saved states rely on that order, which follows from the graph alone and never from the plan.
"""

from dataclasses import dataclass
from typing import NamedTuple

from ..logical.distributed import Distributed
from ..logical.maps import Map
from ..logical.node import Node, Unary
from ..logical.readers import FileShard
from ..logical.repeat import Repeat
from ..logical.shuffles import GlobalShuffle
from ..logical.stored import Stored
from ..logical.subsets import RankShard, RunShard, Shard, Slice
from ..logical.virtual_shards import VirtualShard
from .typed import TypedNode, is_always_indexable


@dataclass(eq=False)
class CacheScope:
    """Stands for one use of a cache, among the stages before it."""

    node: Stored
    outer: "CacheScope | None"


class Scope(NamedTuple):
    """What holds for a use because of the nodes after it."""

    #: How many of its epochs one iteration uses up.
    epochs: int = 1
    #: Every element of the nearest `repeat` comes through it.
    is_repeated: bool = False
    #: It must stay a function of indices, as for `global_shuffle`.
    needs_indices: bool = False
    #: The count and the index of each `shard` after it, the last first.
    shards: tuple[tuple[int, int], ...] = ()
    #: The index and the count of a reader's `shard=`.
    file_shard: tuple[int, int] = (0, 1)
    #: The virtual shard that it is in. It is salted if it must draw another order in each.
    virtual_shard: int | None = None
    is_salted: bool = False
    #: The nearest cache after it.
    cache: CacheScope | None = None
    #: A filled memory cache has all its elements.
    is_cached: bool = False
    #: It runs in Ray actors.
    is_remote: bool = False
    #: How many `interleave` functions it is inside.
    depth: int = 0

    def of_inner_dataset(self) -> "Scope":
        return self._replace(
            epochs=1,
            is_repeated=False,
            needs_indices=False,
            file_shard=(0, 1),
            depth=self.depth + 1,
        )


@dataclass(eq=False, slots=True)
class Use:
    typed: TypedNode
    node: Node
    scope: Scope
    #: What its inputs have.
    input_scope: Scope
    id: int = 0
    #: The numbers of the seeds that it and the uses before it take. Its own is the last.
    seeds: range = range(0)

    @property
    def seed(self) -> int | None:
        return None if self.node.randomness is None else self.seeds[-1]

    @property
    def may_split(self) -> bool:
        """Whether it is a map that may run as a native stage and a Python one."""
        node, cache = self.node, self.scope.cache
        if not isinstance(node, Map) or node.part_of or node.processes is not None:
            return False
        # A dataset for one row is too short-lived. Before a cache, Python's draws are watched for.
        return not self.typed.is_opened_by_python and (cache is None or cache.node.freezes)


def _input_scope(typed: TypedNode, scope: Scope) -> Scope:
    node = typed.node
    if isinstance(node, Repeat):
        return scope._replace(epochs=scope.epochs * node.epochs, is_repeated=True)
    if isinstance(node, Stored):
        # No epoch is used up, so whenever the cache is filled it gets the same elements.
        cache, is_cached = CacheScope(node, scope.cache), scope.is_cached or typed.is_filled
        return scope._replace(epochs=0, needs_indices=False, cache=cache, is_cached=is_cached)
    selects = type(node) is RankShard and is_always_indexable(typed)
    if selects or isinstance(node, GlobalShuffle | RunShard | Slice):
        scope = scope._replace(needs_indices=True)
    if isinstance(node, VirtualShard):
        is_salted = node.sharding.remainder is None
        return scope._replace(virtual_shard=node.index, is_salted=is_salted)
    if isinstance(node, Shard | RunShard) and node.count > 1:
        return scope._replace(shards=(*scope.shards, (node.count, node.index)), is_salted=False)
    if isinstance(node, FileShard):
        return scope._replace(file_shard=(node.index, node.count))
    if isinstance(node, Distributed):
        return scope._replace(is_remote=True)
    if scope.is_repeated and not isinstance(node, Unary):
        return scope._replace(is_repeated=False)
    return scope


def uses_of(root: TypedNode, scope: Scope) -> list[Use]:
    """In post-order, so that each use's inputs are the latest ones that nothing has taken."""
    uses, stack = [], [(root, scope)]
    while stack:
        typed, scope = stack.pop()
        uses.append(Use(typed, typed.node, scope, below := _input_scope(typed, scope)))
        stack += [(each, below) for each in typed.inputs]
    uses.reverse()
    seeds, firsts = 0, list[int]()
    for number, use in enumerate(uses):
        inputs = len(firsts) - len(use.node.inputs)
        first = firsts[inputs] if use.node.inputs else seeds
        firsts[inputs:] = [first]
        seeds += use.node.randomness is not None
        use.id, use.seeds = number, range(first, seeds)
    return uses
