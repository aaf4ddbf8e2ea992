"""The counters of a profile. csrc/core/account.h says how they are kept."""

import numpy as np

cimport cython
from libc.stdint cimport int64_t
from libc.stdlib cimport free

from . cimport c

cdef extern from "unistd.h" nogil:
    int usleep(unsigned microseconds)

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
        """A row of (began, ended, thread, account) for each span. No more are recorded."""
        cdef int64_t count = 0
        cdef c.pl_span *spans = NULL
        if self.generation == c.pl_fork_generation:
            spans = c.pl_timeline_close(&self.native, &count)
        try:
            data = (<char *>spans)[:count * sizeof(c.pl_span)] if count else b""
        finally:
            free(spans)
        return np.frombuffer(data, np.int64).reshape(count, 4)


@cython.final
cdef class Account:
    def __cinit__(self, Timeline timeline not None, int64_t number, Account opening=None):
        self.timeline, self.opening = timeline, opening
        self.native.number = number
        self.native.timeline = &timeline.native
        if opening is not None:
            self.native.opening = &opening.native

    @property
    def running(self):
        return self.native.running

    def totals(self):
        cdef c.pl_account *own = &self.native
        return {
            "wall": own.wall, "cpu": own.cpu, "rows": own.rows,
            "row_bytes": own.weighed_bytes / <double>max(1, own.weighed_rows),
            "passes": own.passes, "length": own.length, "most_held": own.most_held,
            "width": own.width, "depth": own.depth, "chunk_rows": own.chunk_rows,
        }


@cython.final
cdef class Consumer:
    def __cinit__(self, Account step not None, Account overhead not None):
        self.step, self.overhead = step, overhead


def sleep_and_try_the_gil(double seconds):
    """Whether another thread held the GIL at the end of the sleep."""
    cdef int64_t asked
    with nogil:
        usleep(<unsigned>(seconds * 1e6))
        asked = c.pl_now()
    return c.pl_now() - asked > UNCONTENDED_NANOSECONDS
