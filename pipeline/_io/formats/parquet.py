"""Parquet files, decoded by PyArrow a batch of rows at a time."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from ..._base.errors import DataError
from ..fs.downloads import Range
from ..fs.listing import FileSet
from ..fs.opening import Opener, Part
from ..fs.remote import Options, in_parallel, is_url
from . import fields
from .arrays import Field, is_text, plain
from .bad_rows import Parsed, without_bad_rows
from .columns import Column, UsualSizes, columns_of
from .fields import Choices
from .int96 import NANOSECONDS, NanosecondTimes
from .parquet_batches import BatchReader
from .parquet_footers import (
    FileInfo,
    RangeFile,
    naming_damage,
    opened,
    read_file_info,
    reporting_damage,
    source_of,
)
from .text_blocks import Block

CHANGED = "the file has changed since the dataset was built"
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def among(pieces: Mapping[int, bytes], start: int, end: int) -> bytes:
    for first, piece in pieces.items():
        if first <= start and end <= first + len(piece):
            return piece[start - first : end - first]
    raise DataError(CHANGED)


def _conformed(batch: Any, schema: Any, partition: Mapping[str, Any]) -> Any:
    """Casts a batch to `schema`. A missing column comes from the partition, or is null."""
    if batch.schema.equals(schema):
        return batch
    own = set(batch.schema.names)
    arrays = [
        batch[c.name].cast(c.type)
        if c.name in own
        else pa.repeat(pa.scalar(partition.get(c.name), c.type), len(batch))
        for c in schema
    ]
    return type(batch).from_arrays(arrays, schema.names)


class Parquet(NamedTuple):
    """Reads Parquet files in blocks. Offsets, and a part's `first` and `count`, are row groups."""

    fields: list[Field]
    schema: Any
    file_infos: dict[str, FileInfo]
    #: For each file, the values that its folders' names give.
    partitions: dict[str, dict[str, Any]]
    #: The fields whose dtypes the user gave.
    declared: Collection[str]
    usual_sizes: UsualSizes
    #: The paths and numbers of the only row groups to read, or None for all.
    only: Collection[tuple[str, int]] | None = None

    @property
    def settings(self) -> object:
        return self.fields

    def groups_of(self, part: Part) -> list[int]:
        path, first, count = part
        groups = range(first, len(self.file_infos[path].rows) if count < 0 else first + count)
        return [group for group in groups if self.only is None or (path, group) in self.only]

    def ranges_of(self, part: Part) -> list[Range]:
        info = self.file_infos[part[0]]
        return [
            info.footer,
            *(span for at in self.groups_of(part) for span in info.ranges[at]),
        ]

    def _files(self, opener: Opener, part: Part, first: int) -> Iterator[tuple[int, Any, Any]]:
        """Yields `(group, file, source)` for each row group from `first` on."""
        info, groups = self.file_infos[part[0]], self.groups_of(part)
        if not is_url(part[0]):
            with source_of(part[0], None)[0] as source:
                file = opened(source)
                yield from ((group, file, source) for group in groups if group >= first)
            return
        with opener.open_raw(part) as stream:
            held = {info.footer[0]: stream.read_exactly(info.footer[1] - info.footer[0])}
            file = opened(source := RangeFile(info.size, partial(among, held)))
            for group in groups:
                held.clear()
                for start, end in info.ranges[group]:
                    if group < first:
                        stream.skip(end - start)
                    else:
                        held[start] = stream.read_exactly(end - start)
                if group >= first:
                    yield group, file, source

    def cut(
        self, opener: Opener, part: Part, offset: int | None, record: int
    ) -> Iterator[tuple[Block, int, int]]:
        info = self.file_infos[part[0]]
        rows, starts = info.rows, [0, *accumulate(info.rows)]
        names, reader = info.schema.names, None
        check_unchanged = opener.change_detector(part)
        with reporting_damage():
            for group, file, source in self._files(opener, part, offset or 0):
                reader = reader or BatchReader(file, source, names)
                metadata, at = file.metadata, starts[group]
                if (
                    metadata.num_row_groups != len(rows)
                    or metadata.row_group(group).num_rows != rows[group]
                ):
                    raise DataError(CHANGED)
                times = NanosecondTimes()
                if info.has_int96:
                    times = NanosecondTimes.read(source, metadata, group, names)
                for batch, size in reader.batches(group, opener.block_divisor):
                    check_unchanged()
                    at += len(batch)
                    if at > record:
                        rest = batch[max(0, len(batch) - (at - record)) :]
                        rest = _conformed(rest, self.schema, self.partitions[part[0]])
                        own = times.part(at - len(rest) - starts[group], len(rest))
                        parse = partial(self._parse, rest, own, at - len(rest))
                        yield Block(size, parse), group, at
                if at != starts[group + 1]:  # Arrow takes the end of a cut file for the group's
                    raise DataError(CHANGED)

    def read_group(self, path: str, source: Any, metadata: Any, group: int) -> Parsed:
        info, times = self.file_infos[path], NanosecondTimes()
        if metadata.num_row_groups != len(info.rows):
            raise DataError(CHANGED)
        file, names = opened(source, metadata=metadata), info.schema.names
        rows = file.read_row_group(group, names, use_threads=False)
        if len(rows) != info.rows[group]:
            raise DataError(CHANGED)
        if info.has_int96:
            times = NanosecondTimes.read(source, metadata, group, names)
        rows = _conformed(rows, self.schema, self.partitions[path])
        return self._parse(rows, times, sum(info.rows[:group]))

    def _parse(self, batch: Any, times: NanosecondTimes, record: int) -> Parsed:
        def attempt(chosen: Any) -> list[Column]:
            columns = columns_of(batch, self.fields, self.usual_sizes, chosen)
            return times.refined(columns, self.fields, self.declared, chosen)

        return without_bad_rows(attempt, np.arange(record, record + len(batch)))


