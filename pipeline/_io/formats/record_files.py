"""Random access to files of records: TFRecord, text, fixed-length, tar and JSON Lines."""

import os
from collections.abc import Sequence
from functools import partial, reduce
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ..._runtime.core.segments import RecordSegment, Segment
from ..fs import failures
from ..fs.listing import FileSet
from ..fs.opening import Opener, Part
from ..fs.remote import Remote, in_parallel, is_url
from ..fs.spool import Spool
from .indexing import RecordFormat, Version, check_file, index_files
from .record_index import RecordIndex
from .segments import SegmentedData, Segments, local_identity, or_failed, starts_of

#: With more files than this, each is opened for every read, to spare descriptors.
_MOST_KEPT_OPEN = 32
#: Remote data is cut into about this many blocks, within these sizes. They decide shuffled orders.
_BLOCKS, _SMALLEST_BLOCK, _LARGEST_BLOCK = 4096, 64 << 10, 4 << 20
#: Parsing JSON, or loading blocks, takes the GIL once for a chunk of about this size.
_CHUNK_BYTES = 256 << 10


class _Block(NamedTuple):
    """Some rows of a file. A local file is one block."""

    file: int
    path: str
    version: Version
    records: RecordIndex
    first: int
    end: int

    @property
    def part(self) -> Part:
        """Its path, first byte and size."""
        start = self.records.offset_of(self.first)
        return self.path, start, self.records.offset_of(min(self.end, self.records.records)) - start


def _ranges_of(part: Part) -> list[tuple[int, int]]:
    return [(part[1], part[1] + part[2])]


def _row_bounds(index: RecordIndex, block_bytes: int) -> list[int]:
    cuts = range(block_bytes, index.offset_of(index.records), block_bytes)
    return sorted({0, *map(index.first_from, cuts), index.rows})


class _Loader(NamedTuple):
    blocks: list[_Block]
    spool: Spool | None
    keeps_files_open: bool

    def _needs_download(self, block: _Block) -> bool:
        path, start, size = block.part
        return is_url(path) and size > 0 and not (self.spool and self.spool.has(path, start + size))

    def _bytes_of(self, block: _Block, opener: Opener) -> bytes:
        if not self._needs_download(block):
            return self.spool.read(*block.part) if self.spool and block.part[2] else b""
        with opener.open_raw(block.part) as stream:
            data = stream.read_exactly(block.part[2])
        if opener.version_of(block.path) != block.version:
            raise failures.changed(block.path)
        return data

    def _segment(self, block: _Block, opener: Opener) -> Segment:
        segment = RecordSegment(block.records, block.first)
        if is_url(block.path):
            return segment.in_memory(self._bytes_of(block, opener))
        size, modified = block.version[:2]
        return segment.in_file(os.fsencode(block.path), size, modified, self.keeps_files_open)

    def load(self, numbers: Sequence[int], opener: Opener, threads: int) -> list[Segment]:
        blocks = [self.blocks[number] for number in numbers]
        for block in filter(self._needs_download, blocks):
            opener.expect(block.part)
        return [or_failed(block.first, partial(self._segment, block, opener)) for block in blocks]


class RecordFiles(SegmentedData):
    def __init__(self, files: FileSet, form: RecordFormat) -> None:
        self.files, self.form = files, form

    def check(self) -> None:
        if self.files.paths and not is_url(first := self.files.paths[0]):
            check_file(first, self.form)

    def _version_of(self, path: str) -> Version:
        if not is_url(path):
            if not os.path.isfile(path):
                check_file(path, self.form)
            return local_identity(path)
        return tuple(Remote(path, self.files.storage_options, fail_fast=True).stamp())

    def _versions(self) -> dict[str, Version]:
        paths = list(dict.fromkeys(self.files.paths))
        each = in_parallel if any(map(is_url, paths)) else map
        return dict(zip(paths, each(self._version_of, paths)))

    def _find_segments(self, versions: Any) -> Segments:
        remote = {path: version[0] or 0 for path, version in versions.items() if is_url(path)}
        spool = Spool(remote) if remote else None
        indexes = index_files(versions, self.form, spool)
        block_bytes = min(max(sum(remote.values()) // _BLOCKS, _SMALLEST_BLOCK), _LARGEST_BLOCK)
        blocks: list[_Block] = []
        for file, path in enumerate(self.files.paths):
            index = indexes[path]
            bounds = _row_bounds(index, block_bytes) if is_url(path) else sorted({0, index.rows})
            blocks += (
                _Block(file, path, versions[path], index, *rows) for rows in pairwise(bounds)
            )
        starts = starts_of([block.end - block.first for block in blocks])
        row_bytes = sum(block.part[2] for block in blocks) // max(1, int(starts[-1])) + 1
        in_order = map(indexes.__getitem__, self.files.paths)
        return Segments(
            starts,
            np.array([block.file for block in blocks], np.int64),
            np.array([block.part[2] * is_url(block.path) for block in blocks], np.int64),
            _Loader(blocks, spool, len(versions) <= _MOST_KEPT_OPEN).load,
            self.form.access._replace(ranges_of=_ranges_of),
            reduce(lambda previous, index: index.checksum(previous), in_order, 0),
            fewest_rows=_CHUNK_BYTES // row_bytes + 1 if remote or self.form.is_json else 1,
            loaded={} if len(remote) == len(versions) else None,
        )
