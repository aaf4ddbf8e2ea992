"""JSON Lines files, parsed by PyArrow a block at a time, and by Python where that gives up."""

import json
import re
from collections.abc import Collection, Generator, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.json

from ..._base.errors import DataError, locate
from ..._runtime.core import scanning
from ..._runtime.iterators.records import line_framing
from ..fs.encodings import NOT_UTF8
from ..fs.listing import FileSet
from ..fs.opening import Access, Opener, Part, whole
from ..fs.streams import Stream
from . import fields
from .arrays import Field, is_list, may_be_rounded, plain
from .bad_rows import Numbers, Parsed, without_bad_rows
from .columns import UsualSizes, columns_of
from .fields import Choices
from .indexing import RecordFormat
from .json_lines import as_lines
from .json_types import Coercer, late_fields, members_of, type_of
from .record_files import RecordFiles
from .text_blocks import Block, Dialect, Records, block_bytes, blocks_of

_HEAD_BYTES = 64 << 10
_FEWEST_ROWS = 100
_LONG_INTEGER = re.compile(rb"[-:,\[\s]\d{16,}+(?![.eE])")
_STRING = re.compile(rb'"(?:[^"\\]|\\.)*+"?', re.S)
_STEPS = np.zeros(256, np.int8)
_STEPS[list(b"[{")], _STEPS[list(b"]}")] = 1, -1


def _is_too_deep(line: bytes, deepest: int) -> bool:
    if line.count(b"[") + line.count(b"{") <= deepest:
        return False
    steps = _STEPS[np.frombuffer(_STRING.sub(b"", line), np.uint8)]
    return bool(steps[steps != 0].cumsum(dtype=np.int32).max(initial=0) > deepest)


def _object_in(line: bytes, deepest: int) -> dict[str, Any]:
    if not scanning.is_utf8(line):
        raise DataError(NOT_UTF8)
    if _is_too_deep(line, deepest):
        raise DataError(f"the JSON is nested deeper than max_depth={deepest}")
    try:
        value = json.loads(line.decode())
    except ValueError as error:
        where = (
            f"{error.msg} at column {error.pos + 1}"
            if isinstance(error, json.JSONDecodeError)
            else error
        )
        raise DataError(f"the line is not JSON: {where}") from None
    if type(value) is not dict:
        raise DataError(f"the line holds a JSON {type(value).__name__}, and not an object")
    return value


