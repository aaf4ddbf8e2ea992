"""The file behind `cache(filename)`, `save`, `load` and `snapshot`: see docs/formats.md."""

import errno
import fcntl
import os
import struct
import zlib
from collections import OrderedDict, namedtuple
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr
from numpy.typing import NDArray

from ..._base.errors import DataError
from ..._base.stored_names import stored_path
from ..._base.weak import WeakValues
from ..._runtime.core import leaves
from ..._runtime.core.stores import Descriptor, FileStore
from ..._runtime.core.structure import LEAF, Layout, Structure, intern_layout
from ..._types.plain_data import find_namedtuple

VERSION = 1
_MAGIC = b"PIPEROWS"
_HEADER = struct.Struct("<8sQ")  # magic, version
_TRAILER = struct.Struct("<QQQ8s")  # where the index starts, rows, CRC-32 from there on, magic
_UNFINISHED = ".partial"
_NO_LOCKS = {errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOLCK, errno.EINVAL}
_CONTAINERS = {"none": type(None), "tuple": tuple, "dict": dict, "ordered": OrderedDict}


#: Decides from an unfinished file's metadata whether to continue it.
MayContinue = Callable[[dict[str, Any]], bool]


class NewerVersion(DataError):
    """A later release wrote the file, so it must not be rebuilt as a damaged one is."""


def _describe(structure: Structure) -> Any:
    container = structure.container
    if container is None:
        return None
    if not all(type(key) in (str, int) for key in structure.keys or ()):
        raise ValueError(f"a file holds only dicts keyed by str or int, got {structure}")
    names = [name for name, known in _CONTAINERS.items() if known is container]
    kind = names[0] if names else [*stored_path(container), container._fields]
    return {
        "kind": kind,
        "keys": structure.keys,
        "children": list(map(_describe, structure.children)),
    }


@cache
def _substitute_class(name: str, fields: tuple[str, ...]) -> Any:
    return namedtuple(name.rpartition(".")[2], fields, rename=True)


def _structure(data: Any, in_use: dict[tuple[str, ...], type]) -> Structure:
    if data is None:
        return LEAF
    kind, keys = data["kind"], data["keys"]
    if isinstance(kind, str):
        container: Any = _CONTAINERS[kind]
    else:
        container = in_use.get((kind[1], *kind[2])) or find_namedtuple(*kind)
        container = container or _substitute_class(kind[1], tuple(kind[2]))
    children = tuple(_structure(child, in_use) for child in data["children"])
    return Structure(container, children, None if keys is None else tuple(keys))


def _namedtuples_in(structure: Structure) -> Iterable[tuple[tuple[str, ...], type]]:
    if hasattr(structure.container, "_fields"):
        yield (
            (stored_path(structure.container)[1], *structure.container._fields),
            structure.container,
        )
    for child in structure.children:
        yield from _namedtuples_in(child)


def _dtype_text(dtype: np.dtype[Any]) -> Any:
    descr = dtype_to_descr(dtype)
    if descr_to_dtype(descr) != dtype:
        raise ValueError(f"a file cannot hold the dtype {dtype}")
    return descr


class Contents(NamedTuple):
    """A file's row index and metadata."""

    offsets: NDArray[np.int64]
    #: Its `layouts`, and whatever the writer added.
    notes: dict[str, Any]

    def layouts(self, structure: Structure | None) -> list[Layout]:
        """Decodes the layouts. Namedtuples come from `structure` or imports, or are rebuilt."""
        in_use = dict(_namedtuples_in(structure or LEAF))
        layouts = []
        for entry in self.notes["layouts"]:
            dtypes = tuple(map(descr_to_dtype, entry["dtypes"]))
            kinds = bytes(map(leaves.kind_of, dtypes))
            layouts.append(intern_layout(_structure(entry["structure"], in_use), dtypes, kinds))
        return layouts


def _read_contents(descriptor: int, path: str) -> Contents:
    import json

    size = os.fstat(descriptor).st_size
    magic, version = _HEADER.unpack(os.pread(descriptor, _HEADER.size, 0).ljust(_HEADER.size))
    if magic != _MAGIC:
        raise DataError(f"{path} is not a saved dataset")
    if version > VERSION:
        raise NewerVersion(
            f"{path} has format version {version}; upgrade pipeline-native to read it"
        )
    end = max(0, size - _TRAILER.size)
    start, rows, crc, magic = _TRAILER.unpack(
        os.pread(descriptor, _TRAILER.size, end).ljust(_TRAILER.size)
    )
    if magic == _MAGIC and start + 8 * (rows + 1) <= end:
        with open(descriptor, "rb", closefd=False) as file:
            file.seek(start)
            tail = file.read(end - start)
        offsets = np.frombuffer(tail, "<i8", rows + 1)
        ordered = (
            offsets[0] == _HEADER.size and offsets[-1] == start and (np.diff(offsets) > 0).all()
        )
        if zlib.crc32(tail) == crc and ordered and not (offsets % 8).any():
            return Contents(offsets, json.loads(tail[offsets.nbytes :]))
    raise DataError(f"{path} is damaged or was cut short: its index fails its checksum")


def _version_of(file: IO[bytes] | Descriptor) -> tuple[int, int]:
    status = os.fstat(file.fileno())
    return status.st_size, status.st_mtime_ns


