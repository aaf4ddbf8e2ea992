"""The segments that one iteration has loaded, when they do not all fit in memory."""

import threading
from collections.abc import Callable, Sequence

from .._io.formats.segments import Segments
from .._runtime.core.segments import FailedSegment, Segment

Load = Callable[[Sequence[int]], list[Segment]]


def load_and_keep(segments: Segments, load: Load, numbers: Sequence[int]) -> list[Segment]:
    """For data that fits. Later epochs find it loaded, except for what failed."""
    kept = {} if segments.loaded is None else segments.loaded
    missing = [number for number in numbers if number not in kept]
    fresh = dict(zip(missing, load(missing)))
    kept.update((n, each) for n, each in fresh.items() if not isinstance(each, FailedSegment))
    return [fresh.get(number) or kept[number] for number in numbers]


class SegmentCache:
    """Drops the segment that was used longest ago. Under a shuffle by blocks, that is done with."""

    def __init__(self, capacity: int) -> None:
        self._room, self._lock = capacity, threading.Lock()
        self._held: dict[tuple[Segments, int], Segment] = {}

    def load(self, segments: Segments, load: Load, numbers: Sequence[int]) -> list[Segment]:
        keys = [(segments, number) for number in numbers]
        with self._lock:
            found = {key: self._held.pop(key) for key in keys if key in self._held}
            missing = [key for key in keys if key not in found]
            self._room -= sum(int(segments.sizes[number]) for _, number in missing)
            while self._room < 0 and self._held:
                owner, number = oldest = next(iter(self._held))
                del self._held[oldest]
                self._room += int(owner.sizes[number])
            self._held |= found
        found |= zip(missing, load([number for _, number in missing]))
        with self._lock:
            # Another reader of the same data may have loaded some meanwhile.
            self._room += sum(int(segments.sizes[key[1]]) for key in missing if key in self._held)
            self._held |= {key: found[key] for key in missing}
        return [found[key] for key in keys]
