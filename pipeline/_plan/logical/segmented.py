"""Sources with random access whose rows are read from segments: indexed files, and tables."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..._io.formats.segments import SegmentedData
from ..._types.spec import Spec
from ..fingerprint import digest_value
from .files import Files
from .node import Inputs, Node

if TYPE_CHECKING:
    from ..._io.formats.arrow_table import ArrowTable
    from .readers import Reader


class SegmentedSource(Node):
    """It runs as indices, and then a fetch of their rows."""

    saves_only_a_count = True

    def __init__(self, data: SegmentedData, element: Spec) -> None:
        self.data, self.element = data, element

    def cardinality(self, inputs: Inputs) -> int:
        return self.data.segments.count

    def is_indexable(self, inputs: Inputs) -> bool:
        return True

    def spec(self, specs: Sequence[Spec]) -> Spec:
        return self.element


class IndexedFiles(SegmentedSource):
    """The rows of `reader` over `names`, with the ids that it gives them."""

    def __init__(self, reader: "Reader", names: Files, first_ids: Sequence[int]) -> None:
        """`first_ids` has the id of each file's first record."""
        super().__init__(reader.data_of(names), reader.element)
        self.reader, self.names, self.first_ids = reader, names, first_ids
        self.name, self.takes_advice = reader.name, False

    def signature(self) -> str:
        segments = self.data.segments
        rows = f"{segments.count} rows, indexed as {segments.checksum:08x}"
        return f"{self.reader.kind}: {rows}, in {self.names.signature_without_queries()}"

    def describe(self) -> str:
        return self.reader.kind

    def contents(self) -> object:
        return [self.names.contents(), self.reader.contents()]


class Table(SegmentedSource):
    data: "ArrowTable"

    def signature(self) -> str:
        layout = digest_value([repr(self.element.nested())])[:8]
        return f"from_table: {self.data.segments.count} rows, laid out as {layout}"

    def describe(self) -> str:
        return "from_table"

    def contents(self) -> object:
        return digest_value([digest_value(part) for part in self.data.memory()])
