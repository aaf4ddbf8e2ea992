"""Finds a CSV file's delimiter and header. Where two readings are plausible, it raises."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import NamedTuple

from ..._base.errors import DataError
from ..._base.stored_names import stored_as
from ..._runtime.core import scanning
from ..fs.encodings import NOT_UTF8
from ..fs.streams import Stream
from .csv_cells import USUAL_NULLS
from .text_blocks import UNCLOSED, Dialect, cells_of, records_in

_DELIMITERS = "\t,;|"
_HEAD_BYTES, _HEAD_RECORDS = 64 << 10, 200
_NUMBER = re.compile(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?")
_YEARS = range(1800, 2200)


@stored_as("Settings")
class Settings(NamedTuple):
    """The user's settings. A setting that is None is detected from the file."""

    delimiter: str | None
    quote: str
    has_header: bool | None
    names: Sequence[str] | None
    skip_lines: int | None
    encoding: str | None
    longest: int
    #: As in tf.data, spaces are data, and a row of empty cells is a row.
    is_literal: bool = False


class Header(NamedTuple):
    dialect: Dialect
    #: One name for each cell of a row.
    names: list[str]
    #: The names that were generated for unnamed columns.
    made_up: Collection[str]
    #: The unnamed columns that are also empty in the first rows.
    unused: Collection[str]
    #: Where the rows begin.
    offset: int
    line: int


class _Row(NamedTuple):
    cells: list[str]
    start: int
    line: int

    @property
    def reach(self) -> int:
        """The number of cells up to the last that is not empty."""
        return max((at + 1 for at, cell in enumerate(self.cells) if cell), default=0)

    @property
    def numbers(self) -> list[str]:
        return list(filter(_NUMBER.fullmatch, self.cells))


def _head_of(stream: Stream, settings: Settings) -> tuple[bytes, bool]:
    """Returns the stream's first lines, and whether they are the whole file."""
    size, wanted = _HEAD_BYTES, (settings.skip_lines or 0) + 8
    while True:
        head = stream.peek(size)
        dialect = Dialect(scanning.newline_of(head), settings.delimiter or ",", settings.quote)
        is_whole, newline = len(head) < size, dialect.newline.encode()
        ends = records_in(head + newline * is_whole, dialect)[0].ends
        if len(ends) > wanted:
            return head, is_whole
        if is_whole or size > settings.longest:
            break
        size = min(4 * size, settings.longest + _HEAD_BYTES)
    # A quotation that is never closed may hold millions of lines, and a few of them are enough.
    end = int(ends[-1]) if len(ends) else 0
    for _ in range(_HEAD_RECORDS):
        end = head.find(newline, end) + 1 or len(head)
    return head[:end], is_whole and end == len(head)


