"""Readers that give a dict for each row."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from .. import _checks
from .._graph.node import Node
from .._graph.reading import Records, Rows
from .._optional import require
from .._runtime import leaves
from .._runtime.records import tar_framing
from .._sources.listing import FileSet
from .._sources.opening import Access, opener_for_building
from .._sources.text import checked_encoding
from .._spec import Spec, TensorSpec
from ..dataset import Dataset
from .common import (
    MAX_LINE_BYTES,
    MAX_RECORD_BYTES,
    divided,
    divided_by_file,
    listed,
    one_character,
    run_of,
    shuffled,
)

_KEY = "__key__"


def _rows(
    kind: str, table: Any, access: Access, files: FileSet, shuffles: Any, shard: Any
) -> Dataset:
    from .._sources.fields import spec_of

    read = partial(Rows, kind, spec_of(table.fields), access, table)
    return divided_by_file(read, files, shard, shuffles)


def read_csv(
    files: Any,
    columns: Sequence[str] | None = None,
    *,
    dtypes: Mapping[str, Any] | None = None,
    defaults: Mapping[str, Any] | None = None,
    na_values: Sequence[str] | None = None,
    header: bool | None = None,
    names: Sequence[str] | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    quote: str | None = '"',
    skip_lines: int | None = None,
    encoding: str | None = None,
    max_line_bytes: int = MAX_LINE_BYTES,
    shuffle_files: bool = False,
    shard: tuple[int, int] | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> Dataset:
    """A dict for each row of CSV files, with `columns` or all of them.

    `files` is a path, URL, pattern or folder, or a list of them. The first 4 MiB decide each
    column's dtype, unless `dtypes` gives it. An empty cell, or one in `na_values`, becomes its
    column's entry in `defaults`, or else NaN or `b""`.

    The delimiter, a decimal comma and a title above the header are found from the content; where
    that is ambiguous, the error names the argument to give. `names` is for files with no header,
    and with `header=True` replaces theirs. `shuffle_files` reorders the files for each epoch.
    """
    require("pyarrow", "read_csv")
    from .._sources.csv_columns import sampled_csv
    from .._sources.csv_header import Settings
    from .._sources.fields import Choices

    choices = Choices.checked(columns, dtypes, defaults)
    has_header = _checks.optional_flag("header", header)
    settings = Settings(
        None if delimiter is None else one_character("delimiter", delimiter),
        "" if quote is None else one_character("quote", quote),
        bool(has_header) if names is not None else has_header,
        _checks.names("names", names),
        _checks.optional_integer("skip_lines", skip_lines, at_least=0),
        checked_encoding(encoding),
        _checks.limit("max_line_bytes", max_line_bytes),
    )
    _checks.choice("decimal", decimal, [None, ".", ","])
    nulls = _checks.names(
        "na_values", [na_values] if isinstance(na_values, str) else na_values or None
    )
    found = listed(files, storage_options, (".csv", ".tsv"))
    access = Access(found.storage_options, True, settings.encoding)
    table = sampled_csv(opener_for_building(access), found.paths, settings, choices, decimal, nulls)
    return _rows("read_csv", table, access, found, shuffle_files, shard)


def read_jsonl(
    files: Any,
    columns: Sequence[str] | None = None,
    *,
    dtypes: Mapping[str, Any] | None = None,
    defaults: Mapping[str, Any] | None = None,
    encoding: str | None = None,
    max_line_bytes: int = MAX_LINE_BYTES,
    max_depth: int = 100,
    shuffle_files: bool = False,
    shard: tuple[int, int] | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> Dataset:
    """A dict for each line of JSON Lines files. The arguments are as in `read_csv`.

    An object becomes a dict, a list an array, and a list of objects a dict of arrays. What no
    array can hold is given as JSON text. In `dtypes` and `defaults`, write "outer.inner".
    """
    require("pyarrow", "read_jsonl")
    from .._sources.fields import Choices
    from .._sources.jsonl import sampled_jsonl

    choices = Choices.checked(columns, dtypes, defaults)
    longest = _checks.limit("max_line_bytes", max_line_bytes)
    deepest = _checks.integer("max_depth", max_depth, at_least=1, at_most=200)
    found = listed(files, storage_options, (".json", ".jsonl", ".ndjson"))
    access = Access(found.storage_options, True, checked_encoding(encoding))
    table = sampled_jsonl(opener_for_building(access), found.paths, choices, longest, deepest)
    return _rows("read_jsonl", table, access, found, shuffle_files, shard)


def _parquet_share(table: Any, files: FileSet, shuffles: bool, index: int, count: int) -> Node:
    """A run of row groups, so that few footers are read."""
    from .._sources.fields import spec_of

    groups = [(path, 0, len(table.outlines[path].rows)) for path in files.paths]
    names, parts = run_of(groups, files, index, count, "row groups")
    access = Access(files.storage_options, ranges_of=table.ranges_of)
    node = Rows("read_parquet", spec_of(table.fields), access, table, shuffled(names, shuffles))
    node.reads_parts = True
    node.length = sum(
        table.outlines[part[0]].rows[at] for part in parts for at in table.groups_of(part)
    )
    return node


def read_parquet(
    files: Any,
    columns: Sequence[str] | None = None,
    *,
    dtypes: Mapping[str, Any] | None = None,
    defaults: Mapping[str, Any] | None = None,
    shuffle_files: bool = False,
    shard: tuple[int, int] | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> Dataset:
    """A dict for each row of Parquet files, nested as in `read_jsonl`. Its length is known.

    Only `columns` are read or downloaded. Folders named as `year=2024` give columns too.
    `shard` divides the row groups.
    """
    require("pyarrow", "read_parquet")
    from .._sources.fields import Choices
    from .._sources.parquet import outlined_parquet

    choices = Choices.checked(columns, dtypes, defaults)
    found = listed(files, storage_options, (".parquet", ".pq"))
    shuffles = _checks.flag("shuffle_files", shuffle_files)
    table = outlined_parquet(found, choices)
    return divided(partial(_parquet_share, table, found, shuffles), shard)


def _suffix(name: str) -> bytes:
    """As the framing compares it, which lowers only ASCII."""
    return leaves.encode(name).lower()


def read_tar(
    files: Any,
    columns: Sequence[str] | None = None,
    *,
    defaults: Mapping[str, bytes | str] | None = None,
    max_record_bytes: int = MAX_RECORD_BYTES,
    shuffle_files: bool = False,
    shard: tuple[int, int] | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> Dataset:
    """A dict for each sample of WebDataset shards: "__key__", and `bytes` for each suffix.

    Neighbouring members whose names agree up to the first dot are one sample. The suffixes, in
    lower case, are `columns` or else the first sample's. One that may be missing needs an entry in
    `defaults`. The other arguments are as in `read_csv`.
    """
    from .._sources.tar import first_suffixes

    longest = _checks.limit("max_record_bytes", max_record_bytes)
    if not all(isinstance(value, str | bytes) for value in dict(defaults or {}).values()):
        raise TypeError(f"defaults must give bytes for each suffix, got {defaults!r}")
    given = {_suffix(name): leaves.encode(value) for name, value in dict(defaults or {}).items()}
    found = listed(files, storage_options, (".tar", ".tgz"))
    access = Access(found.storage_options)
    named = _checks.names("columns", columns) or first_suffixes(
        opener_for_building(access), found.paths
    )
    suffixes = tuple(s for s in dict.fromkeys([*map(_suffix, named), *given]) if s != _KEY.encode())
    keys = [suffix.decode("utf-8", "surrogateescape") for suffix in suffixes]
    spec = Spec.from_signature(dict.fromkeys([_KEY, *keys], TensorSpec((), bytes)))
    settings = (suffixes, tuple(map(given.get, suffixes)), columns is None)
    read = partial(Records, "read_tar", access, tar_framing, settings, longest, element=spec)
    return divided_by_file(read, found, shard, shuffle_files)