def _partitions(paths: Sequence[str], wanted: Sequence[str]) -> dict[str, list[Any]]:
    """Returns each file's value for the `key=value` folder names that vary or are wanted."""
    named = [dict(re.findall(r"([^/=]+)=([^/]*)(?=/)", path)) for path in paths]
    found: dict[str, list[Any]] = {}
    for key in dict.fromkeys(key for pairs in named for key in pairs):
        texts = [unquote(pairs.get(key, _NULL_PARTITION)) for pairs in named]
        given = set(texts) - {_NULL_PARTITION}
        read = int if all(re.fullmatch(r"0|-?[1-9]\d{0,17}", text) for text in given) else str
        if len(set(texts)) > 1 or key in wanted:
            found[key] = [read(text) if text in given else None for text in texts]
    return found


def _bare(kind: Any) -> Any:
    """Normalises the storage details of a type, which differ between writers."""
    if pa.types.is_struct(kind):
        return pa.struct({member.name: _bare(member.type) for member in kind})
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return pa.large_list(_bare(kind.value_type))
    if pa.types.is_dictionary(kind):
        return _bare(kind.value_type)
    if pa.types.is_timestamp(kind) and kind.tz:
        return pa.timestamp(kind.unit, "UTC")
    if is_text(getattr(kind, "storage_type", kind)):
        return pa.large_binary()
    return kind


def _merged(*schemas: Any) -> Any:
    """Unifies schemas, normalising them only if needed, since a cast costs time in every epoch."""
    unify = partial(pa.unify_schemas, promote_options="permissive")
    with suppress(pa.ArrowException):
        return unify(schemas)
    return unify([pa.schema(_bare(pa.struct(schema))) for schema in schemas])


def _unified(file_infos: Mapping[str, FileInfo]) -> Any:
    """Returns the schema of all files, which may lack columns or differ in numeric widths."""
    schema = pa.schema([])
    for path, info in file_infos.items():
        try:
            schema = schema if schema.equals(info.schema) else _merged(schema, info.schema)
        except pa.ArrowException as error:
            raise DataError(
                f"{path} differs from the files before it ({error}); see columns="
            ) from None
    return schema


