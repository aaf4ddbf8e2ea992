"""Datasets read from files."""

import os
from functools import partial
from typing import Any

from . import _checks, _files
from ._graph import building
from ._graph.records import TFRecords
from ._graph.tables import Files
from ._plan.seeds import is_inside_pipeline
from ._trace.state import traceable
from ._trace.tracer import Tracer, shape_of
from .dataset import Dataset, _dataset

__all__ = ["TFRecordDataset", "image_folder"]

_IMAGE_SUFFIXES = frozenset(
    (
        ".bmp",
        ".gif",
        ".jfif",
        ".jpe",
        ".jpeg",
        ".jpg",
        ".pgm",
        ".png",
        ".ppm",
        ".tif",
        ".tiff",
        ".webp",
    )
)


def _filenames(filenames: Any) -> Dataset:
    if isinstance(filenames, Dataset):
        return filenames
    if isinstance(filenames, Tracer):
        return _dataset(
            building.slices("filenames", filenames, one_element=not shape_of(filenames))
        )
    paths = _checks.paths("filenames", filenames)
    # Inside `interleave` a missing file is that row's error, traced or not.
    return _dataset(Files("filenames", paths if is_inside_pipeline() else _files.matching(paths)))


@traceable
class TFRecordDataset(Dataset):
    """The records of TFRecord files, as `bytes`, with their checksums verified.

    `filenames` is a path or a glob pattern, a list of them, or a dataset of paths. Gzip and zlib
    are recognised from the content, whatever `compression_type` says. A damaged record raises
    DataError, and the rest of its file is skipped. `num_parallel_reads` interleaves that many
    files.
    """

    __module__ = "pipeline"

    def __init__(
        self,
        filenames: Any,
        compression_type: str | None = None,
        buffer_size: int | None = None,
        num_parallel_reads: int | None = None,
        name: str | None = None,
        *,
        max_record_bytes: int = 2**31,
    ) -> None:
        kind = compression_type.upper() if isinstance(compression_type, str) else compression_type
        _checks.choice("compression_type", kind, [None, "", "GZIP", "ZLIB"])
        _checks.optional_integer("buffer_size", buffer_size, at_least=0)
        longest = _checks.integer("max_record_bytes", max_record_bytes, at_least=0, at_most=2**46)
        reads = _checks.parallelism("num_parallel_reads", num_parallel_reads)
        files = _filenames(filenames)
        if reads is None:
            records = _dataset(TFRecords(files._traced_node, longest), name)
        else:
            read = partial(TFRecordDataset, max_record_bytes=longest)
            records = files.interleave(read, reads, name=name)
        self._traced_node = records._traced_node


def image_folder(directory: str | bytes | os.PathLike[Any]) -> Dataset:
    """`(file contents, label)` for each image under `directory`, which holds a folder per class.

    Classes and files are in sorted order, and `class_names` gives the names. Hidden files, and
    those without an image's suffix, are passed over.
    """
    root = _checks.path("directory", directory)
    paths, labels, classes = _files.labelled(root, _IMAGE_SUFFIXES, "images")
    return _dataset(Files(f"image_folder({root!r})", paths, labels, classes))
