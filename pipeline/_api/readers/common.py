"""What the readers share: finding their files, and dividing those among ranks."""

import os
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

from ..._base import checks
from ..._base.stored_names import stored_as
from ..._compiler.frontend.state import Untraceable, traceable
from ..._compiler.frontend.tracer import contains_tracer
from ..._io.fs import listing
from ..._io.fs.listing import FileSet
from ..._io.fs.opening import Part, between
from ..._plan.logical.files import Files
from ..._plan.logical.maps import Interleave
from ..._plan.logical.node import Node
from ..._plan.logical.randomness import Randomness
from ..._plan.logical.readers import FileShard
from ..._plan.logical.shuffles import Shuffle
from .. import sources
from ..dataset import Dataset, _dataset

MAX_LINE_BYTES = 2**26
MAX_RECORD_BYTES = 2**31


def check_shareable(total: int, index: int, count: int, unit: str = "files") -> None:
    if count > max(total, 1):
        raise ValueError(
            f"shard=({index}, {count}) needs at least {count} {unit}, but there are {total}; "
            f"write more, or let every rank read them all and use .shard({count}, {index})"
        )


def share_of(files: FileSet, index: int, count: int) -> FileSet:
    check_shareable(len(files.paths), index, count)
    return files.only(files.paths[index::count])


def run_of(
    parts: Sequence[Part], files: FileSet, index: int, count: int, unit: str
) -> tuple[Files, list[Part]]:
    """One of `count` runs of about the same length, and the node that names its parts."""
    total = sum(part[2] for part in parts)
    check_shareable(total, index, count, unit)
    own = between(parts, total * index // count, total * (index + 1) // count)
    names = Files("filenames", files.only([part[0] for part in own]), [part[1:] for part in own])
    return names, own


def divided(build: Callable[[int, int], Node], shard: Any) -> Dataset:
    index, count = checks.shard(shard)
    return _dataset(build(0, 1) if count == 1 else FileShard(build, index, count))


def shuffled(names: Files, wanted: bool) -> Node:
    return Shuffle(names, max(1, names.count), Randomness()) if wanted else names


def _read_share(
    read: Callable[[Node], Node], files: FileSet, shuffles: bool, index: int, count: int
) -> Node:
    return read(shuffled(Files("filenames", share_of(files, index, count)), shuffles))


@stored_as("_OneFile")
class _OneFile:
    """Holds a reader out of the tracer's sight, since its table is not for tracing."""

    #: What stands for it in a cache's digest: nothing, since `contents` is passed beside it.
    _traced_contents = ()

    def __init__(self, read: Callable[[Node], Node]) -> None:
        self._read = read

    def __call__(self, part: Any) -> Dataset:
        return _dataset(self._read(sources.slices("filenames", part, one_element=True)))


@traceable
@stored_as("_read_one_file")
def _read_one_file(read: _OneFile, contents: object, *part: Any) -> Dataset:
    """`contents` is for caches, which store a digest of the constant arguments."""
    return read(part if len(part) > 1 else part[0])


def interleaved(
    read: Callable[[Node], Node], read_one: Callable[..., Dataset], cycle: int, names: Node
) -> Node:
    """Reads `cycle` files at once. `read` would give the same rows, a file at a time."""
    node = _dataset(names).interleave(read_one, cycle)._traced_node
    assert isinstance(node, Interleave)
    node.reader = read(names)
    return node


def _read_in_turn(read: Callable[[Node], Node], cycle: int, names: Node) -> Node:
    read_one = partial(_read_one_file, _OneFile(read), read(names).contents())
    return interleaved(read, read_one, cycle, names)


def in_turn(read: Callable[[Node], Node], num_parallel_reads: Any) -> Callable[[Node], Node]:
    """`read`, or one that reads several files at once, and takes an element from each in turn."""
    cycle = checks.parallelism("num_parallel_reads", num_parallel_reads)
    return read if cycle is None else partial(_read_in_turn, read, cycle)


def divided_by_file(
    read: Callable[[Node], Node], files: FileSet, shard: Any, shuffle_files: Any = False
) -> Dataset:
    """`read` takes the node that names the files."""
    shuffles = checks.flag("shuffle_files", shuffle_files)
    return divided(partial(_read_share, read, files, shuffles), shard)


def listed(files: Any, storage_options: Any, suffixes: Collection[str]) -> FileSet:
    """For a reader that looks into its files when it is built."""
    if contains_tracer(files):
        raise Untraceable("a reader that must open its file to know its columns")
    patterns = checks.paths("files", files)
    if not patterns:
        raise ValueError("files is empty")
    found = listing.matching(patterns, checks.storage_options(storage_options), suffixes)
    for path in found.paths:
        if path not in found.stamps and os.path.exists(path) and not os.path.isfile(path):
            raise ValueError(f"{path!r} is a pipe or a device, but this reader opens a file twice")
    return found


def one_character(name: str, value: Any) -> str:
    if not isinstance(value, str) or len(value) != 1 or not value.isascii() or value in "\0\r\n":
        raise ValueError(f"{name} must be one ASCII character, got {value!r}")
    return value
