"""Readers of a folder that holds a folder for each class."""

import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from ..._base import checks
from ..._base.errors import DataError, printable
from ..._base.progress import Progress
from ..._base.secrets import redacted
from ..._io.formats.classes import FileKind, labelled, unlabelled
from ..._io.fs.encodings import checked_encoding
from ..._io.fs.listing import FileSet
from ..._io.fs.remote import in_parallel
from ..._ops.audio.wav import decode_wav
from ..._ops.files import read_file, read_start, read_text
from ..._ops.image.decoding import extract_jpeg_shape
from ..._plan.logical.files import LabelledFiles
from ..._plan.logical.node import Node
from ..dataset import Dataset
from .common import divided, share_of

_HEAD_BYTES = 32 << 10
#: Its header is often at its end, and Pillow warns of a file that lacks one.
_TIFF_MARKS = (b"II", b"MM")
_WAV = (".wav", ".wave")
_MOST_NAMED = 3


def _check_image(path: str, options: Any) -> None:
    head = read_start(path, _HEAD_BYTES, options)
    if not head.startswith(_TIFF_MARKS):
        with suppress(DataError):  # its header may lie further in
            extract_jpeg_shape(head)
            return
    extract_jpeg_shape(read_file(path, storage_options=options))


def _check_sound(path: str, options: Any) -> None:
    contents = read_file(path, storage_options=options)
    if path.lower().endswith(_WAV) or not contents:  # which needs no extra
        decode_wav(contents, desired_samples=0)
        return
    from ..._io.formats import sound

    with sound.opened(contents, math.inf):
        pass


def _check_video(path: str, options: Any) -> None:
    from ..._ops.video import info

    info(read_file(path, storage_options=options))


def _check_text(path: str, options: Any, encoding: str | None = None) -> None:
    read_text(path, storage_options=options, encoding=encoding)


class _Kind(NamedTuple):
    reader: str
    files: FileKind
    check: Callable[..., None]
    read: Callable[..., Any] = read_file


def _suffixes(names: str) -> frozenset[str]:
    return frozenset(f".{name}" for name in names.split())


_IMAGE_FILES = FileKind(
    "images",
    _suffixes(
        "apng avif bmp dib gif heic heif hif j2k jfif jp2 jpe jpeg jpg mpo pbm pfm pgm pjpeg png "
        "pnm ppm tif tiff webp"
    ),
    _suffixes(
        "arw cr2 cr3 dcm dds dicom dng exr fits hdr ico jxl jxr nef orf pcx psd qoi raf rw2 svg tga"
    ),
    rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|RIFF....WEBP|II\*\0|MM\0\*|....ftyp(avif|heic)",
)
_SOUND_FILES = FileKind(
    "sound files",
    _suffixes(
        "aac ac3 aif aifc aiff amr ape au caf flac m4a mka mp2 mp3 oga ogg opus sph w64 wav wave "
        "weba wma wv"
    ),
    _suffixes("3gp mp4 pcm webm"),
    rb"RIF[FX]....WAVE|fLaC|OggS|ID3[\2-\4]\0|FORM....AIF",
)
_VIDEO_FILES = FileKind(
    "videos",
    _suffixes("3gp avi flv m2ts m4v mkv mov mp4 mpeg mpg mts ogv ts webm wmv"),
    _suffixes("gif h264 h265 hevc ivf mxf rm rmvb vob y4m"),
    rb"....ftyp(iso|mp4|qt  |avc1)|\x1a\x45\xdf\xa3|RIFF....AVI ",
)
_TEXT_FILES = FileKind(
    ".txt files",
    _suffixes("text txt"),
    _suffixes("bz2 doc docx eml gz htm html md pdf rst rtf xz zst"),
)
_IMAGES = _Kind("image_folder", _IMAGE_FILES, _check_image)
_SOUNDS = _Kind("audio_folder", _SOUND_FILES, _check_sound)
_VIDEOS = _Kind("video_folder", _VIDEO_FILES, _check_video)
_TEXTS = _Kind("text_folder", _TEXT_FILES, _check_text, read_text)


