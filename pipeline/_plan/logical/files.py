"""Indexable sources of files: their names, or their contents with a label."""

import os
from collections.abc import Callable, Iterable, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from ..._base.checks import AUTOTUNE
from ..._io.fs.listing import FileSet
from ..._io.fs.opening import Part
from ..._io.fs.urls import path_in
from ..._runtime.core import leaves
from ..fingerprint import digest_files, digest_value
from .columns import Column
from .node import Inputs
from .random_access import RandomAccessSource, checksum


class Files(RandomAccessSource):
    """Paths. With `spans`, each comes with the first and the count of what to read in it."""

    def __init__(
        self, description: str, files: FileSet, spans: Sequence[tuple[int, int]] | None = None
    ) -> None:
        super().__init__()
        self.description, self.files, self.count = description, files, len(files.paths)
        self.paths = Column(leaves.object_array(list(map(os.fsencode, files.paths)), (self.count,)))
        by_field = () if spans is None else np.array(spans, np.int64).reshape(-1, 2).T
        self.numbers = [Column(numbers.copy()) for numbers in by_field]

    def describe(self) -> str:
        return self.description

    def signature(self) -> str:
        return self.signature_of(self.paths.array)

    def signature_without_queries(self) -> str:
        """A URL's query changes when it is signed again."""
        return self.signature_of(map(path_in, self.files.paths))

    def parts(self) -> list[Part]:
        spans = [column.array.tolist() for column in self.numbers] or [repeat(0), repeat(-1)]
        return list(zip(self.files.paths, *spans))

    def signature_of(self, paths: Iterable[str | bytes]) -> str:
        names = [os.path.basename(os.fsencode(path)) for path in paths]
        numbers = [column.array.astype("<i8").tobytes() for column in self.numbers]
        return f"{self.count} files, named as {checksum(names + numbers)}"

    def contents(self) -> object:
        return digest_files(self.files.paths, self.files.stamps)

    def look_up(self, index: Any) -> Any:
        path = self.paths.row(index)
        return (path, *(column.row(index) for column in self.numbers)) if self.numbers else path

    def describe_row(self, row: int) -> str:
        return self.files.paths[row]


class LabelledFiles(Files):
    def __init__(
        self,
        description: str,
        files: FileSet,
        labels: Sequence[int],
        class_names: Sequence[str] | None,
        read: Callable[..., Any],
        settings: dict[str, Any],
    ) -> None:
        """It gives `read(path, storage_options=..., **settings)`, and perhaps a label."""
        super().__init__(description, files)
        self.numbers = [Column(np.array(labels, np.int64))]
        self.class_names, self.read, self.settings = class_names, read, settings
        # Downloads wait, so they get threads of their own, and later stages stay native.
        self.parallelism = AUTOTUNE if files.stamps else None

    @property
    def labels(self) -> Any:
        return self.numbers[0].array

    def only(self, rows: Any) -> "LabelledFiles":
        files = self.files.only([self.files.paths[row] for row in rows])
        return LabelledFiles(
            self.description, files, self.labels[rows], self.class_names, self.read, self.settings
        )

    def runs_python(self, inputs: Inputs) -> bool:
        return bool(self.files.stamps)

    def contents(self) -> object:
        own = super().contents()
        return [own, digest_value(self.settings)] if self.settings else own

    def look_up(self, index: Any) -> Any:
        path, label = super().look_up(index)
        contents = self.read(path, storage_options=self.files.storage_options, **self.settings)
        return contents if self.class_names is None else (contents, label)
