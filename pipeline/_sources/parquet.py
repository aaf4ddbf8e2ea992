"""Parquet files, decoded by PyArrow a batch of rows at a time."""

import io
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from .._errors import DataError, locate
from . import fields
from .columns import Column, Field, Parsed, column_of, is_list, isolating_errors, plain
from .cutting import BLOCK_BYTES, Block
from .downloads import Range
from .fields import Choices
from .listing import FileSet
from .opening import Opener, Part
from .remote import HASTY, Options, Remote, in_parallel, is_url

_MOST_ROWS = 16384
#: Old writers left a page's header out of its column's size, so readers take a little more.
_SLACK = 128
_GAP_WORTH_READING = 256 << 10


class _Ranged(io.RawIOBase):
    """A file whose bytes come from `read_range(start, end)`."""

    def __init__(self, size: int, read_range: Callable[[int, int], bytes]) -> None:
        self.size, self.read_range, self._position = size, read_range, 0

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = (0, self._position, self.size)[whence] + offset
        return self._position

    def read(self, size: int = -1) -> bytes:
        start = self._position
        self._position = max(start, self.size if size < 0 else min(self.size, start + size))
        return self.read_range(start, self._position)


def _among(pieces: Mapping[int, bytes], start: int, end: int) -> bytes:
    for first, piece in pieces.items():
        if first <= start and end <= first + len(piece):
            return piece[start - first : end - first]
    raise DataError("the file has changed since the dataset was built")


@contextmanager
def _reporting_damage() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        if getattr(error, "errno", None) or isinstance(error, MemoryError):
            raise
        raise DataError(f"cannot read the Parquet file: {error}") from None


def _opened(source: Any, metadata: Any = None) -> Any:
    return pyarrow.parquet.ParquetFile(
        source,
        metadata=metadata,
        buffer_size=BLOCK_BYTES,
        pre_buffer=False,
        page_checksum_verification=True,
    )


def _source_of(path: str, options: Options) -> tuple[Any, int]:
    if not is_url(path):
        return pa.OSFile(os.fsencode(path)), os.path.getsize(path)
    remote = Remote(path, options, HASTY)
    if (size := remote.info()["size"]) is None:
        raise DataError("its server does not tell its size, which Parquet needs")
    return _Ranged(size, partial(remote.read, file_size=size)), size


class Outline(NamedTuple):
    """What is kept of a file's footer."""

    size: int
    footer: Range
    rows: list[int]  # in each row group
    #: For a URL: where each group keeps the wanted columns.
    ranges: list[list[Range]]
    #: The columns that its statistics show to have nulls.
    nullable: set[str]


def _chunks(group: Any, names: Sequence[str]) -> list[Any]:
    chunks = map(group.column, range(group.num_columns))
    starts = tuple(f"{name}." for name in names)
    return [chunk for chunk in chunks if f"{chunk.path_in_schema}.".startswith(starts)]


def _ranges_of(chunks: Sequence[Any], size: int) -> list[Range]:
    merged: list[Range] = []
    starts = (
        min(filter(None, (c.dictionary_page_offset, c.data_page_offset)), default=0) for c in chunks
    )
    for start, length in sorted(zip(starts, (chunk.total_compressed_size for chunk in chunks))):
        end = min(size, start + length + _SLACK)
        if merged and start - merged[-1][1] < _GAP_WORTH_READING:
            start, end = merged[-1][0], max(end, merged.pop()[1])
        merged.append((start, end))
    return merged


def _nesting(kind: Any) -> Any:
    """Files may differ in the widths of their numbers, but not in this."""
    if isinstance(kind, pa.BaseExtensionType):
        return _nesting(kind.storage_type)
    if pa.types.is_struct(kind):
        return {member.name: _nesting(member.type) for member in kind}
    if pa.types.is_map(kind):
        return [_nesting(kind.key_type), _nesting(kind.item_type)]
    return (getattr(kind, "list_size", None), _nesting(kind.value_type)) if is_list(kind) else None


def _outline(path: str, options: Options, schema: Any) -> Outline:
    with _named(path), ExitStack() as stack:
        source, size = _source_of(path, options)
        file = _opened(stack.enter_context(source))
        own, metadata = file.schema_arrow, file.metadata
        for column in schema:
            at = own.get_field_index(column.name)
            if at < 0 or _nesting(own.field(at).type) != _nesting(column.type):
                raise DataError(
                    f"there is no column {column.name!r} of {column.type}; see columns="
                )
    groups = [metadata.row_group(at) for at in range(metadata.num_row_groups)]
    chunks = [_chunks(group, schema.names) for group in groups]
    stated = (chunk for listed in chunks for chunk in listed if chunk.is_stats_set)
    return Outline(
        size,
        (max(0, size - max(metadata.serialized_size + 8, 64 << 10)), size),
        [group.num_rows for group in groups],
        [_ranges_of(listed, size) for listed in chunks] if is_url(path) else [],
        {chunk.path_in_schema for chunk in stated if chunk.statistics.null_count},
    )


