"""CSV files, parsed by PyArrow a block at a time."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.csv

from .._errors import DataError, locate
from .._runtime import scanning
from .._spec import DType
from . import csv_cells, fields
from .columns import Column, Field, Parsed, Unfit, column_of, isolating_errors, plain
from .csv_cells import Cells
from .csv_header import Header, Settings, find_header
from .cutting import Block, Dialect, Records, blocks_of, records_in
from .fields import Choices
from .opening import Opener, Part, whole
from .streams import Stream

_MOST_SAMPLED_FILES = 16


class _Shape(NamedTuple):
    """Of one file's rows."""

    dialect: Dialect
    width: int
    #: Of each field among the cells.
    positions: list[int]
    #: A row of empty cells is one of defaults, as in tf.data.
    keeps_empty_rows: bool = False


def _read(
    text: bytes,
    shape: _Shape,
    kinds: Sequence[Any],
    on_misfit: Callable[[Any], str] | None = None,
    **conversions: Any,
) -> Any:
    names = list(map(str, range(shape.width)))
    chosen = [names[at] for at in shape.positions]
    return pyarrow.csv.read_csv(
        pa.py_buffer(text),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=names),
        pyarrow.csv.ParseOptions(
            delimiter=shape.dialect.delimiter,
            quote_char=shape.dialect.quote or False,
            newlines_in_values=True,
            ignore_empty_lines=not shape.keeps_empty_rows or shape.width > 1,
            invalid_row_handler=on_misfit,
        ),
        pyarrow.csv.ConvertOptions(
            check_utf8=False,
            column_types=dict(zip(chosen, kinds)),
            include_columns=chosen,
            **conversions,
        ),
    )


class Csv(NamedTuple):
    fields: list[Field]
    cells: list[Cells]
    decimal: str
    #: What is null among numbers, and among text.
    nulls: tuple[str, ...]
    text_nulls: tuple[str, ...]
    #: Leaves a file's stream at its start. Gives its shape, and the offset and line of its rows.
    begin: "partial[tuple[_Shape, int, int] | None]"
    longest: int

    @property
    def settings(self) -> object:
        """What decides its rows, as plain data."""
        return self.fields, self.decimal, self.nulls, self.text_nulls, self.begin.args

    def cut(
        self, opener: Opener, part: Part, offset: int | None, line: int
    ) -> Iterator[tuple[Block, int, int]]:
        with opener.open(part) as stream:
            if (begun := self.begin(stream, part[0])) is None:
                return
            shape, offset, line = begun if offset is None else (begun[0], offset, line)
            stream.skip(offset)
            # So that an error before the first block names its line.
            yield Block(0, lambda: iter(())), offset, line
            mend = partial(opener.as_utf8, path=part[0])
            for records, *after in blocks_of(stream, shape.dialect, offset, line, self.longest):
                yield Block(len(records.text), partial(self._parse, records, shape, mend)), *after  # type: ignore[misc]

    def _parse(self, records: Records, shape: _Shape, mend: Callable[[bytes], bytes]) -> Parsed:
        dropped = records.is_blank.copy()
        for at in dropped.nonzero()[0] if shape.keeps_empty_rows else ():
            dropped[at] = shape.width > 1 and records.text[records.starts[at]] in b"\r\n"
        kept = records.where(~dropped) if dropped.any() else records

        def attempt(first: int, end: int) -> list[Column]:
            text = mend(kept.joined(first, end))
            arrays = self._quickly(text, shape) or self._carefully(text, shape)
            if len(arrays[0]) != end - first:
                raise Unfit("the record has a stray carriage return")
            return list(map(self._column, arrays, self.fields))

        return isolating_errors(attempt, kept.lines)

    def _column(self, array: Any, field: Field) -> Column:
        if field.dtype.kind == "M":
            array = csv_cells.with_nulls(array, self.nulls, trimmed=True)
        elif field.dtype.hasobject and (self.text_nulls or field.default or field.is_required):
            array = csv_cells.with_nulls(array, ("", *self.text_nulls), trimmed=False)
        if field.is_required and array.null_count:
            raise Unfit(f"{field.name} is empty, and record_defaults gives it no value")
        return column_of(array, field)

    def _as_numbers(self, array: Any, field: Field, cells: Cells) -> Any:
        values = csv_cells.with_nulls(array, self.nulls, trimmed=True)
        return csv_cells.converted(values, field.name, cells, self.decimal)

    def _arrays(self, table: Any) -> list[Any]:
        return [
            array if array.type == cells.kind else self._as_numbers(array, field, cells)
            for array, field, cells in zip(table.columns, self.fields, self.cells)
        ]

    def _quickly(self, text: bytes, shape: _Shape) -> list[Any] | None:
        padded = scanning.zero_padded_columns(text, shape.dialect, shape.width)
        kinds = [
            pa.string() if cells.has_groups or at in padded else cells.kind
            for cells, at in zip(self.cells, shape.positions)
        ]
        try:
            table = _read(
                text,
                shape,
                kinds,
                null_values=list(self.nulls),
                true_values=list(csv_cells.TRUE),
                false_values=list(csv_cells.FALSE),
                decimal_point=self.decimal,
            )
        except pa.ArrowInvalid:
            return None
        return self._arrays(table)

    def _carefully(self, text: bytes, shape: _Shape) -> list[Any]:
        try:
            kinds = [pa.string()] * len(self.fields)
            return self._arrays(_read(text, shape, kinds))
        except pa.ArrowInvalid as error:
            problem = str(error).removeprefix("CSV parse error: ").removeprefix("Row #1: ")
            raise Unfit(f"the row does not fit the header. {problem:.300}") from None


