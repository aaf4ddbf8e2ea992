"""The nodes by which one rank runs several shards of a stream."""

from collections.abc import Sequence
from typing import NamedTuple

from .node import INFINITE, UNKNOWN, Inputs, Node, Transparent


class VirtualSharding(NamedTuple):
    """How a stream is cut. Global row `n` comes from shard `n % shards`, on any number of ranks."""

    shards: int
    #: If each shard is what a rank of an earlier run ran by itself: that loader's `remainder`.
    remainder: str | None = None


class VirtualShard(Transparent):
    """Marks the end of one shard's stages."""

    def __init__(self, source: Node, index: int, sharding: VirtualSharding) -> None:
        super().__init__(source)
        self.index, self.sharding = index, sharding

    def signature(self) -> str:
        shards, remainder = self.sharding
        return f"virtual shard {self.index} of {shards}" + (f", {remainder}" if remainder else "")

    def is_indexable(self, inputs: Inputs) -> bool:
        return False


class RoundRobin(Node):
    """Takes a row from each of this rank's virtual shards in turn."""

    spec_arity = 1

    def __init__(self, shards: Sequence[Node], ranks: int) -> None:
        self.inputs, self.ranks = tuple(shards), ranks

    def signature(self) -> str:
        return f"round robin, on {self.ranks} rank(s)"

    def cardinality(self, inputs: Inputs) -> int:
        if all(each.is_endless for each in inputs):
            return INFINITE
        counts = [each.cardinality for each in inputs]
        return UNKNOWN if min(counts) < 0 else sum(counts)
