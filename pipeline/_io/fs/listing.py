"""Finds files, on disk or at a URL."""

import errno
import glob
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from ..._base.progress import Progress
from ..._base.secrets import redacted
from .filesystems import forget_clients
from .remote import Options, Remote, Stamp, in_parallel, is_url, is_web
from .urls import joined, path_in, with_standard_sets

#: Folders that archivers, notebooks and drives leave behind. Hidden files are skipped too.
_JUNK_NAMES = {
    *("__MACOSX", "__pycache__", "@eaDir", "lost+found"),
    *("$RECYCLE.BIN", "$Recycle.Bin", "System Volume Information"),
}
_COMPRESSED = {
    *(".gz", ".gzip", ".zst", ".zstd", ".zz", ".deflate", ".bz2", ".xz"),
    *(".br", ".lz4", ".snappy"),  # listed so that they are not left out in silence
}
_NUMBERS = re.compile(r"\{(\d+)\.\.(\d+)\}")
_MAX_NUMBERED = 10_000_000

#: Paths, with the stamp of each URL.
Found = dict[str, Stamp | None]


class FileSet(NamedTuple):
    paths: Sequence[str]
    storage_options: Options = None
    #: The size and version of each URL when it was listed.
    stamps: Mapping[str, Stamp] = {}

    def only(self, paths: Sequence[str]) -> "FileSet":
        return self._replace(paths=paths)


def _in_order(found: Mapping[str, Stamp | None]) -> Found:
    return {path: found[path] for path in sorted(found, key=os.fsencode)}


def _file_set(groups: Sequence[Found], options: Options) -> FileSet:
    stamps = {path: stamp for found in groups for path, stamp in found.items() if stamp}
    return FileSet([path for found in groups for path in found], options, stamps)


def _missing(problem: str, where: str) -> FileNotFoundError:
    return FileNotFoundError(errno.ENOENT, problem, redacted(where))


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name not in _JUNK_NAMES


def _visible(folder: str) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        kept = [entry for entry in entries if _is_visible(entry.name)]
    return sorted(kept, key=lambda entry: os.fsencode(entry.name))


def _local_files(folder: str, above: frozenset[str]) -> Iterator[str]:
    real = os.path.realpath(folder)
    if real in above:  # a link back up the tree
        return
    for entry in _visible(folder):
        yield from _local_files(entry.path, above | {real}) if entry.is_dir() else [entry.path]


def _steps(path: str, folder: str) -> list[str]:
    """Returns the components of `path` below `folder`."""
    above = path_in(folder)
    names = path_in(path).split("/")[above.rstrip("/").count("/") + bool(above) :]
    if not is_web(path):
        return names
    from urllib.parse import unquote

    return list(map(unquote, names))


def files_under(folder: str, options: Options) -> Found:
    """Returns the visible files under `folder`, in the order of a sorted walk."""
    if not is_url(folder):
        with Progress("Listing", None, " files") as progress:
            return dict.fromkeys(progress.over(_local_files(folder, frozenset())))
    forget_clients()
    found = Remote(joined(folder, ""), options, fail_fast=True).files_under()
    steps = {path: _steps(path, folder) for path in found}
    kept = (path for path in found if all(name and _is_visible(name) for name in steps[path]))
    return {p: found[p] for p in sorted(kept, key=lambda p: list(map(os.fsencode, steps[p])))}


def _has_suffix(path: str, suffixes: Collection[str]) -> bool:
    return os.path.splitext(path_in(path))[1].lower() in suffixes


def _data_under(folder: str, suffixes: Collection[str], options: Options) -> Found:
    def is_data(path: str) -> bool:
        name = path_in(path)
        plain = os.path.splitext(name)[0] if _has_suffix(name, _COMPRESSED) else name
        is_own = not any(name.startswith("_") for name in _steps(path, folder))  # as Spark has it
        return is_own and _has_suffix(plain, suffixes)

    found = {path: stamp for path, stamp in files_under(folder, options).items() if is_data(path)}
    if not found:
        raise _missing(f"No {' or '.join(sorted(suffixes))} files in", folder)
    return found


def _numbered(pattern: str) -> list[str]:
    """Expands a range such as `shard-{000..127}.tar`, as a shell would."""
    if not (span := _NUMBERS.search(pattern)) or os.path.lexists(pattern):
        return [pattern]
    numbers, rest = range(int(span[1]), int(span[2]) + 1), _numbered(pattern[span.end() :])
    if not 0 < numbers.stop - numbers.start <= _MAX_NUMBERED // len(rest):
        raise ValueError(f"{redacted(pattern)!r} must number from 1 to {_MAX_NUMBERED} files")
    start, width = pattern[: span.start()], len(span[1])
    return [f"{start}{number:0{width}}{end}" for number in numbers for end in rest]


def _is_pattern(path: str) -> bool:
    return glob.has_magic(path_in(path))


def _globbed(pattern: str) -> list[str]:
    """As in a shell, `[^0]` is any character but 0. Python knows only `[!0]`."""
    return glob.glob(with_standard_sets(pattern), recursive=True)


def _matches(pattern: str, options: Options, suffixes: Collection[str]) -> Found:
    found: Mapping[str, Stamp | None]
    if is_url(pattern) and _is_pattern(pattern):
        with suppress(FileNotFoundError):
            if "*" not in pattern and not is_web(pattern):
                return {pattern: Remote(pattern, options, fail_fast=True).stamp()}
        found = Remote(pattern, options, fail_fast=True).matches()
        if not os.path.basename(path_in(pattern)).startswith("."):
            found = {p: s for p, s in found.items() if _is_visible(os.path.basename(path_in(p)))}
    elif is_url(pattern):
        is_folder = path_in(pattern)[-1:] in ("/", "")
        info = {} if is_folder else Remote(pattern, options, fail_fast=True).info()
        if suffixes and info.get("type", "directory") == "directory":
            return _data_under(pattern, suffixes, options)
        found = {pattern: Stamp.of(info)}
    elif suffixes and os.path.isdir(pattern):
        return _data_under(pattern, suffixes, options)
    elif os.path.exists(pattern):
        found = {pattern: None}
    else:
        paths = _globbed(pattern)
        found = dict.fromkeys(path for path in paths if not (suffixes and os.path.isdir(path)))
    if not found:
        raise _missing(
            "No file matches" if _is_pattern(pattern) else os.strerror(errno.ENOENT), pattern
        )
    return _in_order(found)


def matching(
    patterns: Sequence[str], options: Options = None, suffixes: Collection[str] = ()
) -> FileSet:
    """Returns the matching files, sorted within each pattern. An existing name matches itself.

    With `suffixes`, a folder stands for the files under it that have one.
    """
    single = [one for pattern in patterns for one in _numbered(pattern)]
    find = partial(_matches, options=options, suffixes=suffixes)
    if not any(map(is_url, single)):
        return _file_set(list(map(find, single)), options)
    forget_clients()
    return _file_set(in_parallel(find, single), options)
