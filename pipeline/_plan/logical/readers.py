"""Nodes that read each file that their input names, as a stream."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ..._io.formats.segments import NoRandomAccess, SegmentedData
from ..._io.fs.opening import Access
from ..._runtime.core.structure import LEAF
from ..._runtime.iterators import records
from ..._types.spec import Spec, TensorSpec
from ..fingerprint import digest_value
from .files import Files
from .node import UNKNOWN, Inputs, Node, Transparent, Unary

ONE_STRING = Spec(LEAF, (TensorSpec((), bytes),))


class Reader(Unary):
    #: Its input gives a path, and the first and the count of what to read there.
    reads_parts = False
    #: Its errors name a line, and not a record.
    counts_lines = False
    #: How many rows it gives, if its files say.
    length = UNKNOWN
    spec_arity = 0

    def __init__(self, names: Node, kind: str, element: Spec, access: Access) -> None:
        super().__init__(names)
        self.kind, self.element, self.access = kind, element, access
        self._indexed: dict[Files, SegmentedData] = {}

    def _new_data(self, names: Files) -> SegmentedData:
        raise NotImplementedError

    def data_of(self, names: Files) -> SegmentedData:
        """The same files with random access. It raises NoRandomAccess if its format has none."""
        if names not in self._indexed:
            self._indexed[names] = self._new_data(names)
        return self._indexed[names]

    def signature(self) -> str:
        return self.kind

    def cardinality(self, inputs: Inputs) -> int:
        return self.length

    def spec(self, specs: Sequence[Spec]) -> Spec:
        return self.element


class Records(Reader):
    """Native code cuts up the files, by the Framing that `framing(longest, *settings)` gives."""

    def __init__(
        self,
        kind: str,
        access: Access,
        framing: Callable[..., records.Framing],
        settings: tuple[Any, ...],
        longest: int,
        names: Node,
        element: Spec = ONE_STRING,
    ) -> None:
        super().__init__(names, kind, element, access)
        self.framing, self.settings, self.longest = framing, settings, longest
        self.counts_lines = framing is records.line_framing
        self.takes_advice = framing is not records.tar_framing

    def _new_data(self, names: Files) -> SegmentedData:
        from ..._io.formats.indexing import RecordFormat
        from ..._io.formats.record_files import RecordFiles

        settings, fixed = self.settings, None
        if self.framing is records.fixed_length_framing:  # the index deals with header and footer
            settings, fixed = (0, 0, *settings[2:]), (self.longest, settings[0], settings[1])
        framing = partial(self.framing, self.longest, *settings)
        form = RecordFormat(self.access, framing, [self.kind, self.longest, settings], fixed)
        return RecordFiles(names.files, form)

    def contents(self) -> object:
        return digest_value([self.settings, self.access.encoding]) if self.settings else None


class Rows(Reader):
    """`table.cut` gives blocks, which PyArrow parses on the pool."""

    def __init__(self, kind: str, element: Spec, access: Access, table: Any, names: Node) -> None:
        super().__init__(names, kind, element, access)
        self.table, self.counts_lines = table, access.is_text

    def _new_data(self, names: Files) -> SegmentedData:
        if self.reads_parts:
            from ..._io.formats.parquet_groups import ParquetGroups

            return ParquetGroups(self.table, names.parts(), self.access.storage_options)
        if not hasattr(self.table, "random_access"):
            raise NoRandomAccess(
                f"{self.kind} gives no random access; convert the files to Parquet, or save() the "
                f"dataset and load() it, or use shuffle(buffer_size), where UNKNOWN_CARDINALITY "
                f"holds everything"
            )
        return self.table.random_access(names.files, self.access)  # type: ignore[no-any-return]

    def contents(self) -> object:
        return digest_value([self.table.settings, self.access.encoding])


class FileShard(Transparent):
    """One of `count` shares of a reader's files: `build(index, count)`."""

    def __init__(self, build: Callable[[int, int], Node], index: int, count: int) -> None:
        super().__init__(build(index, count))
        self.build, self.index, self.count = build, index, count

    def signature(self) -> str:
        return f"shard=({self.index}, {self.count})"