def _named(header: Header) -> list[str]:
    return [name or f"column_{at}" for at, name in enumerate(header.names)]


def _begin_named(
    settings: Settings, wanted: Sequence[str], wants_all: bool, stream: Stream, path: str
) -> tuple[_Shape, int, int] | None:
    by_name = settings.has_header is not False and settings.names is None
    if (header := find_header(stream, path, settings, wanted if by_name else ())) is None:
        return None
    positions = {name: at for at, name in enumerate(_named(header))}
    if absent := [name for name in wanted if name not in positions]:
        raise DataError(f"there is no column {absent[0]!r}, among {list(positions)!s:.1000}")
    if wants_all and (extra := set(filter(None, header.names)).difference(wanted)):
        warnings.warn(
            f"{path} has columns that the first file lacks, which are left out: {sorted(extra)}",
            stacklevel=1,
        )
    shape = _Shape(header.dialect, len(header.names), [positions[name] for name in wanted])
    return shape, header.offset, header.line


def _sample_of(
    opener: Opener, path: str, settings: Settings, size: int, known: Sequence[str]
) -> tuple[Header, dict[str, Any], int] | None:
    """The cells of its first rows as text, and how many bytes those took."""
    with opener.open(whole(path)) as stream:
        if (header := find_header(stream, path, settings, known)) is None:
            return None
        data = stream.peek(header.offset + size)[header.offset :]
    last = header.dialect.newline.encode() * (len(data) < size)
    records = records_in(data + last, header.dialect)[0]
    text = records.where(~records.is_blank).joined().decode("utf-8", "replace").encode()
    shape = _Shape(header.dialect, len(header.names), list(range(len(header.names))))
    table = _read(text or b"\n", shape, [pa.string()] * shape.width, lambda row: "skip")
    return header, dict(zip(_named(header), table.columns)), len(data)


def _sample(
    opener: Opener, paths: Sequence[str], settings: Settings, choices: Choices
) -> tuple[Header, dict[str, Any]]:
    first, pieces, room = None, dict[str, list[Any]](), fields.SAMPLE_BYTES
    for number, path in enumerate(paths):
        if first and (room <= 0 or number >= _MOST_SAMPLED_FILES):
            break
        known: list[str] = (
            list(filter(None, first.names)) if first and settings.names is None else []
        )
        try:
            sampled = _sample_of(opener, path, settings, room, known)
        except DataError as error:
            if first:  # the pass will raise it, in its place
                continue
            raise locate(error, "read_csv", path) from None
        if sampled is not None:
            first, room = first or sampled[0], room - sampled[2]
            pieces = pieces or {name: [] for name in choices.among(list(sampled[1]), path)}
            for name in pieces.keys() & sampled[1].keys():
                pieces[name] += sampled[1][name].chunks
    if first is None:
        raise DataError(f"{paths[0]} is empty, so it has no columns")
    return first, {name: plain(pa.chunked_array(p, pa.string())) for name, p in pieces.items()}