def _most_rows(size: int, columns: int) -> int:
    """Returns how many complete rows fit in `size` bytes. Absent fields take memory too."""
    return max(1, size // (len('"":0,') * columns))


def _blocks(
    stream: Stream, offset: int, line: int, longest: int, columns: int
) -> Iterator[tuple[Records, int, int]]:
    dialect = Dialect(scanning.newline_of(stream.peek(_HEAD_BYTES)))
    stream.skip(offset)
    most = _most_rows(block_bytes(columns), columns)
    for records, end, after in blocks_of(stream, dialect, offset, line, longest, columns):
        while len(records.lines) > most:
            first, records = records.where(slice(most)), records.where(slice(most, None))
            yield first.where(~first.is_blank), offset + int(first.ends[-1]), int(records.lines[0])
        yield records.where(~records.is_blank), end, after
        offset = end


def _absent(stream: Stream, names: Collection[str], deepest: int) -> set[str]:
    """Returns the `names` that no object has, within a sample of the file."""
    absent, has_objects = set(names), False
    for size in (min(_HEAD_BYTES, fields.SAMPLE_BYTES), fields.SAMPLE_BYTES):
        for line in re.finditer(rb"[^\r\n]+", stream.peek(size)):
            if not absent:
                return absent
            with suppress(DataError):
                absent.difference_update(_object_in(line[0], deepest))
                has_objects = True
    return absent if has_objects else set()


def _has_large_floats(array: Any) -> bool:
    if is_list(array.type):
        return _has_large_floats(array.flatten())
    if pa.types.is_struct(array.type):
        return any(map(_has_large_floats, array.flatten()))
    return may_be_rounded(array)


def _table_of(rows: Sequence[dict[str, Any]], schema: Any) -> Any:
    return pa.Table.from_struct_array(pa.array(rows, pa.struct(schema)))


class Jsonl(NamedTuple):
    fields: list[Field]
    usual_sizes: UsualSizes
    schema: Any
    #: The schema under which Arrow rejects unknown fields, or None to ignore them.
    closed_schema: Any
    #: Converts the lines that Arrow rejects.
    coercer: Coercer
    #: The columns that the user named and gave no default.
    required: Collection[str]
    longest: int
    deepest: int

    @property
    def settings(self) -> object:
        return self.fields

    def problem_at_start(self, stream: Stream) -> str | None:
        if not (absent := _absent(stream, self.required, self.deepest)):
            return None
        return (
            f"the file's first rows have no field {min(absent)!r}; "
            f"if it may be missing, give it a value in defaults="
        )

    def parse_lines(self, text: bytes, ends: Numbers) -> Parsed:
        """Parses lines from anywhere in the files, none of them blank. They count from 0."""
        flags = np.zeros(len(ends), bool)
        starts, lines = np.append(0, ends[:-1]), np.arange(len(ends))
        return self._parse(Records(text, starts, ends, lines, flags, flags))

    def random_access(self, names: FileSet, access: Access) -> RecordFiles:
        framing = partial(line_framing, self.longest, False, False)
        settings = ["read_jsonl", self.longest, sorted(self.required)]
        return RecordFiles(
            names, RecordFormat(access, framing, settings, None, self.problem_at_start)
        )

    def cut(
        self, opener: Opener, part: Part, offset: int | None, line: int
    ) -> Iterator[tuple[Block, int, int]]:
        with opener.open(part) as opened:
            stream = as_lines(opened)
            if offset is None and (problem := self.problem_at_start(stream)):
                raise DataError(problem)
            for records, end, after in _blocks(
                stream, offset or 0, line, self.longest, len(self.fields)
            ):
                yield Block(len(records.text), partial(self._parse, records)), end, after

    def _read_by_arrow(self, records: Records) -> Any:
        """Parses with Arrow. Returns None unless every line is one object that fits the schema."""
        text, starts = records.joined(), np.frombuffer(records.text, np.uint8)[records.starts]
        if not text or not scanning.is_utf8(text) or (starts != ord("{")).any():
            return None
        fills_nan = any(f.dtype.kind == "f" and f.default is not None for f in self.fields)
        if fills_nan and b"NaN" in text:
            return None
        options = pyarrow.json.ParseOptions(self.schema, unexpected_field_behavior="ignore")
        if self.closed_schema is not None:
            options = pyarrow.json.ParseOptions(
                self.closed_schema, unexpected_field_behavior="error"
            )
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            table = pyarrow.json.read_json(
                pa.BufferReader(text),
                pyarrow.json.ReadOptions(use_threads=False, block_size=len(text) + 1),
                options,
            )
            wanted = map(plain, table.columns[: len(self.schema)])
            may_be_inexact = any(map(_has_large_floats, wanted)) and _LONG_INTEGER.search(text)
            if len(table) == len(starts) and not may_be_inexact:
                return table
        return None

    def _parse(self, records: Records) -> Parsed:
        lines, problems = records.lines, dict[int, str]()
        if (table := self._read_by_arrow(records)) is None:
            rows = []
            for number, line in zip(lines.tolist(), records.each()):
                try:
                    rows.append(self.coercer.coerce(_object_in(line, self.deepest)))
                except DataError as problem:
                    problems[number] = str(problem)
            table = _table_of(rows, self.schema)
            lines = lines[~np.isin(lines, list(problems))]
        return without_bad_rows(
            partial(columns_of, table, self.fields, self.usual_sizes), lines, problems
        )


def _objects_in(
    opener: Opener, path: str, longest: int, deepest: int
) -> Generator[tuple[Any, int], None, None]:
    """Yields each line's object or error, with the line's size."""
    with opener.open(whole(path)) as stream:
        for records, _, _ in _blocks(as_lines(stream), 0, 0, longest, 1):
            for number, line in zip(records.lines.tolist(), records.each()):
                try:
                    yield _object_in(line, deepest), len(line)
                except DataError as problem:
                    yield DataError(f"in line {number + 1}, {problem}"), len(line)


def _check_related(by_file: Mapping[str, Sequence[Any]]) -> None:
    """Raises if a file shares no field with the others, as with metadata beside the data."""
    known: set[str] = set()
    for path, values in by_file.items():
        own = {key for value in values if type(value) is dict for key in value}
        if known and own and known.isdisjoint(own):
            raise DataError(
                f"{path} has none of the fields of {next(iter(by_file))}; name the files with a "
                f"pattern such as '*.jsonl', or give columns= and defaults="
            )
        known |= own


def _sample(
    opener: Opener, paths: Sequence[str], longest: int, deepest: int
) -> dict[str, list[Any]]:
    """Each file's first objects, and the problems among them."""
    by_file: dict[str, list[Any]] = {}
    size = 0
    for number, path in enumerate(paths):
        if any(by_file.values()) and fields.is_sample_full(size, number):
            break
        found = by_file.setdefault(path, [])
        try:
            with closing(_objects_in(opener, path, longest, deepest)) as lines:
                for value, length in lines:
                    found.append(value)
                    if (size := size + length) >= fields.SAMPLE_BYTES:
                        break
        except DataError as problem:
            found.append(problem)
    return {path: found for path, found in by_file.items() if found}


def _objects_among(found: Sequence[Any], path: str) -> list[Any]:
    """Returns the sample's objects. Bad lines raise during iteration, unless most are bad."""
    objects = [value for value in found if type(value) is dict]
    if 2 * len(objects) < len(found) or not any(objects):
        reason = next((value for value in found if type(value) is not dict), "it has no fields")
        error = DataError(
            f"the file must hold JSON objects, on lines or in one array, but {reason}"
        )
        raise locate(error, "read_jsonl", path)
    return objects


def sampled_jsonl(
    opener: Opener, paths: Sequence[str], choices: Choices, longest: int, deepest: int
) -> Jsonl:
    by_file = _sample(opener, paths, longest, deepest)
    objects = _objects_among([value for found in by_file.values() for value in found], paths[0])
    if choices.columns is None:
        _check_related(by_file)
    members = members_of(objects, "", late_fields(choices))
    names = choices.among(list(members), paths[0])
    schema = pa.schema({name: type_of(members[name], name, choices) for name in names})
    coercer, rows = Coercer(pa.struct(schema), "", choices), []
    for one in objects[: max(_FEWEST_ROWS, _most_rows(fields.SAMPLE_BYTES, coercer.leaf_count))]:
        with suppress(DataError):
            rows.append(coercer.coerce(one))
    sample = dict(zip(names, _table_of(rows, schema).columns))
    found = fields.fields_of(sample, choices)
    # Arrow cannot both ignore other columns and notice a new field inside a wanted one.
    closed = None
    if choices.columns is None or any(len(field.path) > 1 for field in found):
        others = {n: type_of(v, n, choices) for n, v in members.items() if n not in sample}
        closed = pa.schema([*schema, *others.items()])
    sizes, required = fields.usual_sizes(sample, found), choices.required(found)
    return Jsonl(found, sizes, schema, closed, coercer, required, longest, deepest)