@contextmanager
def _named(path: str) -> Iterator[None]:
    try:
        with _reporting_damage():
            yield
    except DataError as error:
        raise locate(error, "read_parquet", path) from None


def _batches(file: Any, group: int, names: Sequence[str]) -> Iterator[Any]:
    metadata = file.metadata.row_group(group)
    size = sum(chunk.total_uncompressed_size for chunk in _chunks(metadata, names))
    rows = max(1, min(_MOST_ROWS, BLOCK_BYTES * metadata.num_rows // max(size, 1)))
    return file.iter_batches(rows, [group], list(names), use_threads=False)  # type: ignore[no-any-return]


class Parquet(NamedTuple):
    """A part's `first` and `count` are row groups, and so is an offset."""

    fields: list[Field]
    names: list[str]
    outlines: dict[str, Outline]

    @property
    def settings(self) -> object:
        return self.fields

    def groups_of(self, part: Part) -> range:
        path, first, count = part
        return range(first, len(self.outlines[path].rows) if count < 0 else first + count)

    def ranges_of(self, part: Part) -> list[Range]:
        outline = self.outlines[part[0]]
        return [
            outline.footer,
            *(span for at in self.groups_of(part) for span in outline.ranges[at]),
        ]

    def _files(self, opener: Opener, part: Part, first: int) -> Iterator[tuple[int, Any]]:
        """Each group from `first` on, with a file from which it can be read."""
        outline, groups = self.outlines[part[0]], self.groups_of(part)
        if not is_url(part[0]):
            with _source_of(part[0], None)[0] as source:
                file = _opened(source)
                yield from ((group, file) for group in groups if group >= first)
            return
        with opener.open_raw(part) as stream:
            held = {outline.footer[0]: stream.read_exactly(outline.footer[1] - outline.footer[0])}
            file = _opened(_Ranged(outline.size, partial(_among, held)))
            for group in groups:
                held.clear()
                for start, end in outline.ranges[group]:
                    if group < first:
                        stream.skip(end - start)
                    else:
                        held[start] = stream.read_exactly(end - start)
                if group >= first:
                    yield group, file

    def cut(
        self, opener: Opener, part: Part, offset: int | None, record: int
    ) -> Iterator[tuple[Block, int, int]]:
        rows = self.outlines[part[0]].rows
        starts = [0, *accumulate(rows)]
        with _reporting_damage():
            for group, file in self._files(opener, part, offset or 0):
                metadata, at = file.metadata, starts[group]
                if (
                    metadata.num_row_groups != len(rows)
                    or metadata.row_group(group).num_rows != rows[group]
                ):
                    raise DataError("the file has changed since the dataset was built")
                for batch in _batches(file, group, self.names):
                    at += len(batch)
                    if at > record:
                        rest = batch[max(0, len(batch) - (at - record)) :]
                        parse = partial(self._parse, rest, at - len(rest))
                        yield Block(batch.get_total_buffer_size(), parse), group, at

    def _parse(self, batch: Any, record: int) -> Parsed:
        def attempt(first: int, end: int) -> list[Column]:
            return [column_of(batch[field.path[0]][first:end], field) for field in self.fields]

        return isolating_errors(attempt, np.arange(record, record + len(batch)))


def _sample(path: str, options: Options, schema: Any, outline: Outline) -> Any:
    """Only nested columns need one: statistics count an empty list as a null, and know no shapes."""
    blank = {column.name: pa.nulls(0, column.type) for column in schema}
    if not any(outline.rows) or not any(plain(array).type.num_fields for array in blank.values()):
        return blank
    with _named(path), _source_of(path, options)[0] as source:
        group = next(at for at, rows in enumerate(outline.rows) if rows)
        return next(_batches(_opened(source), group, schema.names))


def outlined_parquet(files: FileSet, choices: Choices) -> Parquet:
    first, options = files.paths[0], files.storage_options
    with _named(first), _source_of(first, options)[0] as source:
        whole = _opened(source).schema_arrow
    names = choices.among(whole.names, first)
    if not names or any(whole.names.count(name) > 1 for name in names):
        raise DataError(f"{first} needs columns with names of their own, but has {whole.names}")
    schema = pa.schema([whole.field(name) for name in names])
    paths = list(dict.fromkeys(files.paths))
    outlines = dict(
        zip(paths, in_parallel(partial(_outline, options=options, schema=schema), paths))
    )
    sampled = next((path for path in paths if any(outlines[path].rows)), first)
    sample = _sample(sampled, options, schema, outlines[sampled])
    nullable = set().union(*(outline.nullable for outline in outlines.values()))
    return Parquet(
        fields.fields_of({n: sample[n] for n in names}, choices, nullable), names, outlines
    )
