"""Indexes files of records, several at once, and keeps the indexes in the user's cache."""

import codecs
import hashlib
import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, NoReturn

from ..._base import machine
from ..._base.errors import DataError
from ..._base.progress import Progress
from ..._base.secrets import redacted
from ..._runtime.core import scanning
from ..._runtime.iterators.records import Framing
from ..fs import user_cache
from ..fs.downloads import Stopped
from ..fs.encodings import encoding_of
from ..fs.opening import Access, opener_for_building, whole
from ..fs.remote import in_parallel, is_url
from ..fs.spool import Spool
from ..fs.streams import PIECE_BYTES, Stream
from ..fs.urls import without_query
from ..fs.versions import checksum, windows_of
from . import record_index
from .json_lines import as_lines
from .record_index import RecordIndex
from .segments import NoRandomAccess

_KIND, _SUFFIX = "indexes", ".index"
#: A smaller file is scanned about as fast as its index is read.
_SMALLEST_CACHED = 1 << 20
#: A file's size, and then whatever else tells its versions apart.
Version = tuple[Any, ...]


class RecordFormat(NamedTuple):
    """How a reader cuts its files up."""

    access: Access
    framing: Callable[[], Framing]
    #: All that decides where records start, as plain data.
    settings: Any
    #: For records of one size: that, and the sizes of the header and the footer.
    fixed: tuple[int, int, int] | None = None
    #: For JSON Lines: says why a file that starts so cannot be read, if it cannot.
    check_json: Callable[[Stream], str | None] | None = None

    @property
    def is_json(self) -> bool:
        return self.check_json is not None


def _refuse(path: str, problem: str, remedy: str) -> NoReturn:
    raise NoRandomAccess(
        f"{redacted(path)} {problem}, so it has no random access; {remedy}, or save() the dataset "
        f"and load() it, or use shuffle(buffer_size), where UNKNOWN_CARDINALITY holds everything"
    )


def _skip_to_records(path: str, stream: Stream, form: RecordFormat) -> int:
    """Returns the offset that it has moved to. Raises unless offsets can be used in this file."""
    start = stream.peek(scanning.SNIFF_BYTES)
    if compression := scanning.compression_of(start, form.framing().contents):
        _refuse(path, f"is compressed with {compression}", "decompress it")
    if not form.access.is_text:
        return 0
    if (encoding := encoding_of(start[:4], form.access.encoding)) != "utf-8":
        _refuse(path, f"is {encoding} text", "convert it to UTF-8")
    stream.skip(skipped := len(codecs.BOM_UTF8) * start.startswith(codecs.BOM_UTF8))
    if form.is_json and as_lines(stream) is not stream:
        _refuse(path, "holds a JSON array, or indented objects", "write one object on each line")
    return skipped


def check_file(path: str, form: RecordFormat) -> None:
    """Raises NoRandomAccess if the start of a local file shows that it cannot be indexed."""
    if os.path.exists(path) and not os.path.isfile(path):
        _refuse(path, "is not a regular file", "copy it to one")
    with Stream.of_file(path, scanning.SNIFF_BYTES) as stream:
        _skip_to_records(path, stream, form)


def _of_one_size(size: int, record: int, header: int, footer: int) -> RecordIndex:
    count, left = divmod(max(0, size - header - footer), record)
    problem = None
    if left or size < header + footer:
        problem = (
            f"the file has {size} bytes, which do not fit record_bytes={record}, "
            f"header_bytes={header} and footer_bytes={footer}"
        )
    return RecordIndex(count, None, problem=problem, start=header, stride=record)


def _sampled_checksums(path: str, size: int) -> list[int]:
    with open(path, "rb", buffering=0) as file:
        return [checksum(os.pread(file.fileno(), b - a, a), a) for a, b in windows_of(size)]


class _Indexer:
    def __init__(self, form: RecordFormat, spool: Spool | None, progress: Progress) -> None:
        self._form, self._spool, self._progress = form, spool, progress
        self.stopped = threading.Event()

    def _pause(self, seconds: float) -> None:
        if self.stopped.wait(seconds):
            raise Stopped

    def _pieces(self, stream: Stream) -> Iterator[bytes]:
        while piece := stream.read(PIECE_BYTES):
            self._pause(0)
            self._progress.advance(len(piece))
            yield piece

    def _scan(self, path: str, size: int) -> RecordIndex:
        form = self._form
        head = [(0, min(size, scanning.SNIFF_BYTES))]
        access = form.access._replace(ranges_of=(lambda part: head) if form.fixed else None)
        with opener_for_building(access).open_raw(whole(path)) as raw:
            pieces = self._pieces(raw)
            if self._spool is not None and is_url(path):
                pieces = self._spool.keeping(path, pieces)
            stream = Stream(pieces, raw.close)
            start = _skip_to_records(path, stream, form)
            if form.fixed:
                return _of_one_size(size, *form.fixed)
            if form.check_json and (problem := form.check_json(stream)):
                return record_index.empty(size, problem)
            index = record_index.scan(stream, form.framing(), start, size, form.is_json)
        if index.offset_of(index.records) > size:
            raise DataError(f"{path} changed while it was being read")
        return index

    def index(self, path: str, version: Version) -> RecordIndex:
        size, is_remote = version[0], is_url(path)
        if size is None:
            _refuse(path, "is on a server that does not tell its size", "download it")
        if self._form.fixed or size < _SMALLEST_CACHED or (is_remote and not version[1]):
            return self._scan(path, size)
        place = without_query(path) if is_remote else os.path.realpath(path)
        name = hashlib.sha256(ascii([place, self._form.settings]).encode()).hexdigest()[:32]
        identity = [*version, *([] if is_remote else _sampled_checksums(path, size))]
        with user_cache.locked_entry(_KIND, name + _SUFFIX, self._pause) as entry:
            with suppress(OSError):
                if entry and (index := record_index.decode(entry.read(), identity, size)):
                    self._progress.advance(size)
                    return index
            index = self._scan(path, size)
            with suppress(OSError):
                if entry:
                    entry.truncate(entry.seek(0))
                    entry.write(record_index.encode(index, identity))
        return index


def index_files(
    versions: Mapping[str, Version], form: RecordFormat, spool: Spool | None
) -> dict[str, RecordIndex]:
    # Each rank begins at another file, so that those which share a cache share the work.
    rank, ranks = machine.rank_and_size()
    paths: Sequence[str] = list(versions)
    first = len(paths) * rank // ranks
    paths = [*paths[first:], *paths[:first]]
    total = sum(version[0] or 0 for version in versions.values())
    with Progress("indexing", total, "B") as progress:
        indexer = _Indexer(form, spool, progress)
        indexes = in_parallel(
            lambda path: indexer.index(path, versions[path]),
            paths,
            on_failure=indexer.stopped.set,
        )
    if total >= _SMALLEST_CACHED:
        user_cache.remove_unused(_KIND, _SUFFIX)
    return dict(zip(paths, indexes))
