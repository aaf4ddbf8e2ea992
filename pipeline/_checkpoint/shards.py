"""Reads from a graph's signatures how it divides its data among ranks."""

import re
from typing import NamedTuple

from .._plan.logical.node import Node
from .._plan.logical.readers import FileShard
from .state import Graph

_SHARD = re.compile(r"shard\((\d+), \d+(?:, remainder='(\w+)')?\)")
_SHARD_OF_FILES = re.compile(r"shard=\(\d+, (\d+)\)")


class Shard(NamedTuple):
    ranks: int
    remainder: str


def shard_of(signature: str) -> Shard | None:
    found = _SHARD.fullmatch(signature)
    return Shard(int(found[1]), found[2] or "keep") if found else None


def shares_of_files(signature: str) -> int:
    """How many shards a reader's `shard=` makes. For any other stage it is 1."""
    found = _SHARD_OF_FILES.fullmatch(signature)
    return int(found[1]) if found else 1


def without_rank(signature: str) -> str:
    """A signature in which a `shard` is the same on every rank."""
    return str(shard_of(signature) or signature)


def is_another_ranks(saved: list[str], graph: Graph) -> bool:
    """Whether another rank saved the state, in a job with as many ranks as this one."""
    if saved == graph.signatures or len(saved) != len(graph.signatures):
        return False
    pairs = list(zip(saved, graph.signatures, graph.stages))
    own_files: set[Node] = set()
    for then, now, node in pairs:
        if isinstance(node, FileShard) and then != now and shares_of_files(then) == node.count > 1:
            own_files.update(node.walk())
    return all(without_rank(then) == without_rank(now) or n in own_files for then, now, n in pairs)
