"""Nodes that keep rows by position. They move before native maps, so nothing unused is computed."""

from dataclasses import replace

from ..._runtime.core.iterator import Iterator
from ..._runtime.iterators import subsets
from ..analysis.ordering import check_shard
from ..piece import Piece, Positions
from ..planner import Planner
from .node import INFINITE, UNKNOWN, Node, Transparent, Unary


class Subset(Transparent):
    selects_by_stride = True

    def of_positions(self, positions: Positions) -> Positions:
        raise NotImplementedError

    def of_rows(self, plan: Planner, rows: Iterator) -> Iterator:
        raise NotImplementedError

    def lower(self, plan: Planner) -> Piece:
        piece = plan.past_filters(self.source.lower(plan))
        if not plan.may_move_before_stages(piece):
            iterator, mode = plan.finish(piece)
            piece = Piece(iterator, piece.spec, mode)
        if isinstance(piece.base, Positions) and self.selects_by_stride:
            plan.line(self.label, "selects indices")
            return replace(piece, base=self.of_positions(piece.base))
        plan.line(self.label)
        iterator = self.of_rows(plan, plan.base_of(piece))
        iterator.counts_only = self.counts_only
        return replace(piece, base=iterator)


class Take(Subset):
    def __init__(self, source: Node, count: int) -> None:
        super().__init__(source)
        self.count = count

    def describe(self) -> str:
        return f"take({self.count})"

    @property
    def may_end(self) -> bool:  # type: ignore[override]
        return (self.count >= 0) != isinstance(self, Skip)

    @property
    def _limit(self) -> int:
        return self.count if self.count >= 0 else 2**63 - 1

    def cardinality(self) -> int:
        rows = self.source.cardinality()
        if rows == UNKNOWN or self.count < 0:
            return rows
        return self.count if rows == INFINITE else min(rows, self.count)

    def of_positions(self, positions: Positions) -> Positions:
        return replace(positions, count=min(positions.count, self._limit))

    def of_rows(self, plan: Planner, rows: Iterator) -> Iterator:
        return subsets.Take(plan.run, self.label, rows, self._limit)


class Skip(Take):
    def describe(self) -> str:
        return f"skip({self.count})"

    def cardinality(self) -> int:
        rows = self.source.cardinality()
        if rows == UNKNOWN or (rows == INFINITE and self.count >= 0):
            return rows
        return max(0, rows - self._limit)

    def of_positions(self, positions: Positions) -> Positions:
        skipped = min(positions.count, self._limit)
        return positions.sliced(skipped, 1, positions.count - skipped)

    def of_rows(self, plan: Planner, rows: Iterator) -> Iterator:
        if self.count < 0:
            return subsets.Take(plan.run, self.label, rows, 0)
        return subsets.Skip(plan.run, self.label, rows, self.count)


class Shard(Subset):
    def __init__(self, source: Node, count: int, index: int, remainder: str) -> None:
        super().__init__(source)
        self.count, self.index, self.remainder = count, index, remainder
        self.selects_by_stride = remainder != "pad"

    def describe(self) -> str:
        extra = "" if self.remainder == "keep" else f", remainder={self.remainder!r}"
        return f"shard({self.count}, {self.index}{extra})"

    @property
    def is_indexable(self) -> bool:
        return self.selects_by_stride and self.source.is_indexable

    def _share_of(self, rows: int) -> int:
        needed = {"keep": self.index + 1, "drop": self.count, "pad": 1}[self.remainder]
        return (rows + self.count - needed) // self.count

    def cardinality(self) -> int:
        rows = self.source.cardinality()
        return rows if rows < 0 else self._share_of(rows)

    def of_positions(self, positions: Positions) -> Positions:
        return positions.sliced(self.index, self.count, self._share_of(positions.count))

    def lower(self, plan: Planner) -> Piece:
        if self.count == 1:
            return super().lower(plan)
        if plan.is_real and not plan.depth:
            check_shard(self.source, plan)
        with plan.ledger.for_shard(self.count, self.index), plan.setting(is_sharded=plan.is_real):
            return super().lower(plan)

    def of_rows(self, plan: Planner, rows: Iterator) -> Iterator:
        remainder = {"keep": subsets.KEEP, "drop": subsets.DROP, "pad": subsets.PAD}[self.remainder]
        return subsets.Shard(plan.run, self.label, rows, self.count, self.index, remainder)


class AssertCardinality(Unary):
    def __init__(self, source: Node, count: int) -> None:
        super().__init__(source)
        self.count = count

    def describe(self) -> str:
        return f"assert_cardinality({self.count})"

    def cardinality(self) -> int:
        return self.count

    def lower(self, plan: Planner) -> Piece:
        return self.on_top(
            plan, lambda rows: subsets.AssertCardinality(plan.run, self.label, rows, self.count)
        )
