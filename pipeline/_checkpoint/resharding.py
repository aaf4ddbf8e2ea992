"""Turns one rank's state into that of any rank, among any number, with the same global batch."""

import re
from typing import NamedTuple, NoReturn

from .._plan.analysis.typed import typed
from .._plan.logical.batch import Batch
from .._plan.logical.combine import ZipValidity
from .._plan.logical.distributed import Distributed
from .._plan.logical.generator import Generator
from .._plan.logical.maps import Interleave, Map
from .._plan.logical.node import INFINITE, Node
from .._plan.logical.random_access import Range
from .._plan.logical.readers import Reader
from .._plan.logical.repeat import Repeat
from .._plan.logical.stored import FileCache, MemoryCache
from .._plan.logical.subsets import Take
from .positions import position_after, rows_before
from .shards import Shard, shard_of, shares_of_files
from .state import Graph, State

_BATCH_SIZE = re.compile(r"(?<=batch\()\d+")


class _Division(NamedTuple):
    """How a graph divides its data among ranks."""

    #: The graph without its shard, and without the sizes of the batches after that.
    outline: list[str]
    ranks: int
    remainder: str
    batch_sizes: list[int]

    def steps_of_an_epoch(self, rows: int, size: int, drop_remainder: bool) -> set[int]:
        """The steps of the ranks with the fewest and the most rows."""
        fewest, most = rows // self.ranks, -(-rows // self.ranks)
        shares = {"drop": [fewest], "keep": [fewest, most], "pad": [most]}[self.remainder]
        return {share // size if drop_remainder else -(-share // size) for share in shares}


def _shards_in(graph: list[str]) -> list[int]:
    return [at for at, signature in enumerate(graph) if shard_of(signature)]


def _division(graph: list[str], at: int) -> _Division:
    """`at` is the index of the graph's shard. With no shard there, it has one rank."""
    shard = shard_of(graph[at]) if at < len(graph) else None
    later = graph[at + bool(shard) :]
    return _Division(
        graph[:at] + [_BATCH_SIZE.sub("", signature) for signature in later],
        *(shard or Shard(1, "keep")),
        [int(size) for signature in later for size in _BATCH_SIZE.findall(signature)],
    )


def _refuse(then: int, now: int, reason: str) -> NoReturn:
    change = "by another rank" if then == now else f"with {then} rank(s), and here there are {now}"
    raise ValueError(f"the state was saved {change}, but {reason}")


def _check_shards_of_files(saved: list[str], graph: list[str]) -> None:
    then, now = (max(map(shares_of_files, signatures), default=1) for signatures in (saved, graph))
    if then != now:
        _refuse(then, now, "a reader's shard= gives each rank other files; keep the same number")


def _marks_padding(node: Node) -> bool:
    """Other than maps, a padded shard puts these after itself."""
    return isinstance(node, ZipValidity) or (isinstance(node, Range) and node.count == INFINITE)


def _obstacle(earlier: list[Node], later: list[Node]) -> str | None:
    """Why the ranks' batches together depend on how many ranks there are."""
    for node in earlier:
        if isinstance(node, Reader | Generator | Interleave):
            return f"{node.label} is a stream, and only indexable data has one position for all"
    is_batched = False
    for node in later:
        keeps_order = isinstance(node, Map | Repeat | MemoryCache | FileCache | Distributed)
        counts_steps = isinstance(node, Take) if is_batched else isinstance(node, Batch)
        if not (keeps_order or counts_steps or _marks_padding(node)):
            return f"each rank runs {node.label} on its own share; move it before the shard"
        is_batched |= isinstance(node, Batch)
    return None


def _check_drift(then: _Division, now: _Division, rows: int, later: list[Node], steps: int) -> None:
    """Shares that differ in length move apart a little with each repetition."""
    size, drop_remainder = 0, False
    for node in later:
        if isinstance(node, Batch):
            size, drop_remainder = node.size, node.drop_remainder
        if not isinstance(node, Repeat) or rows <= 0:
            continue
        if size:
            counts = now.steps_of_an_epoch(rows, size, drop_remainder)
            counts |= then.steps_of_an_epoch(rows, then.batch_sizes[0], drop_remainder)
            drifts = len(counts) > 1 and steps > min(counts)
        else:
            read = steps * max(now.batch_sizes, default=1) * now.ranks
            drifts = bool(rows % then.ranks or rows % now.ranks) and read > rows
        if drifts:
            _refuse(
                then.ranks,
                now.ranks,
                f"{rows} elements do not divide evenly among both, and {node.label} comes after "
                f"the shard, so some would be repeated or left out; keep the same number, and to "
                f"change it in later runs, repeat before any map",
            )
        return


def for_these_ranks(saved: State, here: Graph) -> State:
    """Converts the state if the graphs differ only in their sharding. Otherwise returns it."""
    root, stages, graph = here
    if saved.graph == graph:
        return saved
    _check_shards_of_files(saved.graph, graph)
    shards = max(_shards_in(saved.graph), _shards_in(graph), key=len)
    if not shards:
        return saved
    at = shards[-1]
    then, now = _division(saved.graph, at), _division(graph, at)
    if then.outline != now.outline:
        return saved
    later = stages[at + len(graph) - len(now.outline) :]
    if obstacle := _obstacle(stages[:at], later):
        _refuse(then.ranks, now.ranks, obstacle)
    totals = [side.ranks * max(side.batch_sizes, default=0) for side in (then, now)]
    if totals[0] != totals[1]:
        raise ValueError(
            f"the state has a global batch of {totals[0]}, over {then.ranks} rank(s), and here "
            f"it is {totals[1]}, over {now.ranks}; it must stay the same"
        )
    if saved.position is None:
        return saved._replace(graph=graph)
    steps = rows_before(saved.position)
    if not now.batch_sizes:
        steps, left_over = divmod(steps * then.ranks, now.ranks)
        if left_over:
            _refuse(then.ranks, now.ranks, "the elements so far do not divide evenly among them")
    if (length := typed(root).cardinality) >= 0:
        steps = min(steps, length)
    if then.ranks != now.ranks:
        _check_drift(then, now, typed(stages[at - 1]).cardinality, later, steps)
    return saved._replace(graph=graph, position=position_after(root, steps))
