"""Opens the files that native code cannot: URLs, other compressions, and other encodings."""

from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import NamedTuple

from ..._runtime.core import scanning
from . import encodings
from .downloads import Download, Downloads, Range
from .remote import Options, is_url
from .streams import PIECE_BYTES, Stream, decompressed
from .versions import change_detector

#: `(path, first, count)`: a range of a file's records or row groups. A count of -1 means all.
Part = tuple[str, int, int]


class Access(NamedTuple):
    """The settings with which a reader opens its files."""

    storage_options: Options = None
    is_text: bool = False
    encoding: str | None = None
    #: For a format that is not read from start to end: the ranges that a part needs.
    ranges_of: Callable[[Part], Sequence[Range]] | None = None


class Opener:
    """Opens one reader's files. URLs are downloaded ahead in the order of the `expect` calls."""

    def __init__(
        self, access: Access, downloads: Downloads, contents: int = scanning.HOLDS_TEXT
    ) -> None:
        self._access, self._downloads, self._contents = access, downloads, contents
        self._expected: deque[tuple[Part, Download]] = deque()
        self.storage_options, self.opened_files = access.storage_options, downloads.opened_files
        downloads.readers.setdefault(id(self), self)

    @property
    def block_divisor(self) -> int:
        """By how much to shrink blocks, since each reader holds a few whatever the budget."""
        return self._downloads.divisor_for(PIECE_BYTES)

    def change_detector(self, part: Part) -> Callable[[], None]:
        """Returns a check for a local file read without a Stream. Downloads have their own."""
        return (lambda: None) if is_url(part[0]) else change_detector(part[0])

    def version_of(self, url: str) -> tuple[int, str]:
        """The size and version that its last download found."""
        return self._downloads.fingerprints[url][:2]

    def expect(self, part: Part) -> None:
        options, ranges_of = self._access.storage_options, self._access.ranges_of
        ranges = ranges_of and ranges_of(part)
        download = Download(self._downloads, id(self), part[0], options, ranges)
        self._expected.append((part, download))

    def open_raw(self, part: Part) -> Stream:
        if not is_url(part[0]):
            return Stream.of_file(part[0], PIECE_BYTES // self.block_divisor)
        while self._expected and self._expected[0][0] != part:  # the reader skipped it
            self._expected.popleft()[1].close()
        if not self._expected:
            self.expect(part)
        download = self._expected.popleft()[1]
        return Stream(download.pieces(), download.close, download.jump)

    def open(self, part: Part) -> Stream:
        with ExitStack() as on_failure:
            stream = decompressed(on_failure.enter_context(self.open_raw(part)), self._contents)
            if self._access.is_text:
                stream = encodings.decoded(stream, self._access.encoding)
            on_failure.pop_all()
        stream.block_divisor = self.block_divisor
        return stream

    def close(self) -> None:
        while self._expected:
            self._expected.pop()[1].close()


def whole(path: str) -> Part:
    return path, 0, -1


def between(parts: Sequence[Part], start: int, end: int) -> list[Part]:
    """Returns the parts that hold records `start` to `end` of the concatenation of `parts`."""
    kept = []
    for path, first, count in parts:
        if max(start, 0) < min(end, count):
            kept.append((path, first + max(start, 0), min(end, count) - max(start, 0)))
        start, end = start - count, end - count
    return kept


def opener_for_building(access: Access) -> Opener:
    """Returns an opener for sampling files. It reads nothing ahead, so it needs no closing."""
    return Opener(access, Downloads(fail_fast=True))
