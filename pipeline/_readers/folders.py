"""Readers of a folder that holds a folder for each class."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from .. import _checks
from .._errors import DataError
from .._graph.files import LabelledFiles
from .._graph.node import Node
from .._ops.decoding import extract_jpeg_shape
from .._ops.files import read_file, read_start, read_text
from .._ops.wav import decode_wav
from .._secrets import redacted
from .._sources import listing
from .._sources.listing import FileSet
from .._sources.remote import in_parallel
from .._sources.text import checked_encoding
from ..dataset import Dataset
from .common import divided, share_of

_HEAD_BYTES = 32 << 10
#: Its header is often at its end, and Pillow warns of a file that lacks one.
_TIFF_MARKS = (b"II", b"MM")
_MOST_NAMED = 3


def _check_image(path: str, options: Any) -> None:
    head = read_start(path, _HEAD_BYTES, options)
    if not head.startswith(_TIFF_MARKS):
        with suppress(DataError):  # its header may lie further in
            extract_jpeg_shape(head)
            return
    extract_jpeg_shape(read_file(path, storage_options=options))


def _check_sound(path: str, options: Any) -> None:
    decode_wav(read_file(path, storage_options=options), desired_samples=0)


def _check_text(path: str, options: Any, encoding: str | None = None) -> None:
    read_text(path, storage_options=options, encoding=encoding)


class _Kind(NamedTuple):
    reader: str
    plural: str
    suffixes: Sequence[str]
    check: Callable[..., None]
    read: Callable[..., Any] = read_file


_IMAGE_SUFFIXES = ".bmp .gif .jfif .jpe .jpeg .jpg .pgm .png .ppm .tif .tiff .webp".split()  # noqa: SIM905
_IMAGES = _Kind("image_folder", "images", _IMAGE_SUFFIXES, _check_image)
_SOUNDS = _Kind("audio_folder", "WAV files", (".wav", ".wave"), _check_sound)
_TEXTS = _Kind("text_folder", ".txt files", (".txt",), _check_text, read_text)


def _valid_among(files: FileSet, check: Callable[[str, Any], None]) -> list[int]:
    def problem_with(path: str) -> str | None:
        try:
            check(path, files.storage_options)
        except (DataError, FileNotFoundError) as error:  # the second is a broken link
            return f"{path}: {getattr(error, 'strerror', error)}"
        return None

    problems = in_parallel(problem_with, files.paths)
    if found := list(filter(None, problems)):
        told = f"{len(found)} of {len(problems)} files: {'; '.join(found[:_MOST_NAMED])}"
        if len(found) == len(problems):
            raise DataError(f"skip_invalid leaves out {told}")
        warnings.warn(f"skip_invalid leaves out {redacted(told)}", stacklevel=4)
    return [at for at, problem in enumerate(problems) if problem is None]


def _share(
    make: Callable[..., Node], files: FileSet, labels: list[int], index: int, count: int
) -> Node:
    return make(share_of(files, index, count), labels[index::count])


def _folder(
    kind: _Kind,
    directory: Any,
    classes: Any,
    skip_invalid: bool,
    shard: Any,
    storage_options: Any,
    **settings: Any,
) -> Dataset:
    root, wanted = _checks.path("directory", directory), _checks.names("classes", classes)
    options = _checks.storage_options(storage_options)
    files, labels, names = listing.labelled(root, kind.suffixes, kind.plural, wanted, options)
    if _checks.flag("skip_invalid", skip_invalid):
        valid = _valid_among(files, partial(kind.check, **settings))
        files, labels = files.only([files.paths[at] for at in valid]), [labels[at] for at in valid]
    description = f"{kind.reader}({root!r})"
    make = partial(LabelledFiles, description, class_names=names, read=kind.read, settings=settings)
    return divided(partial(_share, make, files, labels), shard)


def image_folder(
    directory: Any,
    *,
    classes: Sequence[str] | None = None,
    skip_invalid: bool = False,
    shard: tuple[int, int] | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> Dataset:
    """`(file contents, label)` for each image under `directory`, which holds a folder per class.

    The contents are `bytes`, for `io.decode_image`. The label is an int64 that indexes the
    dataset's `class_names`. Classes and their files are in sorted order, and the length is known.
    An image is a file at any depth whose suffix, in any case, is .bmp, .gif, .jfif, .jpe, .jpeg,
    .jpg, .pgm, .png, .ppm, .tif, .tiff or .webp. Other files, and hidden ones, are passed over.

    - `directory` may be a URL, or a pattern for several folders, which are joined by class name.
    - `classes` picks the class folders, and orders their labels.
    - `skip_invalid` checks each header now, and leaves out the bad files with a warning. An image
      that is cut short after its header still needs `ignore_errors`.
    - `shard=(index, count)` keeps every `count`-th file.
    - `storage_options` go to fsspec, for a URL.
    """
    return _folder(_IMAGES, directory, classes, skip_invalid, shard, storage_options)


def audio_folder(
    directory: Any,
    *,
    classes: Sequence[str] | None = None,
    skip_invalid: bool = False,
    shard: tuple[int, int] | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> Dataset:
    """As `image_folder`, for .wav and .wave files, which `audio.decode_wav` decodes."""
    return _folder(_SOUNDS, directory, classes, skip_invalid, shard, storage_options)


def text_folder(
    directory: Any,
    *,
    classes: Sequence[str] | None = None,
    encoding: str | None = None,
    skip_invalid: bool = False,
    shard: tuple[int, int] | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> Dataset:
    """As `image_folder`, for .txt files. Each is given as UTF-8, with line feeds for line ends.

    `encoding` is as in `read_csv`. `skip_invalid` leaves out the files that cannot be decoded.
    """
    codec = checked_encoding(encoding)
    return _folder(_TEXTS, directory, classes, skip_invalid, shard, storage_options, encoding=codec)
