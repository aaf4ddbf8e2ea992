"""Iterators that take rows from their inputs in a fixed turn, plain or weighted."""

import numpy as np

cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from ..core cimport c
from ..core.iterator cimport BRANCH_IDS, MOST_BYTES, MOST_ROWS, Iterator
from ..core.run cimport Run
from .multi_input cimport MultiInput


@cython.no_gc_clear
cdef class _ByRow(MultiInput):
    # Returns one row, or NULL at the end.
    cdef c.pl_chunk *next_row(self) noexcept nogil:
        return NULL

    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        cdef c.pl_builder output
        cdef c.pl_chunk *row
        cdef int64_t size = 0
        rows = min(rows, MOST_ROWS)
        c.pl_builder_start(&output, rows)
        while output.rows < rows and size < MOST_BYTES and not output.failed:
            row = self.next_row()
            if not row:
                break
            size += c.pl_chunk_total_bytes(row)
            c.pl_builder_add(&output, row, 0, 1)
            c.pl_chunk_free(row)
            if output.tail and output.tail.error:
                break
        return self.finished(&output)


@cython.final
@cython.no_gc_clear
cdef class RoundRobin(_ByRow):
    """Turn `t` takes row `t // n` of input `t % n`, if it has one.

    An input may be restored to any earlier place, and skips ahead when its turn comes.
    """

    cdef c.pl_chunk *next_row(self) noexcept nogil:
        cdef c.pl_chunk *row = NULL
        cdef void *source
        cdef int i, tried = 0
        while not row and tried < self.count and not c.pl_run_stopped(self.shared):
            i, tried = self.progress % self.count, tried + 1
            if not self.branches[i].exhausted:
                source = self.branches[i].iterator
                (<Iterator>source).skip(
                    self.progress // self.count - (<Iterator>source).position, True
                )
                row = self.pull(i, 1)
                self.branches[i].exhausted = not row
            self.progress += 1
        return row


@cython.final
@cython.no_gc_clear
cdef class WeightedRoundRobin(_ByRow):
    """Rows begin with a float64 size. Each comes from the input furthest below its share."""

    cdef double[::1] totals
    cdef bint stops_at_empty

    def __init__(self, Run run, str label, inputs, weights, bint stops_at_empty):
        MultiInput.__init__(self, run, label, inputs)
        self.stops_at_empty, self.own_numbers = stops_at_empty, self.count
        self.totals = np.zeros(self.count)
        for i, weight in enumerate(weights):
            self.branches[<int>i].weight = weight

    cdef void rewind(self) noexcept nogil:
        self.totals[:] = 0
        MultiInput.rewind(self)

    cdef void capture(self) noexcept nogil:
        MultiInput.capture(self)
        if not c.pl_run_is_cancelled(self.shared):
            memcpy(self.state.snapshot.numbers + 1 + self.count, &self.totals[0], 8 * self.count)

    cdef void load(self, c.pl_state state) noexcept nogil:
        MultiInput.load(self, state)
        if not c.pl_run_is_cancelled(self.shared):
            memcpy(&self.totals[0], state.snapshot.numbers + 1 + self.count, 8 * self.count)

    # Returns -1 at the end.
    cdef int _neediest(self) noexcept nogil:
        cdef int i, best = -1
        for i in range(self.count):
            if not self.branches[i].exhausted:
                best = i if best < 0 or self.totals[i] < self.totals[best] else best
            elif self.stops_at_empty and self.branches[i].weight > 0:
                return -1
        return best

    cdef c.pl_chunk *next_row(self) noexcept nogil:
        cdef c.pl_chunk *row = NULL
        cdef int i = self._neediest()
        while i >= 0 and not c.pl_run_stopped(self.shared):
            row = self.pull(i, 1)
            if row:
                break
            self.branches[i].exhausted = True
            i = self._neediest()
        if row and not row.error:
            self.totals[i] += (
                (<double *>c.pl_cell_data(row.columns, 0))[0] / self.branches[i].weight
            )
        if row:
            c.pl_chunk_shift_ids(row, c.pl_derive(BRANCH_IDS, i))
        return row
