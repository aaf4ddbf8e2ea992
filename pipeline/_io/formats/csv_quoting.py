"""Quotes in CSV that are not as RFC 4180 has them: escaped ones, and stray ones."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._runtime.core import scanning
from ..fs.streams import Stream
from .text_blocks import Dialect, Records

_BROKEN = (
    "a quotation ends in the middle of a cell; give quote=None if quotes are plain text, or "
    r"escape='\\' if they follow a backslash"
)
_JOINED = (
    "a quotation spans lines that each look like a row; give quote=None if quotes are plain text, "
    "or multiline=True if it is one cell"
)
_NUMERIC = re.compile(rb"\s*([-+\d.,eE]*|(?i:true|false|n/?a|nan|null|none))\s*")


class Quoting(NamedTuple):
    #: Two characters, if a quote may be escaped otherwise than by doubling it.
    escaped_quote: str = ""
    #: A cell may hold lines that look like rows.
    is_multiline: bool = False

    def standardized(self, stream: Stream) -> Stream:
        """Returns the stream with escaped quotes rewritten as doubled quotes."""
        if not self.escaped_quote:
            return stream
        doubler = scanning.QuoteDoubler(*self.escaped_quote.encode())
        return stream.rewritten(lambda pieces: map(doubler.rewrite, pieces))


def broken_cells(records: Records) -> dict[int, str]:
    """Returns an error message for each line that has text after a closing quote."""
    return dict.fromkeys(records.lines[records.is_misquoted].tolist(), _BROKEN)


def _reads_as_rows(record: bytes, dialect: Dialect, width: int, numeric: Sequence[int]) -> bool:
    """Whether the record has several lines that would each be a valid row without quoting."""
    count = 0
    for line in filter(bytes.strip, record.split(dialect.newline.encode())):
        cells = line.split(dialect.delimiter.encode())
        if len(cells) != width or not all(_NUMERIC.fullmatch(cells[at]) for at in numeric):
            return False
        count += 1
    return count > 1


def joined_rows(
    records: Records, dialect: Dialect, width: int, numeric: Sequence[int]
) -> dict[int, str]:
    """Returns an error message for each record that two stray quotes may have made of several."""
    # Prose is full of commas, so there the number of cells alone shows nothing.
    if width == 1 or (not numeric and dialect.delimiter in ",; "):
        return {}
    long = records.where((np.diff(records.lines, append=-1) != 1) & ~records.is_misquoted)
    found = zip(long.lines.tolist(), long.each())
    return {line: _JOINED for line, one in found if _reads_as_rows(one, dialect, width, numeric)}
