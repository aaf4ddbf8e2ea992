"""Finds a CSV file's delimiter and its header, or says that they are ambiguous."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from .._errors import DataError
from .._runtime import scanning
from . import text
from .cutting import Dialect, records_in
from .streams import Stream

_DELIMITERS = ",;\t|"
_HEAD_BYTES, _HEAD_RECORDS = 64 << 10, 200
_NUMBER = re.compile(r"\s*[-+]?[\d.,]*\d([eE][-+]?\d+)?\s*")


class Settings(NamedTuple):
    """None is for what is to be found out."""

    delimiter: str | None
    quote: str
    has_header: bool | None
    names: Sequence[str] | None
    skip_lines: int | None
    encoding: str | None
    longest: int


class Header(NamedTuple):
    dialect: Dialect
    #: One for each cell of a row. A column with no name has "".
    names: list[str]
    #: Where the rows begin.
    offset: int
    line: int


class _Row(NamedTuple):
    cells: list[str]
    start: int
    line: int

    @property
    def reach(self) -> int:
        """Up to its last cell that is not empty."""
        return max((at + 1 for at, cell in enumerate(self.cells) if cell), default=0)

    @property
    def numbers(self) -> int:
        return sum(bool(_NUMBER.fullmatch(cell)) for cell in self.cells)


def _head_of(stream: Stream, settings: Settings) -> tuple[bytes, bool]:
    """Its first lines, and whether those are all."""
    size, wanted = _HEAD_BYTES, (settings.skip_lines or 0) + 8
    while len(head := stream.peek(size)) == size and size <= settings.longest:
        if max(head.count(b"\n"), head.count(b"\r")) > wanted:
            break
        size *= 4
    return head, len(head) < size


class _Head:
    """The first rows that are not blank, under one delimiter."""

    def __init__(self, head: bytes, start: int, line: int, dialect: Dialect) -> None:
        self.dialect = dialect
        records, self._last_line = records_in(head[start:], dialect, line)
        self._records, self._start = records, start
        self.rows: list[_Row] = []
        first = records.where(slice(_HEAD_RECORDS))
        for record, at, number, is_blank in zip(
            first.each(), first.starts, first.lines, first.is_blank
        ):
            if not is_blank and (cells := self._cells(record)):
                self.rows.append(_Row(cells, start + int(at), int(number)))
        widths = Counter(len(row.cells) for row in self.rows if len(row.cells) > 1)
        self.width, self.agreeing = widths.most_common(1)[0] if widths else (1, 0)
        after = next((at for at, row in enumerate(self.rows) if len(row.cells) == self.width), 0)
        if 2 * self.agreeing < len(self.rows) - after or (after and self.agreeing < 2):
            first_width = len(self.rows[0].cells) if self.rows else 1
            self.width, self.agreeing = first_width, int(first_width > 1)

    def _cells(self, record: bytes) -> list[str]:
        quoting: Any = csv.QUOTE_MINIMAL if self.dialect.quote else csv.QUOTE_NONE
        line, quote = record.decode("utf-8", "surrogateescape"), self.dialect.quote or None
        try:
            reader = csv.reader(
                [line], delimiter=self.dialect.delimiter, quotechar=quote, quoting=quoting
            )
            return [cell.strip() for cell in next(reader)]
        except csv.Error:  # a cell over that module's limit
            return []

    def after(self, row: _Row) -> tuple[int, int]:
        """The offset and the line."""
        at = int(self._records.starts.searchsorted(row.start - self._start))
        lines = [*self._records.lines[at + 1 : at + 2], self._last_line]
        return self._start + int(self._records.ends[at]), int(lines[0])


def _best(heads: list[_Head]) -> _Head:
    best, *others = sorted(heads, key=lambda head: (-head.agreeing, -head.width))
    if (
        others
        and best.agreeing
        and (others[0].agreeing, others[0].width) == (best.agreeing, best.width)
    ):
        rivals = f"{best.dialect.delimiter!r} or {others[0].dialect.delimiter!r}"
        raise DataError(f"the delimiter may be {rivals}; give delimiter=")
    return best


def _below_titles(head: _Head) -> _Row:
    reach = max(row.reach for row in head.rows if len(row.cells) == head.width)

    def is_title(row: _Row) -> bool:
        is_short = reach > 1 and row.reach <= max(1, reach // 2)
        return is_short or (len(row.cells) != head.width and row.reach != reach)

    at = next((at for at, row in enumerate(head.rows) if not is_title(row)), 0)
    header, titles, rest = head.rows[at], head.rows[:at], head.rows[at + 1 :]
    if not titles or all(title.cells[0].startswith("#") for title in titles):
        return header
    stands_apart = head.after(titles[-1])[1] < header.line
    is_padded = reach > 2 and all(len(title.cells) == head.width for title in titles)
    names_numbers = not header.numbers and any(row.numbers for row in rest)
    is_wordy = not header.numbers and (is_padded or reach > 2 * titles[-1].reach)
    if names_numbers or is_wordy or (stands_apart and header.numbers < reach):
        return header
    raise DataError(
        f"line {titles[0].line + 1} has {titles[0].reach} cells and line {header.line + 1} has "
        f"{header.reach}, so which is the header is not clear; give skip_lines= and delimiter="
    )


def _header_row(head: _Head, settings: Settings) -> _Row:
    row = head.rows[0] if settings.skip_lines is not None else _below_titles(head)
    counts_up = row.cells == list(map(str, range(len(row.cells))))  # as pandas names them
    if settings.has_header is None and row.numbers == row.reach and not counts_up:
        raise DataError(
            f"line {row.line + 1} has only numbers, so it may not be a header; "
            f"give header=True, header=False or names="
        )
    return row


def _unique(names: Sequence[str]) -> list[str]:
    """A second "x" becomes "x.1"."""
    taken, seen, result = set(names), Counter[str](), []
    for name in names:
        own = name
        while name and seen[name] and own in taken:
            own, seen[name] = f"{name}.{seen[name]}", seen[name] + 1
        seen[name] = seen[name] or 1
        taken.add(own)
        result.append(own)
    return result


def _start_of(head: bytes, newline: str, settings: Settings) -> tuple[int, int, str]:
    """The offset and the line after what is to be skipped, and the delimiters to try."""
    declared = re.match(rb'"?sep=(.)"?\r?' + newline.encode(), head)  # as Excel has it
    lines = settings.skip_lines if settings.skip_lines is not None else int(bool(declared))
    start = min(
        len(head), sum(len(line) + 1 for line in head.split(newline.encode(), lines)[:lines])
    )
    found = declared[1].decode("latin-1") if declared else _DELIMITERS
    return start, lines, settings.delimiter or found


def find_header(
    stream: Stream, path: str, settings: Settings, known: Collection[str] = ()
) -> Header | None:
    """`known` names mark the header. None if there are no rows. It consumes nothing."""
    data, is_whole = _head_of(stream, settings)
    newline, size = scanning.newline_of(data), len(data)
    start, line, delimiters = _start_of(data, newline, settings)
    data += newline.encode() * is_whole
    heads = [_Head(data, start, line, Dialect(newline, d, settings.quote)) for d in delimiters]
    marked = [(h, row) for h in heads for row in h.rows if known and set(known) <= set(row.cells)]
    head = max(marked, key=lambda pair: len(pair[1].cells))[0] if marked else _best(heads)
    if not head.rows:
        # What follows, if anything, is a record that is too long or never closed.
        is_empty = not data[start:].strip(b' \t\r\n"' + delimiters.encode("latin-1"))
        return None if is_empty else Header(head.dialect, [""], start, line)
    if settings.has_header is False:
        names = [f"column_{at}" for at in range(head.width)]
        return Header(head.dialect, _renamed(names, settings), start, line)
    row = next((row for h, row in marked if h is head), None) or _header_row(head, settings)
    encoded = (cell.encode("utf-8", "surrogateescape") for cell in row.cells)
    names = [text.as_utf8(name, path, settings.encoding).decode() for name in encoded]
    rows = [other for other in head.rows if other.start > row.start]
    if rows and max(row.reach, *(other.reach for other in rows)) <= min(head.width, len(names)):
        names = [*names, *[""] * head.width][: head.width]  # a delimiter that ends only some lines
    offset, line = head.after(row)
    return Header(head.dialect, _renamed(_unique(names), settings), min(offset, size), line)


def _renamed(names: list[str], settings: Settings) -> list[str]:
    if settings.names is not None and len(settings.names) != len(names):
        raise DataError(f"rows have {len(names)} cells, but there are {len(settings.names)} names")
    return list(settings.names or names)
