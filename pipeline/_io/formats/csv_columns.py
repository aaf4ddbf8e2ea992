"""Decides a CSV dataset's columns: from a sample of its rows, or as the user declared them."""

from collections.abc import Sequence
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import pyarrow as pa

from ..._base.errors import DataError, locate
from ..._types.spec import DType
from ..fs.opening import Opener, whole
from ..fs.streams import Stream
from . import csv_cells, fields
from .arrays import Field, plain
from .csv import Csv, FileStart, RowFormat, read_cells, rows_among
from .csv_cells import CellType
from .csv_header import Header, Settings, find_header
from .csv_quoting import Quoting
from .fields import Choices
from .text_blocks import records_in


def _begin_named(
    settings: Settings, wanted: Sequence[str], wants_all: bool, stream: Stream
) -> FileStart:
    by_name = settings.has_header is not False and settings.names is None
    if (header := find_header(stream, settings, wanted if by_name else ())) is None:
        return None
    positions = {name: at for at, name in enumerate(header.names)}
    if absent := [name for name in wanted if name not in positions]:
        raise DataError(
            f"there is no column {absent[0]!r}, among {header.names!s:.1000}; "
            f"give columns=, or header=False if the files have none"
        )
    if wants_all and (extra := sorted(positions.keys() - {*wanted, *header.unused})):
        raise DataError(
            f"the file has columns that the first lacks, {extra!s:.1000}; choose with columns="
        )
    shape = RowFormat(header.dialect, len(header.names), [positions[name] for name in wanted])
    return shape, header.offset, header.line


class _Sample(NamedTuple):
    header: Header
    #: Each column's cells as text, in pieces.
    cells: dict[str, list[Any]]
    size: int
    is_whole: bool


def _extended_sample(
    opener: Opener, path: str, settings: Settings, quoting: Quoting, before: _Sample | None
) -> _Sample | None:
    """Returns `before` plus this file's first rows, or None if the file is empty."""
    size = fields.SAMPLE_BYTES - (before.size if before else 0)
    known = before.cells.keys() - before.header.made_up if before and not settings.names else ()
    with opener.open(whole(path)) as opened:
        stream = quoting.standardized(opened)
        if (header := find_header(stream, settings, known)) is None:
            return None
        data = stream.peek(header.offset + size)[header.offset :]
    dialect, width = header.dialect, len(header.names)
    shape, last = (
        RowFormat(dialect, width, list(range(width))),
        dialect.newline * (len(data) < size),
    )
    records = records_in(data + last.encode(), dialect)[0]
    text = rows_among(records.where(~records.is_misquoted), shape).joined()
    text = dialect.without_spacing(text).decode("utf-8", "replace").encode()
    arrays = read_cells(text or b"\n", shape, [pa.string()] * width, lambda row: "skip")
    own = {name: [array] for name, array in zip(header.names, arrays)}
    if not before:
        return _Sample(header, own, len(data), bool(last))
    cells = {name: pieces + own.get(name, []) for name, pieces in before.cells.items()}
    return _Sample(before.header, cells, before.size + len(data), bool(last))


def _sample(opener: Opener, paths: Sequence[str], settings: Settings, quoting: Quoting) -> _Sample:
    """Samples the first rows of the files. The first file that has rows defines the columns."""
    total = None
    for number, path in enumerate(paths):
        if total and fields.is_sample_full(total.size, number):
            return total._replace(is_whole=False)
        try:
            total = _extended_sample(opener, path, settings, quoting, total) or total
        except DataError as error:
            if not total:  # otherwise iteration raises it, at its position
                raise locate(error, "read_csv", path) from None
    if total is None:
        raise DataError(f"{paths[0]} is empty, so it has no columns")
    return total


def _texts_in(sample: _Sample, choices: Choices, path: str) -> dict[str, Any]:
    names = choices.among(sample.header.names, path)
    texts = {name: plain(pa.chunked_array(sample.cells[name])) for name in names}
    # A spreadsheet may add columns that have neither a name nor a value.
    for name in sample.header.made_up if sample.is_whole and not choices.columns else ():
        if not any(map(str.strip, texts[name].to_pylist())):
            del texts[name]
    return texts


