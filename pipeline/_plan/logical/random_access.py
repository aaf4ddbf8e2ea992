"""Sources with random access: ranges, and the rows of arrays."""

import os
import zlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._runtime.core.structure import LEAF, Structure
from ..._types.spec import DType, Spec, TensorSpec
from ..fingerprint import digest_files, digest_value, names_a_file
from .columns import Column
from .history import StageHistory
from .node import INFINITE, Inputs, Node

if TYPE_CHECKING:
    from ..._workers.processes.pool import ProcessPool

_LONGEST_QUOTED = 300


class RandomAccessSource(Node):
    """A source that can give any of its `count` rows. It runs as indices, and then a lookup."""

    count: int
    saves_only_a_count = True
    parallelism: int | None = None
    processes: "ProcessPool | None" = None

    def __init__(self) -> None:
        self.history = StageHistory()

    def look_up(self, index: Any) -> Any:
        """Called on a tracer; and on a real index only for a row that failed natively."""
        raise NotImplementedError

    def describe_row(self, row: int) -> str:
        """For an error's message."""
        return f"element {row} of {self.label}"

    def cardinality(self, inputs: Inputs) -> int:
        return self.count

    def is_indexable(self, inputs: Inputs) -> bool:
        return self.count != INFINITE

    def spec(self, specs: Sequence[Spec]) -> Spec | None:
        return None


class Range(RandomAccessSource):
    def __init__(self, start: int, step: int, count: int, dtype: DType) -> None:
        super().__init__()
        self.start, self.step, self.count, self.dtype = start, step, count, dtype

    @property
    def is_its_indices(self) -> bool:
        return (self.start, self.step) == (0, 1) and self.dtype == np.int64

    def spec(self, specs: Sequence[Spec]) -> Spec:
        return Spec(LEAF, (TensorSpec((), self.dtype),))

    def signature(self) -> str:
        if self.count == INFINITE:
            return f"counter({self.start}, {self.step})"
        if (self.start, self.step) == (0, 1):
            return f"range({self.count})"
        return f"range({self.start}, {self.start + self.step * self.count}, {self.step})"

    def contents(self) -> object:
        return self.dtype.str

    def look_up(self, index: Any) -> Any:
        return (index * self.step + self.start).astype(self.dtype)


def checksum(texts: Sequence[bytes]) -> str:
    return f"{zlib.crc32(b'/'.join(texts)):08x}"


class Slices(RandomAccessSource):
    """The rows of arrays, which are borrowed."""

    def __init__(self, method: str, structure: Structure, columns: Sequence[Column]) -> None:
        super().__init__()
        self.method, self.structure, self.columns = method, structure, tuple(columns)
        self.count = len(columns[0])

    def describe(self) -> str:
        return self.method

    def signature(self) -> str:
        forms = [f"{c.array.dtype.str}{c.array.shape}".encode() for c in self.columns]
        return f"{self.count} rows, laid out as {checksum(forms)}"

    def spec(self, specs: Sequence[Spec]) -> Spec | None:
        if any(type(column) is not Column for column in self.columns):
            return None
        leaves = (TensorSpec(c.array.shape[1:], c.array.dtype) for c in self.columns)
        return Spec(self.structure, tuple(leaves))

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

    def describe_row(self, row: int) -> str:
        texts = (text[row] for text in self._texts()[:2])
        shown = (os.fsdecode(text) for text in texts if len(text) < _LONGEST_QUOTED)
        quoted = ", ".join(text for text in shown if text.isprintable())
        return super().describe_row(row) + (f" ({quoted})" if quoted else "")
