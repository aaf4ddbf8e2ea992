"""A small sample of each source's data, by which a state notices other data of the same size.

States store these, so they never change. None holds a path, since the data may move.
"""

import math
import os
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .._io.fs import versions
from .._plan.logical.files import Files
from .._plan.logical.generator import Generator
from .._plan.logical.node import Node
from .._plan.logical.random_access import Slices
from .._plan.logical.segmented import IndexedFiles, Table
from .._plan.logical.stored import Load

Sample = list[str]
Source = Slices | Files | Load | Table

_PLACES, _VALUES_EACH, _HEAD_BYTES = 8, 256, 1024
_SIZE_UNIT = " bytes"
#: Another machine may round the user's preprocessing another way.
_TOLERANCE = 1e-4


def _spread(count: int) -> list[int]:
    """Evenly spaced rows, from the last to the first."""
    places = {(count - 1) * step // (_PLACES - 1) for step in range(_PLACES if count else 0)}
    return sorted(places, reverse=True)


def _without_folder(text: bytes) -> bytes:
    if b"/" not in text:
        return text[:_HEAD_BYTES]
    name = text.partition(b"?")[0].rpartition(b"/")[2]
    return name if b"." in name else b""  # or it may be the folder that has moved


def _of_arrays(arrays: list[Any]) -> Sample:
    checksum, floats = 0, [np.zeros(0)]
    for array in arrays:
        for row in _spread(len(array)):
            values = array[row : row + 1].flat[:_VALUES_EACH]
            if array.dtype.kind == "f":
                floats.append(np.abs(values[np.isfinite(values)]).clip(0, 2**15).astype(float))
            elif array.dtype.kind in "biu":
                checksum = zlib.crc32(values.astype("<i8").tobytes(), checksum)
            elif array.dtype.kind == "O":
                texts = (_without_folder(text) for text in values if isinstance(text, bytes))
                checksum = zlib.crc32(b"/".join(texts), checksum)
    sizes = np.concatenate(floats)
    return [f"{checksum:x}", f"{math.fsum(sizes * np.arange(1, len(sizes) + 1)):.7g}"]


def _head_of(path: str) -> str:
    """A checksum of the file's first bytes. It is empty if the file cannot be read."""
    try:
        if not os.path.isfile(path):
            return ""
        with open(path, "rb", buffering=0) as file:
            head = file.read(_HEAD_BYTES)
    except OSError:
        return ""
    return f"{versions.checksum(head):x}"


def _heads(node: Files) -> Iterator[str]:
    """A URL goes by its size, so that saving a state never waits for the network."""
    for row in _spread(node.count):
        if (stamp := node.files.stamps.get(path := node.files.paths[row])) is None:
            yield _head_of(path)
        else:
            yield "" if stamp.size is None else f"{stamp.size}{_SIZE_UNIT}"


def _sample(node: Source) -> Sample:
    if isinstance(node, Files):
        return list(_heads(node))
    if isinstance(node, Table):
        return _of_arrays(node.data.arrays_at(_spread(node.data.segments.count)))
    if isinstance(node, Load):
        checksums = b"".join(map(node.checksum_of, _spread(node.count)))
        return [f"{zlib.crc32(checksums):x}"]
    return _of_arrays([array for column in node.columns for array in column.arrays()])


def _sources(root: Node) -> list[Source]:
    nodes = (node.names if isinstance(node, IndexedFiles) else node for node in root.walk())
    return [node for node in nodes if isinstance(node, Source)]


def count_of(root: Node) -> int:
    """How many samples `of` gives."""
    return len(_sources(root))


def of(root: Node) -> list[Sample]:
    return list(map(_sample, _sources(root)))


def _is_like(node: Source, saved: Sample) -> bool:
    if isinstance(node, Files):
        # One file that is the same will do: finished ones may be gone, and bad ones mended.
        is_alike = True
        for then, now in zip(saved, _heads(node)):
            are_comparable = then.endswith(_SIZE_UNIT) == now.endswith(_SIZE_UNIT)
            if then and now and are_comparable and (is_alike := then == now):
                break
        return is_alike
    own = _sample(node)
    sums = zip(map(float, saved[1:]), map(float, own[1:]))
    return saved[0] == own[0] and all(math.isclose(*pair, rel_tol=_TOLERANCE) for pair in sums)


def check(root: Node, saved: Sequence[Sample]) -> None:
    for node, sample in zip(_sources(root), saved):
        if not _is_like(node, sample):
            raise ValueError(
                f"the state is from other data: {node.label} has the same size and names as "
                f"when it was saved, but other contents"
            )


def _generators(root: Node) -> list[Generator]:
    return [node for node in root.walk() if isinstance(node, Generator)]


def of_generators(root: Node, loaded: Mapping[Node, Sample]) -> list[Sample]:
    """Stored after the other sources' samples. One that has not run keeps its `loaded` one."""
    return [list(loaded.get(node) or node.first_elements) for node in _generators(root)]


def by_generator(root: Node, saved: Sequence[Sample]) -> dict[Node, Sample]:
    """The generators' samples. They are checked on resuming, since checking runs them."""
    return dict(zip(_generators(root), saved[len(_sources(root)) :]))
