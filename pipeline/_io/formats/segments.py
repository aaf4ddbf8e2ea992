"""What every source with random access to files or tables provides: its rows, in segments."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._base.errors import is_lack_of_memory
from ..._runtime.core.segments import FailedSegment, Segment
from ..fs.opening import Access, Opener

Numbers = NDArray[np.int64]
#: `load(numbers, opener, threads)` returns those segments.
Load = Callable[[Sequence[int], Opener, int], list[Segment]]


class NoRandomAccess(ValueError):
    """A file can only be read from its start."""


@dataclass(eq=False)
class Segments:
    """The segments of one version of the data."""

    #: Each one's first row, and then the number of rows.
    starts: Numbers
    #: The file that each is in, by its place in the list.
    files: Numbers
    #: The memory that each takes once it is loaded, in bytes.
    sizes: Numbers
    load: Load
    #: What an Opener needs for `load`.
    access: Access = field(default_factory=Access)
    #: Differs for other data, but not for a copy.
    checksum: int = 0
    #: The stored row of each of the source's, if they are not the same.
    selection: Numbers | None = None
    #: Reading fewer rows than this at once is slow.
    fewest_rows: int = 1
    #: The segments that stay loaded between epochs. None if they hold open files.
    loaded: dict[int, Segment] | None = field(default_factory=dict)

    @property
    def count(self) -> int:
        return int(self.starts[-1]) if self.selection is None else len(self.selection)


def starts_of(counts: Sequence[int]) -> Numbers:
    return np.cumsum([0, *counts], dtype=np.int64)


def or_failed(first: int, load: Callable[[], Segment]) -> Segment:
    """A segment that cannot be loaded costs only its own rows."""
    try:
        return load()
    except Exception as error:
        if is_lack_of_memory(error):
            raise
        return FailedSegment(first, error)


def local_identity(path: str) -> tuple[int, ...]:
    """The size and modification time, and then what changes even if those are kept."""
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


class SegmentedData:
    """Finds its segments on first use, and again once its files have changed."""

    #: Analyses of the user's code skip it.
    _traced_contents = ()
    _found: tuple[Any, Segments] | None = None

    def _versions(self) -> Any:
        """Something that changes with the files."""
        return None

    def _find_segments(self, versions: Any) -> Segments:
        raise NotImplementedError

    def check(self) -> None:
        """Raises NoRandomAccess if a quick look shows that there is none."""

    @property
    def segments(self) -> Segments:
        return self.refresh() if self._found is None else self._found[1]

    def refresh(self) -> Segments:
        versions, found = self._versions(), self._found
        if found is None or found[0] != versions:
            self._found = found = versions, self._find_segments(versions)
        return found[1]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_found"}
