"""Writes TFRecord files."""

import os
import struct
import threading
import warnings
import zlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self

from ..._base import checks
from ..._base.secrets import redacted
from ..._runtime.core.finalizing import Finalizing
from ..._runtime.core.scanning import masked_crc
from ..fs.remote import Remote, is_url

_WINDOW_BITS = {"GZIP": 16 + zlib.MAX_WBITS, "ZLIB": zlib.MAX_WBITS}
_BUFFER_BYTES = 1 << 20


def _checked(data: bytes) -> bytes:
    return data + struct.pack("<I", masked_crc(data))


def _temporary_beside(path: str) -> str:
    """Creates a temporary file. It is hidden, so that no pattern for the shards matches it."""
    folder, name = os.path.split(path)
    temporary = os.path.join(folder, f".{name[:50]}.{os.urandom(4).hex()}.partial")
    try:
        if exists := os.path.exists(path):
            os.close(os.open(path, os.O_WRONLY))  # a read-only file is not to be replaced
        open(temporary, "xb").close()
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None
    if exists:
        with suppress(OSError):  # some file systems have no modes
            os.chmod(temporary, os.stat(path).st_mode)
    return temporary


class TFRecordWriter(Finalizing):
    """Writes a TFRecord file, which TensorFlow reads too. Several threads may share a writer.

    Use it in a `with` block, or call `close`. The records are kept in a temporary file until then,
    so `path` stays as it was if the block raises, the writer is dropped or the process dies.

    - `path` is a path or a URL, and is replaced if it exists.
    - `options` is the compression: `"GZIP"`, `"ZLIB"` or `None`.
    - `storage_options` go to fsspec, for a URL.

    >>> with io.TFRecordWriter("two.tfrecord", "GZIP") as writer:
    ...     writer.write(b"one")
    ...     writer.write(b"two")
    >>> print(*pipeline.TFRecordDataset("two.tfrecord"))
    b'one' b'two'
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
        kind = checks.choice(
            "options", kind.upper() if isinstance(kind, str) else kind, [None, "", *_WINDOW_BITS]
        )
        self._compressor = zlib.compressobj(wbits=_WINDOW_BITS[kind]) if kind else None
        self._path, self._remote = checks.path("path", path), None
        if is_url(self._path):
            import tempfile

            self._remote = Remote(self._path, checks.storage_options(storage_options))
            descriptor, self._local = tempfile.mkstemp(".tfrecord", "pipeline-")
            os.close(descriptor)
        elif os.path.exists(self._path) and not os.path.isfile(self._path):  # a pipe or a device
            self._local = self._path
        else:
            self._path = os.path.realpath(self._path)
            self._local = _temporary_beside(self._path)
        self._is_whole = self._is_settled = False
        # Unbuffered, so that a forked child has nothing of the parent's to write as it exits.
        self._file = open(self._local, "wb", buffering=0)  # noqa: SIM115
        self._pending, self._lock, self._process = bytearray(), threading.RLock(), os.getpid()

    def write(self, record: bytes) -> None:
        """Adds one record, such as `encode_example` gives. A `str` is written as UTF-8.

        >>> with io.TFRecordWriter("labels.tfrecord") as writer:
        ...     writer.write(io.encode_example({"label": 3}))
        >>> len(pipeline.TFRecordDataset("labels.tfrecord"))
        1
        """
        if not isinstance(record, bytes | bytearray | memoryview | str):
            raise TypeError(f"a record must be bytes, as encode_example gives, got {record!r:.100}")
        data = record.encode() if isinstance(record, str) else bytes(record)
        self._add(_checked(struct.pack("<Q", len(data))) + _checked(data))

    def _add(self, frame: bytes) -> None:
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
        """Writes the records so far to the temporary file. Only `close` puts them at `path`.

        >>> with io.TFRecordWriter("flushed.tfrecord") as writer:
        ...     writer.write(b"one")
        ...     writer.flush()
        >>> print(*pipeline.TFRecordDataset("flushed.tfrecord"))
        b'one'
        """
        with self._lock:
            self._write_pending(zlib.Z_SYNC_FLUSH)

    def _finish(self) -> None:
        if not self._file.closed:
            with self._file:
                self._write_pending(zlib.Z_FINISH)
            self._is_whole = True

    def _publish(self) -> None:
        if self._remote is not None:
            self._remote.upload(self._local)
            os.unlink(self._local)
        elif self._local != self._path:
            os.replace(self._local, self._path)

    def close(self) -> None:
        """Ends the file, and moves or uploads it to `path`. If an upload fails, call it again.

        >>> writer = io.TFRecordWriter("empty.tfrecord")
        >>> writer.close()
        >>> len(pipeline.TFRecordDataset("empty.tfrecord"))
        0
        """
        with self._lock:
            if self._is_settled:
                return
            try:
                self._finish()
                if not self._is_whole:
                    raise ValueError("some of the records could not be written")
                self._publish()
            except Exception as error:
                error.add_note(f"the records are kept in {self._local}")
                raise
            self._is_settled = True

    def _abandon(self, *, has_failed: bool) -> None:
        """Closes without publishing, since a partial file must not replace a complete one."""
        with self._lock:
            if self._is_settled:
                return
            self._is_settled = True
            with suppress(OSError):  # the first failure is the one to report
                if self._local == self._path and not self._file.closed:
                    self._add(b"\0")  # the pipe's reader finds a record that is cut short
                self._finish()
        if has_failed and self._remote is None:
            if self._local != self._path:
                os.unlink(self._local)
            return
        warnings.warn(
            f"{redacted(self._path)} was not written, since its writer was not closed; "
            f"its records so far are in {self._local}",
            stacklevel=3,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *exception: object) -> None:
        self.close() if kind is None else self._abandon(has_failed=True)

    def _finalize(self) -> None:
        if getattr(self, "_process", None) == os.getpid() and not self._file.closed:
            self._abandon(has_failed=False)
