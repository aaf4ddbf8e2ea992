"""The offsets of one file's records, and their stored form, which docs/formats.md describes."""

import json
import struct
import zlib
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._runtime.iterators.record_ends import RecordEnds
from ..._runtime.iterators.records import Framing
from ..fs.streams import Stream

_MAGIC, _VERSION = b"PIPEINDX", 1
#: The magic, the version, the CRC-32 of all that follows, and the size of the notes.
_HEADER = struct.Struct("<8sIII")


class RecordIndex(NamedTuple):
    records: int
    #: Each record's start, and the last one's end. With None, they are `stride` apart from `start`.
    offsets: NDArray[Any] | None
    #: For each blank line that is left out, the number of the record after it.
    gaps: NDArray[np.int64] = np.zeros(0, np.int64)
    newline: str = "\0"
    #: The damage that ends the file. It counts as one more row, which raises it.
    problem: str | None = None
    start: int = 0
    stride: int = 0

    @property
    def rows(self) -> int:
        return self.records + (self.problem is not None)

    def offset_of(self, record: int) -> int:
        if self.offsets is None:
            return self.start + self.stride * record
        return int(self.offsets[record])

    def first_from(self, offset: int) -> int:
        """The first record that starts at or after `offset`."""
        if self.offsets is None:
            return min(self.records, max(0, -((self.start - offset) // self.stride)))
        return int(self.offsets[:-1].searchsorted(self.offsets.dtype.type(offset)))

    def checksum(self, previous: int) -> int:
        data = struct.pack("<q", self.records) if self.offsets is None else self.offsets.data
        return zlib.crc32(data, previous)


def _dtype_for(file_size: int) -> str:
    return "<u4" if file_size < 2**32 else "<i8"


def empty(size: int, problem: str) -> RecordIndex:
    return RecordIndex(0, np.zeros(1, _dtype_for(size)), problem=problem)


def scan(
    stream: Stream, framing: Framing, start: int, size: int, skips_blanks: bool
) -> RecordIndex:
    """`stream` is at offset `start` of a file of `size` bytes."""
    dtype, found, end, count = _dtype_for(size), RecordEnds(framing, stream), start, 0
    offsets, gaps = [], [np.zeros(0, np.int64)]
    for ends, is_blank in found:
        bounds = np.append(end, ends + start)
        starts, end = bounds[:-1], int(bounds[-1])
        if skips_blanks and len(blanks := is_blank.nonzero()[0]):
            gaps.append(count + blanks - np.arange(len(blanks)))
            starts = starts[~is_blank]
        offsets.append(starts.astype(dtype))
        count += len(starts)
    offsets.append(np.array([end], dtype))
    return RecordIndex(
        count, np.concatenate(offsets), np.concatenate(gaps), found.newline, found.problem
    )


def encode(index: RecordIndex, identity: Any) -> bytes:
    """`identity` is plain data that tells this version of the file from any other."""
    assert index.offsets is not None
    notes = [identity, index.records, len(index.gaps), index.newline, index.problem]
    text = json.dumps(notes).encode()
    text += b" " * (-(_HEADER.size + len(text)) % 8)
    body = b"".join([text, index.gaps.astype("<i8").data, index.offsets.data])
    return _HEADER.pack(_MAGIC, _VERSION, zlib.crc32(body), len(text)) + body


def decode(data: bytes, identity: Any, file_size: int) -> RecordIndex | None:
    """None if it is damaged, or is of another version of the format or of the file."""
    if len(data) < _HEADER.size:
        return None
    magic, version, checksum, length = _HEADER.unpack_from(data)
    body = memoryview(data)[_HEADER.size :]
    if (magic, version, checksum) != (_MAGIC, _VERSION, zlib.crc32(body)):
        return None
    try:
        stored, records, gap_count, newline, problem = json.loads(bytes(body[:length]))
        gaps = np.frombuffer(body, "<i8", gap_count, length)
        offsets = np.frombuffer(body, _dtype_for(file_size), records + 1, length + gaps.nbytes)
    except ValueError:
        return None
    return RecordIndex(records, offsets, gaps, newline, problem) if stored == identity else None
