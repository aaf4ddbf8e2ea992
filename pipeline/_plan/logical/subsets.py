"""Nodes that keep rows by their position."""

from typing import NamedTuple

from ..._runtime.iterators import subsets
from .node import INFINITE, UNKNOWN, Inputs, IteratorCall, Node, Transparent, Unary

_ALL = 2**63 - 1


class Subset(Transparent):
    #: The rows that it keeps are evenly spaced, and `selection` says which they are.
    selects_by_stride = True

    def selection(self, rows: int) -> tuple[int, int, int]:
        """Of `rows`: the first that it keeps, the stride, and how many it keeps."""
        raise NotImplementedError


class Take(Subset):
    def __init__(self, source: Node, count: int) -> None:
        """A negative `count` means all."""
        super().__init__(source)
        self.count, self._limit = count, count if count >= 0 else _ALL

    def signature(self) -> str:
        return f"take({self.count})"

    def cardinality(self, inputs: Inputs) -> int:
        rows = inputs[0].cardinality
        if rows == UNKNOWN or self.count < 0:
            return rows
        return self.count if rows == INFINITE else min(rows, self.count)

    def is_endless(self, inputs: Inputs) -> bool:
        return self.count < 0 and inputs[0].is_endless

    def selection(self, rows: int) -> tuple[int, int, int]:
        return 0, 1, min(rows, self._limit)

    def iterator(self) -> IteratorCall:
        return subsets.Take, (self._limit,)


class Skip(Take):
    def signature(self) -> str:
        return f"skip({self.count})"

    def cardinality(self, inputs: Inputs) -> int:
        rows = inputs[0].cardinality
        if rows == UNKNOWN or (rows == INFINITE and self.count >= 0):
            return rows
        return max(0, rows - self._limit)

    def is_endless(self, inputs: Inputs) -> bool:
        return self.count >= 0 and inputs[0].is_endless

    def selection(self, rows: int) -> tuple[int, int, int]:
        skipped = min(rows, self._limit)
        return skipped, 1, rows - skipped

    def iterator(self) -> IteratorCall:
        return (subsets.Take, (0,)) if self.count < 0 else (subsets.Skip, (self.count,))


class Shard(Subset):
    def __init__(self, source: Node, count: int, index: int, remainder: str) -> None:
        super().__init__(source)
        self.count, self.index, self.remainder = count, index, remainder
        self.selects_by_stride = remainder != "pad"

    def signature(self) -> str:
        extra = "" if self.remainder == "keep" else f", remainder={self.remainder!r}"
        return f"shard({self.count}, {self.index}{extra})"

    def cardinality(self, inputs: Inputs) -> int:
        rows = inputs[0].cardinality
        return rows if rows < 0 else self.selection(rows)[2]

    def is_indexable(self, inputs: Inputs) -> bool:
        return self.selects_by_stride and inputs[0].is_indexable

    def selection(self, rows: int) -> tuple[int, int, int]:
        needed = {"keep": self.index + 1, "drop": self.count, "pad": 1}[self.remainder]
        return self.index, self.count, (rows + self.count - needed) // self.count

    def iterator(self) -> IteratorCall:
        remainder = {"keep": subsets.KEEP, "drop": subsets.DROP, "pad": subsets.PAD}[self.remainder]
        return subsets.Shard, (self.count, self.index, remainder)


class RankShard(Shard):
    """A loader's. Where it can select indices it goes before Python maps too, since another rank
    runs those for the other rows."""


class Slice(Subset):
    """It only ever selects indices, and so has no iterator."""

    def __init__(self, source: Node, bounds: slice) -> None:
        super().__init__(source)
        self.bounds = bounds

    def signature(self) -> str:
        return f"slice({self.bounds.start}, {self.bounds.stop}, {self.bounds.step})"

    def cardinality(self, inputs: Inputs) -> int:
        return self.selection(inputs[0].cardinality)[2]

    def selection(self, rows: int) -> tuple[int, int, int]:
        kept = range(rows)[self.bounds]
        return (kept.start, kept.step if len(kept) > 1 else 1, len(kept)) if kept else (0, 1, 0)


class Runs(NamedTuple):
    """`runs` runs of `length` rows, `stride` apart from `first`; and then a run from `last`."""

    first: int
    stride: int
    length: int
    runs: int
    last: int


class RunShard(Transparent):
    """A shard of indexable rows in which neighbours stay together, in runs of `length`.

    The rows after the last full round are cut into equal runs.
    """

    def __init__(self, source: Node, count: int, index: int, length: int) -> None:
        super().__init__(source)
        self.count, self.index, self.length = count, index, length

    def signature(self) -> str:
        return f"shard in runs of {self.length} ({self.count}, {self.index})"

    def selection(self, rows: int) -> tuple[Runs, int]:
        """Of `rows`: those that it keeps, and how many they are."""
        stride = self.count * self.length
        rounds, left = divmod(rows, stride)
        start, end = (left * index // self.count for index in (self.index, self.index + 1))
        runs = Runs(self.index * self.length, stride, self.length, rounds, rounds * stride + start)
        return runs, rounds * self.length + end - start

    def cardinality(self, inputs: Inputs) -> int:
        return self.selection(inputs[0].cardinality)[1]


class AssertCardinality(Unary):
    def __init__(self, source: Node, count: int) -> None:
        super().__init__(source)
        self.count = count

    def signature(self) -> str:
        return f"assert_cardinality({self.count})"

    def cardinality(self, inputs: Inputs) -> int:
        return self.count

    def iterator(self) -> IteratorCall:
        return subsets.AssertCardinality, (self.count,)
