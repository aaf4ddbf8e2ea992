"""Cuts text into blocks of whole records, which can be parsed apart."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._base.errors import DataError
from ..._runtime.core import scanning
from ..fs.streams import Stream
from .bad_rows import Numbers, Parsed

BLOCK_BYTES = 1 << 20
_COLUMNS_IN_A_BLOCK = 256
UNCLOSED = "a quotation is never closed; if quotes are plain text, give quote=None"


def block_bytes(columns: int) -> int:
    """Returns the block size. It grows for wide tables, since a block has a cost per column."""
    return BLOCK_BYTES * -(-max(columns, 1) // _COLUMNS_IN_A_BLOCK)


class Dialect(NamedTuple):
    """csrc/formats/delimited.h describes it."""

    newline: str
    delimiter: str = ""
    quote: str = ""
    #: A space follows each delimiter, and is no part of the cell.
    is_spaced: bool = False

    def without_spacing(self, text: bytes) -> bytes:
        delimiter, quote = self.delimiter.encode(), self.quote.encode()
        if not self.is_spaced:
            return text
        if not quote or quote not in text:
            return text.replace(delimiter + b" ", delimiter)
        return re.sub(rb"(%s)|(?<=%s) " % (_quotation(quote), re.escape(delimiter)), rb"\1", text)


def _quotation(quote: bytes) -> bytes:
    return rb"(?:%s[^%s]*+%s)++" % ((re.escape(quote),) * 3)


def cells_of(record: bytes, dialect: Dialect) -> list[bytes]:
    """Splits a record into cells, which keep their quotes."""
    delimiter, quote = dialect.delimiter.encode(), dialect.quote.encode()
    record = record.rstrip(b"\r\n")
    if not quote or quote not in record:
        return record.split(delimiter)
    apart = re.escape(delimiter)
    return re.findall(
        rb"%s((?: ?%s)?[^%s]*+)" % (apart, _quotation(quote), apart), delimiter + record
    )


class Block(NamedTuple):
    """A block that is not yet parsed, in the form that the runtime reads."""

    size: int
    parse: Callable[[], Parsed]


class Records(NamedTuple):
    """Some of the records in `text`."""

    text: bytes
    starts: Numbers
    ends: Numbers
    #: The line on which each starts, from 0.
    lines: Numbers
    is_blank: NDArray[np.bool_]
    is_misquoted: NDArray[np.bool_]

    def where(self, chosen: Any) -> "Records":
        return Records(self.text, *(part[chosen] for part in self[1:]))

    def joined(self) -> bytes:
        starts, ends = self.starts, self.ends
        if not len(starts):
            return b""
        gaps = (starts[1:] != ends[:-1]).nonzero()[0]
        runs = zip([starts[0], *starts[gaps + 1]], [*ends[gaps], ends[-1]])
        return b"".join(self.text[start:stop] for start, stop in runs)

    def each(self) -> Iterator[bytes]:
        return (self.text[a:b] for a, b in zip(self.starts.tolist(), self.ends.tolist()))


def records_in(text: bytes, dialect: Dialect, line: int = 0) -> tuple[Records, int]:
    """Returns the complete records in `text`, and the line number after them."""
    ends, lines, *flags = scanning.find_records(text, dialect)
    starts, lines = np.append(0, ends)[:-1], np.append(0, lines) + line
    return Records(text, starts, ends, lines[:-1], *flags), int(lines[-1])


def _too_long(longest: int, dialect: Dialect) -> DataError:
    hint = f", or {UNCLOSED}" if dialect.quote else ""
    return DataError(f"the record is over max_line_bytes={longest}{hint}")


def blocks_of(
    stream: Stream, dialect: Dialect, offset: int, line: int, longest: int, columns: int
) -> Iterator[tuple[Records, int, int]]:
    """Yields each block's records with the offset and line after them, from `stream`'s position."""
    rest, newline = b"", dialect.newline.encode()
    size = -(-block_bytes(columns) // stream.block_divisor)
    while (data := stream.read(max(size, min(len(rest), longest - len(rest))))) or rest:
        records, after = records_in(rest + (data or newline), dialect, line)
        over = (records.ends - records.starts > longest + len("\r\n")).nonzero()[0]
        if len(over):
            records, after = records.where(slice(over[0])), int(records.lines[over[0]])
        end = int(records.ends[-1]) if len(records.ends) else 0
        rest, offset, line = records.text[end:], offset + end - (not data), after
        if end:
            yield records, offset, line
        if len(over) or len(rest) > longest + 1:
            raise _too_long(longest, dialect)
        if rest and not data:
            raise DataError(UNCLOSED)
