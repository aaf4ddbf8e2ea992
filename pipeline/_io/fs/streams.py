"""Sequential byte streams, and their decompression."""

import importlib
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Self

from ..._base.errors import DataError
from ..._base.optional import require
from ..._runtime.core import scanning
from .versions import change_detector

PIECE_BYTES = 1 << 20
#: A decompression step that hits corrupt data returns nothing, so steps are short.
_STEP_BYTES = 128 << 10
_NOTHING = memoryview(b"")


class Stream:
    """A byte stream. After a failure it returns the bytes before it, and then every read raises."""

    closed = False
    #: A table's blocks are this many times smaller than usual, to stay within the budget.
    block_divisor = 1

    def __init__(
        self,
        pieces: Iterator[bytes],
        close: Callable[[], object],
        jump: Callable[[int], int] = lambda size: 0,
    ) -> None:
        """`jump(size)` skips at most `size` bytes without reading them, and returns how many."""
        self._pieces, self._close, self._jump = pieces, close, jump
        self._held = _NOTHING
        self._failure: Exception | None = None

    @classmethod
    def of_file(cls, path: str, piece_bytes: int = PIECE_BYTES) -> "Stream":
        file = open(path, "rb")  # noqa: SIM115
        check_unchanged = change_detector(file.fileno())

        def read() -> bytes:
            piece = file.read(piece_bytes)
            check_unchanged()
            return piece

        def jump(size: int) -> int:
            if not file.seekable():
                return 0
            start = file.tell()
            return file.seek(min(start + size, max(start, file.seek(0, 2)))) - start

        return cls(iter(read, b""), file.close, jump)

    def rewritten(self, rewrite: Callable[[Iterator[bytes]], Iterator[bytes]]) -> "Stream":
        """Returns a stream of `rewrite` applied to this stream's pieces."""
        pieces = iter(partial(self.read, -(-PIECE_BYTES // self.block_divisor)), b"")
        stream = Stream(rewrite(pieces), self.close)
        stream.block_divisor = self.block_divisor
        return stream

    def _take(self, size: int) -> list[memoryview]:
        parts: list[memoryview] = []
        while size:
            if not self._held and self._failure is None:
                try:
                    self._held = memoryview(next(self._pieces))
                    continue
                except StopIteration:
                    break
                except Exception as error:
                    self._failure = error
            if not self._held:
                if parts or self._failure is None:
                    break
                raise self._failure
            parts.append(self._held[:size])
            # An empty slice would keep the whole piece alive.
            self._held, size = self._held[size:] or _NOTHING, size - len(parts[-1])
        return parts

    def read(self, size: int) -> bytes:
        return b"".join(self._take(size))

    def read_exactly(self, size: int) -> bytes:
        data = self.read(size)
        if len(data) < size:
            self.skip(1)  # to raise
        return data

    def read_into(self, memory: memoryview) -> int:
        done = 0
        for part in self._take(len(memory)):
            memory[done : done + len(part)] = part
            done += len(part)
        return done

    def peek(self, size: int) -> bytes:
        if len(self._held) < size:
            self._held = memoryview(self.read(size) + self._held)
        return bytes(self._held[:size])

    def skip(self, size: int) -> None:
        while size:
            size -= 0 if self._held else self._jump(size)
            parts = self._take(min(size, len(self._held) or PIECE_BYTES))
            if size and not parts:
                raise DataError("the file is truncated")
            size -= sum(map(len, parts))

    def close(self) -> None:
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class _Inflater:
    """Gzip or zlib, behind the interface of `bz2`'s and `lzma`'s decompressors."""

    def __init__(self) -> None:
        self._zlib = zlib.decompressobj(zlib.MAX_WBITS + 32)
        self.needs_input, self.eof, self.unused_data = True, False, b""

    def decompress(self, data: bytes, most: int) -> bytes:
        piece = self._zlib.decompress(self._zlib.unconsumed_tail + data, most)
        self.needs_input = len(piece) < most
        self.eof, self.unused_data = self._zlib.eof, self._zlib.unused_data
        return piece


def _members(stream: Stream, start_member: Callable[[], Any]) -> Iterator[bytes]:
    """Decompresses concatenated members, which may be padded with zeros.

    The standard bzip2 and xz readers would treat a corrupt member as the end of the file.
    """
    data = b""
    while data := data or stream.read(_STEP_BYTES):
        if not (data := data.lstrip(b"\0")):
            continue
        member = start_member()
        yield member.decompress(data, _STEP_BYTES)
        while not member.eof:
            if member.needs_input and not (data := stream.read(_STEP_BYTES)):
                raise EOFError("it is truncated")
            yield member.decompress(data if member.needs_input else b"", _STEP_BYTES)
        data = member.unused_data


def _unpacked(stream: Stream, compression: str) -> Iterator[bytes]:
    if compression == "zip":
        raise DataError(
            "the file is a zip archive, or a spreadsheet; unpack or export it first, or name its "
            "members, as in 'zip://*.csv::data.zip'"
        )
    if compression == "zstd":
        arrow = require("pyarrow", "a file compressed with zstd")
        file = arrow.CompressedInputStream(arrow.PythonFile(stream, "r"), "zstd")
        return iter(partial(file.read, _STEP_BYTES), b"")
    if compression == "bzip2":
        return _members(stream, importlib.import_module("bz2").BZ2Decompressor)
    if compression == "xz":
        return _members(stream, importlib.import_module("lzma").LZMADecompressor)
    return _members(stream, _Inflater)


def _reporting_damage(pieces: Iterator[bytes]) -> Iterator[bytes]:
    try:
        yield from pieces
    except Exception as error:
        if isinstance(error, DataError | MemoryError) or getattr(error, "errno", None):
            raise
        raise DataError(f"cannot decompress the file: {error}") from None


def decompressed(stream: Stream, contents: int) -> Stream:
    compression = scanning.compression_of(stream.peek(scanning.SNIFF_BYTES), contents)
    if compression is None:
        return stream
    return Stream(_reporting_damage(_unpacked(stream, compression)), stream.close)