def _valid_among(files: FileSet, check: Callable[[str, Any], None]) -> list[int]:
    def problem_with(path: str) -> str | None:
        progress.advance()
        try:
            check(path, files.storage_options)
        except (DataError, FileNotFoundError) as error:  # the second is a broken link
            return printable(f"{path}: {getattr(error, 'strerror', error)}")
        return None

    with Progress("Checking", len(files.paths), " files") as progress:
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
    has_labels: bool,
    suffixes: Any,
    skip_invalid: bool,
    shard: Any,
    storage_options: Any,
    **settings: Any,
) -> Dataset:
    root, wanted = checks.path("directory", directory), checks.names("classes", classes)
    options = checks.storage_options(storage_options)
    sought = kind.files
    if (given := checks.names("suffixes", suffixes)) is not None:
        dotted = {f".{suffix.lstrip('.')}".rstrip(".").lower() for suffix in given}
        sought = FileKind(f"{' or '.join(sorted(dotted))} files", dotted, is_chosen=True)
    names: list[str] | None = None
    if checks.flag("labels", has_labels):
        files, labels, names = labelled(root, sought, wanted, options)
    elif wanted is not None:
        raise ValueError("with labels=False there are no classes to pick")
    else:
        files = unlabelled(root, sought, options)
        labels = [0] * len(files.paths)
    if checks.flag("skip_invalid", skip_invalid):
        valid = _valid_among(files, partial(kind.check, **settings))
        files, labels = files.only([files.paths[at] for at in valid]), [labels[at] for at in valid]
    description = f"{kind.reader}({root!r})"
    make = partial(LabelledFiles, description, class_names=names, read=kind.read, settings=settings)
    return divided(partial(_share, make, files, labels), shard)


def image_folder(
    directory: Any,
    *,
    classes: Sequence[str] | None = None,
    labels: bool = True,
    suffixes: Sequence[str] | None = None,
    skip_invalid: bool = False,
    shard: tuple[int, int] | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> Dataset:
    """`(file contents, label)` for each image under `directory`, which holds a folder per class.

    The contents are `bytes`, for `io.decode_image`. The label is an int64 that indexes the
    dataset's `class_names`. Classes and their files are in sorted order, and the length is known.
    An image is a file at any depth with a suffix, in any case, of a format that `decode_image`
    reads. Other images, such as .dcm files or those with no suffix, are an error, and so is a class
    folder that has files but no image. Other files, and hidden ones, are passed over.

    - `directory` may be a URL, or a pattern for several folders, which are joined by class name.
    - `classes` picks the class folders, and orders their labels. It may name a class that is
      absent. Without it, a folder such as `val` or `test` takes its labels from the `train` beside
      it, and the classes that `train` lacks come last.
    - `labels=False` gives the contents alone, of every image at any depth, as for a flat folder.
    - `suffixes`, such as `[".jpg"]`, picks the files instead. `""` stands for no suffix.
    - `skip_invalid` checks each header now, and leaves out the bad files with a warning. An image
      that is cut short after its header still needs `ignore_errors`.
    - `shard=(index, count)` keeps every `count`-th file.
    - `storage_options` go to fsspec, for a URL.

    >>> photos = pipeline.image_folder("photos")
    >>> len(photos), photos.class_names
    (60, ['circle', 'square'])
    """
    return _folder(
        _IMAGES, directory, classes, labels, suffixes, skip_invalid, shard, storage_options
    )


def audio_folder(
    directory: Any,
    *,
    classes: Sequence[str] | None = None,
    labels: bool = True,
    suffixes: Sequence[str] | None = None,
    skip_invalid: bool = False,
    shard: tuple[int, int] | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> Dataset:
    """As `image_folder`, for WAV, FLAC, MP3, Ogg, Opus, M4A and other sound files.

    The contents are for `audio.decode_audio`.

    >>> contents, label = pipeline.audio_folder("sounds")[0]
    >>> print(contents[:4], label)
    b'RIFF' 0
    """
    return _folder(
        _SOUNDS, directory, classes, labels, suffixes, skip_invalid, shard, storage_options
    )


def video_folder(
    directory: Any,
    *,
    classes: Sequence[str] | None = None,
    labels: bool = True,
    suffixes: Sequence[str] | None = None,
    skip_invalid: bool = False,
    shard: tuple[int, int] | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> Dataset:
    """As `image_folder`, for MP4, WebM, MKV, AVI, MPEG-TS and other videos.

    The contents are for `video.random_clip` or `video.decode_video`.

    >>> pipeline.video_folder("clips").class_names
    ['left', 'right']
    """
    return _folder(
        _VIDEOS, directory, classes, labels, suffixes, skip_invalid, shard, storage_options
    )


def text_folder(
    directory: Any,
    *,
    classes: Sequence[str] | None = None,
    labels: bool = True,
    suffixes: Sequence[str] | None = None,
    encoding: str | None = None,
    skip_invalid: bool = False,
    shard: tuple[int, int] | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> Dataset:
    """As `image_folder`, for .txt files. Each is given as UTF-8, with line feeds for line ends.

    `encoding` is as in `read_csv`. `skip_invalid` leaves out the files that cannot be decoded.

    >>> pipeline.text_folder("reviews").preview(3)
    a dull film  bad
    a poor one   bad
    a fine film  good
    """
    codec = checked_encoding(encoding)
    return _folder(
        _TEXTS,
        directory,
        classes,
        labels,
        suffixes,
        skip_invalid,
        shard,
        storage_options,
        encoding=codec,
    )
