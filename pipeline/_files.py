"""Finds files on disk."""

import errno
import glob
import os
from collections.abc import Collection, Iterator, Sequence

#: Folders that archivers and notebooks leave behind, besides the hidden ones.
_STRAY_FOLDERS = ("__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "lost+found")


def matching(patterns: Sequence[str]) -> list[str]:
    """Sorted within each pattern. A file whose name looks like a pattern matches itself."""
    found: list[str] = []
    for pattern in patterns:
        matches = [pattern] if os.path.exists(pattern) else glob.glob(pattern, recursive=True)
        if not matches:
            problem = "No file matches" if glob.has_magic(pattern) else os.strerror(errno.ENOENT)
            raise FileNotFoundError(errno.ENOENT, problem, pattern)
        found += sorted(matches, key=os.fsencode)
    return found


def _visible(folder: str) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        kept = [e for e in entries if not e.name.startswith(".") and e.name not in _STRAY_FOLDERS]
    return sorted(kept, key=lambda entry: os.fsencode(entry.name))


def _files_under(folder: str, suffixes: Collection[str], above: frozenset[str]) -> Iterator[str]:
    real = os.path.realpath(folder)
    if real in above:  # a link back up the tree
        return
    for entry in _visible(folder):
        if entry.is_dir():
            yield from _files_under(entry.path, suffixes, above | {real})
        elif os.path.splitext(entry.name)[1].lower() in suffixes:
            yield entry.path


def labelled(
    root: str, suffixes: Collection[str], kind: str
) -> tuple[list[str], list[int], list[str]]:
    """The paths, their labels, and the class names: one for each folder in `root`."""
    classes = [entry for entry in _visible(root) if entry.is_dir()]
    paths: list[str] = []
    labels: list[int] = []
    for label, entry in enumerate(classes):
        paths += _files_under(entry.path, suffixes, frozenset([os.path.realpath(root)]))
        labels += [label] * (len(paths) - len(labels))
    if not paths:
        problem = f"No {kind} in the class folders of" if classes else "No class folders in"
        raise FileNotFoundError(errno.ENOENT, problem, root)
    return paths, labels, [entry.name for entry in classes]
