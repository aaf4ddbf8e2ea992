"""Requests to remote storage, through fsspec, each with bounded retries."""

import errno
import os
import select
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from .._errors import DataError
from .._optional import require
from .._runtime import scanning

T = TypeVar("T")
Options = Mapping[str, Any] | None

CONNECTIONS = 32
#: The pauses between failures in a row. A pass holds out for a minute; a typo is told in seconds.
PATIENT = (0.05, 0.1, 0.2, 0.5, 1, 2, 4, 8, 16, 30)
HASTY = PATIENT[:5]
_SHORTEST_RANGE = 16 << 10
_VERSION_KEYS = ("ETag", "etag", "generation", "mtime", "LastModified", "Last-Modified")
_LASTING = (
    *(FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError),
    *(ImportError, MemoryError, NotImplementedError, TypeError, ValueError),
)
_loops_before_fork: list[Any] = []


def _leave_parents_connections() -> None:
    """A child shares its parent's epoll, and would take the parent's sockets out of it when it
    collected fsspec's sessions. The parent would then wait on them for ever."""
    for loop in _loops_before_fork:
        with suppress(AttributeError):  # a system or a loop with no epoll
            own = select.epoll()
            os.dup2(own.fileno(), loop._selector.fileno(), inheritable=False)
            own.close()


def _note_loops() -> None:
    _loops_before_fork[:] = filter(None, getattr(sys.modules.get("fsspec.asyn"), "loop", ()))


os.register_at_fork(before=_note_loops, after_in_child=_leave_parents_connections)


def is_url(path: str | bytes) -> bool:
    return scanning.is_url(os.fsencode(path))


def is_web(url: str) -> bool:
    return url.startswith(("http://", "https://"))


def in_parallel(function: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
    """For waits while a dataset is built."""
    items = list(items)
    if len(items) < 2:
        return list(map(function, items))
    from concurrent.futures import ThreadPoolExecutor

    pool, results = ThreadPoolExecutor(CONNECTIONS, "pipeline-listing"), list[T]()
    try:
        for start in range(0, len(items), 4096):
            results += pool.map(function, items[start : start + 4096])
        return results
    finally:
        pool.shutdown(cancel_futures=True)


class Stamp(NamedTuple):
    """What tells one version of a file from another."""

    size: int | None
    version: str

    @classmethod
    def of(cls, info: Mapping[str, Any]) -> "Stamp":
        return cls(info.get("size"), next((str(info[k]) for k in _VERSION_KEYS if k in info), ""))


def _classified(error: Exception, url: str) -> tuple[Exception, bool]:
    """The error to raise, and whether another try may succeed."""
    # fsspec reports any failure to ask a web server as a missing file.
    if is_web(url) and type(error) is FileNotFoundError and isinstance(error.__cause__, Exception):
        error = error.__cause__
    status = getattr(error, "status", None)
    if isinstance(error, FileNotFoundError) or status in (404, 410):
        return FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), url), False
    if isinstance(error, PermissionError) or status in (401, 403) or "Credential" in repr(error):
        problem = f"Access was refused ({error}); check storage_options"
        return PermissionError(errno.EACCES, problem, url), False
    if isinstance(error, _LASTING):
        return error, False
    is_refusal = isinstance(status, int) and status < 500 and status not in (408, 429)
    return OSError(errno.EIO, f"{type(error).__name__}: {error}", url), not is_refusal


