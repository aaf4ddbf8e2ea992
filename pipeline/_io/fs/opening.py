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

#: A path, and the first and the count of what is wanted in it. A count of -1 is all.
Part = tuple[str, int, int]


class Access(NamedTuple):
    """How a reader gets at its files' bytes."""

    storage_options: Options = None
    is_text: bool = False
    encoding: str | None = None
    #: For a format that is not read from start to end: the ranges that a part needs.
    ranges_of: Callable[[Part], Sequence[Range]] | None = None


class Opener:
    """For one reader. It opens URLs in the order in which it was told to expect them."""

    def __init__(
        self, access: Access, downloads: Downloads, contents: int = scanning.HOLDS_TEXT
    ) -> None:
        self._access, self._downloads, self._contents = access, downloads, contents
        self._expected: deque[tuple[Part, Download]] = deque()
        self.storage_options, self.opened_files = access.storage_options, downloads.opened_files
        downloads.readers.setdefault(id(self), self)

    @property
    def block_divisor(self) -> int:
        """Each reader holds a few blocks whatever the budget, so many readers take small ones."""
        return self._downloads.divisor_for(PIECE_BYTES)

    def change_detector(self, part: Part) -> Callable[[], None]:
        """For a local file that is read without a Stream. A download checks itself."""
        return (lambda: None) if is_url(part[0]) else change_detector(part[0])

    def expect(self, part: Part) -> None:
        options, ranges_of = self._access.storage_options, self._access.ranges_of
        ranges = ranges_of and ranges_of(part)
        download = Download(self._downloads, id(self), part[0], options, ranges)
        self._expected.append((part, download))

    def open_raw(self, part: Part) -> Stream:
        if not is_url(part[0]):
            return Stream.of_file(part[0], PIECE_BYTES // self.block_divisor)
        while self._expected and self._expected[0][0] != part:  # it had nothing to be read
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
    """What lies from `start` up to `end`, counting through `parts`."""
    kept = []
    for path, first, count in parts:
        if max(start, 0) < min(end, count):
            kept.append((path, first + max(start, 0), min(end, count) - max(start, 0)))
        start, end = start - count, end - count
    return kept


def opener_for_building(access: Access) -> Opener:
    """It reads no further than it is asked to, and so needs no closing."""
    return Opener(access, Downloads(is_hasty=True))
