"""Caches, snapshots and saved datasets."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..._base import checks, machine
from ..._io.formats.rowfile_storage import storage_for
from ..._io.fs.urls import is_url, joined, path_in
from ..._runtime.core.stores import MemoryStore, Store
from ..._types.spec import Spec, TensorSpec
from ..fingerprint import digest_files
from .node import Inputs, Node, Unary

SUFFIX = ".pipeline"
_SAVED_NAME = "data" + SUFFIX

#: As a state stores them: for each stage, the two halves of its seed, its epoch, and the key from
#: each generator that it draws in place of.
StoredSeeds = list[list[int]]


class Stored(Unary):
    """Keeps its input's elements as they pass."""

    saves_only_a_count = True
    #: The stages before it may draw at random.
    freezes = True

    def signature(self) -> str:
        return "cache"

    def cardinality(self, inputs: Inputs) -> int:
        return inputs[0].cardinality


class CacheContents(NamedTuple):
    """All of a memory cache's elements or the first ones, and what they were made with."""

    store: MemoryStore
    seeds: StoredSeeds
    spec: Spec | None


class CacheSlot:
    """Holds a memory cache's contents between epochs. A pickled one is empty."""

    contents: CacheContents | None = None
    is_too_large = False

    def __reduce__(self) -> tuple[Any, ...]:
        return CacheSlot, ()


class MemoryCache(Stored):
    def __init__(self, source: Node, freezes: bool = False) -> None:
        super().__init__(source)
        self.slot, self.freezes = CacheSlot(), freezes

    def describe(self) -> str:
        return "cache()"


class FirstValues:
    """The user's values before a file cache, as they were when the dataset first ran.

    Functions change their own values as they run, and that must not make the cache stale.
    """

    values: Any = None
    #: Their digest as the last epoch left them, if it did not fill the file.
    digest_left: str | None = None


class FileCache(Stored):
    def __init__(
        self,
        source: Node,
        filename: str,
        options: Any,
        freezes: bool,
        key: Any,
        *,
        is_snapshot: bool = False,
    ) -> None:
        super().__init__(source)
        self.filename, self.is_snapshot, self.freezes = filename, is_snapshot, freezes
        self._absolute = filename if is_url(filename) else os.path.join(os.getcwd(), filename)
        self.storage = storage_for(filename, checks.storage_options(options))
        self.key, self.first = key, FirstValues()

    def describe(self) -> str:
        return f"{'snapshot' if self.is_snapshot else 'cache'}({self.filename!r})"

    def path_for(self, digest: str) -> str:
        """This rank's file. Only a snapshot's is named for the digest."""
        prefix, (rank, ranks) = self._absolute, machine.rank_and_size()
        if self.is_snapshot or os.path.isdir(prefix) or not os.path.basename(prefix):
            prefix = os.path.join(prefix, digest if self.is_snapshot else "cache")
        return prefix + (f".rank-{rank}-of-{ranks}" if ranks != 1 else "") + SUFFIX


class Save(Stored):
    def __init__(self, source: Node, folder: str, options: Any) -> None:
        super().__init__(source)
        self.path = joined(folder, _SAVED_NAME)
        self.storage = storage_for(folder, checks.storage_options(options))

    def describe(self) -> str:
        return "save"


class Load(Node):
    saves_only_a_count = True

    def __init__(self, folder: str, declared: Spec | None, options: Any = None) -> None:
        is_file = path_in(folder).endswith(SUFFIX) if is_url(folder) else os.path.isfile(folder)
        path = folder if is_file else joined(folder, _SAVED_NAME)
        self.path = path if is_url(path) else os.path.abspath(path)
        self.declared, self.storage_options = declared, checks.storage_options(options)
        self._storage = storage_for(path, self.storage_options)
        self._file = self._storage.open(self.path)
        self.count = len(self._file.contents.offsets) - 1
        if declared and (own := self.spec(())):
            own.merged(declared, "load")

    def __reduce__(self) -> tuple[Any, ...]:
        return Load, (self.path, self.declared, self.storage_options)

    def signature(self) -> str:
        return f"load({self.count})"

    def describe(self) -> str:
        return f"load({self.path!r})"

    def contents(self) -> object:
        return digest_files([self.path], self._storage.stamps)

    def checksum_of(self, row: int) -> bytes:
        return self._file.checksum_of(row)

    def open_store(self) -> Store:
        return self._file.store(self.declared and self.declared.structure)

    def cardinality(self, inputs: Inputs) -> int:
        return self.count

    def is_indexable(self, inputs: Inputs) -> bool:
        return True

    def spec(self, specs: Sequence[Spec]) -> Spec | None:
        contents = self._file.contents
        layouts = contents.layouts(self.declared and self.declared.structure)
        if len(layouts) != 1 or (shapes := contents.notes.get("shapes")) is None:
            return None
        return Spec(layouts[0].structure, tuple(map(TensorSpec, shapes, layouts[0].dtypes)))