class _Head:
    """The first rows that are not blank, under one delimiter."""

    def __init__(
        self, head: bytes, start: int, line: int, dialect: Dialect, is_literal: bool
    ) -> None:
        self._records, self._last_line = records_in(head[start:], dialect, line)
        self._start = start
        first = self._records.where(slice(_HEAD_RECORDS))
        texts = list(first.each())
        gaps = [cell for one in texts for cell in cells_of(one, dialect)[1:] if cell]
        is_spaced = not is_literal and bool(gaps) and all(cell[:1] == b" " for cell in gaps)
        self.dialect = dialect._replace(is_spaced=is_spaced)
        self.rows = [
            _Row(self._cells(record), start + int(at), int(number))
            for record, at, number, is_blank in zip(
                texts, first.starts, first.lines, first.is_blank
            )
            if not is_blank or (is_literal and record.strip())
        ]
        widths = Counter(len(row.cells) for row in self.rows if len(row.cells) > 1)
        self.width, self.agreeing = widths.most_common(1)[0] if widths else (1, 0)
        after = next((at for at, row in enumerate(self.rows) if len(row.cells) == self.width), 0)
        if (
            is_literal
            or 2 * self.agreeing < len(self.rows) - after
            or (after and self.agreeing < 2)
        ):
            self.width = len(self.rows[0].cells) if self.rows else 1
            self.agreeing = int(self.width > 1)

    @property
    def fit(self) -> tuple[int, bool]:
        """How many rows have the usual width, and whether the first does."""
        return self.agreeing, bool(self.rows) and len(self.rows[0].cells) == self.width

    def _cells(self, record: bytes) -> list[str]:
        quote = self.dialect.quote
        cells = cells_of(self.dialect.without_spacing(record), self.dialect)
        texts = (cell.decode("utf-8", "surrogateescape").rstrip() for cell in cells)
        return [
            (t[1:-1].replace(2 * quote, quote) if quote and t[:1] == quote == t[-1] else t).strip()
            for t in texts
        ]

    def after(self, row: _Row) -> tuple[int, int]:
        """Returns the offset and the line number after `row`."""
        at = int(self._records.starts.searchsorted(row.start - self._start))
        lines = [*self._records.lines[at + 1 : at + 2], self._last_line]
        return self._start + int(self._records.ends[at]), int(lines[0])

    def heads_numbers(self, at: int) -> bool:
        """Whether row `at` has no numbers, and one of its cells is above a numeric column."""
        below = zip(*(row.cells for row in self.rows[at + 1 :] if len(row.cells) == self.width))
        given = ([cell for cell in column if cell and cell not in USUAL_NULLS] for column in below)
        over_numbers = (
            word and column and all(map(_NUMBER.fullmatch, column))
            for word, column in zip(self.rows[at].cells, given)
        )
        return not self.rows[at].numbers and any(over_numbers)


def _best(heads: list[_Head]) -> _Head:
    """Picks the delimiter that fits most rows. Tabs win a tie, since text seldom has them."""
    best, *others = sorted(heads, key=lambda head: head.fit, reverse=True)
    if not best.agreeing:
        return next((head for head in heads if head.dialect.delimiter == ","), best)
    if others and others[0].fit == best.fit and best.dialect.delimiter != "\t":
        candidates = f"{best.dialect.delimiter!r} or {others[0].dialect.delimiter!r}"
        raise DataError(f"the delimiter may be {candidates}; give delimiter=")
    return best


