"""Requests to remote storage, through fsspec, each with bounded retries."""

import errno
import os
import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from ..._base.optional import require
from ..._base.secrets import redacted
from . import failures
from .filesystems import CONNECTIONS, Location, Options, located, options_for
from .urls import Chain, is_url, is_web, with_standard_sets
from .versions import Stamp

__all__ = ["Options", "Remote", "Stamp", "in_parallel", "is_url", "is_web"]

T = TypeVar("T")

#: Seconds between retries: a minute in all during an epoch, and a second while building.
LONG_BACKOFF = (0.05, 0.1, 0.2, 0.5, 1, 2, 4, 8, 16, 30)
SHORT_BACKOFF = LONG_BACKOFF[:5]
#: Timeouts are slow, so fewer of them are retried.
_MAX_TIMEOUTS = 3
_SHORTEST_RANGE = 16 << 10


def in_parallel(
    function: Callable[[Any], T],
    items: Iterable[Any],
    threads: int = CONNECTIONS,
    on_failure: Callable[[], object] = lambda: None,
) -> list[T]:
    """Maps `function` over `items` on threads. `on_failure` should stop the calls under way."""
    items = list(items)
    if len(items) < 2 or threads < 2:
        return list(map(function, items))
    from concurrent.futures import ThreadPoolExecutor

    pool, results = ThreadPoolExecutor(threads, "pipeline-listing"), list[T]()
    try:
        for start in range(0, len(items), 4096):
            results += pool.map(function, items[start : start + 4096])
        return results
    except BaseException:
        on_failure()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _range_of(filesystem: Any, path: str, start: int, end: int) -> bytes:
    # The default goes through a buffered file, which would read ahead and then drop what it read.
    default = require("fsspec", "reading a URL").AbstractFileSystem.cat_file
    is_buffered = type(filesystem).cat_file is default
    settings = {"cache_type": "none"} if is_buffered and not filesystem.async_impl else {}
    return filesystem.cat_file(path, start=start, end=end, **settings)  # type: ignore[no-any-return]


