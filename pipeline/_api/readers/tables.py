"""Readers that give a dict for each row."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from ..._base import checks
from ..._base.optional import require
from ..._io.fs.encodings import checked_encoding
from ..._io.fs.listing import FileSet
from ..._io.fs.opening import Access, opener_for_building
from ..._plan.logical.node import Node
from ..._plan.logical.readers import Records, Rows
from ..._runtime.core import leaves
from ..._runtime.iterators.records import tar_framing
from ..._types.spec import Spec, TensorSpec
from ..dataset import Dataset, _dataset
from .common import (
    MAX_LINE_BYTES,
    MAX_RECORD_BYTES,
    divided,
    divided_by_file,
    in_turn,
    listed,
    one_character,
    run_of,
    shuffled,
)

_KEY = "__key__"


def _rows(
    kind: str, table: Any, access: Access, files: FileSet, reads: Any, shuffles: Any, shard: Any
) -> Dataset:
    from ..._io.formats.fields import spec_of

    read = partial(Rows, kind, spec_of(table.fields), access, table)
    return divided_by_file(in_turn(read, reads), files, shard, shuffles)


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
    escape: str | None = None,
    multiline: bool = False,
    skip_lines: int | None = None,
    encoding: str | None = None,
    max_line_bytes: int = MAX_LINE_BYTES,
    num_parallel_reads: int | None = None,
    shuffle_files: bool = False,
    shard: tuple[int, int] | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> Dataset:
    """A dict for each row of CSV files, with `columns` or all of them. It needs PyArrow.

    Text is given as UTF-8 `bytes`. A row that cannot be read raises `DataError`, and the next is
    still read. Compression, the delimiter, a decimal comma and a title above the header are found
    from the content; where that is ambiguous, the error names the argument to give.

    - `files` is a path, URL, pattern or folder, or a list of them. A pattern is a glob, or numbered
      as in `part-{00..15}.csv`. A folder stands for the .csv and .tsv files under it.
    - `dtypes` maps columns to a number's dtype, `bool`, `str` or `"datetime64[unit]"`. The others'
      are decided by the first 4 MiB, from at most 16 files.
    - `defaults` maps columns to what a missing value becomes. Without an entry that is NaN, NaT or
      `b""`. Integers and bools become float64 if one is missing in the sample. One that is
      missing only later is an error.
    - `na_values` are the cells that count as missing, besides empty ones. Among numbers, so do the
      usual words, such as `NA` and `null`.
    - `header` says whether each file has one. With `False`, columns are `column_0` and so on.
    - `names` is for files with no header, and with `header=True` replaces theirs.
    - `delimiter` is one character. Without it, commas, semicolons, tabs and bars are tried.
    - `decimal` is `"."` or `","`.
    - `quote` is the character that encloses a cell. With `None`, quotes are plain text.
    - `escape` is the character before a quote, or before itself, inside a quoted cell. Spark writes
      a backslash. A doubled quote is always understood.
    - `multiline` accepts a quoted cell whose lines each look like a row. Without it such a cell is
      an error, since two stray quotes give the same text. Other cells may always hold line ends.
    - `skip_lines` is how many lines of each file come before its header, or its first row.
    - `encoding` is for files with no byte-order mark. Without it, a line that is not UTF-8 is an
      error.
    - `max_line_bytes` limits a row. A longer one is an error, and the rest of its file is skipped.
    - `num_parallel_reads` reads and decompresses that many files at once, or 16 for `AUTOTUNE`,
      and takes a row from each in turn. Without it, each file is read to its end.
    - `shuffle_files` reorders the files for each epoch.
    - `shard=(index, count)` reads every `count`-th file.
    - `storage_options` go to fsspec, for URLs.

    >>> pipeline.read_csv("sales.csv", ["city", "amount"]).preview(2)
    city  amount
    Oslo  2.5
    Lima  4
    """
    require("pyarrow", "read_csv")
    from ..._io.formats.csv_columns import sampled_csv
    from ..._io.formats.csv_header import Settings
    from ..._io.formats.csv_quoting import Quoting
    from ..._io.formats.fields import Choices

    choices = Choices.checked(columns, dtypes, defaults)
    if any(dtype is list for dtype in (dtypes or {}).values()):
        raise TypeError("CSV has no lists; read the column as str, and parse it in a map")
    has_header = checks.optional_flag("header", header)
    settings = Settings(
        None if delimiter is None else one_character("delimiter", delimiter),
        "" if quote is None else one_character("quote", quote),
        bool(has_header) if names is not None else has_header,
        checks.names("names", names),
        checks.optional_integer("skip_lines", skip_lines, at_least=0),
        checked_encoding(encoding),
        checks.limit("max_line_bytes", max_line_bytes),
    )
    is_escaped = escape not in (None, quote) and quote is not None
    quoting = Quoting(
        one_character("escape", escape) + settings.quote if is_escaped else "",
        checks.flag("multiline", multiline),
    )
    checks.choice("decimal", decimal, [None, ".", ","])
    nulls = checks.names(
        "na_values", [na_values] if isinstance(na_values, str) else na_values or None
    )
    found = listed(files, storage_options, (".csv", ".tsv"))
    access = Access(found.storage_options, True, settings.encoding)
    opener = opener_for_building(access)
    table = sampled_csv(opener, found.paths, settings, choices, decimal, nulls, quoting)
    return _rows("read_csv", table, access, found, num_parallel_reads, shuffle_files, shard)


def read_jsonl(
    files: Any,
    columns: Sequence[str] | None = None,
    *,
    dtypes: Mapping[str, Any] | None = None,
    defaults: Mapping[str, Any] | None = None,
    encoding: str | None = None,
    max_line_bytes: int = MAX_LINE_BYTES,
    max_depth: int = 100,
    num_parallel_reads: int | None = None,
    shuffle_files: bool = False,
    shard: tuple[int, int] | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> Dataset:
    """A dict for each line of JSON Lines files, with `columns` or all fields. It needs PyArrow.

    A file may also hold one array of objects, or objects that are indented over several lines.
    An object becomes a dict, a list an array, and a list of objects a dict of arrays. What no
    array can hold is given as JSON text, and so is an object whose dtype is `str`.

    - `files` may be a folder, which stands for the .json, .jsonl and .ndjson files under it.
    - `dtypes` and `defaults` name a nested field as `"outer.inner"`. A field that the first 4 MiB
      lack is an error, unless it is in both, or is a column that `columns` leaves out. So is a
      file whose first 4 MiB lack one of `columns` that has no default.
    - `max_depth`, at most 200, limits the nesting of the lines that Python parses: those of the
      sample, and of any block that PyArrow refuses.

    The other arguments are as in `read_csv`.

    >>> pipeline.read_jsonl("reviews.jsonl")[0]
    {'text': b'a dull film'}
    """
    require("pyarrow", "read_jsonl")
    from ..._io.formats.fields import Choices
    from ..._io.formats.jsonl import sampled_jsonl

    choices = Choices.checked(columns, dtypes, defaults)
    longest = checks.limit("max_line_bytes", max_line_bytes)
    deepest = checks.integer("max_depth", max_depth, at_least=1, at_most=200)
    found = listed(files, storage_options, (".json", ".jsonl", ".ndjson"))
    access = Access(found.storage_options, True, checked_encoding(encoding))
    table = sampled_jsonl(opener_for_building(access), found.paths, choices, longest, deepest)
    return _rows("read_jsonl", table, access, found, num_parallel_reads, shuffle_files, shard)


def _parquet_rows(table: Any, access: Access, names: Node) -> Rows:
    from ..._io.formats.fields import spec_of

    node = Rows("read_parquet", spec_of(table.fields), access, table, names)
    node.reads_parts = True
    return node


def _parquet_share(
    table: Any, files: FileSet, reads: Any, shuffles: bool, index: int, count: int
) -> Node:
    """A run of row groups, so that few footers are read."""
    groups = [(path, 0, len(table.file_infos[path].rows)) for path in files.paths]
    names, parts = run_of(groups, files, index, count, "row groups")
    access = Access(files.storage_options, ranges_of=table.ranges_of)
    node = in_turn(partial(_parquet_rows, table, access), reads)(shuffled(names, shuffles))
    length = sum(
        table.file_infos[part[0]].rows[at] for part in parts for at in table.groups_of(part)
    )
    if not isinstance(node, Rows):
        return _dataset(node).assert_cardinality(length)._traced_node
    node.length = length
    return node


def read_parquet(
    files: Any,
    columns: Sequence[str] | None = None,
    *,
    dtypes: Mapping[str, Any] | None = None,
    defaults: Mapping[str, Any] | None = None,
    num_parallel_reads: int | None = None,
    shuffle_files: bool = False,
    shard: tuple[int, int] | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> Dataset:
    """A dict for each row of Parquet files, nested as in `read_jsonl`. It needs PyArrow.

    Its length is known. Dtypes come from the files' schemas, and a column that only some files
    have is missing in the others; if `columns` names it, it needs a default. Times are given in
    UTC. Spark's INT96 timestamps are microseconds, or nanoseconds if the first rows have those.

    - `files` may be a folder, which stands for the .parquet, .parq and .pq files under it. Folders
      named as `year=2024` give a column too, if its value varies or `columns` names it.
    - `columns` are the only ones that are read or downloaded.
    - `shard=(index, count)` reads one of `count` runs of row groups.

    The other arguments are as in `read_jsonl`.

    >>> pipeline.read_parquet("sales.parquet", ["day", "amount"], defaults={"amount": 0}).preview()
    day  amount
    1    2.5
    1    4
    2    3.5
    2    0
    """
    require("pyarrow", "read_parquet")
    from ..._io.formats.fields import Choices
    from ..._io.formats.parquet import sampled_parquet

    choices = Choices.checked(columns, dtypes, defaults)
    found = listed(files, storage_options, (".parquet", ".parq", ".pq"))
    shuffles = checks.flag("shuffle_files", shuffle_files)
    table = sampled_parquet(found, choices)
    return divided(partial(_parquet_share, table, found, num_parallel_reads, shuffles), shard)


def _suffix(name: str) -> bytes:
    """As the framing compares it, which lowers only ASCII."""
    return leaves.encode(name).lower()


def read_tar(
    files: Any,
    columns: Sequence[str] | None = None,
    *,
    defaults: Mapping[str, bytes | str] | None = None,
    max_record_bytes: int = MAX_RECORD_BYTES,
    num_parallel_reads: int | None = None,
    shuffle_files: bool = False,
    shard: tuple[int, int] | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> Dataset:
    """A dict for each sample of WebDataset shards: `"__key__"`, and `bytes` for each suffix.

    Neighbouring members whose names agree up to the first dot are one sample. Hidden files and
    names with no dot are passed over. A sample with a link in place of a member is an error.

    - `files` may be a folder, which stands for the .tar files under it, and for .tgz and the like.
    - `columns` are the suffixes to read, which are given in lower case. Without it they are the
      first sample's, and a sample that has another is an error.
    - `defaults` maps the suffixes that a sample may lack to what it then gets. They are read too.
    - `max_record_bytes` limits a member. A larger one is an error that ends its file.

    The other arguments are as in `read_csv`.

    >>> pipeline.read_tar("reviews.tar")[0]
    {'__key__': b'bad/0', 'txt': b'a dull film'}
    """
    from ..._io.formats.tar import first_suffixes

    longest = checks.limit("max_record_bytes", max_record_bytes)
    if not all(isinstance(value, str | bytes) for value in dict(defaults or {}).values()):
        raise TypeError(f"defaults must give bytes for each suffix, got {defaults!r}")
    given = {_suffix(name): leaves.encode(value) for name, value in dict(defaults or {}).items()}
    found = listed(files, storage_options, (".tar", ".tgz", ".tbz2", ".txz", ".tzst"))
    access = Access(found.storage_options)
    named = checks.names("columns", columns) or first_suffixes(
        opener_for_building(access), found.paths
    )
    suffixes = tuple(s for s in dict.fromkeys([*map(_suffix, named), *given]) if s != _KEY.encode())
    keys = [suffix.decode("utf-8", "surrogateescape") for suffix in suffixes]
    spec = Spec.from_signature(dict.fromkeys([_KEY, *keys], TensorSpec((), bytes)))
    settings = (suffixes, tuple(map(given.get, suffixes)), columns is None)
    read = partial(Records, "read_tar", access, tar_framing, settings, longest, element=spec)
    return divided_by_file(in_turn(read, num_parallel_reads), found, shard, shuffle_files)
