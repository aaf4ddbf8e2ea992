"""The counters of a profile. csrc/scheduler/counters.h says how they are kept."""

import numpy as np

cimport cython
from libc.stdint cimport int64_t
from libc.stdlib cimport free, malloc

from . cimport c

# Taking the GIL costs less than this unless another thread has it.
cdef int64_t UNCONTENDED_NANOSECONDS = 12_000


def now():
    return c.pl_now()


@cython.final
cdef class Timeline:
    def __cinit__(self, int64_t limit):
        c.pl_timeline_init(&self.native, limit)
        self.generation = c.pl_fork_generation

    def __dealloc__(self):
        if self.generation == c.pl_fork_generation:
            c.pl_timeline_destroy(&self.native)

    def close(self):
        """Stops recording, and returns a (began, ended, thread, counters) row for each span."""
        cdef int64_t count = 0
        cdef c.pl_time_span *spans = NULL
        if self.generation == c.pl_fork_generation:
            spans = c.pl_timeline_close(&self.native, &count)
        try:
            data = (<char *>spans)[:count * sizeof(c.pl_time_span)] if count else b""
        finally:
            free(spans)
        return np.frombuffer(data, np.int64).reshape(count, 4)


@cython.final
@cython.no_gc_clear
cdef class StageCounters:
    def __cinit__(self, Timeline timeline not None, int64_t number, StageCounters opening=None):
        self.timeline, self.opening = timeline, opening
        self.native.number = number
        self.native.timeline = &timeline.native
        if opening is not None:
            self.native.opening = &opening.native

    def totals(self):
        cdef c.pl_counters *own = &self.native
        return {
            "wall": own.wall, "cpu": own.cpu, "rows": own.rows,
            "row_bytes": own.sampled_bytes / <double>max(1, own.sampled_rows),
            "passes": own.epochs, "length": own.length, "most_held": own.most_held,
            "width": own.parallelism, "depth": own.depth, "chunk_rows": own.chunk_rows,
            "probes": self.probes, "probes_with_gil": self.probes_with_gil,
        }


@cython.final
cdef class Consumer:
    def __cinit__(self, StageCounters step not None, StageCounters overhead not None):
        self.step, self.overhead = step, overhead


def probe_the_gil(double seconds, tuple all_counters):
    """Sleeps, and then records for each running stage whether some thread holds the GIL."""
    cdef Py_ssize_t i, count = len(all_counters)
    cdef c.pl_counters **running = <c.pl_counters **>malloc((count + 1) * sizeof(void *))
    cdef int64_t asked
    if not running:
        raise MemoryError
    for i in range(count):
        running[i] = &(<StageCounters>all_counters[i]).native
    with nogil:
        c.pl_sleep(<int64_t>(seconds * 1e9))
        for i in range(count):
            running[i] = running[i] if running[i].running else NULL
        asked = c.pl_now()
    cdef bint was_held = c.pl_now() - asked > UNCONTENDED_NANOSECONDS
    for i in range(count):
        if running[i]:
            (<StageCounters>all_counters[i]).probes += 1
            (<StageCounters>all_counters[i]).probes_with_gil += was_held
    free(running)