def _without_padding(header: Header, texts: Mapping[str, Any]) -> dict[str, Any]:
    """A spreadsheet may add columns that have neither a name nor a value."""
    unnamed = set(_named(header)).difference(header.names)
    is_used = {n: n not in unnamed or any(map(str.strip, a.to_pylist())) for n, a in texts.items()}
    return {name: array for name, array in texts.items() if is_used[name]}


def sampled_csv(
    opener: Opener,
    paths: Sequence[str],
    settings: Settings,
    choices: Choices,
    decimal: str | None,
    na_values: Sequence[str] | None,
) -> Csv:
    """For `read_csv`."""
    with closing(opener):
        header, texts = _sample(opener, paths, settings, choices)
    texts = texts if choices.columns else _without_padding(header, texts)
    if not texts:
        raise DataError(f"{paths[0]} has no whole row: is a quotation never closed?")
    nulls = ("", *csv_cells.USUAL_NULLS, *(na_values or ()))
    bare = {n: csv_cells.with_nulls(a, nulls, trimmed=True) for n, a in texts.items()}
    dtypes = choices.dtypes
    numeric = {
        n: a.drop_null() for n, a in bare.items() if n not in dtypes or dtypes[n].kind in "iuf"
    }
    try:
        decimal = decimal or csv_cells.decimal_of(numeric, header.dialect.delimiter)
    except DataError as error:
        raise locate(error, "read_csv", paths[0]) from None
    cells, typed = [], {}
    for name, values in bare.items():
        needs_nan = bool(values.null_count) and name not in choices.defaults
        own = (
            csv_cells.declared(dtypes[name])
            if name in dtypes
            else csv_cells.inferred(numeric[name], decimal, needs_nan=needs_nan)
        )
        is_as_is = name in dtypes or own.kind == pa.string()
        typed[name] = values if is_as_is else csv_cells.converted(values, name, own, decimal)
        cells.append(own)
    found = fields.fields_of(typed, choices)
    # Integers that became floats for their nulls may as well have fractions later.
    cells = [
        own._replace(kind=pa.float64()) if own.kind == pa.int64() and f.dtype.kind == "f" else own
        for own, f in zip(cells, found)
    ]
    begin = partial(_begin_named, settings, list(texts), not choices.columns)
    return Csv(found, cells, decimal, nulls, tuple(na_values or ()), begin, settings.longest)


def _begin_numbered(
    settings: Settings,
    wanted: int,
    selected: Sequence[int] | None,
    excluded: Sequence[int],
    stream: Stream,
    path: str,
) -> tuple[_Shape, int, int] | None:
    if (header := find_header(stream, path, settings)) is None:
        return None
    width = len(header.names)
    positions = list(selected or (at for at in range(width) if at not in excluded))
    if len(positions) != wanted or max(positions) >= width:
        raise DataError(f"rows have {width} cells, which does not fit {wanted} record_defaults")
    return _Shape(header.dialect, width, positions, True), header.offset, header.line


def declared_csv(
    columns: Sequence[tuple[DType, Any]],
    settings: Settings,
    na_value: str,
    selected: Sequence[int] | None,
    excluded: Sequence[int],
) -> Csv:
    """For `CsvDataset`. Each column has a dtype, and a default or None."""
    positions = selected or (at for at in count() if at not in excluded)
    if selected and len(selected) != len(columns):
        raise ValueError(f"there are {len(columns)} record_defaults, but select_cols is {selected}")
    declared = [
        Field((f"column_{at}",), dtype, (), default, is_required=default is None)
        for at, (dtype, default) in zip(positions, columns)
    ]
    cells = [csv_cells.declared(field.dtype) for field in declared]
    begin = partial(_begin_numbered, settings, len(declared), selected, excluded)
    text_nulls = (na_value,) if na_value else ()
    return Csv(declared, cells, ".", ("", na_value), text_nulls, begin, settings.longest)
