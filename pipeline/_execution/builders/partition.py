"""What each of Ray's actors runs: partitions of a pipeline, on the native runtime and one core."""

import time
from collections import deque
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from ..._checkpoint.positions import decode_position, position_after
from ..._plan.analysis.generator_keys import Access
from ..._plan.analysis.seeds import SeedAllocator
from ..._plan.logical.distributed import Partition, Partitioning
from ..._plan.logical.settings import WithOptions
from ..._plan.physical.info import Execution
from ..._plan.physical.plan import Purpose
from ..._plan.planner import Planner
from ..._plan.rewrites.copying import stacked_on
from ..._runtime.core.counters import StageCounters, Timeline
from ..._runtime.core.iterator import Iterator as NativeIterator
from ..._runtime.iterators import partition
from ..._types.options import Options
from ..._workers.ray.actor import Cost, Reply, Request
from ..iteration import Context, Iteration
from .registry import build

#: A reply ends at either limit. The order of rows from files, and so states, depend on both.
_PIECE_ROWS, _PIECE_BYTES = 4096, 8 << 20
_ALL = 2**62


def _iterators(last: NativeIterator) -> Iterator[NativeIterator]:
    for source in last.sources:
        yield from _iterators(source)
    yield last


class _Tree:
    """Iterators that do one partition after another. If `exact`, none computes a row early."""

    def __init__(
        self, parts: Partitioning, options: Options, seeds: list[list[int]], *, exact: bool = False
    ) -> None:
        self._core, options = parts.core, options.merge(Options())
        options._chunk_rows = 1 if exact else options._chunk_rows
        root = WithOptions(stacked_on(Partition(parts.core), parts.remote[::-1]), options)
        plan = Planner(root).plan(Purpose.PARTITION, is_alone=True)
        iteration, allocator = Iteration(plan.settings, options), SeedAllocator(options.seed, seeds)
        self._root = build(Context.seeded(iteration, plan, allocator, Access.PEEK))
        (self.partition,) = (
            i for i in _iterators(self._root) if isinstance(i, partition.Partition)
        )
        self.run, self.packer = iteration.run, partition.Serializer(iteration.run, self._root)
        self._accounts: list[tuple[NativeIterator, StageCounters]] = []

    def begin(self, request: Request, length: int) -> None:
        start = decode_position(position_after(self._core, request.first), self.run)
        self.partition.choose(start, length)
        self.packer.begin(request.number, request.rows)

    def start_accounts(self) -> None:
        self._accounts = [
            (stage, StageCounters(Timeline(0), 0))
            for stage in _iterators(self._root)
            if stage.infos
        ]
        for stage, account in self._accounts:
            stage.set_counters(account)

    def close_accounts(self) -> Iterator[Cost]:
        accounts, self._accounts = self._accounts, []
        for stage, account in accounts:
            stage.set_counters(None)
            totals, label = account.totals(), " + ".join(info.label for info in stage.infos)
            is_python = any(info.execution is Execution.PYTHON for info in stage.infos)
            yield Cost(label, is_python, totals["rows"], totals["cpu"] / 1e9, totals["wall"] / 1e9)


class Job:
    """One iteration. The consumer makes it, and it builds its iterators in an actor."""

    def __init__(
        self, parts: Partitioning, options: Options, seeds: list[list[int]], error_state: Any
    ) -> None:
        self._error_state = error_state
        self._new_tree, self._is_batched = partial(_Tree, parts, options, seeds), parts.unit > 1
        self._trees: list[_Tree] = []
        self._idle: list[_Tree] = []
        self._open: dict[int, _Tree] = {}
        #: The consumer asks ahead, and so asks for a piece after a partition's last.
        self._ended: deque[int] = deque(maxlen=64)
        self._exact: _Tree | None = None

    def _refilled(self, request: Request) -> tuple[list[Any], int]:
        """After an error a batch goes on filling, from past the partition's end."""
        tree = self._exact = self._exact or self._new_tree(exact=True)
        tree.begin(request, _ALL)
        segments = tree.packer.piece(1, _ALL)
        while tree.packer.rows and (tree.packer.errors or tree.partition.given < request.length):
            segments += tree.packer.piece(1, _ALL)
        return segments, request.first + max(tree.partition.given, request.length)

    def _tree_for(self, request: Request) -> _Tree:
        if request.attempt not in self._open:
            if not self._idle:
                self._trees.append(self._new_tree())
            tree = self._open[request.attempt] = self._idle.pop() if self._idle else self._trees[-1]
            tree.begin(request, request.length)
        return self._open[request.attempt]

    def piece(self, request: Request) -> Reply | None:
        """None if the partition had ended."""
        with np.errstate(**self._error_state):
            return None if request.attempt in self._ended else self._piece(request)

    def _piece(self, request: Request) -> Reply:
        tree = self._tree_for(request)
        if request.is_profiled:
            tree.start_accounts()
        began, packer = time.perf_counter(), tree.packer
        limits = (_ALL, _ALL) if self._is_batched else (_PIECE_ROWS, _PIECE_BYTES)
        segments = packer.piece(*limits)
        seconds = time.perf_counter() - began
        end = request.first + request.length if packer.has_ended else None
        if self._is_batched and packer.errors:
            segments, end = self._refilled(request)
        if end is not None:
            self._idle.append(self._open.pop(request.attempt))
            self._ended.append(request.attempt)
        warnings = [report() for each in self._trees for report in each.run.reports]
        costs = list(tree.close_accounts())
        told = list(filter(None, warnings))
        return Reply(segments, packer.rows, packer.size, seconds, end, told, costs)

    def close(self) -> None:
        for tree in filter(None, [*self._trees, self._exact]):
            tree.packer.close()
