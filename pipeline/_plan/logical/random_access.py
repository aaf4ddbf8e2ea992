"""Indexable sources: positions, and a function that looks one up."""

import os
import zlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..._compiler.frontend.trace import trace_trusted
from ..._runtime.core.draws import Seed
from ..._runtime.core.structure import Structure
from ..._types.spec import ONE_INT64, DType, Spec
from ..analysis.fingerprint import digest_files, digest_value, names_a_file
from ..piece import Piece, Positions, Stage
from ..planner import Planner
from .columns import Column
from .node import INFINITE, Node

NO_SEED = Seed(0, 0, 0)
_ENDLESS = 2**63 - 1
_LONGEST_QUOTED = 300


class RandomAccessSource(Node):
    count: int

    def look_up(self, index: Any) -> Any:
        """Called on a tracer; and on a real index only for a row that failed natively."""
        raise NotImplementedError

    def row_describer(self) -> Callable[[int], str] | None:
        return None

    def cardinality(self) -> int:
        return self.count

    @property
    def is_indexable(self) -> bool:
        return self.count != INFINITE

    @property
    def counts_only(self) -> bool:
        return True

    def spec(self) -> Spec:
        return trace_trusted(self.look_up, ONE_INT64).spec

    def positions(self, plan: Planner, label: str = "positions") -> Piece:
        # An inner dataset's rows are named after the row that opened it.
        place = f"{self.label} at line {len(plan.lines) + 1}"
        describe = self.row_describer() or (lambda row: f"element {row} of {self.label}")
        first, stride = plan.share_of_files
        origin = 0 if plan.depth else plan.run.place(place, lambda row: describe(row // stride))
        positions = Positions(_ENDLESS if self.count == INFINITE else self.count, origin, label)
        if stride > 1:  # rows have the ids, and so the draws, that they have among all the files
            positions = positions.sliced(first, stride, positions.count)
        return Piece(positions, ONE_INT64, gives_indices=True)

    def look_up_for(self, plan: Planner) -> Callable[[Any], Any]:
        """It takes what `positions` gives."""
        stride = plan.share_of_files[1]
        return self.look_up if stride == 1 else lambda index: self.look_up(index // stride)

    def lower(self, plan: Planner) -> Piece:
        piece, look_up = self.positions(plan), self.look_up_for(plan)
        traced, line = trace_trusted(look_up, ONE_INT64), plan.line(self.label, node=self)
        stage = Stage(
            look_up, look_up, self.label, NO_SEED, line, ONE_INT64, traced, is_source=True
        )
        return plan.add_stage(piece, stage)


class Range(RandomAccessSource):
    def __init__(self, start: int, step: int, count: int, dtype: DType) -> None:
        self.start, self.step, self.count, self.dtype = start, step, count, dtype

    def describe(self) -> str:
        if self.count == INFINITE:
            return f"counter({self.start}, {self.step})"
        if (self.start, self.step) == (0, 1):
            return f"range({self.count})"
        return f"range({self.start}, {self.start + self.step * self.count}, {self.step})"

    def contents(self) -> object:
        return self.dtype.str

    def look_up(self, index: Any) -> Any:
        return (index * self.step + self.start).astype(self.dtype)

    def lower(self, plan: Planner) -> Piece:
        if (self.start, self.step) != (0, 1) or self.dtype != np.int64:
            return super().lower(plan)
        piece = self.positions(plan, self.label)
        plan.line(self.label)
        return piece


def checksum(texts: Sequence[bytes]) -> str:
    return f"{zlib.crc32(b'/'.join(texts)):08x}"


class Slices(RandomAccessSource):
    """The rows of arrays, which are borrowed."""

    def __init__(self, method: str, structure: Structure, columns: Sequence[Column]) -> None:
        self.method, self.structure, self.columns = method, structure, tuple(columns)
        self.count = len(columns[0])

    def describe(self) -> str:
        return self.method

    def signature(self) -> str:
        forms = [f"{c.array.dtype.str}{c.array.shape}".encode() for c in self.columns]
        return f"{self.count} rows, laid out as {checksum(forms)}"

    def _texts(self) -> list[Any]:
        """Strings in a table are most often the paths of its files."""
        plain = (column.array for column in self.columns if type(column) is Column)
        return [array for array in plain if array.dtype.hasobject and array.ndim == 1]

    def contents(self) -> object:
        paths = [text for text in self._texts() if len(text) and names_a_file(text[0])]
        arrays = [array for column in self.columns for array in column.arrays()]
        return [digest_value(arrays), repr(self.structure), *map(digest_files, paths)]

    def look_up(self, index: Any) -> Any:
        return self.structure.pack(column.row(index) for column in self.columns)

    def row_describer(self) -> Callable[[int], str] | None:
        texts = self._texts()[:2]

        def describe(row: int) -> str:
            shown = (os.fsdecode(text[row]) for text in texts if len(text[row]) < _LONGEST_QUOTED)
            quoted = ", ".join(text for text in shown if text.isprintable())
            return f"element {row} of {self.label}" + (f" ({quoted})" if quoted else "")

        return describe
