"""`concatenate` with random access."""

import numpy as np

cimport cython
from libc.stdint cimport int64_t

from ..core cimport c
from ..core.iterator cimport BRANCH_IDS, MOST_BYTES, MOST_ROWS, Iterator
from ..core.orders cimport Listed, last_at_most
from ..core.run cimport Run
from .multi_input cimport MultiInput


@cython.final
@cython.no_gc_clear
cdef class Dispatch(MultiInput):
    """The last input gives indices. Input `i` has those from `starts[i]` on, and reads `lists[i]`.

    It takes many indices at once, and runs each input over its own, so that all work side by side.
    """

    cdef const int64_t[::1] starts
    cdef list lists
    cdef int64_t[::1] addresses, counts  # for each input: of its Listed, and of its indices
    cdef int64_t[::1] choices, sorted    # for each index taken: its input; the indices by input
    cdef int64_t taken, given

    def __init__(self, Run run, str label, inputs, starts, list lists):
        MultiInput.__init__(self, run, label, inputs)
        self.counts_only, self.starts, self.lists = True, starts, lists
        self.addresses = np.array([id(<Listed?>each) for each in lists], np.int64)
        self.counts = np.zeros(len(lists), np.int64)
        self.choices, self.sorted = np.zeros((2, MOST_ROWS), np.int64)

    cdef void rewind(self) noexcept nogil:
        self.taken = self.given = 0
        MultiInput.rewind(self)

    cdef bint _take_indices(self) noexcept nogil:
        cdef int options = self.count - 1, i
        cdef c.pl_chunk *indices = self.pull(options, MOST_ROWS)
        if not indices:
            return False
        for i in range(options):
            if self.counts[i]:  # which waits until nothing reads its list
                (<Iterator>self.branches[i].iterator).reset(self.epoch)
            self.counts[i] = 0
        if c.pl_run_is_cancelled(self.shared):
            c.pl_chunk_free(indices)
            return False
        cdef int64_t row, index, first = 0
        self.taken, self.given = indices.rows, 0
        for row in range(self.taken):
            index = c.pl_cell_int(indices.columns, row)
            self.choices[row] = last_at_most(&self.starts[0], options, index)
            self.counts[self.choices[row]] += 1
        for i in range(options):
            (<Listed><void *>self.addresses[i]).indices = &self.sorted[0] + first
            (<Listed><void *>self.addresses[i]).count = self.counts[i]
            first, self.counts[i] = first + self.counts[i], first
        for row in range(self.taken):
            i = self.choices[row]
            self.sorted[self.counts[i]] = c.pl_cell_int(indices.columns, row) - self.starts[i]
            self.counts[i] += 1
        c.pl_chunk_free(indices)
        for i in range(options):
            self.counts[i] = (<Listed><void *>self.addresses[i]).count
            if self.counts[i]:
                (<Iterator>self.branches[i].iterator).start_prefetch()
        return True

    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        if self.given == self.taken and not self._take_indices():
            return NULL
        cdef c.pl_builder output
        cdef c.pl_chunk *row
        cdef int64_t size = 0
        cdef int i
        rows = min(rows, self.taken - self.given)
        c.pl_builder_start(&output, rows)
        while output.rows < rows and size < MOST_BYTES and not output.failed:
            i = self.choices[self.given]
            row = self.pull(i, 1)
            if not row:
                break
            self.given += 1
            c.pl_chunk_shift_ids(row, c.pl_derive(BRANCH_IDS, i) if i else 0)
            size += c.pl_chunk_total_bytes(row)
            c.pl_builder_add(&output, row, 0, 1)
            c.pl_chunk_free(row)
            if output.tail and output.tail.error:
                break
        return self.finished(&output)

    cdef int64_t fast_skip(self, int64_t rows, bint is_replay) noexcept nogil:
        if self.given < self.taken:
            return -1
        return (<Iterator>self.branches[self.count - 1].iterator).skip(rows, is_replay)
