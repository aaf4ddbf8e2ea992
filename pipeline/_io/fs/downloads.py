"""Downloads files ahead of their readers: in ranges, many at once, and within a budget."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from ..._base.secrets import redacted
from ..._base.weak import WeakValues
from ..._runtime.core.opened_files import OpenedFiles
from ..._runtime.core.run import Run
from .filesystems import CONNECTIONS, Options
from .remote import Remote
from .urls import Chain, is_web
from .versions import Fingerprint, Stamp

BLOCK_BYTES = 4 << 20
_SMALLEST_BLOCK = 512 << 10
MAX_BYTES_AHEAD = 256 << 20
_POLL_SECONDS = 0.05
_LARGEST_DIVISOR = 16

Range = tuple[int, int]


class Stopped(BaseException):
    """The download was cancelled."""


class _Request:
    def __init__(self, size: int) -> None:
        self.size = size
        self.outcome: Any = None  # a result or an exception, once it is over


def _in_blocks(ranges: Sequence[Range], size: int) -> deque[Range]:
    starts = ((at, end) for start, end in ranges for at in range(start, end, size))
    return deque((start, min(start + size, end)) for start, end in starts)


class Downloads:
    """Schedules the downloads of one epoch's readers. `run` is None while a dataset is built."""

    def __init__(self, budget: int = 0, run: Run | None = None, *, fail_fast: bool = False) -> None:
        self.budget, self.run, self.fail_fast = budget, run, fail_fast
        self.changed = threading.Condition()  # guards everything in this module
        #: For each reader that has any, its downloads in the order that it will read them.
        self.queues: dict[object, deque[Download]] = {}
        #: The web servers that are known to support range requests.
        self.ranging_hosts: set[str] = set()
        self.opened_files = None if run is None else OpenedFiles(run)
        #: The fingerprint of the data downloaded so far from each URL.
        self.fingerprints: dict[str, Fingerprint] = {}
        self.readers: WeakValues[object] = WeakValues()
        self._connections = 0
        self._process = os.getpid()

    @property
    def is_over(self) -> bool:
        return self._process != os.getpid() or (self.run is not None and self.run.is_cancelled)

    def divisor_for(self, block_bytes: int) -> int:
        """By how much to shrink a block, so that one for each reader fits in the budget."""
        if not self.budget:
            return 1
        return max(1, min(_LARGEST_DIVISOR, block_bytes * len(self.readers) // self.budget))

    def charge(self, size: int) -> None:
        if self.run is not None:
            self.run.charge(size)

    def start(self, request: _Request, fetch: Callable[[], object]) -> None:
        def run() -> None:
            outcome: object
            try:
                outcome = fetch()
            except (Exception, Stopped) as error:
                outcome = error
            with self.changed:
                request.outcome = outcome
                self._connections -= 1
                self.changed.notify_all()
                self.schedule()

        # A daemon, since exit must not wait for the network.
        threading.Thread(target=run, name="pipeline-download", daemon=True).start()
        self._connections += 1

    @contextmanager
    def releasing_connection(self) -> Iterator[None]:
        """Frees the calling request's connection slot during the block."""
        with self.changed:
            self._connections -= 1
            self.schedule()
        try:
            yield
        finally:
            with self.changed:
                self._connections += 1

    def schedule(self) -> None:
        """Requests blocks in reading order within the budget, and file sizes further ahead."""
        for queue in () if self.is_over else self.queues.values():
            room = self.budget // len(self.queues) - sum(download.held for download in queue)
            for download in queue:
                try:
                    room = self._advance(download, room)
                except RuntimeError:  # no thread could be started; the reader will start its own
                    return

    def _advance(self, download: "Download", room: int) -> int:
        download.trust_known_host()
        while download.may_request and self._connections < CONNECTIONS:
            if (room := room - download.ranges[0][1] + download.ranges[0][0]) < 0:
                break
            download.request_block()
        if download.opening is None and self._connections < CONNECTIONS:
            download.request_opening()
        is_settled = download.opening is not None and download.opening.outcome is not None
        is_settled &= not download.must_probe
        return room if is_settled and not download.ranges else -1

    def wait_for(self, request: _Request) -> Any:
        with self.changed:
            while request.outcome is None:
                if self.is_over:
                    raise Stopped
                self.changed.wait(_POLL_SECONDS)
        if isinstance(request.outcome, BaseException):
            raise request.outcome
        return request.outcome

    def note(self, url: str, stamp: Stamp, size: int) -> Fingerprint:
        """Returns the fingerprint of this version of the file, creating it if needed."""
        with self.changed:
            known = self.fingerprints.get(url)
            if known is None or known[:2] != (size, stamp.version):
                known = self.fingerprints[url] = Fingerprint.blank(size, stamp.version)
            return known

    def matches(self, url: str, options: Options, saved: Fingerprint) -> bool:
        """Whether the file is the one that a state describes."""

        def pause(seconds: float) -> None:
            time.sleep(seconds)
            if self.is_over:
                raise Stopped

        def compare() -> bool:
            remote = Remote(url, options, wait=pause)
            stamp = remote.stamp()
            if stamp.size is None:  # so its server has no ranges
                whole = remote.read_all()
                stamp = stamp._replace(size=len(whole))
                is_same = saved.matches(stamp, lambda start, end: whole[start:end])
            else:
                is_same = saved.matches(stamp, partial(remote.read, file_size=saved.size))
            if is_same:  # the restore skips these blocks, so keep their checksums
                own = self.note(url, stamp, saved.size).checksums
                for number, checksum in enumerate(saved.checksums):
                    own[number] = own[number] if checksum is None else checksum
            return is_same

        with self.changed:
            self.start(request := _Request(0), compare)
        return bool(self.wait_for(request))


class Download:
    """Downloads `ranges` of a file in order, or all of it. It is added to `reader`'s queue."""

    def __init__(
        self,
        downloads: Downloads,
        reader: object,
        url: str,
        options: Options,
        ranges: Sequence[Range] | None = None,
    ) -> None:
        self._downloads, self._reader, self._wanted = downloads, reader, ranges
        self._closed = threading.Event()
        self._remote = Remote(url, options, fail_fast=downloads.fail_fast, wait=self._pause)
        shrunk = BLOCK_BYTES // downloads.divisor_for(BLOCK_BYTES)
        self._block_bytes = max(shrunk, min(BLOCK_BYTES, _SMALLEST_BLOCK))
        self.opening: _Request | None = None
        self.ranges: deque[Range] = deque()  # not yet requested
        self.held = 0
        self._blocks: deque[_Request] = deque()
        self._stamp = Stamp(0, "")
        #: The server may answer a range request with the whole file, so probe it only when reading.
        self.must_probe = False
        self._host = Chain.of(url).path.partition("/")[0]
        self._whole: bytes | None = None  # from a server that has no ranges
        self._fetching = self._fetched = 0  # blocks begun and not yet finished, and finished
        self._checking = threading.Lock()
        self._checked = 0  # the value of `_fetched` at the last version check
        with downloads.changed:
            downloads.queues.setdefault(reader, deque()).append(self)
            downloads.schedule()

    def _pause(self, seconds: float) -> None:
        if self._closed.wait(seconds) or self._downloads.is_over:
            raise Stopped

    def _open(self) -> bool:
        info = self._remote.info()
        if info["type"] == "directory":
            raise IsADirectoryError(f"{redacted(self._remote.url)} is a folder")
        self._stamp = Stamp.of(info)
        size = self._stamp.size
        with self._downloads.changed:
            may_lack_ranges = is_web(self._remote.url) and not self._remote.is_sequential
            if size is None or (size > self._block_bytes and may_lack_ranges):
                self.must_probe = True
            else:
                self._plan(size)
        return True

    def _plan(self, size: int) -> None:
        self.must_probe = False
        wanted = [(0, size)] if self._wanted is None else self._wanted
        self.ranges = _in_blocks(wanted, self._block_bytes)

    def trust_known_host(self) -> None:
        if self.must_probe and self._stamp.size and self._host in self._downloads.ranging_hosts:
            self._plan(self._stamp.size)

    def _probe(self) -> bool:
        size = self._stamp.size
        first = self._remote.read_all() if size is None else self._remote.read_some(0, 1)
        with self._downloads.changed:
            if size is None or len(first) > 1:
                self._whole, size = first, len(first)
            else:
                self._downloads.ranging_hosts.add(self._host)
            if self.must_probe:
                self._plan(size)
        return True

    def _fetch(self, start: int, end: int, is_last: bool) -> bytes:
        size = len(self._whole) if self._whole is not None else self._stamp.size or 0
        try:
            if self._whole is not None:
                data = self._whole[start:end]
            else:
                data = self._remote.read(start, end, size)
                if is_last or not self._remote.is_rate_limited:
                    self._check_unchanged()
        finally:
            with self._downloads.changed:
                self._fetching -= 1
            if self._closed.is_set():
                self._remote.close()
        self._downloads.note(self._remote.url, self._stamp, size).add(start, data)
        return data

    def _check_unchanged(self) -> None:
        """Checks the file's version after a block. One check covers all earlier blocks."""
        with self._downloads.changed:
            own = self._fetched = self._fetched + 1
        with self._downloads.releasing_connection(), self._checking:
            if self._checked < own:
                fetched = self._fetched
                self._remote.check_unchanged(self._stamp)
                self._checked = fetched

    @property
    def may_request(self) -> bool:
        return bool(self.ranges) and not (self._remote.is_sequential and self._fetching)

    def _hold(self, size: int) -> None:
        self.held += size
        self._downloads.charge(size)

    def request_opening(self) -> None:
        self._downloads.start(request := _Request(0), self._open)
        self.opening = request

    def request_block(self) -> None:
        start, end = self.ranges[0]
        request = _Request(end - start)
        self._downloads.start(request, partial(self._fetch, start, end, len(self.ranges) == 1))
        self.ranges.popleft()
        self._fetching += 1
        self._blocks.append(request)
        self._hold(request.size)

    def pieces(self) -> Iterator[bytes]:
        """Yields the blocks in order. The next one is requested even if over the budget."""
        downloads = self._downloads
        with downloads.changed:
            if self.opening is None:
                self.request_opening()
        assert self.opening is not None
        downloads.wait_for(self.opening)
        with downloads.changed:
            self.trust_known_host()
            if probing := self.must_probe and _Request(0):
                downloads.start(probing, self._probe)
        if probing:
            downloads.wait_for(probing)
        while True:
            with downloads.changed:
                if not self._blocks and not self.ranges:
                    return
                while not self._blocks and not self.may_request and not downloads.is_over:
                    downloads.changed.wait(_POLL_SECONDS)  # for a block that was jumped over
                if not self._blocks:
                    self.request_block()
            data = downloads.wait_for(self._blocks[0])
            with downloads.changed:
                self._hold(-self._blocks.popleft().size)
                downloads.schedule()
            yield data

    def jump(self, size: int) -> int:
        """Skips as many whole blocks as fit in `size`, and returns the bytes skipped."""
        left = size
        with self._downloads.changed:
            while self._blocks and self._blocks[0].size <= left:
                left -= self._blocks[0].size
                self._hold(-self._blocks.popleft().size)
            while (
                not self._blocks and self.ranges and (self.ranges[0][1] - self.ranges[0][0]) <= left
            ):
                start, end = self.ranges.popleft()
                left -= end - start
        return size - left

    def close(self) -> None:
        if self._closed.is_set():
            return
        self._closed.set()
        with self._downloads.changed:
            queue = self._downloads.queues[self._reader]
            queue.remove(self)
            if not queue:
                del self._downloads.queues[self._reader]
            self._hold(-self.held)
            self._blocks.clear()
            if not self._fetching:
                self._remote.close()
            self._downloads.schedule()