class Reader:
    """Reads a finished file."""

    def __init__(self, file: IO[bytes], path: str) -> None:
        self._path, self._version = path, _version_of(file)
        self.contents = _read_contents(file.fileno(), path)
        self._file = Descriptor(os.dup(file.fileno()))

    @classmethod
    def open(cls, path: str) -> "Reader":
        with open(path, "rb") as file:
            return cls(file, path)

    def checksum_of(self, row: int) -> bytes:
        return os.pread(self._file.fileno(), 4, self.contents.offsets[row])

    def _follow_changes(self) -> None:
        """Reloads the index if the file was touched, or overwritten with as many rows."""
        if (version := _version_of(self._file)) == self._version:
            return
        now = _read_contents(self._file.fileno(), self._path)
        if len(now.offsets) != len(self.contents.offsets) or now.notes != self.contents.notes:
            raise DataError(
                f"{self._path} has been written over since it was opened; load it again"
            )
        self.contents, self._version = now, version

    def store(self, structure: Structure | None) -> FileStore:
        self._follow_changes()
        contents = self.contents
        return FileStore(contents.offsets, contents.layouts(structure), self._file, self._version)


def unfinished_contents(path: str) -> Contents | None:
    """Returns the index of an earlier writer's unfinished file, or None if it has none."""
    with suppress(OSError, DataError), open(path + _UNFINISHED, "rb") as file:
        return _read_contents(file.fileno(), path)
    return None


_writers: WeakValues["Writer"] = WeakValues()


def _drop_locks_after_fork() -> None:
    """Releases a child's copies of the locks, which would otherwise outlive the parent."""
    for writer in _writers.values():
        with suppress(OSError, ValueError), open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), writer._file.fileno(), inheritable=False)


os.register_at_fork(after_in_child=_drop_locks_after_fork)


def _opened(path: str) -> IO[bytes]:
    return open(os.open(path, os.O_RDWR | os.O_CREAT, 0o666), "r+b", buffering=0)


class Writer:
    """Fills `path + ".partial"` under a lock that dies with its process, then renames it.

    Raises BlockingIOError if another writer is at work. It goes on from the rows that one left,
    if `may_continue` says that they are the same rows. Where there are no locks, each writer fills
    a file of its own, and the last to finish wins.
    """

    def __init__(self, path: str, may_continue: MayContinue, structure: Structure | None) -> None:
        import json  # here, since `seal` may run when Python can no longer import

        self._as_json = json.dumps
        self.path, self._partial = path, path + _UNFINISHED
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        self._file, self._process = _opened(self._partial), os.getpid()
        _writers.setdefault(id(self), self)
        try:
            self._is_locked = self._lock()
            if not self._is_locked:
                self._open_own_file()
            descriptor = self._file.fileno()
            contents = unfinished_contents(path) if self._is_locked else None
            if contents is None or not may_continue(contents.notes):
                contents = Contents(np.array([_HEADER.size]), {"layouts": []})
            os.ftruncate(descriptor, contents.offsets[-1])
            os.pwrite(descriptor, _HEADER.pack(_MAGIC, VERSION), 0)
        except BaseException:
            self._file.close()
            raise
        self.store = FileStore(contents.offsets, contents.layouts(structure), self._file)

    def _lock(self) -> bool:
        """Locks the file. Returns False if the file system has no locks."""
        try:
            fcntl.flock(self._file.fileno(), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            if error.errno in _NO_LOCKS:
                return False
            raise
        # The last holder may have renamed it between our open and our lock.
        with suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(self._file.fileno()), os.stat(self._partial)):
                return True
        raise BlockingIOError

    def _open_own_file(self) -> None:
        if not os.fstat(self._file.fileno()).st_size:
            self.discard()
        self._file.close()
        self._partial = f"{self.path}.{os.urandom(8).hex()}{_UNFINISHED}"
        self._file = _opened(self._partial)

    def seal(self, notes: dict[str, Any]) -> None:
        """Writes the index, so that the rows so far can be read or continued."""
        index, layouts = self.store.contents()
        described = [
            {
                "structure": _describe(layout.structure),
                "dtypes": list(map(_dtype_text, layout.dtypes)),
            }
            for layout in layouts
        ]
        tail = index + self._as_json(notes | {"layouts": described}).encode()
        start = int.from_bytes(index[-8:], "little")
        with open(self._file.fileno(), "wb", closefd=False) as file:
            file.seek(start)
            file.write(tail + _TRAILER.pack(start, self.store.count, zlib.crc32(tail), _MAGIC))
            file.truncate()
        os.fsync(self._file.fileno())

    def commit(self, notes: dict[str, Any]) -> None:
        self.seal(notes)
        os.replace(self._partial, self.path)
        self._partial = ""

    def discard(self) -> None:
        if self._partial and self._process == os.getpid():
            with suppress(OSError):
                os.unlink(self._partial)
        self._partial = ""

    def close(self) -> None:
        if not self._is_locked:  # no other writer would find it
            self.discard()
        elif self._process == os.getpid():  # a child that was just forked may still share the lock
            with suppress(OSError, ValueError):
                fcntl.flock(self._file.fileno(), fcntl.LOCK_UN)
        self._file.close()
