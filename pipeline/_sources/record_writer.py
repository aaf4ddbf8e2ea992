"""Writes TFRecord files."""

import os
import struct
import threading
import warnings
import zlib
from collections.abc import Mapping
from typing import Any, Self

from .. import _checks
from .._runtime.finalizing import Finalizing
from .._runtime.scanning import masked_crc
from .._secrets import redacted
from .remote import Remote, is_url

_WINDOW_BITS = {"GZIP": 16 + zlib.MAX_WBITS, "ZLIB": zlib.MAX_WBITS}
_BUFFER_BYTES = 1 << 20


def _checked(data: bytes) -> bytes:
    return data + struct.pack("<I", masked_crc(data))


class TFRecordWriter(Finalizing):
    """Writes a TFRecord file, which TensorFlow reads too. Several threads may share a writer.

    Use it in a `with` block, or call `close`.

    - `path` is replaced if it exists. A URL's records are kept in a temporary file until `close`,
      and are not uploaded if the block raises or the writer is dropped.
    - `options` is the compression: `"GZIP"`, `"ZLIB"` or `None`.
    - `storage_options` go to fsspec, for a URL.
    """

    __module__ = "pipeline.io"

    def __init__(
        self,
        path: Any,
        options: str | None = None,
        *,
        storage_options: Mapping[str, Any] | None = None,
    ) -> None:
        kind = getattr(options, "compression_type", options)
        kind = _checks.choice(
            "options", kind.upper() if isinstance(kind, str) else kind, [None, "", *_WINDOW_BITS]
        )
        self._compressor = zlib.compressobj(wbits=_WINDOW_BITS[kind]) if kind else None
        self._local, self._remote = _checks.path("path", path), None
        if is_url(self._local):
            import tempfile

            self._remote = Remote(self._local, _checks.storage_options(storage_options))
            descriptor, self._local = tempfile.mkstemp(".tfrecord", "pipeline-")
            os.close(descriptor)
        # Unbuffered, so that a forked child has nothing of the parent's to write as it exits.
        self._file = open(self._local, "wb", buffering=0)  # noqa: SIM115
        self._pending, self._lock, self._process = bytearray(), threading.RLock(), os.getpid()

    def write(self, record: bytes) -> None:
        """Adds one record, such as `encode_example` gives. A `str` is written as UTF-8."""
        if not isinstance(record, bytes | bytearray | memoryview | str):
            raise TypeError(f"a record must be bytes, as encode_example gives, got {record!r:.100}")
        data = record.encode() if isinstance(record, str) else bytes(record)
        frame = _checked(struct.pack("<Q", len(data))) + _checked(data)
        with self._lock:
            if self._file.closed:
                raise ValueError("the writer is closed")
            self._pending += self._compressor.compress(frame) if self._compressor else frame
            if len(self._pending) >= _BUFFER_BYTES:
                self._write_pending()

    def _write_pending(self, mode: int = zlib.Z_NO_FLUSH) -> None:
        self._pending += self._compressor.flush(mode) if self._compressor else b""
        while self._pending:
            del self._pending[: self._file.write(self._pending)]

    def flush(self) -> None:
        """Writes the records so far to the file. It uploads nothing."""
        with self._lock:
            self._write_pending(zlib.Z_SYNC_FLUSH)

    def _finish(self) -> None:
        with self._lock:
            if not self._file.closed:
                with self._file:
                    self._write_pending(zlib.Z_FINISH)

    def close(self) -> None:
        """Ends the file, and uploads it if it is for a URL. If that fails, call it again."""
        self._finish()
        if self._remote is not None:
            try:
                self._remote.upload(self._local)
            except Exception as error:
                error.add_note(f"the records are kept in {self._local}")
                raise
            self._remote = None
            os.unlink(self._local)

    def _abandon(self) -> None:
        """A part of the records must not replace a whole file, and look like one."""
        self._finish()
        if (remote := self._remote) is not None:
            self._remote = None
            warnings.warn(
                f"{redacted(remote.url)} was not written; its records so far are in {self._local}",
                stacklevel=3,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *exception: object) -> None:
        self.close() if kind is None else self._abandon()

    def _finalize(self) -> None:
        if getattr(self, "_process", None) == os.getpid() and not self._file.closed:
            self._abandon()
