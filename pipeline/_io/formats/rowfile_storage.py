"""Where the files of caches and saved datasets are kept: on disk, or at a URL."""

import os
from contextlib import closing
from typing import Any

from ..._base.secrets import redacted
from ..._runtime.core.structure import Structure
from ..fs.downloads import MAX_BYTES_AHEAD, Download, Downloads
from ..fs.remote import Options, Remote, Stamp, is_url
from . import rowfile


class Storage:
    """Storage on a local disk."""

    def __init__(self) -> None:
        #: The size and version of each URL that has been opened.
        self.stamps: dict[str, Stamp] = {}

    def has(self, path: str) -> bool:
        return os.path.exists(path)

    def open(self, path: str) -> rowfile.Reader:
        return rowfile.Reader.open(path)

    def unfinished_contents(self, path: str) -> rowfile.Contents | None:
        return rowfile.unfinished_contents(path)

    def writer(
        self, path: str, may_continue: rowfile.MayContinue, structure: Structure | None
    ) -> rowfile.Writer:
        return rowfile.Writer(path, may_continue, structure)


class _RemoteStorage(Storage):
    """Storage at a URL. A file is read from a temporary copy, kept until the URL changes."""

    def __init__(self, options: Options) -> None:
        super().__init__()
        self.options = options
        self._copy: tuple[str, rowfile.Reader] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _RemoteStorage, (self.options,)

    def _stamp(self, url: str) -> Stamp:
        return Remote(url, self.options, fail_fast=True).stamp()

    def has(self, path: str) -> bool:
        try:
            return bool(self._stamp(path))
        except OSError:
            return False

    def keep(self, url: str, stamp: Stamp, copy: rowfile.Reader) -> None:
        self._copy, self.stamps[url] = (url, copy), stamp

    def open(self, path: str) -> rowfile.Reader:
        import tempfile

        stamp = self._stamp(path)
        if self._copy is None or self._copy[0] != path or self.stamps[path] != stamp:
            download = Download(Downloads(MAX_BYTES_AHEAD), self, path, self.options)
            with tempfile.TemporaryFile(prefix="pipeline-") as file, closing(download):
                file.writelines(download.pieces())
                file.flush()
                self.keep(path, stamp, rowfile.Reader(file, redacted(path)))
        assert self._copy is not None
        return self._copy[1]

    def unfinished_contents(self, path: str) -> None:
        return None

    def writer(
        self, path: str, may_continue: rowfile.MayContinue, structure: Structure | None
    ) -> rowfile.Writer:
        return _Uploader(self, path, structure)


class _Uploader(rowfile.Writer):
    """Writes locally and uploads the finished file. Of several writers, the last one wins."""

    def __init__(self, storage: _RemoteStorage, url: str, structure: Structure | None) -> None:
        import tempfile

        self._storage, self._url = storage, url
        self._folder = tempfile.TemporaryDirectory(prefix="pipeline-", ignore_cleanup_errors=True)
        super().__init__(os.path.join(self._folder.name, "rows"), lambda notes: False, structure)

    def commit(self, notes: dict[str, Any]) -> None:
        super().commit(notes)
        remote = Remote(self._url, self._storage.options)
        remote.upload(self.path)
        self._storage.keep(self._url, remote.stamp(), rowfile.Reader.open(self.path))

    def close(self) -> None:
        super().close()
        if self._process == os.getpid():
            self._folder.cleanup()


def storage_for(path: str, options: Options) -> Storage:
    return _RemoteStorage(options) if is_url(path) else Storage()
