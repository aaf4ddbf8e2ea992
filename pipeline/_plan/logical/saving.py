"""`save` and `load`."""

import os
from typing import Any

from ..._base import checks
from ..._execution.cache_writers import SaveWriter
from ..._execution.peeking import peek_spec
from ..._io.formats.rowfile_storage import storage_for
from ..._io.fs.urls import is_url, joined, path_in
from ..._types.spec import Spec, TensorSpec
from ..analysis.fingerprint import digest_files
from ..piece import Piece
from ..planner import Planner
from .node import Node
from .stored import SUFFIX, Stored, fetching

_SAVED_NAME = "data" + SUFFIX


class Save(Stored):
    def __init__(self, source: Node, folder: str, options: Any) -> None:
        super().__init__(source)
        self.path = joined(folder, _SAVED_NAME)
        self._storage = storage_for(folder, checks.storage_options(options))

    def describe(self) -> str:
        return "save"

    def lower(self, plan: Planner) -> Piece:
        upstream = self.lower_source(plan, None)
        notes = {"shapes": upstream.spec and [leaf.shape for leaf in upstream.spec.leaves]}
        keeper = SaveWriter(self.label, self._storage, self.path, notes, False, None)
        return self.filling(plan, upstream, keeper, self.path)


class Load(Node):
    def __init__(self, folder: str, declared: Spec | None, options: Any = None) -> None:
        is_file = path_in(folder).endswith(SUFFIX) if is_url(folder) else os.path.isfile(folder)
        path = folder if is_file else joined(folder, _SAVED_NAME)
        self.path = path if is_url(path) else os.path.abspath(path)
        self.declared, self.storage_options = declared, checks.storage_options(options)
        self._storage = storage_for(path, self.storage_options)
        self._file = self._storage.open(self.path)
        if declared and (own := self.known_spec()):
            own.merged(declared, "load")

    def __reduce__(self) -> tuple[Any, ...]:
        return Load, (self.path, self.declared, self.storage_options)

    def describe(self) -> str:
        return f"load({self.path!r})"

    def signature(self) -> str:
        return f"load({self.cardinality()})"

    def contents(self) -> object:
        return digest_files([self.path], self._storage.stamps)

    def cardinality(self) -> int:
        return len(self._file.contents.offsets) - 1

    def checksum_of(self, row: int) -> bytes:
        return self._file.checksum_of(row)

    @property
    def is_indexable(self) -> bool:
        return True

    @property
    def counts_only(self) -> bool:
        return True

    def known_spec(self) -> Spec | None:
        contents = self._file.contents
        layouts = contents.layouts(self.declared and self.declared.structure)
        if len(layouts) != 1 or contents.notes.get("shapes") is None:
            return None
        return Spec(
            layouts[0].structure,
            tuple(map(TensorSpec, contents.notes["shapes"], layouts[0].dtypes)),
        )

    def spec(self) -> Spec:
        return self.known_spec() or self.declared or peek_spec(self)

    def lower(self, plan: Planner) -> Piece:
        store = self._file.store(self.declared and self.declared.structure)
        return fetching(plan, self.label, self.path, store, self.known_spec())
