"""Keeps downloaded files on the local disk, so that they need not be downloaded again."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import accumulate

from . import user_cache


class Spool:
    """One nameless file, which the system removes however the process ends.

    It holds nothing unless the files fit in half of the free space.
    """

    def __init__(self, sizes: Mapping[str, int]) -> None:
        self._starts = dict(zip(sizes, accumulate(sizes.values(), initial=0)))
        self._written: dict[str, int] = {}
        self._descriptor: int | None = None
        with suppress(OSError):
            os.makedirs(folder := user_cache.folder("downloads"), exist_ok=True)
            if 2 * sum(sizes.values()) < shutil.disk_usage(folder).free:
                with tempfile.TemporaryFile(dir=folder) as file:
                    self._descriptor = os.dup(file.fileno())

    def __del__(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)

    def keeping(self, url: str, pieces: Iterator[bytes]) -> Iterator[bytes]:
        """Passes on the pieces of a whole file, and stores as many as it can."""
        offset = self._written[url] = 0
        for piece in pieces:
            if self._descriptor is not None and self._written[url] == offset:
                with suppress(OSError):
                    start = self._starts[url] + offset
                    self._written[url] += os.pwrite(self._descriptor, piece, start)
            offset += len(piece)
            yield piece

    def has(self, url: str, end: int) -> bool:
        return self._descriptor is not None and self._written.get(url, -1) >= end

    def read(self, url: str, start: int, size: int) -> bytes:
        assert self._descriptor is not None
        return os.pread(self._descriptor, size, self._starts[url] + start)
