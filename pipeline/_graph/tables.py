"""Indexable sources: positions, and a function that looks one up."""

import os
import zlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._compile import ir
from .._plan.piece import Piece, Positions, Stage
from .._plan.planner import Planner
from .._runtime import leaves
from .._runtime.draws import Seed
from .._runtime.structure import LEAF, Structure
from .._runtime.writer import Constant
from .._spec import DType, Spec, TensorSpec
from .._trace.rules.indexing import pick
from .._trace.trace import trace_trusted
from .._trace.tracer import Tracer, value_of, wrap
from ..io import read_file
from .node import INFINITE, Node

_INDEX = Spec(LEAF, (TensorSpec((), np.int64),))
_NO_SEED = Seed(0, 0, 0)
_ENDLESS = 2**63 - 1
_LONGEST_QUOTED = 300


class Table(Node):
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
        return trace_trusted(self.look_up, _INDEX).spec

    def positions(self, plan: Planner) -> Piece:
        # An inner dataset's rows are named after the row that opened it.
        place = f"{self.label} at line {len(plan.lines) + 1}"
        describe = self.row_describer() or (lambda row: f"element {row} of {self.label}")
        origin = 0 if plan.depth else plan.run.place(place, describe)
        count = _ENDLESS if self.count == INFINITE else self.count
        return Piece(Positions(count, origin), _INDEX, gives_indices=True)

    def lower(self, plan: Planner) -> Piece:
        piece = self.positions(plan)
        traced = trace_trusted(self.look_up, _INDEX)
        line = plan.line(self.label)
        stage = Stage(self.look_up, self.look_up, self.label, _NO_SEED, line, _INDEX, traced)
        return plan.add_stage(piece, stage)


class Range(Table):
    def __init__(self, start: int, step: int, count: int, dtype: DType) -> None:
        self.start, self.step, self.count, self.dtype = start, step, count, dtype

    def describe(self) -> str:
        if self.count == INFINITE:
            return f"counter({self.start}, {self.step})"
        if (self.start, self.step) == (0, 1):
            return f"range({self.count})"
        return f"range({self.start}, {self.start + self.step * self.count}, {self.step})"

    def look_up(self, index: Any) -> Any:
        return (index * self.step + self.start).astype(self.dtype)

    def lower(self, plan: Planner) -> Piece:
        if (self.start, self.step) != (0, 1) or self.dtype != np.int64:
            return super().lower(plan)
        piece = self.positions(plan)
        plan.line(self.label)
        return piece


def row_of(column: Constant, index: Any) -> Any:
    if isinstance(index, Tracer):
        return wrap(pick(ir.constant(column), value_of(index), 0))
    return column.array[index]


def _checksum(texts: Sequence[bytes]) -> str:
    return f"{zlib.crc32(b'/'.join(texts)):08x}"


class Slices(Table):
    """The rows of arrays, which are borrowed."""

    def __init__(self, method: str, structure: Structure, columns: Sequence[Constant]) -> None:
        self.method, self.structure, self.columns = method, structure, tuple(columns)
        self.count = len(columns[0].array)

    def describe(self) -> str:
        return self.method

    def signature(self) -> str:
        forms = [f"{c.array.dtype.str}{c.array.shape}".encode() for c in self.columns]
        return f"{self.count} rows, laid out as {_checksum(forms)}"

    def look_up(self, index: Any) -> Any:
        return self.structure.pack(row_of(column, index) for column in self.columns)

    def row_describer(self) -> Callable[[int], str] | None:
        """Strings in a table are most often the paths of its files."""
        arrays = (column.array for column in self.columns if not column.opaque)
        texts = [array for array in arrays if array.dtype.hasobject and array.ndim == 1][:2]

        def describe(row: int) -> str:
            shown = (os.fsdecode(text[row]) for text in texts if len(text[row]) < _LONGEST_QUOTED)
            quoted = ", ".join(text for text in shown if text.isprintable())
            return f"element {row} of {self.label}" + (f" ({quoted})" if quoted else "")

        return describe


class Files(Table):
    """Paths; or with `labels`, each file's contents and its label."""

    def __init__(
        self,
        description: str,
        paths: Sequence[str],
        labels: Sequence[int] | None = None,
        class_names: Sequence[str] | None = None,
    ) -> None:
        self.description = description
        self.count = len(paths)
        self.paths = Constant(leaves.object_array(list(map(os.fsencode, paths)), (self.count,)))
        self.labels = None if labels is None else Constant(np.array(labels, np.int64))
        self.class_names = class_names

    def describe(self) -> str:
        return self.description

    def signature(self) -> str:
        names = [os.path.basename(path) for path in self.paths.array]
        labels = [] if self.labels is None else [self.labels.array.astype("<i8").tobytes()]
        return f"{self.count} files, named as {_checksum(names + labels)}"

    def look_up(self, index: Any) -> Any:
        path = row_of(self.paths, index)
        return path if self.labels is None else (read_file(path), row_of(self.labels, index))

    def row_describer(self) -> Callable[[int], str]:
        return lambda row: os.fsdecode(self.paths.array[row])
