from collections.abc import Sequence
from typing import final

from ..core.iterator import Iterator
from ..core.run import Run
from ..core.structure import Layout
from .files import FileReader

@final
class Framing:
    contents: int

def tfrecord_framing(longest: int) -> Framing: ...
def fixed_length_framing(
    record_bytes: int, header_bytes: int, footer_bytes: int, is_plain: bool
) -> Framing: ...
def line_framing(longest: int, is_text: bool, has_encoding: bool) -> Framing: ...
def tar_framing(
    longest: int,
    suffixes: Sequence[bytes],
    defaults: Sequence[bytes | None],
    refuses_others: bool,
) -> Framing: ...

@final
class Records(FileReader):
    def __init__(
        self,
        run: Run,
        label: str,
        input: Iterator,
        names: Layout,
        opener: object,
        counts_lines: bool,
        looks_ahead: bool,
        framing: Framing,
        layout: Layout,
    ) -> None: ...
    def allow_inflating_ahead(self) -> None: ...