class Remote:
    """Makes requests for one URL. `wait(seconds)` sleeps between retries, and may raise."""

    def __init__(
        self,
        url: str,
        options: Options,
        *,
        fail_fast: bool = False,
        wait: Callable[[float], object] = time.sleep,
    ) -> None:
        self.url, self._options, self._wait = url, options, wait
        self._delays: Sequence[float] = SHORT_BACKOFF if fail_fast else LONG_BACKOFF
        self._chain = Chain.of(url)
        #: A cache or an archive is read through one open file, and so by one thread at a time.
        self.is_sequential = bool(self._chain.caches or self._chain.archive)
        #: The Hugging Face Hub answers from a cache, and allows few requests that go past it.
        self.is_rate_limited = self._chain.protocol == "hf"
        self._location: Location | None = None
        self._archive_version: Stamp | None = None
        self._file: Any = None

    def _archive_stamp(self) -> Stamp | None:
        if not (archive := self._chain.archive):
            return None
        url = archive if is_url(archive) else f"file://{os.path.abspath(archive)}"
        outer = Remote(url, options_for(url, self._options), wait=self._wait)
        outer._delays = ()
        return outer.stamp()

    def _located(self) -> Location:
        if not self.is_sequential:  # some file systems are for one thread
            return located(self.url, self._options)
        if self._location is None:
            self._archive_version = self._archive_stamp()
            self._location = located(self.url, self._options, self._archive_version)
        return self._location

    def with_retries(self, request: Callable[[Any, str], T]) -> T:
        """Calls `request(filesystem, path)`, and retries transient failures."""
        delays, timeouts = iter(self._delays), 0
        while True:
            try:
                filesystem, path, lock = self._located()
                with lock:
                    return request(filesystem, path)
            except Exception as error:
                failure, is_transient = failures.classified(error, self.url)
                if failure is error:
                    raise
                timeouts += isinstance(failure, TimeoutError)
                pause = next(delays, None) if is_transient and timeouts < _MAX_TIMEOUTS else None
                if pause is None and not failures.holds_secret(error):
                    raise failure from error
            if pause is None:
                raise failure from None
            # Jitter, so that ranks do not all retry at once. `os.urandom` differs after a fork.
            self._wait(pause * (0.5 + os.urandom(1)[0] / 255))

    def info(self) -> Mapping[str, Any]:
        return self.with_retries(lambda filesystem, path: filesystem.info(path))  # type: ignore[no-any-return]

    def stamp(self) -> Stamp:
        return Stamp.of(self.info())

    def check_unchanged(self, stamp: Stamp) -> None:
        def is_unchanged(filesystem: Any, path: str) -> bool:
            if self._chain.archive:  # whose index was read when it was opened
                return self._archive_stamp() == self._archive_version
            if not self.is_rate_limited:
                return Stamp.of(filesystem.info(path)) == stamp
            now = Stamp.of(filesystem.info(path, refresh=True, expand_info=True))
            if not (is_same := now == stamp if stamp.version else now.size == stamp.size):
                filesystem.invalidate_cache()
            return is_same

        if not self.with_retries(is_unchanged):
            raise failures.changed(self.url)

    def read_all(self) -> bytes:
        return self.with_retries(lambda filesystem, path: filesystem.cat_file(path))  # type: ignore[no-any-return]

    def _read_sequentially(self, filesystem: Any, path: str, start: int, size: int) -> bytes:
        """Reads through one open file. Reopening would inflate an archive member from its start."""
        file, self._file = self._file or filesystem.open(path, "rb"), None
        file.seek(start)
        data: bytes = file.read(size)
        self._file = file
        return data

    def read_some(self, start: int, end: int) -> bytes:
        """Reads from `start`, asking for less on each retry. A server may send the whole file."""
        size = end - start

        def request(filesystem: Any, path: str) -> bytes:
            nonlocal size
            asked, size = size, max(size // 4, min(size, _SHORTEST_RANGE))
            if self.is_sequential:
                return self._read_sequentially(filesystem, path, start, asked)
            return _range_of(filesystem, path, start, start + asked)

        return self.with_retries(request)

    def read(self, start: int, end: int, file_size: int) -> bytes:
        pieces: list[bytes] = []
        longest = end - start
        while start < end:
            piece = self.read_some(start, min(end, start + longest))
            if len(piece) == file_size:
                piece = piece[start:end]
            if not 0 < len(piece) <= end - start:
                raise failures.changed(self.url)
            pieces.append(piece)
            start, longest = start + len(piece), max(len(piece), _SHORTEST_RANGE)
        if self._chain.caches and end == file_size and self.read_some(end, end + 1):
            raise failures.changed(self.url)  # since the cache took its copy
        if end == file_size:
            self.close()
        return b"".join(pieces)

    def close(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            file.close()

    def _renamer(self, listed: str, *, is_pattern: bool) -> Callable[[str], str]:
        """Returns a function that turns a listed name into a URL. `listed` is this URL's name.

        Listed names lack the account, the host and the chain, so those are taken from this URL.
        """
        chain, listed = self._chain, listed.rstrip("/")
        # The pattern from its first component that has a wildcard.
        steps = re.search(r"[^/]*[*?[].*", listed) if is_pattern else None
        rest = steps[0] if steps else ""
        own_root = listed.removesuffix(rest).strip("/")
        root = chain.path.rstrip("/").removesuffix(rest)
        root += "/" if not rest and chain.path else ""

        def url_of(name: str) -> str:
            if is_web(self.url):
                return chain.caches + name
            name = name.strip("/")
            if name == own_root:
                return chain.with_path(root.rstrip("/"))
            if own_root and not name.startswith(own_root + "/"):
                return chain.with_path(name)
            return chain.with_path(root + name.removeprefix(own_root).lstrip("/"))

        return url_of

    def _listed(self, method: str) -> dict[str, Stamp]:
        # By default, fsspec silently skips a folder that it fails to list.
        strict = {"on_error": "raise"} if is_web(self.url) else {}

        def request(filesystem: Any, path: str) -> dict[str, Stamp]:
            asked = with_standard_sets(path) if method == "glob" else path
            found = getattr(filesystem, method)(asked, detail=True, **strict)
            # Where a folder has nothing in it, or is a file, its own name comes with no details.
            entries = found.items() if isinstance(found, Mapping) else ()
            files = ((name, info) for name, info in entries if info and info["type"] != "directory")
            url_of = self._renamer(path, is_pattern=method == "glob")
            return {url_of(name): Stamp.of(info) for name, info in files}

        return self.with_retries(request)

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
            raise OSError(errno.EROFS, os.strerror(errno.EROFS), redacted(self.url))
        self.with_retries(request)
