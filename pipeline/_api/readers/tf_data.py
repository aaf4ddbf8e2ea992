"""tf.data's readers, which take a dataset of names as well as paths."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..._base import checks
from ..._base.optional import require
from ..._compiler.frontend.state import traceable
from ..._compiler.frontend.tracer import Tracer, shape_of
from ..._io.fs import listing
from ..._io.fs.encodings import checked_encoding
from ..._io.fs.opening import Access
from ..._ops.seeding import is_inside_pipeline
from ..._plan.logical.files import Files
from ..._plan.logical.node import Node
from ..._plan.logical.readers import Records, Rows
from ..._runtime.core import leaves
from ..._runtime.iterators.records import fixed_length_framing, line_framing, tfrecord_framing
from ..._types.spec import Spec, TensorSpec, as_dtype, tuple_of
from .. import sources
from ..dataset import Dataset, _dataset
from .common import (
    MAX_LINE_BYTES,
    MAX_RECORD_BYTES,
    check_shareable,
    divided_by_file,
    in_turn,
    interleaved,
    one_character,
)


def _options(filenames: Any, storage_options: Any) -> dict[str, Any] | None:
    """Names from `list_files` are read with the options that listed them."""
    if storage_options is None and isinstance(filenames, Dataset):
        sources = (node for node in filenames._traced_node.walk() if isinstance(node, Files))
        storage_options = next((node.files.storage_options for node in sources), None)
    return checks.storage_options(storage_options)


def _check_buffering(compression_type: Any, buffer_size: Any) -> None:
    kind = compression_type.upper() if isinstance(compression_type, str) else compression_type
    checks.choice("compression_type", kind, [None, "", "GZIP", "ZLIB", "ZSTD", "AUTO"])
    checks.optional_integer("buffer_size", buffer_size, at_least=0)


def _several_at_once(
    read: Callable[[Node], Node], num_parallel_reads: Any, reader: type, **settings: Any
) -> Callable[[Node], Node]:
    """`read`, or one that interleaves `reader(path, **settings)`.

    Caches store a digest of the settings, in their order, and of the names of `reader`'s methods.
    """
    cycle = checks.parallelism("num_parallel_reads", num_parallel_reads)
    given = {name: value for name, value in settings.items() if value is not None}
    return read if cycle is None else partial(interleaved, read, partial(reader, **given), cycle)


def _reading(
    read: Callable[[Node], Node], filenames: Any, options: Any, shard: Any, name: str | None
) -> Node:
    """`read` of this rank's share of `filenames`, whichever form those have."""
    if isinstance(filenames, Tracer):
        is_one = not shape_of(filenames)
        filenames = _dataset(sources.slices("filenames", filenames, one_element=is_one))
    if isinstance(filenames, Dataset):
        index, count = checks.shard(shard)
        if count > 1 and (known := filenames.cardinality()) >= 0:
            check_shareable(known, index, count)
        node = read((filenames.shard(count, index) if count > 1 else filenames)._traced_node)
    else:
        paths = checks.paths("filenames", filenames)
        # Inside `interleave` a missing file is that row's error, traced or not.
        find = listing.FileSet if is_inside_pipeline() else listing.matching
        node = divided_by_file(read, find(paths, options), shard)._traced_node
    return _dataset(node, name)._traced_node