def _below_titles(head: _Head) -> _Row:
    """Returns the header row. Title rows are skipped only on evidence that a later row is it."""
    rows = head.rows
    reaches = Counter(row.reach for row in rows[::-1] if len(row.cells) == head.width)
    [(usual, _)] = reaches.most_common(1)

    def may_be_title(at: int) -> bool:
        row = rows[at]
        if row.cells[0].startswith("#") and at + 1 < len(rows) and head.heads_numbers(at + 1):
            return True
        if len(row.cells) != head.width:
            return row.reach != usual
        return usual > 1 and row.reach <= max(1, usual // 2)

    at = next((at for at in range(len(rows)) if not may_be_title(at)), 0)
    if not at or all(row.cells[0].startswith("#") for row in rows[:at]) or head.heads_numbers(at):
        return rows[at]
    if head.after(rows[at - 1])[1] < rows[at].line and _may_be_names(rows[at]):
        return rows[at]
    if at == 1 and 2 <= len(rows[0].cells) == head.width - 1:  # R gives its rows' names no heading
        return rows[0]._replace(cells=["", *rows[0].cells])
    raise DataError(
        f"line {rows[0].line + 1} has {rows[0].reach} cells and line {rows[at].line + 1} has "
        f"{rows[at].reach}, so which is the header is not clear; give skip_lines= (0 if it is the "
        f"first), delimiter= or names="
    )


def _may_be_names(row: _Row) -> bool:
    """Whether the row can be a header. Numbers must be evenly spaced, like years or indices."""
    numbers = row.numbers
    if len(numbers) < 2 or not all(map(str.isdecimal, numbers)):
        return not numbers
    first, steps = int(numbers[0]), {int(b) - int(a) for a, b in pairwise(numbers)}
    is_bare = not first and len(numbers) == sum(map(bool, row.cells))
    return len(steps) == 1 and 0 not in steps and (first in _YEARS or is_bare or len(numbers) > 3)


def _header_row(head: _Head, settings: Settings) -> _Row:
    row = head.rows[0] if settings.skip_lines is not None else _below_titles(head)
    if settings.has_header is None and not _may_be_names(row):
        raise DataError(
            f"line {row.line + 1} has a number, {row.numbers[0]}, so it may not be a header; "
            f"give header=True, header=False or names="
        )
    return row


def _header(
    head: _Head, given: Sequence[str], settings: Settings, offset: int, line: int
) -> Header:
    """Builds the header, with unique names: a second "x" becomes "x.1"."""
    if settings.names is not None and len(settings.names) != len(given):
        raise DataError(f"rows have {len(given)} cells, but there are {len(settings.names)} names")
    given = settings.names or given
    reserved, copies, names = set(given), Counter[str](), dict[str, str]()
    for at, own in enumerate(given):
        name = stem = own or f"column_{at}"
        while name in names or (name != own and name in reserved):
            copies[stem] += 1
            name = f"{stem}.{copies[stem]}"
        names[name] = own
    made_up = {name for name, own in names.items() if not own}
    rows = [row.cells for row in head.rows if row.start >= offset]
    unused = {
        name
        for at, name in enumerate(names)
        if name in made_up and not any(cells[at] for cells in rows if at < len(cells))
    }
    return Header(head.dialect, list(names), made_up, unused, offset, line)


def _start_of(head: bytes, newline: str, settings: Settings) -> tuple[int, int, str]:
    """The offset and the line after what is to be skipped, and the delimiters to try."""
    declared = re.match(rb'"?sep=(.)"?\r?' + newline.encode(), head)  # as Excel has it
    lines = settings.skip_lines if settings.skip_lines is not None else int(bool(declared))
    skipped = head.split(newline.encode(), lines)[:lines]
    found = declared[1].decode("latin-1") if declared else _DELIMITERS
    return min(len(head), sum(map(len, skipped)) + lines), lines, settings.delimiter or found


def find_header(stream: Stream, settings: Settings, known: Collection[str] = ()) -> Header | None:
    """Returns the header, or None if there are no rows. It consumes nothing.

    A row that has all the `known` names is taken as the header.
    """
    data, is_whole = _head_of(stream, settings)
    newline, size = scanning.newline_of(data), len(data)
    start, line, delimiters = _start_of(data, newline, settings)
    data += newline.encode() * is_whole
    heads = [
        _Head(data, start, line, Dialect(newline, d, settings.quote), settings.is_literal)
        for d in delimiters
    ]
    marked = [
        (head, row)
        for head in heads
        for row in head.rows
        if known and set(known) <= set(row.cells) and len(row.cells) == head.width
    ]
    head = max(marked, key=lambda pair: len(pair[1].cells))[0] if marked else _best(heads)
    if not head.rows:
        if data[start:].strip(b' \t\r\n"' + delimiters.encode("latin-1")):
            raise DataError(
                f"the first row is over max_line_bytes={settings.longest}, or {UNCLOSED}"
            )
        return None
    if settings.has_header is False:
        return _header(head, [f"column_{at}" for at in range(head.width)], settings, start, line)
    row = next((row for own, row in marked if own is head), None) or _header_row(head, settings)
    encoded = (cell.encode("utf-8", "surrogateescape") for cell in row.cells)
    if not scanning.is_utf8(b" ".join(encoded)):
        raise DataError(f"in line {row.line + 1}, {NOT_UTF8}")
    names = row.cells
    rows = [other for other in head.rows if other.start > row.start]
    if rows and max(row.reach, *(other.reach for other in rows)) <= min(head.width, len(names)):
        names = [*names, *[""] * head.width][: head.width]  # a delimiter that ends only some lines
    offset, line = head.after(row)
    return _header(head, names, settings, min(offset, size), line)
