"""Nodes that read each file that their input names, as a stream."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._io.fs.opening import Access, Opener
from ..._runtime.core import scanning
from ..._runtime.core.iterator import Iterator
from ..._runtime.core.structure import LEAF
from ..._runtime.iterators import blocks, records
from ..._types.spec import Spec, TensorSpec, tuple_of
from ..analysis.fingerprint import digest_value
from ..piece import Mode, Piece
from ..planner import Planner
from .node import UNKNOWN, Node, Transparent, Unary

ONE_STRING = Spec(LEAF, (TensorSpec((), bytes),))
_PART = Spec(tuple_of(3), (*ONE_STRING.leaves, *[TensorSpec((), np.int64)] * 2))


class Reader(Unary):
    #: Its input gives a path, and the first and the count of what to read there.
    reads_parts = False
    #: Its errors name a line, and not a record.
    counts_lines = False
    #: How many rows it gives, if its files say.
    length = UNKNOWN

    def __init__(self, names: Node, kind: str, element: Spec, access: Access) -> None:
        super().__init__(names)
        self.kind, self.element, self.access = kind, element, access

    def describe(self) -> str:
        return self.kind

    def cardinality(self) -> int:
        return self.length

    def spec(self) -> Spec:
        return self.element

    @property
    def reads_files(self) -> bool:
        return True

    @property
    def may_read_files(self) -> bool:
        return True

    def _arguments(self, plan: Planner, contents: int) -> tuple[Any, Mode]:
        """Those of a FileReader."""
        names, mode = plan.finish(self.source.lower(plan))
        layout = (_PART if self.reads_parts else ONE_STRING).layout()
        opener = Opener(self.access, plan.downloads, contents)
        given = (names, layout, opener, self.counts_lines, mode is not Mode.RUNS_PYTHON)
        return (plan.run, self.label, *given), mode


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

    def contents(self) -> object:
        return digest_value([self.settings, self.access.encoding]) if self.settings else None

    def lower(self, plan: Planner) -> Piece:
        framing = self.framing(self.longest, *self.settings)
        arguments, mode = self._arguments(plan, framing.contents)
        iterator = records.Records(*arguments, framing, self.element.layout())  # type: ignore[call-arg]
        iterator.lines = (plan.line(self.label, node=self),)
        return Piece(iterator, self.element, mode)


class Rows(Reader):
    """`table.cut` gives blocks, which PyArrow parses on the pool."""

    def __init__(self, kind: str, element: Spec, access: Access, table: Any, names: Node) -> None:
        super().__init__(names, kind, element, access)
        self.table, self.counts_lines = table, access.is_text

    def contents(self) -> object:
        return digest_value([self.table.settings, self.access.encoding])

    def lower(self, plan: Planner) -> Piece:
        arguments, mode = self._arguments(plan, scanning.HOLDS_TEXT)
        cut = blocks.Blocks(*arguments, self.table.cut)  # type: ignore[call-arg]
        freedom, layout = plan.limits.for_parsing(self), self.element.layout()
        parse: Iterator = blocks.Parse(
            plan.run, self.label, cut, mode is Mode.NATIVE, freedom, layout
        )
        parse.lines = (plan.line(self.label, "parses blocks through PyArrow", node=self),)
        return Piece(parse, self.element, mode)


class FileShard(Transparent):
    """One of `count` shares of a reader's files: `build(index, count)`."""

    def __init__(self, build: Callable[[int, int], Node], index: int, count: int) -> None:
        super().__init__(build(index, count))
        self.build, self.index, self.count = build, index, count

    def describe(self) -> str:
        return f"shard=({self.index}, {self.count})"

    def lower(self, plan: Planner) -> Piece:
        with plan.setting(share_of_files=(self.index, self.count)):
            return self.source.lower(plan)