@traceable
class TFRecordDataset(Dataset):
    """The records of TFRecord files, as `bytes`, with their checksums verified.

    A damaged record raises `DataError`, and the rest of its file is skipped.

    - `filenames` is a path, URL or pattern, a list of them, or a dataset of names. A pattern is a
      glob, or numbered as in `train-{000..127}`.
    - `compression_type` and `buffer_size` are only checked. Gzip, zlib, zstd, bzip2 and xz are
      recognised from the content.
    - `num_parallel_reads` takes a record in turn from that many files, or 16 for `AUTOTUNE`.
      Without it, each file is read to its end.
    - `name` labels the stage in errors, plans and profiles.
    - `max_record_bytes` limits a record. A larger one counts as damaged.
    - `shard=(index, count)` reads every `count`-th file.
    - `storage_options` go to fsspec, for URLs. Names from `list_files` bring their own.

    >>> records = pipeline.TFRecordDataset("photos.tfrecord")
    >>> len(records), type(records[0])
    (60, <class 'bytes'>)
    """

    __module__ = "pipeline"

    def __init__(
        self,
        filenames: Any,
        compression_type: str | None = None,
        buffer_size: int | None = None,
        num_parallel_reads: int | None = None,
        name: str | None = None,
        *,
        max_record_bytes: int = MAX_RECORD_BYTES,
        shard: tuple[int, int] | None = None,
        storage_options: Mapping[str, Any] | None = None,
    ) -> None:
        _check_buffering(compression_type, buffer_size)
        longest = checks.limit("max_record_bytes", max_record_bytes)
        options = _options(filenames, storage_options)
        read = partial(Records, "TFRecordDataset", Access(options), tfrecord_framing, (), longest)
        reads = _several_at_once(
            read, num_parallel_reads, TFRecordDataset,
            max_record_bytes=longest, storage_options=options,
        )  # fmt: skip
        self._traced_node = _reading(reads, filenames, options, shard, name)


@traceable
class TextLineDataset(Dataset):
    """The lines of text files, as UTF-8 `bytes` without their ends, which are LF, CRLF or CR.

    - `encoding` is as in `read_csv`, or `"bytes"` to pass lines on as they are.
    - `max_line_bytes` limits a line. A longer one is an error, and the rest of its file is skipped.

    The other arguments are as in `TFRecordDataset`.

    >>> print(*pipeline.TextLineDataset("reviews.txt").take(2))
    b'a dull film' b'a poor one'
    """

    __module__ = "pipeline"

    def __init__(
        self,
        filenames: Any,
        compression_type: str | None = None,
        buffer_size: int | None = None,
        num_parallel_reads: int | None = None,
        name: str | None = None,
        *,
        encoding: str | None = None,
        max_line_bytes: int = MAX_LINE_BYTES,
        shard: tuple[int, int] | None = None,
        storage_options: Mapping[str, Any] | None = None,
    ) -> None:
        _check_buffering(compression_type, buffer_size)
        longest = checks.limit("max_line_bytes", max_line_bytes)
        options, is_text = _options(filenames, storage_options), encoding != "bytes"
        codec = checked_encoding(encoding) if is_text else None
        settings = (is_text, codec not in (None, "utf-8"))
        access = Access(options, is_text, codec)
        read = partial(Records, "TextLineDataset", access, line_framing, settings, longest)
        reads = _several_at_once(
            read, num_parallel_reads, TextLineDataset,
            encoding=encoding, max_line_bytes=longest, storage_options=options,
        )  # fmt: skip
        self._traced_node = _reading(reads, filenames, options, shard, name)


@traceable
class FixedLengthRecordDataset(Dataset):
    """Each run of `record_bytes` between a file's header and its footer, as `bytes`.

    - `header_bytes` and `footer_bytes` are passed over in each file. Bytes that are left over
      between them raise `DataError`.
    - `compression_type=""` says that the files are not compressed, for data that may start as an
      archive does. Otherwise compression is recognised from the content.

    The other arguments are as in `TFRecordDataset`.

    >>> print(*pipeline.FixedLengthRecordDataset("reviews.txt", 4, footer_bytes=3).take(3))
    b'a du' b'll f' b'ilm\\n'
    """

    __module__ = "pipeline"

    def __init__(
        self,
        filenames: Any,
        record_bytes: int,
        header_bytes: int | None = None,
        footer_bytes: int | None = None,
        buffer_size: int | None = None,
        compression_type: str | None = None,
        num_parallel_reads: int | None = None,
        name: str | None = None,
        *,
        shard: tuple[int, int] | None = None,
        storage_options: Mapping[str, Any] | None = None,
    ) -> None:
        _check_buffering(compression_type, buffer_size)
        size = checks.integer("record_bytes", record_bytes, at_least=1, at_most=2**46)
        header = checks.limit("header_bytes", header_bytes or 0)
        footer = checks.limit("footer_bytes", footer_bytes or 0)
        options = _options(filenames, storage_options)
        kind = f"FixedLengthRecordDataset({size}, {header}, {footer})"
        settings = (header, footer, compression_type == "")
        read = partial(Records, kind, Access(options), fixed_length_framing, settings, size)
        reads = _several_at_once(
            read, num_parallel_reads, FixedLengthRecordDataset,
            record_bytes=size, compression_type=compression_type,
            header_bytes=header, footer_bytes=footer, storage_options=options,
        )  # fmt: skip
        self._traced_node = _reading(reads, filenames, options, shard, name)


