"""Random access to Parquet files, whose row groups are decoded whole."""

import zlib
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ..._base.errors import DataError
from ..._runtime.core.segments import Segment
from ..fs.downloads import Range
from ..fs.opening import Access, Opener, Part
from ..fs.remote import Options, in_parallel, is_url
from .columns import segment_of
from .parquet import Parquet, among
from .parquet_footers import RangeFile, opened, reporting_damage, source_of
from .segments import SegmentedData, Segments, local_identity, or_failed, starts_of

#: Where groups are loaded in turn, a chunk takes the GIL, and starts the downloads that it needs.
_CHUNK_BYTES = 256 << 10


class _Loader:
    def __init__(self, table: Parquet, groups: list[tuple[str, int]], options: Options) -> None:
        self._table, self._groups, self._options = table, groups, options
        self._footers: dict[str, Any] = {}

    def ranges_of(self, part: Part) -> Sequence[Range]:
        """Group -1 is the footer."""
        info = self._table.file_infos[part[0]]
        return [info.footer] if part[1] < 0 else info.ranges[part[1]]

    def _download(self, part: Part, opener: Opener) -> Any:
        """Returns a file that has only this part's bytes, or else the error."""
        try:
            with opener.open_raw(part) as stream:
                held = {a: stream.read_exactly(b - a) for a, b in self.ranges_of(part)}
        except (OSError, DataError) as error:
            return error
        return RangeFile(self._table.file_infos[part[0]].size, partial(among, held))

    def _source(self, part: Part, downloads: dict[Part, Any]) -> Any:
        if isinstance(source := downloads.get(part), Exception):
            raise source
        return source or source_of(part[0], None)[0]

    def _decode(self, path: str, group: int, first: int, downloads: dict[Part, Any]) -> Segment:
        with reporting_damage():
            if (metadata := self._footers.get(path)) is None:
                footer = self._source((path, -1, 1), downloads)
                metadata = self._footers[path] = opened(footer).metadata
            with self._source((path, group, 1), downloads) as source:
                parsed = self._table.read_group(path, source, metadata, group)
        return segment_of(parsed, first)

    def _segment(self, downloads: dict[Part, Any], number: int) -> Segment:
        path, group = self._groups[number]
        first = sum(self._table.file_infos[path].rows[:group])
        return or_failed(first, partial(self._decode, path, group, first, downloads))

    def __call__(self, numbers: Sequence[int], opener: Opener, threads: int) -> list[Segment]:
        remote = [(*self._groups[n], 1) for n in numbers if is_url(self._groups[n][0])]
        footers = {(path, -1, 1): None for path, _, _ in remote if path not in self._footers}
        for part in (parts := [*footers, *remote]):
            opener.expect(part)
        downloads = {part: self._download(part, opener) for part in parts}
        return in_parallel(partial(self._segment, downloads), numbers, threads)


class ParquetGroups(SegmentedData):
    """`parts` are runs of row groups."""

    def __init__(self, table: Parquet, parts: Sequence[Part], options: Options) -> None:
        self._table, self._parts, self._options = table, parts, options

    def _versions(self) -> Any:
        return [local_identity(path) for path, _, _ in self._parts if not is_url(path)]

    def _find_segments(self, versions: Any) -> Segments:
        infos = self._table.file_infos
        found = [
            (file, part[0], group)
            for file, part in enumerate(self._parts)
            for group in self._table.groups_of(part)
            if infos[part[0]].rows[group]
        ]
        starts = starts_of([infos[path].rows[group] for _, path, group in found])
        sizes = np.array([infos[path].sizes[group] for _, path, group in found], np.int64)
        loader = _Loader(self._table, [each[1:] for each in found], self._options)
        return Segments(
            starts,
            np.array([file for file, _, _ in found], np.int64),
            sizes,
            loader,
            Access(self._options, ranges_of=loader.ranges_of),
            zlib.crc32(starts.astype("<i8").data),
            fewest_rows=_CHUNK_BYTES * int(starts[-1]) // max(1, int(sizes.sum())) + 1,
        )