def _cells_for(name: str, values: Any, choices: Choices, decimal: str, is_told: bool) -> CellType:
    """Chooses a column's cell type. `is_told` means that the user gave `decimal`."""
    given, needs_nan = values.drop_null(), bool(values.null_count) and name not in choices.defaults
    wanted = csv_cells.declared(choices.dtypes[name]) if name in choices.dtypes else None
    if wanted and wanted.kind == pa.string():
        return wanted
    cells = csv_cells.inferred(given, decimal, needs_nan=needs_nan)
    if not wanted and cells.kind == pa.string() and (word := csv_cells.stray_word(given, decimal)):
        raise DataError(
            f"column {name!r} has {word!r:.100} among its numbers; list that in na_values=, pass "
            f"over its line with skip_lines= and names=, or give dtypes={{{name!r}: str}}"
        )
    cells = wanted._replace(has_groups=cells.has_groups) if wanted else cells
    return cells._replace(allows_groups=cells.has_groups or is_told)


def sampled_csv(
    opener: Opener,
    paths: Sequence[str],
    settings: Settings,
    choices: Choices,
    decimal: str | None,
    na_values: Sequence[str] | None,
    quoting: Quoting,
) -> Csv:
    """Builds the reader for `read_csv`, inferring the columns from a sample."""
    sample = _sample(opener, paths, settings, quoting)
    texts, dtypes = _texts_in(sample, choices, paths[0]), choices.dtypes
    nulls = ("", *csv_cells.USUAL_NULLS, *(na_values or ()))
    bare = {name: csv_cells.with_nulls(array, nulls, trimmed=True) for name, array in texts.items()}
    numeric = {
        n: a.drop_null() for n, a in bare.items() if n not in dtypes or dtypes[n].kind in "iuf"
    }
    try:
        mark = decimal or csv_cells.decimal_of(numeric, sample.header.dialect.delimiter)
        cells = [_cells_for(n, a, choices, mark, decimal is not None) for n, a in bare.items()]
    except DataError as error:
        raise locate(error, "read_csv", paths[0]) from None
    typed = {}
    for own, (name, values) in zip(cells, bare.items()):
        is_as_is = name in dtypes or own.kind == pa.string()
        typed[name] = values if is_as_is else csv_cells.converted(values, name, own, mark)
    found = fields.fields_of(typed, choices)
    # Integers that became floats for their nulls may as well have fractions later.
    cells = [
        own._replace(kind=pa.float64()) if own.kind == pa.int64() and f.dtype.kind == "f" else own
        for own, f in zip(cells, found)
    ]
    begin = partial(_begin_named, settings, list(texts), not choices.columns)
    text_nulls = tuple(na_values or ())
    return Csv(found, cells, mark, nulls, text_nulls, begin, settings.longest, quoting)


def _begin_numbered(
    settings: Settings,
    wanted: int,
    selected: Sequence[int],
    excluded: Sequence[int],
    stream: Stream,
) -> FileStart:
    if (header := find_header(stream, settings)) is None:
        return None
    width = len(header.names)
    positions = list(selected) or sorted(set(range(width)).difference(excluded))
    if len(positions) != wanted or max(positions) >= width:
        raise DataError(f"rows have {width} cells, which does not fit {wanted} record_defaults")
    return RowFormat(header.dialect, width, positions, True), header.offset, header.line


def declared_csv(
    columns: Sequence[tuple[DType, Any]],
    settings: Settings,
    na_value: str,
    selected: Sequence[int],
    excluded: Sequence[int],
) -> Csv:
    """Builds the reader for `CsvDataset`. Each column has a dtype, and a default or None."""
    if selected and len(selected) != len(columns):
        raise ValueError(f"there are {len(columns)} record_defaults, but select_cols is {selected}")
    positions = selected or (at for at in count() if at not in excluded)
    declared = [
        Field((f"column_{at}",), dtype, (), default, is_required=default is None)
        for at, (dtype, default) in zip(positions, columns)
    ]
    cells = [csv_cells.declared(field.dtype) for field in declared]
    begin = partial(_begin_numbered, settings, len(declared), selected, excluded)
    text_nulls = (na_value,) if na_value else ()
    return Csv(declared, cells, ".", ("", na_value), text_nulls, begin, settings.longest)
