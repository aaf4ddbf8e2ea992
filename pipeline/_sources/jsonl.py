"""JSON Lines files, parsed by PyArrow a block at a time, and by Python where that gives up."""

import json
import re
import warnings
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.json

from .._errors import DataError, locate
from .._runtime import scanning
from . import fields
from .columns import Field, columns_of
from .cutting import Block, Dialect, Records, blocks_of
from .fields import Choices
from .json_types import Fitter, late_fields, members_of, type_of
from .opening import Opener, Part, whole
from .sifting import Parsed, sifted
from .streams import Stream

_STRING = re.compile(rb'"(?:[^"\\]|\\.)*+"?', re.S)
_STEPS = np.zeros(256, np.int8)
_STEPS[list(b"[{")], _STEPS[list(b"]}")] = 1, -1


def _is_too_deep(line: bytes, deepest: int) -> bool:
    if line.count(b"[") + line.count(b"{") <= deepest:
        return False
    steps = _STEPS[np.frombuffer(_STRING.sub(b"", line), np.uint8)]
    return bool(steps[steps != 0].cumsum(dtype=np.int32).max(initial=0) > deepest)


def _object_in(line: bytes, deepest: int) -> dict[str, Any]:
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


def _blocks(
    stream: Stream, offset: int, line: int, longest: int
) -> Iterator[tuple[Records, int, int]]:
    dialect = Dialect(scanning.newline_of(stream.peek(64 << 10)))
    stream.skip(offset)
    for records, end, after in blocks_of(stream, dialect, offset, line, longest):
        yield records.where(~records.is_blank), end, after


class Jsonl(NamedTuple):
    fields: list[Field]
    schema: Any
    #: For the lines that Arrow refuses.
    fitter: Fitter
    wants_all: bool
    longest: int
    deepest: int

    @property
    def settings(self) -> object:
        return self.fields

    def cut(
        self, opener: Opener, part: Part, offset: int | None, line: int
    ) -> Iterator[tuple[Block, int, int]]:
        left_out: set[str] = set()
        with opener.open(part) as stream:
            for records, end, after in _blocks(stream, offset or 0, line, self.longest):
                parse = partial(self._parse, records, opener, part[0], left_out)
                yield Block(len(records.text), parse), end, after

    def _read_by_arrow(self, records: Records, ignores_others: bool) -> Any:
        """None unless each line is one object that fits."""
        text, starts = records.joined(), np.frombuffer(records.text, np.uint8)[records.starts]
        if not text or not scanning.is_utf8(text) or (starts != ord("{")).any():
            return None
        others = "ignore" if ignores_others else "error"
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            table = pyarrow.json.read_json(
                pa.BufferReader(text),
                pyarrow.json.ReadOptions(use_threads=False, block_size=len(text) + 1),
                pyarrow.json.ParseOptions(self.schema, unexpected_field_behavior=others),
            )
            return table if len(table) == len(starts) else None
        return None

    def _parse(self, records: Records, opener: Opener, path: str, left_out: set[str]) -> Parsed:
        lines, problems = records.lines, dict[int, str]()
        if (table := self._read_by_arrow(records, not self.wants_all or bool(left_out))) is None:
            rows, others = [], set[str]()
            for number, line in zip(lines.tolist(), records.each()):
                try:
                    value = _object_in(opener.as_utf8(line, path), self.deepest)
                    rows.append(self.fitter.fit(value, others))
                except DataError as problem:
                    problems[number] = str(problem)
            table = pa.Table.from_pylist(rows, self.schema)
            lines = lines[~np.isin(lines, list(problems))]
            if self.wants_all and others and not left_out:
                left_out.update(others)
                warnings.warn(
                    f"{path} has fields that its first rows lack, such as {sorted(others)!s:.300}. "
                    f"All of those are left out; to read one, name it in dtypes= and defaults=",
                    stacklevel=1,
                )
        return sifted(partial(columns_of, table, self.fields), lines, problems)


def _objects_in(
    opener: Opener, path: str, longest: int, deepest: int
) -> Generator[tuple[Any, int], None, None]:
    """Each line's object or its problem, and its size."""
    with opener.open(whole(path)) as stream:
        for records, _, _ in _blocks(stream, 0, 0, longest):
            for line in records.each():
                try:
                    yield _object_in(opener.as_utf8(line, path), deepest), len(line)
                except DataError as problem:
                    yield problem, len(line)


def _sample(opener: Opener, paths: Sequence[str], longest: int, deepest: int) -> list[Any]:
    """What is wrong in it is left for the pass to raise, unless nothing is right."""
    found: list[Any] = []
    size = 0
    for number, path in enumerate(paths):
        if found and fields.is_sample_full(size, number):
            break
        try:
            with closing(_objects_in(opener, path, longest, deepest)) as lines:
                for value, length in lines:
                    found.append(value)
                    if (size := size + length) >= fields.SAMPLE_BYTES:
                        break
        except DataError as problem:
            found.append(problem)
    objects = [value for value in found if type(value) is dict]
    if 2 * len(objects) < len(found) or not any(objects):
        reason = next((value for value in found if type(value) is not dict), "it has no fields")
        error = DataError(f"each line must be one JSON object, in no array, but {reason}")
        raise locate(error, "read_jsonl", paths[0])
    return objects


def sampled_jsonl(
    opener: Opener, paths: Sequence[str], choices: Choices, longest: int, deepest: int
) -> Jsonl:
    objects = _sample(opener, paths, longest, deepest)
    members = members_of(objects, "", late_fields(choices))
    names = choices.among(list(members), paths[0])
    schema = pa.schema({name: type_of(members[name], name, choices) for name in names})
    fitter, rows = Fitter(pa.struct(schema), ""), []
    for one in objects:
        with suppress(DataError):
            rows.append(fitter.fit(one, set()))
    table = pa.Table.from_pylist(rows, schema)
    found = fields.fields_of(dict(zip(names, table.columns)), choices)
    return Jsonl(found, schema, fitter, choices.columns is None, longest, deepest)
