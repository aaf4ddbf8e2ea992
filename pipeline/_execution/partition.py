"""What each of Ray's actors runs: portions of a pipeline, on the native runtime and one core."""

import time
from collections import deque
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from .._checkpoint.positions import decode_position, position_after
from .._plan.logical.node import Unary
from .._plan.passes.partitioning import Split
from .._plan.passes.rewriting import stacked_on
from .._plan.piece import Piece
from .._plan.planner import Planner
from .._plan.seeds import SeedAllocator
from .._runtime.core.counters import StageCounters, Timeline
from .._runtime.core.iterator import Iterator as NativeIterator
from .._runtime.iterators import partition
from .._types.options import Options
from .._workers.ray.actor import Cost, Reply, Request

#: A piece ends at either. The order of files, and so states, depend on both.
_PIECE_ROWS, _PIECE_BYTES = 4096, 8 << 20
_ALL = 2**62


class _Partition(Unary):
    iterator: partition.Partition

    def describe(self) -> str:
        return "portion"

    def cardinality(self) -> int:
        return self.source.cardinality()

    def lower(self, plan: Planner) -> Piece:
        piece = self.source.lower(plan)
        # Like `take`, it goes before the lookups and the native maps.
        if not (goes_on := piece.gives_indices and plan.may_move_before_stages(piece)):
            rows, mode = plan.finish(piece)
            piece = Piece(rows, piece.spec, mode)
        self.iterator = partition.Partition(plan.run, self.label, plan.base_of(piece), goes_on)
        return Piece(self.iterator, piece.spec, piece.mode, piece.stages, piece.gives_indices)


def _stages(iterator: NativeIterator) -> Iterator[NativeIterator]:
    for source in iterator.sources:
        yield from _stages(source)
    yield from [iterator] if iterator.lines else []


class _Tree:
    """Iterators that do one portion after another. If `exact`, none computes a row early."""

    def __init__(
        self, parts: Split, options: Options, seeds: list[list[int]], *, exact: bool = False
    ) -> None:
        self._core, options = parts.core, options.merge(Options())
        options._chunk_rows = 1 if exact else options._chunk_rows
        plan = Planner(options, SeedAllocator(options.seed, seeds), alone=True)
        portion = _Partition(parts.core)
        self._root = plan.finish(stacked_on(portion, parts.remote[::-1]).lower(plan))[0]
        self.run, self.portion = plan.run, portion.iterator
        self.packer = partition.Packer(plan.run, self._root)
        self._accounts: list[tuple[NativeIterator, StageCounters]] = []

    def begin(self, request: Request, length: int) -> None:
        start = decode_position(position_after(self._core, request.first), self.run)
        self.portion.choose(start, length)
        self.packer.begin(request.number, request.rows)

    def start_accounts(self) -> None:
        self._accounts = [(stage, StageCounters(Timeline(0), 0)) for stage in _stages(self._root)]
        for stage, account in self._accounts:
            stage.charge_to(account)

    def close_accounts(self) -> Iterator[Cost]:
        accounts, self._accounts = self._accounts, []
        for stage, account in accounts:
            stage.charge_to(None)
            totals, label = account.totals(), " + ".join(line.label for line in stage.lines)
            is_python = any(line.runs_as == "Python" for line in stage.lines)
            yield Cost(label, is_python, totals["rows"], totals["cpu"] / 1e9, totals["wall"] / 1e9)


class Job:
    """One pass. It is made at the consumer, and builds its iterators once it is in an actor."""

    def __init__(
        self, parts: Split, options: Options, seeds: list[list[int]], error_state: Any
    ) -> None:
        self._error_state = error_state
        self._new_tree, self._is_batched = partial(_Tree, parts, options, seeds), parts.unit > 1
        self._trees: list[_Tree] = []
        self._idle: list[_Tree] = []
        self._open: dict[int, _Tree] = {}
        #: The consumer asks ahead, and so for a piece after a portion's last.
        self._ended: deque[int] = deque(maxlen=64)
        self._exact: _Tree | None = None

    def _refilled(self, request: Request) -> tuple[list[Any], int]:
        """After an error a batch goes on filling, from past the portion's end."""
        tree = self._exact = self._exact or self._new_tree(exact=True)
        tree.begin(request, _ALL)
        segments = tree.packer.piece(1, _ALL)
        while tree.packer.rows and (tree.packer.errors or tree.portion.given < request.length):
            segments += tree.packer.piece(1, _ALL)
        return segments, request.first + max(tree.portion.given, request.length)

    def _tree_for(self, request: Request) -> _Tree:
        if request.ticket not in self._open:
            if not self._idle:
                self._trees.append(self._new_tree())
            tree = self._open[request.ticket] = self._idle.pop() if self._idle else self._trees[-1]
            tree.begin(request, request.length)
        return self._open[request.ticket]

    def piece(self, request: Request) -> Reply | None:
        """None if the portion had ended."""
        with np.errstate(**self._error_state):
            return None if request.ticket in self._ended else self._piece(request)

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
            self._idle.append(self._open.pop(request.ticket))
            self._ended.append(request.ticket)
        warnings = [report() for each in self._trees for report in each.run.reports]
        costs = list(tree.close_accounts())
        told = list(filter(None, warnings))
        return Reply(segments, packer.rows, packer.size, seconds, end, told, costs)

    def close(self) -> None:
        for tree in filter(None, [*self._trees, self._exact]):
            tree.packer.close()
