"""What a cache file was made from, by which it notices that its pipeline has changed."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ..._base.errors import UsageError
from ..._compiler.frontend.guards import Binding
from ..fingerprint import digest_code, digest_files, digest_value, digests_of_repeats
from ..logical.node import Node
from ..logical.stored import SUFFIX, FileCache

Notes = dict[str, Any]


def identity(source: Node) -> str:
    """Of the graph, its data, its code and the seeds that it was given."""
    parts = []
    for node in source.walk():
        seed = node.randomness.pair if node.randomness and node.randomness.is_given else None
        if (signature := node.signature()) is not None:
            parts.append([signature, node.contents(), digest_code(node.functions()), seed])
    return digest_value(parts)


class Captured:
    """The values that compiled functions read, by name."""

    def __init__(self, bindings: Iterable[Binding]) -> None:
        self._reads = defaultdict[str, list[Any]](list)
        for name, _, value in bindings:
            if not callable(value):
                self._reads[name].append(value)
        self.digests = {name: digest_value(reads) for name, reads in self._reads.items()}

    def _has(self, name: str, digest: str) -> bool:
        """A value counts once for each read, and another release may trace other paths."""
        first, *others = self._reads[name]
        return digest == self.digests[name] or (
            all(other is first for other in others) and digest in digests_of_repeats(first)
        )

    def agree_with(self, saved: Mapping[str, str]) -> bool:
        """A release that traces more functions knows more values. Those that both know count."""
        return all(self._has(name, saved[name]) for name in saved.keys() & self._reads.keys())


def _values_of(root: Node) -> list[Any]:
    return [values for node in root.walk() if (values := node.user_objects())]


def _contents_of(value: Any) -> Any:
    """Our own objects also hold what changes as they run."""
    if type(value).__module__.startswith("pipeline.") and hasattr(value, "_traced_contents"):
        return value._traced_contents
    node = vars(value).get("_traced_node") if type(value).__module__ == "pipeline" else None
    return None if node is None else [identity(node), _values_of(node)]


def _folder_of(prefix: str) -> str | None:
    """Not the working folder or one above it, where a program keeps all else too."""
    literal = re.split(r"[*?\[{%]", prefix)[0]
    folder = literal if os.path.isdir(literal) else os.path.dirname(literal)
    return (
        folder
        if os.path.isdir(folder) and not Path.cwd().is_relative_to(Path(folder).resolve())
        else None
    )


def _stamp_of_folder(folder: str) -> str:
    """Of what lies directly in it, but for caches. A subfolder's time tells of new files there."""
    stamps = []
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if SUFFIX not in entry.name:
                status = entry.stat(follow_symlinks=False)
                stamps.append((entry.name, status.st_size, status.st_mtime_ns))
    return digest_value(sorted(stamps))


class Values(NamedTuple):
    """The user's code and values before a cache."""

    digest: str
    #: Among them, the strings that may name files.
    paths: frozenset[str] = frozenset()
    #: Those that may name a folder whose files are read, or begin a path or a pattern in one.
    prefixes: frozenset[str] = frozenset()
    opaque: str | None = None

    @classmethod
    def of(cls, root: Node) -> "Values":
        from ..._compiler.introspection.digest import Digest

        found = Digest(_values_of(root), _contents_of)
        paths = frozenset(path for path in found.paths if "\0" not in path)
        prefixes = paths if found.lists_folders else paths & found.named
        return cls(found.text, paths, prefixes, next(iter(found.opaque), None))

    def stamps(self) -> dict[str, str]:
        files = set(filter(os.path.isfile, self.paths))
        folders = set(filter(None, map(_folder_of, self.prefixes - files)))
        stamps = {path: digest_files([path]) for path in files}
        return stamps | {folder: _stamp_of_folder(folder) for folder in folders}


def _digest_of_unwritten(stamps: Mapping[str, str], written: list[str]) -> str:
    return digest_value(sorted(stamp for path, stamp in stamps.items() if path not in written))


def _values(cache: FileCache, *, runs: bool) -> Values:
    """With `runs`, the dataset is about to be read, which fixes its first values."""
    if cache.key is not None:
        return Values(digest_value(["key", cache.key]))
    first = cache.first
    values: Values | None = first.values
    if values is None or first.digest_left is not None:
        now = Values.of(cache.source)
        values = values if values and now.digest == first.digest_left else now
    if runs and values.opaque:
        raise UsageError(
            f"{cache.label} cannot tell whether its file is up to date, since the stages "
            f"before it use {values.opaque}; give it key=, such as a version, and change that "
            f"whenever they would give other elements"
        )
    if runs:
        first.values, first.digest_left = values, None
    return values


def path_of(cache: FileCache, pipeline: str, *, runs: bool) -> str:
    """`pipeline` is its input's `identity`, which alone names a snapshot with no `values` note."""
    path = cache.path_for(pipeline)
    if not cache.is_snapshot or (cache.key is None and cache.storage.has(path)):
        return path
    return cache.path_for(digest_value([pipeline, _values(cache, runs=runs).digest]))


def has_file(cache: FileCache) -> bool:
    return cache.storage.has(path_of(cache, identity(cache.source), runs=False))


def matches(cache: FileCache, notes: Notes, *, runs: bool) -> bool:
    """Whether a file with these notes was made from today's values and files."""
    if "values" not in notes:
        return cache.key is None
    values = _values(cache, runs=runs)
    files = _digest_of_unwritten(values.stamps(), notes["written"])
    return bool(notes["values"] == values.digest and notes["files"] == files)


def begin_filling(cache: FileCache, notes: Notes) -> Callable[[bool], Notes]:
    """Adds to `notes`. It returns what gives the rest, when told whether the file is whole."""
    values = _values(cache, runs=True)
    before, notes["values"] = values.stamps(), values.digest

    def later_notes(is_whole: bool) -> Notes:
        if not is_whole and cache.key is None:
            cache.first.digest_left = Values.of(cache.source).digest
        after = values.stamps()
        # A file that changed meanwhile is one that the functions write, such as a log.
        written = sorted(p for p in before.keys() | after if before.get(p) != after.get(p))
        return {"files": _digest_of_unwritten(before, written), "written": written}

    return later_notes
