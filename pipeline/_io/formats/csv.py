"""CSV files, parsed by PyArrow a block at a time."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ..._runtime.core import scanning
from ..fs.encodings import NOT_UTF8
from ..fs.opening import Opener, Part
from . import csv_cells, csv_quoting
from .arrays import Field, may_be_rounded, plain
from .bad_rows import NOTHING, BadRows, Parsed, without_bad_rows
from .columns import Column, column_of
from .csv_cells import CellType
from .csv_quoting import Quoting
from .text_blocks import Block, Dialect, Records, blocks_of, cells_of


class RowFormat(NamedTuple):
    """The format that all the rows of one file share."""

    dialect: Dialect
    width: int
    #: The index of each field's cell in a row.
    positions: list[int]
    #: A row of empty cells yields the defaults, as in tf.data.
    keeps_empty_rows: bool = False


#: A file's row format, and the offset and line of its first row. None if the file is empty.
FileStart = tuple[RowFormat, int, int] | None


def read_cells(
    text: bytes,
    shape: RowFormat,
    kinds: Sequence[Any],
    on_invalid_row: Callable[[Any], str] | None = None,
    **conversions: Any,
) -> list[Any]:
    names = list(map(str, range(shape.width)))
    chosen = [names[at] for at in shape.positions]
    table = pyarrow.csv.read_csv(
        pa.py_buffer(text),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=names),
        pyarrow.csv.ParseOptions(
            delimiter=shape.dialect.delimiter,
            quote_char=shape.dialect.quote or False,
            newlines_in_values=True,
            ignore_empty_lines=not shape.keeps_empty_rows or shape.width > 1,
            invalid_row_handler=on_invalid_row,
        ),
        pyarrow.csv.ConvertOptions(
            check_utf8=False,
            column_types=dict(zip(chosen, kinds)),
            include_columns=chosen,
            **conversions,
        ),
    )
    return list(map(plain, table.columns))


def rows_among(records: Records, shape: RowFormat) -> Records:
    """Drops blank records. In a file of one column, `""` is a missing value and is kept."""
    dropped = records.is_blank.copy()
    for at in dropped.nonzero()[0] if shape.keeps_empty_rows or shape.width == 1 else ():
        first = records.text[records.starts[at]]
        if shape.keeps_empty_rows:
            dropped[at] = shape.width > 1 and first in b"\r\n"
        else:
            dropped[at] = first not in shape.dialect.quote.encode()
    return records.where(~dropped) if dropped.any() else records


def _problem_in(record: bytes, shape: RowFormat) -> str | None:
    cells = cells_of(shape.dialect.without_spacing(record), shape.dialect)
    if len(cells) != shape.width:
        is_quoted = shape.dialect.quote and shape.dialect.quote.encode() in record
        hint = "; if quotes are plain text, give quote=None" if is_quoted else ""
        return f"the row has {len(cells)} cells, and not {shape.width}: {record!r:.100}{hint}"
    if any(
        re.search(rb"[\r\n]", cell.rpartition(shape.dialect.quote.encode() or b"\0")[2])
        for cell in cells
    ):
        return "the row has a line end of another kind than the file's"
    return None


def _as_utf8(records: Records) -> bytes:
    if scanning.is_utf8(text := records.joined()):
        return text
    raise BadRows(
        {at: NOT_UTF8 for at, one in enumerate(records.each()) if not scanning.is_utf8(one)}
    )


class Csv(NamedTuple):
    """Reads CSV files in blocks. Like `Jsonl` and `Parquet`, it provides `settings` and `cut`."""

    fields: list[Field]
    cells: list[CellType]
    decimal: str
    #: The strings that mean null in numeric columns, and in text columns.
    nulls: tuple[str, ...]
    text_nulls: tuple[str, ...]
    #: Finds the header in a file's stream, without consuming anything.
    begin: "partial[FileStart]"
    longest: int
    quoting: Quoting = Quoting()

    @property
    def settings(self) -> object:
        """The settings that determine the rows, as plain data for fingerprints."""
        given = filter(None, self.quoting)
        return self.fields, self.decimal, self.nulls, self.text_nulls, self.begin.args, *given

    def cut(
        self, opener: Opener, part: Part, offset: int | None, line: int
    ) -> Iterator[tuple[Block, int, int]]:
        """Yields each block with the offset and line after it. `offset` is None at the start."""
        with opener.open(part) as opened:
            stream = self.quoting.standardized(opened)
            if (begun := self.begin(stream)) is None:
                return
            shape, offset, line = begun if offset is None else (begun[0], offset, line)
            stream.skip(offset)
            # So that an error before the first block names its line.
            yield Block(0, lambda: NOTHING), offset, line
            blocks = blocks_of(stream, shape.dialect, offset, line, self.longest, len(self.fields))
            for records, end, after in blocks:
                yield Block(len(records.text), partial(self._parse, records, shape)), end, after

    def _parse(self, records: Records, shape: RowFormat) -> Parsed:
        misquoted = csv_quoting.broken_cells(records)
        if not self.quoting.is_multiline and not shape.keeps_empty_rows:
            numeric = [
                at for at, own in zip(shape.positions, self.cells) if own.kind != pa.string()
            ]
            misquoted |= csv_quoting.joined_rows(records, shape.dialect, shape.width, numeric)
        sound = records.where(~np.isin(records.lines, list(misquoted))) if misquoted else records
        rows = rows_among(sound, shape)

        def attempt(chosen: Any) -> list[Column]:
            own = rows.where(chosen)
            text, count = shape.dialect.without_spacing(_as_utf8(own)), len(own.lines)
            arrays = self._typed_cells(text, shape) or self._text_cells(text, shape)
            if not arrays or len(arrays[0]) != count:
                problems = {
                    at: problem
                    for at, one in enumerate(own.each())
                    if (problem := _problem_in(one, shape))
                }
                raise BadRows(
                    problems or dict.fromkeys(range(count), "PyArrow cannot parse this block")
                )
            return list(map(self._column, arrays, self.fields, self.cells))

        return without_bad_rows(attempt, rows.lines, misquoted)

    def _column(self, array: Any, field: Field, cells: CellType) -> Column:
        if cells.is_unknown:
            csv_cells.check_no_numbers(array, field.name, self.nulls, self.decimal)
        if array.type != cells.kind or field.dtype.kind == "M":
            array = csv_cells.with_nulls(array, self.nulls, trimmed=True)
        elif field.dtype.hasobject and (self.text_nulls or field.default or field.is_required):
            array = csv_cells.with_nulls(array, ("", *self.text_nulls), trimmed=False)
        if array.type != cells.kind:
            array = csv_cells.converted(array, field.name, cells, self.decimal)
        if field.is_required and array.null_count:
            empty = array.is_null().to_numpy(False).nonzero()[0].tolist()
            problem = f"{field.name} is empty, and record_defaults gives it no value"
            raise BadRows(dict.fromkeys(empty, problem))
        return column_of(array, field)

    def _typed_cells(self, text: bytes, shape: RowFormat) -> list[Any]:
        """Parses cells, with Arrow converting the plain numbers. Returns [] if it rejects any."""
        padded = set(scanning.zero_padded_columns(text, shape.dialect, shape.width))
        kinds = [
            pa.string() if cells.has_groups or at in padded else cells.kind
            for cells, at in zip(self.cells, shape.positions)
        ]
        try:
            arrays = read_cells(
                text,
                shape,
                kinds,
                null_values=list(self.nulls),
                true_values=list(csv_cells.TRUE),
                false_values=list(csv_cells.FALSE),
                decimal_point=self.decimal,
            )
        except pa.ArrowInvalid:
            return []
        large = [
            at
            for at, array in enumerate(arrays)
            if self.cells[at].is_inferred and may_be_rounded(array)
        ]
        if large:
            own = shape._replace(positions=[shape.positions[at] for at in large])
            for at, array in zip(large, read_cells(text, own, [pa.string()] * len(large))):
                arrays[at] = array
        return arrays

    def _text_cells(self, text: bytes, shape: RowFormat) -> list[Any]:
        """Parses all cells as text, for `_column` to convert. Returns [] if Arrow rejects a row."""
        try:
            return read_cells(text, shape, [pa.string()] * len(self.fields))
        except pa.ArrowInvalid:
            return []
