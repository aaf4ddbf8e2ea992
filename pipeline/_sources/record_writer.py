"""Writes TFRecord files."""

import os
import struct
import tempfile
import zlib
from collections.abc import Mapping
from typing import Any, Self

from .. import _checks
from .._runtime.scanning import masked_crc
from .remote import Remote, is_url

_WINDOW_BITS = {"GZIP": 16 + zlib.MAX_WBITS, "ZLIB": zlib.MAX_WBITS}


class TFRecordWriter:
    """Writes records that TensorFlow reads too. `options` is "GZIP", "ZLIB" or None.

    Use it in a `with` block, or call `close`. A URL is written to a temporary file until then.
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
            self._remote = Remote(self._local, _checks.storage_options(storage_options))
            descriptor, self._local = tempfile.mkstemp(".tfrecord", "pipeline-")
            os.close(descriptor)
        self._file = open(self._local, "wb")  # noqa: SIM115

    def write(self, record: bytes) -> None:
        if not isinstance(record, bytes | bytearray | memoryview | str):
            raise TypeError(f"a record must be bytes, as encode_example gives, got {record!r:.100}")
        if self._file.closed:
            raise ValueError("the writer is closed")
        data = record.encode() if isinstance(record, str) else bytes(record)
        size = struct.pack("<Q", len(data))
        frame = b"".join(
            (size, struct.pack("<I", masked_crc(size)), data, struct.pack("<I", masked_crc(data)))
        )
        self._file.write(self._compressor.compress(frame) if self._compressor else frame)

    def flush(self) -> None:
        if self._compressor:
            self._file.write(self._compressor.flush(zlib.Z_SYNC_FLUSH))
        self._file.flush()

    def _finish(self) -> None:
        if not self._file.closed:
            with self._file:
                self._file.write(self._compressor.flush() if self._compressor else b"")

    def close(self) -> None:
        self._finish()
        if self._remote is not None:
            try:
                self._remote.upload(self._local)
            except Exception as error:
                error.add_note(f"the records are kept in {self._local}")
                raise
            self._remote = None
            os.unlink(self._local)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __del__(self) -> None:
        if hasattr(self, "_file") and not self._file.closed:
            self.close()
