"""Notices that a file which a position depends on has changed since the state was saved."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

from .._base.secrets import redacted
from .._io.fs.downloads import Downloads
from .._io.fs.filesystems import Options
from .._io.fs.urls import is_url
from .._io.fs.versions import Fingerprint, Stamp, local_version, windows_of
from .._plan.logical.files import Files, LabelledFiles
from .._plan.logical.node import Node
from .._plan.logical.random_access import Slices
from .._plan.logical.virtual_shards import VirtualShard
from .._runtime.core.iterator_state import IteratorState
from .positions import encode_position


def _open_files(state: IteratorState) -> Iterator[int]:
    if state.file:
        yield state.file
    for inner in state.inputs:
        yield from _open_files(inner)


def _local_fingerprint(path: str, version: tuple[int, int]) -> Fingerprint:
    """The file's fingerprint. If that version of it is gone, only its size and time are known."""
    with suppress(OSError), open(path, "rb", buffering=0) as file:
        found = Fingerprint.blank(version[0], "")
        for start, end in windows_of(found.size):
            found.add(start, os.pread(file.fileno(), end - start, start))
        if local_version(file.fileno()) == version:
            return found
    return Fingerprint.blank(version[0], str(version[1]))


def _is_local_match(path: str, saved: Fingerprint) -> bool:
    with open(path, "rb", buffering=0) as file:
        size, modified = local_version(descriptor := file.fileno())
        stamp = Stamp(size, str(modified))
        return saved.matches(stamp, lambda start, end: os.pread(descriptor, end - start, start))


class FileCheck:
    """Writes and checks a position's `files`: fingerprints of the files that it has an offset in,
    and of the latest others, whose rows a restore may count again."""

    def __init__(self, root: Node, downloads: Downloads, start: Mapping[str, Any] | None) -> None:
        assert downloads.opened_files is not None
        self._root, self._downloads, self._opened = root, downloads, downloads.opened_files
        #: Until `start` is restored these stand, so a refusal is repeated at the next try.
        self._inherited: dict[str, Any] = (start or {}).get("files", {})
        self._is_restored = False
        self._local: dict[tuple[str, tuple[int, int]], Fingerprint] = {}

    @cached_property
    def _listed(self) -> dict[bytes, tuple[int, int]]:
        columns = []
        nodes = self._root.walk()
        if any(isinstance(node, VirtualShard) for node in nodes):  # however many this rank has
            nodes = list(dict.fromkeys(nodes))
        for node in nodes:
            if isinstance(node, Files) and not isinstance(node, LabelledFiles):
                columns.append(node.paths.array)
            elif isinstance(node, Slices):
                columns += (column.array for column in node.columns if column.array.dtype == object)
        numbered = ((at, row, p) for at, c in enumerate(columns) for row, p in enumerate(c.flat))
        return {path: (at, row) for at, row, path in numbered if type(path) is bytes}

    def _key_of(self, path: str) -> str:
        """A listed file goes by its place in the list, so it may move, or be signed again."""
        if place := self._listed.get(name := os.fsencode(path)):
            return f"{place[0]}:{place[1]}"
        return hashlib.sha256(name).hexdigest()[:16]

    def _is_signed_url(self, text: bytes) -> bool:
        """A signed URL in a list of files is a secret, and will expire. Any other is just data."""
        if not is_url(text):
            return False
        return redacted(url := os.fsdecode(text)) != url and text in self._listed

    def position_at(self, state: IteratorState) -> dict[str, Any]:
        files, local = dict(self._inherited), {}
        for origin in {*_open_files(state), *self._opened.latest()}:
            if (opened := self._opened.find(origin)) is None:
                continue
            path, version = opened
            if is_url(path):
                found = self._downloads.fingerprints.get(path)
            elif any(version):
                found = local[opened] = self._local.get(opened) or _local_fingerprint(*opened)
            else:  # a pipe, or a file that was missing
                continue
            if found is not None and (self._is_restored or self._key_of(path) not in files):
                files[self._key_of(path)] = [found.size, found.version, list(found.checksums)]
        self._local = local
        return encode_position(state, self._is_signed_url) | ({"files": files} if files else {})

    def _check(self, path: str, saved: Fingerprint, options: Options) -> None:
        with suppress(FileNotFoundError):  # which its reader reports
            if is_url(path):
                is_same = self._downloads.matches(path, options, saved)
            else:
                is_same = not os.path.isfile(path) or _is_local_match(path, saved)
            if not is_same:
                raise ValueError(
                    f"the state is from other data: {redacted(path)} has changed since it was "
                    f"saved; put the earlier file back, or start the epoch again"
                )

    @contextmanager
    def restoring(self) -> Iterator[None]:
        """In this block, each file that is opened must match its saved fingerprint."""
        checked = {}

        def check(path: str, options: Options) -> None:
            if (saved := self._inherited.get(key := self._key_of(path))) is not None:
                self._check(path, Fingerprint(*saved), options)
                checked[key] = saved

        self._opened.check_with(check if self._inherited else None)
        try:
            yield
        finally:
            self._opened.check_with(None)
        if not self._downloads.is_over:
            self._inherited, self._is_restored = dict(checked), True