def _typed_names(columns: Iterable[Any]) -> Iterator[str]:
    """Yields the fields outside lists that have a type. An all-null field may have none."""
    for column in columns:
        if pa.types.is_struct(column.type):
            yield from _typed_names(column.flatten())
        elif not pa.types.is_null(column.type):
            yield column.name


def _nullable(file_infos: Iterable[FileInfo], unified: Any) -> set[str]:
    names, found = set(_typed_names(unified)), set[str]()
    for info in file_infos:
        if any(info.rows):
            found |= info.nullable | names.difference(_typed_names(info.schema))
    return found


def _check_present(required: set[str], file_infos: Mapping[str, FileInfo]) -> None:
    for path, info in file_infos.items():
        if any(info.rows) and (absent := required.difference(info.schema.names)):
            raise DataError(
                f"{path} has no column {min(absent)!r}; "
                f"if it may be missing, give it a value in defaults="
            )


def _sample(table: Parquet, options: Options) -> tuple[dict[str, Any], list[str]]:
    """Some rows of each column, and the INT96 fields that have nanoseconds there.

    Only those and nested columns need rows: statistics count an empty list as null, and know no
    shapes.
    """
    blank = {column.name: pa.nulls(0, column.type) for column in table.schema}
    path = next((path for path, info in table.file_infos.items() if any(info.rows)), None)
    is_nested = any(plain(array).type.num_fields for array in blank.values())
    if path is None or not (is_nested or table.file_infos[path].has_int96):
        return blank, []
    info, batches, total = table.file_infos[path], [], 0
    with naming_damage(path), source_of(path, options)[0] as source:
        file, names = opened(source), info.schema.names
        group = next(at for at, rows in enumerate(info.rows) if rows)
        for batch, size in BatchReader(file, source, names).batches(group):
            batches.append(_conformed(batch, table.schema, table.partitions[path]))
            if (total := total + size) >= fields.SAMPLE_BYTES:
                break
        rows, fine = pa.Table.from_batches(batches), []
        if info.has_int96:
            times = NanosecondTimes.read(source, file.metadata, group, names)
            fine = times.part(0, len(rows)).in_nanoseconds(rows)
    return dict(zip(rows.column_names, rows.columns)), fine


def sampled_parquet(files: FileSet, choices: Choices) -> Parquet:
    paths, options = list(dict.fromkeys(files.paths)), files.storage_options
    read = partial(read_file_info, options=options, wanted=choices.columns and set(choices.columns))
    file_infos = dict(zip(paths, in_parallel(read, paths)))
    unified = _unified(file_infos)
    stored = {column.name: column.type for column in unified}
    in_folders = _partitions(paths, choices.columns or ())
    keyed = {key: values for key, values in in_folders.items() if key not in stored}
    kinds = stored | {key: pa.array(values).type for key, values in keyed.items()}
    if not kinds or set(choices.columns or ()) - kinds.keys():
        choices.among(read_file_info(paths[0], options, None).schema.names, paths[0])
        raise DataError(f"{paths[0]} has no columns")
    schema = pa.schema({name: kinds[name] for name in choices.columns or kinds})
    partitions = {
        path: {key: values[at] for key, values in keyed.items()} for at, path in enumerate(paths)
    }
    nullable = _nullable(file_infos.values(), unified)
    nullable |= {key for key, values in keyed.items() if None in values}
    table = Parquet([], schema, file_infos, partitions, set(choices.dtypes), {})
    sample, fine = _sample(table, options)
    choices = choices._replace(dtypes={**dict.fromkeys(fine, NANOSECONDS), **choices.dtypes})
    large = {name for info in file_infos.values() for name in info.large}
    found = fields.fields_of(sample, choices, nullable, large)
    _check_present(set(choices.required(found)) - keyed.keys(), file_infos)
    return table._replace(fields=found, usual_sizes=fields.usual_sizes(sample, found))
