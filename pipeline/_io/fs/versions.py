"""Tells one version of a file from another."""

import os
import stat
import zlib
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ..._base.errors import DataError

#: The first key that a store provides is used. Cache files record it, so add new keys last.
_VERSION_KEYS = (
    *("ETag", "etag", "generation", "mtime", "LastModified", "Last-Modified"),
    *("blob_id", "xet_hash", "sha", "hex", "CRC", "md5Hash", "Content-MD5", "Digest"),
    *("last_modified", "modificationTime", "modified", "modify", "updated"),
)
#: States keep checksums of these windows, so they never change.
_WINDOWS, _WINDOW_BYTES = 16, 16 << 10
_GZIP_MAGIC, _GZIP_HEADER_BYTES = b"\x1f\x8b", 10


class Stamp(NamedTuple):
    """A file's size and version, as its store reports them."""

    size: int | None
    version: str

    @classmethod
    def of(cls, info: Mapping[str, Any]) -> "Stamp":
        versions = (str(info[key]) for key in _VERSION_KEYS if info.get(key) not in (None, ""))
        # Google's and Azure's clients inflate such a file, so it has another size, and no ranges.
        azure = info.get("content_settings") or {}
        is_inflated = "gzip" in (info.get("contentEncoding"), azure.get("content_encoding"))
        return cls(None if is_inflated else info.get("size"), next(versions, ""))


def _version_in(status: os.stat_result) -> tuple[int, int]:
    return (status.st_size, status.st_mtime_ns) if stat.S_ISREG(status.st_mode) else (0, 0)


def local_version(descriptor: int) -> tuple[int, int]:
    """Returns the size and modification time, as csrc/formats/file_version.h does."""
    return _version_in(os.fstat(descriptor))


def change_detector(file: int | str) -> Callable[[], None]:
    """Returns a check to call after each read, which raises if the file has been modified.

    Deleting or replacing a file does not count, since an open file stays intact.
    """
    opened = os.stat(file)

    def check() -> None:
        try:
            now = os.stat(file)
        except FileNotFoundError:
            return
        if os.path.samestat(now, opened) and _version_in(now) != _version_in(opened):
            raise DataError("the file changed while it was being read")

    return check


def windows_of(size: int) -> list[tuple[int, int]]:
    """Ranges that cover a small file, and are spread evenly over a large one."""
    if size <= _WINDOWS * _WINDOW_BYTES:
        return [(at, min(at + _WINDOW_BYTES, size)) for at in range(0, size, _WINDOW_BYTES)]
    starts = ((size - _WINDOW_BYTES) * step // (_WINDOWS - 1) for step in range(_WINDOWS))
    return [(start, start + _WINDOW_BYTES) for start in starts]


def checksum(data: bytes, start: int = 0) -> int:
    """Returns the CRC of data at offset `start`, skipping a gzip header, which has a timestamp."""
    has_header = not start and data.startswith(_GZIP_MAGIC)
    return zlib.crc32(data[_GZIP_HEADER_BYTES * has_header :])


class Fingerprint(NamedTuple):
    """Identifies a file's contents, even after the file has been copied."""

    size: int
    #: The store's version of the file, such as an ETag, or "".
    version: str
    #: One for each window, or None if that window has not been read.
    checksums: list[int | None]

    @classmethod
    def blank(cls, size: int, version: str) -> "Fingerprint":
        return cls(size, version, [None] * len(windows_of(size)))

    def add(self, start: int, data: bytes) -> None:
        for number, (first, end) in enumerate(windows_of(self.size)):
            if start <= first and end <= start + len(data):
                self.checksums[number] = checksum(data[first - start : end - start], first)

    def matches(self, stamp: Stamp, read: Callable[[int, int], bytes]) -> bool:
        if stamp.size not in (self.size, None):
            return False
        if self.version and self.version == stamp.version:
            return True
        known = [pair for pair in zip(windows_of(self.size), self.checksums) if pair[1] is not None]
        if not known:
            return not (self.size and self.version)
        return all(checksum(read(*window), window[0]) == saved for window, saved in known)
