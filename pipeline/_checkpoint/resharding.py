"""Turns one rank's state into that of any rank, among any number, with the same global batch."""

import re
from typing import NamedTuple, NoReturn

from .._plan.analysis.typed import typed
from .._plan.logical.batch import Batch
from .._plan.logical.combine import ZipValidity
from .._plan.logical.distributed import Distributed
from .._plan.logical.generator import Generator
from .._plan.logical.maps import Interleave, Map
from .._plan.logical.node import INFINITE, UNKNOWN, Node
from .._plan.logical.random_access import Range
from .._plan.logical.readers import Reader
from .._plan.logical.repeat import Repeat
from .._plan.logical.stored import FileCache, MemoryCache
from .._plan.logical.subsets import Take
from .positions import Mark, mark_before, position_after, rows_before, with_mark_before
from .shards import Shard, shard_of, shares_of_files
from .state import Graph, State

BATCH_SIZE = re.compile(r"(?<=batch\()\d+")


class _Division(NamedTuple):
    """How a graph divides its data among ranks."""

    #: The graph without its shard, and without the sizes of the batches after that.
    outline: list[str]
    ranks: int
    remainder: str
    batch_sizes: list[int]
    has_shard: bool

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
        graph[:at] + [BATCH_SIZE.sub("", signature) for signature in later],
        *(shard or Shard(1, "keep")),
        [int(size) for signature in later for size in BATCH_SIZE.findall(signature)],
        shard is not None,
    )


def refuse(then: int, now: int, reason: str) -> NoReturn:
    change = "by another rank" if then == now else f"with {then} rank(s), and here there are {now}"
    raise ValueError(f"the state was saved {change}, but {reason}")


def _check_shards_of_files(saved: list[str], graph: list[str]) -> None:
    then, now = (max(map(shares_of_files, signatures), default=1) for signatures in (saved, graph))
    if then != now:
        refuse(then, now, "a reader's shard= gives each rank other files; keep the same number")


def _marks_padding(node: Node) -> bool:
    """Other than maps, a padded shard puts these after itself."""
    return isinstance(node, ZipValidity) or (isinstance(node, Range) and node.count == INFINITE)


def _obstacle(later: list[Node]) -> str | None:
    """Why the ranks' batches together depend on how many ranks there are."""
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
            refuse(
                then.ranks,
                now.ranks,
                f"{rows} elements do not divide evenly among both, and {node.label} comes after "
                f"the shard, so some would be repeated or left out; keep the same number, and to "
                f"change it in later runs, repeat before any map",
            )
        return


def check_global_batch(then: int, saved_sizes: list[int], now: int, sizes: list[int]) -> None:
    totals = then * max(saved_sizes, default=0), now * max(sizes, default=0)
    if totals[0] != totals[1]:
        raise ValueError(
            f"the state has a global batch of {totals[0]}, over {then} rank(s), and here "
            f"it is {totals[1]}, over {now}; it must stay the same"
        )


def steps_on(position: Mark, then: int, now: int, *, is_batched: bool) -> int:
    """How many elements each of `now` ranks would have given."""
    if is_batched:
        return rows_before(position)
    steps, left_over = divmod(rows_before(position) * then, now)
    if left_over:
        refuse(then, now, "the elements so far do not divide evenly among them")
    return steps


def _signatures(nodes: list[Node]) -> list[str]:
    return [str(node.signature()) for node in nodes]


def _check_first_repetition(
    position: Mark, then: _Division, now: _Division, later: list[Node]
) -> None:
    """Where the shares' lengths are not known, neither is how far they have moved apart."""
    at = next(at for at, node in enumerate(later) if isinstance(node, Repeat))
    mark = mark_before(position, _signatures(later[at + 1 :]))
    is_in_steps = any(isinstance(node, Batch) for node in later[:at])
    if not is_in_steps or (then.ranks > 1 and (mark or {}).get("numbers") != [0]):
        refuse(
            then.ranks,
            now.ranks,
            f"{later[at].label} comes after the shard of a stream, so some elements might be "
            f"repeated or left out; keep the same number, and to change it in later runs, repeat "
            f"before the batch",
        )


def _of_stream(
    position: Mark, then: _Division, now: _Division, later: list[Node], is_a_count: bool
) -> Mark:
    """Every rank reads the same stream, so any one's place in it serves all."""
    if (mark := mark_before(position, signatures := _signatures(later))) is None:
        return position
    rows, whole = rows_before(mark) * then.ranks, mark
    if then.has_shard:
        whole = mark.get("inputs", [{"skip": 0}])[0]
    whole = {key: value for key, value in whole.items() if key != "files"}
    if not now.has_shard:
        mark = whole | {"skip": whole["skip"] + rows - rows_before(whole)}
    elif is_a_count:
        mark = {"skip": rows // now.ranks}
    else:  # a shard skips ahead to its own rows
        mark = {"skip": 0, "at": -(-rows // now.ranks), "inputs": [whole]}
    return with_mark_before(position, signatures, mark)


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
    check_global_batch(then.ranks, then.batch_sizes, now.ranks, now.batch_sizes)
    if obstacle := _obstacle(later):
        refuse(then.ranks, now.ranks, obstacle)
    if saved.position is None:
        return saved._replace(graph=graph)
    steps = steps_on(saved.position, then.ranks, now.ranks, is_batched=bool(now.batch_sizes))
    if (length := typed(root).cardinality) >= 0:
        steps = min(steps, length)
    whole = typed(stages[at - 1])
    if then.ranks != now.ranks:
        _check_drift(then, now, whole.cardinality, later, steps)
    is_repeated = any(isinstance(node, Repeat) for node in later)
    is_stream = any(isinstance(n, Reader | Generator | Interleave) for n in stages[:at])
    if not is_stream or (is_repeated and whole.cardinality != UNKNOWN):
        return saved._replace(graph=graph, position=position_after(root, steps))
    if not all(isinstance(node, Map | Batch | Take | Repeat) for node in later):
        refuse(then.ranks, now.ranks, "a stream is cached, padded or distributed after its shard")
    if is_repeated and not whole.is_endless:
        _check_first_repetition(saved.position, then, now, later)
    position = _of_stream(saved.position, then, now, later, whole.saves_only_a_count)
    return saved._replace(graph=graph, position=position)
