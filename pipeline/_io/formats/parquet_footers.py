"""Opens Parquet files, and keeps what their footers say."""

import io
import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet

from ..._base.errors import DataError, locate
from ..fs.downloads import Range
from ..fs.remote import Options, Remote, is_url
from .arrays import EXACT_IN_FLOAT64

#: Old writers left a page's header out of its column's size, so readers take a little more.
_PADDING_BYTES = 128
_GAP_WORTH_READING = 256 << 10
#: Each column that is being read has a buffer of this size.
_BUFFER_BYTES = 64 << 10
_WIDE_TYPES = ("INT64", "BYTE_ARRAY", "FIXED_LEN_BYTE_ARRAY")
_LIST_LEVELS = re.compile(r"\.(list|bag)\.(element|item|array|array_element)\b")


class RangeFile(io.RawIOBase):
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


@contextmanager
def reporting_damage() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        if getattr(error, "errno", None) or isinstance(error, MemoryError):
            raise
        raise DataError(f"cannot read the Parquet file: {error}") from None


def opened(source: Any, int96_unit: str = "us", **options: Any) -> Any:
    return pyarrow.parquet.ParquetFile(
        source,
        buffer_size=_BUFFER_BYTES,
        pre_buffer=False,
        page_checksum_verification=True,
        coerce_int96_timestamp_unit=int96_unit,
        **options,
    )


def source_of(path: str, options: Options) -> tuple[Any, int]:
    if not is_url(path):
        return pa.OSFile(os.fsencode(path)), os.path.getsize(path)
    remote = Remote(path, options, fail_fast=True)
    if (size := remote.info()["size"]) is None:
        raise DataError("its server does not tell its size, which Parquet needs")
    return RangeFile(size, partial(remote.read, file_size=size)), size


@contextmanager
def naming_damage(path: str) -> Iterator[None]:
    try:
        with reporting_damage():
            yield
    except DataError as error:
        raise locate(error, "read_parquet", path) from None


class FileInfo(NamedTuple):
    size: int
    footer: Range
    #: The schema of the wanted columns that the file has.
    schema: Any
    rows: list[int]  # in each row group
    #: About how many bytes each group's columns take once they are decoded.
    sizes: list[int]
    #: For a URL: where each group keeps those columns.
    ranges: list[list[Range]]
    #: The fields that its statistics show to have nulls.
    nullable: set[str]
    #: The fields that its statistics show to have integers that float64 would round.
    large: set[str]
    has_int96: bool


def chunks_of(group: Any, names: Sequence[str]) -> list[Any]:
    """Returns the column chunks of the named columns. A name may contain dots."""
    wanted, join = set(names), "{}.{}".format
    return [
        chunk
        for chunk in map(group.column, range(group.num_columns))
        if not wanted.isdisjoint(accumulate(chunk.path_in_schema.split("."), join))
    ]


def _is_large(chunk: Any) -> bool:
    statistics = chunk.statistics
    if not statistics.has_min_max or chunk.physical_type not in _WIDE_TYPES:
        return False
    numbers = ("NONE", "INT", "DECIMAL") if chunk.physical_type == "INT64" else ("DECIMAL",)
    if statistics.logical_type.type not in numbers:
        return False
    return bool(max(abs(statistics.min), abs(statistics.max)) > EXACT_IN_FLOAT64)


def _decoded_size(chunk: Any) -> int:
    width = 8 if chunk.physical_type in ("INT64", "INT96", "DOUBLE") else 4
    return max(chunk.total_uncompressed_size, width * chunk.num_values)  # type: ignore[no-any-return]


def _ranges_of(chunks: Sequence[Any], size: int) -> list[Range]:
    merged: list[Range] = []
    starts = (
        min(filter(None, (c.dictionary_page_offset, c.data_page_offset)), default=0) for c in chunks
    )
    for start, length in sorted(zip(starts, (chunk.total_compressed_size for chunk in chunks))):
        end = min(size, start + length + _PADDING_BYTES)
        if merged and start - merged[-1][1] < _GAP_WORTH_READING:
            start, end = merged[-1][0], max(end, merged.pop()[1])
        merged.append((start, end))
    return merged


def read_file_info(path: str, options: Options, wanted: Collection[str] | None) -> FileInfo:
    with naming_damage(path):
        source, size = source_of(path, options)
        with source:
            file = opened(source)
        kept = [column for column in file.schema_arrow if wanted is None or column.name in wanted]
        schema, metadata = pa.schema(kept), file.metadata
        if len(set(schema.names)) < len(kept):
            raise DataError(f"each column needs a name of its own, but they are {schema.names}")
    groups = [metadata.row_group(at) for at in range(metadata.num_row_groups)]
    chunks = [chunks_of(group, schema.names) for group in groups]
    stated = [chunk for listed in chunks for chunk in listed if chunk.is_stats_set]
    return FileInfo(
        size,
        (max(0, size - max(metadata.serialized_size + 8, 64 << 10)), size),
        schema,
        [group.num_rows for group in groups],
        [1 + sum(map(_decoded_size, listed)) for listed in chunks],
        [_ranges_of(listed, size) for listed in chunks] if is_url(path) else [],
        {chunk.path_in_schema for chunk in stated if chunk.statistics.null_count},
        {_LIST_LEVELS.sub("", chunk.path_in_schema) for chunk in stated if _is_large(chunk)},
        any(chunk.physical_type == "INT96" for listed in chunks[:1] for chunk in listed),
    )
