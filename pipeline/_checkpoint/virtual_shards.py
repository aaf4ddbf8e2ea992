"""Makes one rank's state from others', by handing each virtual shard to its new rank."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from .._plan.logical.virtual_shards import RoundRobin, VirtualShard, VirtualSharding
from . import samples
from .positions import Mark, mark_before, position_after, rows_before
from .resharding import BATCH_SIZE, check_global_batch, refuse, steps_on
from .shards import shard_of
from .state import Graph, State, check_graph

_SHARD = re.compile(r"virtual shard (\d+) of (\d+)(?:, (\w+))?")
_ROUND_ROBIN = re.compile(r"round robin, on (\d+) rank")
_INDEX = re.compile(r"^(shard(?: in runs of \d+ )?\(\d+, )(\d+)")


def sharding_in(graph: Sequence[str]) -> VirtualSharding | None:
    found = next(filter(None, map(_SHARD.fullmatch, graph)), None)
    return found and VirtualSharding(int(found[2]), found[3])


class _Outline(NamedTuple):
    """A graph's signatures, as a rank's shards and what follows them."""

    ranks: int
    indices: list[int]
    #: Of one shard, without its index.
    shard: list[str]
    #: What comes after the shards' rows are joined, and that without this rank's part of them.
    after: list[str]
    later: list[str]
    is_virtual: bool = True

    @property
    def batch_sizes(self) -> list[int]:
        return [int(size) for text in self.later for size in BATCH_SIZE.findall(text)]

    @property
    def stages(self) -> list[str]:
        return [*self.shard, *(BATCH_SIZE.sub("", text) for text in self.later)]


def _without_index(signatures: Sequence[str]) -> list[str]:
    return [_INDEX.sub(r"\1i", text) for text in signatures]


def _outline(graph: list[str]) -> _Outline:
    ends = [at for at, text in enumerate(graph) if _SHARD.fullmatch(text)]
    indices = [int(graph[at].split()[2]) for at in ends]
    ranks, after = _ROUND_ROBIN.match(graph[ends[-1] + 1]), graph[ends[-1] + 2 :]
    assert ranks is not None
    later = after[1:] if after and shard_of(after[0]) else after
    return _Outline(int(ranks[1]), indices, _without_index(graph[: ends[0]]), after, later)


def _outline_of_rank(graph: list[str], shard_length: int) -> _Outline:
    """A rank that had no virtual shards counts as one."""
    shard, later = graph[:shard_length], graph[shard_length:]
    found = next(filter(None, map(_INDEX.match, reversed(shard))), None)
    ranks = found and shard_of(found.string)
    index = int(found[2]) if found else 0
    return _Outline(
        ranks.ranks if ranks else 1, [index], _without_index(shard), later, later, False
    )


def _marks(saved: State, then: _Outline, ranks: int) -> dict[int, Mark]:
    """The marks that a state has, by shard."""
    mark = saved.position and mark_before(saved.position, then.after)
    if not mark or any(text.startswith("repeat") for text in then.later):
        return {}
    if not then.is_virtual:
        return {then.indices[0]: {key: value for key, value in mark.items() if key != "files"}}
    if then.later != then.after or ranks != then.ranks:
        _check_none_ended(mark, then, ranks)
    return dict(zip(then.indices, mark.get("inputs", ())))


def _check_none_ended(mark: Mark, then: _Outline, ranks: int) -> None:
    if any(mark.get("numbers", ())[1:]) and mark["numbers"][0] != mark["at"]:
        refuse(then.ranks, ranks, "one of its virtual shards has ended; keep the same number")


def for_these_shards(states: Sequence[State], here: Graph) -> State:
    """A shard that none of `states` has is replayed from its start."""
    now, first = _outline(here.signatures), states[0]
    joined = next(node for node in here.stages if isinstance(node, RoundRobin))
    shard = joined.inputs[0]
    assert isinstance(shard, VirtualShard)
    seed_count = sum(node.randomness is not None for node in shard.walk())
    marks, seeds, files = dict[int, Mark](), dict[int, list[list[int]]](), dict[str, Any]()
    for saved in reversed(states):
        is_virtual = sharding_in(saved.graph) is not None
        then = (
            _outline(saved.graph) if is_virtual else _outline_of_rank(saved.graph, len(now.shard))
        )
        check_graph(then.stages, now.stages)
        marks |= _marks(saved, then, now.ranks)
        for at, index in enumerate(then.indices):
            seeds[index] = saved.seeds[at * seed_count : (at + 1) * seed_count]
        files |= (saved.position or {}).get("files", {})
    check_global_batch(then.ranks, then.batch_sizes, now.ranks, now.batch_sizes)
    own_seeds = [seed for index in now.indices for seed in seeds.get(index, seeds[then.indices[0]])]
    own_seeds += first.seeds[len(then.indices) * seed_count :]
    data = first.data[: samples.count_of(shard)]
    if first.position is None:
        return State(here.signatures, own_seeds, None, data)

    def mark_after(rows: int) -> Mark:
        inputs = [marks.get(index, {"skip": 0}) for index in now.indices]
        return {"skip": 0, "at": rows, "numbers": [rows] + [0] * len(inputs), "inputs": inputs}

    steps = steps_on(first.position, then.ranks, now.ranks, is_batched=bool(now.batch_sizes))
    position = position_after(here.root, steps, (joined, mark_after))
    return State(here.signatures, own_seeds, position | ({"files": files} if files else {}), data)


def check_same_step(states: Sequence[State]) -> None:
    steps = {rows_before(saved.position) for saved in states if saved.position is not None}
    if len(steps) > 1:
        raise ValueError(
            f"the states are from different steps, {min(steps)} and {max(steps)}; save every "
            f"rank's after the same step"
        )