def _dtype_and_default(given: Any) -> tuple[Any, Any]:
    """A dtype or an empty array is for a column that must have a value."""
    if isinstance(given, type | np.dtype):
        return as_dtype(given), None
    array = leaves.as_array(list(given) if isinstance(given, tuple) else given)
    if array is None or array.size > 1:
        raise TypeError(f"each of record_defaults must be a dtype or one value, got {given!r}")
    return array.dtype, array.ravel()[0] if array.size else None


def _positions(name: str, given: Any) -> list[int]:
    positions = checks.integers(name, () if given is None else given, at_least=0)
    if positions != sorted(set(positions)):
        raise ValueError(f"{name} must ascend, got {given!r}")
    return positions


@traceable
class CsvDataset(Dataset):
    """A tuple for each row of CSV files, with no guessing. `read_csv` gives dicts, and guesses.

    It needs PyArrow. A row that cannot be read raises `DataError`, and the next is still read.

    - `record_defaults` has an entry for each column that is read: the value of an empty cell,
      which also gives the dtype; or a dtype, if a value is required.
    - `header` passes over each file's first row.
    - `field_delim` is one character.
    - `use_quote_delim=False` makes double quotes plain text.
    - `na_value` is a cell that counts as empty.
    - `select_cols` are the ascending positions of the columns to read, and `exclude_cols` of those
      to leave out. Give at most one of them.
    - `encoding` and `max_line_bytes` are as in `read_csv`.

    The other arguments are as in `TFRecordDataset`.

    >>> pipeline.CsvDataset("sales.csv", ["", 0, 0.0], header=True).preview(2)
    Oslo  1  2.5
    Lima  1  4
    """

    __module__ = "pipeline"

    def __init__(
        self,
        filenames: Any,
        record_defaults: Sequence[Any],
        compression_type: str | None = None,
        buffer_size: int | None = None,
        header: bool = False,
        field_delim: str = ",",
        use_quote_delim: bool = True,
        na_value: str = "",
        select_cols: Sequence[int] | None = None,
        exclude_cols: Sequence[int] | None = None,
        *,
        encoding: str | None = None,
        max_line_bytes: int = MAX_LINE_BYTES,
        num_parallel_reads: int | None = None,
        shard: tuple[int, int] | None = None,
        storage_options: Mapping[str, Any] | None = None,
    ) -> None:
        require("pyarrow", "CsvDataset")
        from ..._io.formats.csv_columns import declared_csv
        from ..._io.formats.csv_header import Settings

        _check_buffering(compression_type, buffer_size)
        if not isinstance(record_defaults, list | tuple) or not record_defaults:
            raise TypeError(f"record_defaults must be a list, got {record_defaults!r}")
        if select_cols is not None and exclude_cols is not None:
            raise ValueError("give select_cols or exclude_cols, and not both")
        if not isinstance(na_value, str):
            raise TypeError(f"na_value must be a str, got {na_value!r}")
        access = Access(_options(filenames, storage_options), True, checked_encoding(encoding))
        settings = Settings(
            one_character("field_delim", field_delim),
            '"' * checks.flag("use_quote_delim", use_quote_delim),
            checks.flag("header", header),
            None,
            0,
            access.encoding,
            checks.limit("max_line_bytes", max_line_bytes),
            is_literal=True,
        )
        columns = list(map(_dtype_and_default, record_defaults))
        chosen = _positions("select_cols", select_cols), _positions("exclude_cols", exclude_cols)
        table = declared_csv(columns, settings, na_value, *chosen)
        spec = Spec(tuple_of(len(columns)), tuple(TensorSpec((), dtype) for dtype, _ in columns))
        read = in_turn(partial(Rows, "CsvDataset", spec, access, table), num_parallel_reads)
        self._traced_node = _reading(read, filenames, access.storage_options, shard, None)