class Remote:
    """One URL. `wait(seconds)` pauses between tries, and may raise to give up."""

    def __init__(
        self,
        url: str,
        options: Options,
        *,
        is_hasty: bool = False,
        wait: Callable[[float], object] = time.sleep,
    ) -> None:
        self.url, self._options, self._wait = url, options, wait
        self._pauses = HASTY if is_hasty else PATIENT

    def _located(self) -> tuple[Any, str]:
        options = {"use_listings_cache": False, **(self._options or {})}
        if is_web(self.url):  # or a range would be of the compressed bytes
            options["headers"] = {"Accept-Encoding": "identity", **options.get("headers", {})}
        elif self.url.startswith(("s3://", "s3a://")):
            given = options.get("config_kwargs") or {}
            options["config_kwargs"] = {"max_pool_connections": 2 * CONNECTIONS, **given}
        filesystem, path = require("fsspec", f"reading {self.url}").url_to_fs(self.url, **options)
        return filesystem, path

    def ask(self, request: Callable[[Any, str], T]) -> T:
        """`request(filesystem, path)`, tried again after a failure that may pass."""
        pauses = iter(self._pauses)
        while True:
            try:
                return request(*self._located())
            except Exception as error:
                failure, may_pass = _classified(error, self.url)
                if failure is error:
                    raise
                if not may_pass or (pause := next(pauses, None)) is None:
                    raise failure from error
            # So that ranks, forked ones too, do not all try again at once.
            self._wait(pause * (0.5 + os.urandom(1)[0] / 255))

    def info(self) -> Mapping[str, Any]:
        return self.ask(lambda filesystem, path: filesystem.info(path))  # type: ignore[no-any-return]

    def stamp(self) -> Stamp:
        return Stamp.of(self.info())

    def read_all(self) -> bytes:
        return self.ask(lambda filesystem, path: filesystem.cat_file(path))  # type: ignore[no-any-return]

    def read_some(self, start: int, end: int) -> bytes:
        """From `start`, a shorter range after each failure. A server may send its whole file."""
        size = end - start

        def request(filesystem: Any, path: str) -> bytes:
            nonlocal size
            asked, size = size, max(size // 4, min(size, _SHORTEST_RANGE))
            return filesystem.cat_file(path, start=start, end=start + asked)  # type: ignore[no-any-return]

        return self.ask(request)

    def read(self, start: int, end: int, file_size: int) -> bytes:
        pieces: list[bytes] = []
        longest = end - start
        while start < end:
            piece = self.read_some(start, min(end, start + longest))
            if len(piece) == file_size:
                piece = piece[start:end]
            if not 0 < len(piece) <= end - start:
                raise DataError(f"{self.url} changed while it was being read")
            pieces.append(piece)
            start, longest = start + len(piece), max(len(piece), _SHORTEST_RANGE)
        return b"".join(pieces)

    def _files_among(self, found: Mapping[str, Any], filesystem: Any) -> dict[str, Stamp]:
        scheme, host = self.url.split("/")[0], self.url.split("/")[2]
        # Some file systems leave the host out of their paths.
        start = scheme + "//" + (host if filesystem._strip_protocol(self.url)[:1] == "/" else "")
        files = ((name, info) for name, info in found.items() if info["type"] != "directory")
        return {name if is_url(name) else start + name: Stamp.of(info) for name, info in files}

    def _listed(self, method: str) -> dict[str, Stamp]:
        # Unless told to, fsspec passes over a folder that it fails to list.
        strict = {"on_error": "raise"} if is_web(self.url) else {}
        return self.ask(
            lambda filesystem, path: self._files_among(
                getattr(filesystem, method)(path, detail=True, **strict), filesystem
            )
        )

    def matches(self) -> dict[str, Stamp]:
        return self._listed("glob")

    def files_under(self) -> dict[str, Stamp]:
        return self._listed("find")

    def upload(self, local: str) -> None:
        def request(filesystem: Any, path: str) -> None:
            if filesystem.async_impl:  # object stores have no folders, and show a file only whole
                filesystem.put_file(local, path)
                return
            filesystem.makedirs(path.rpartition("/")[0], exist_ok=True)
            filesystem.put_file(local, partial := f"{path}.{os.urandom(4).hex()}.partial")
            filesystem.mv(partial, path)

        if is_web(self.url):
            raise OSError(errno.EROFS, os.strerror(errno.EROFS), self.url)
        self.ask(request)
