"""Lets a map write straight into the batch. placement.pxd says how."""

cimport cython
from libc.stdint cimport int64_t

from . cimport c
from .atomic cimport add_relaxed, load_relaxed
from .program cimport Program


@cython.final
cdef class Placement:
    def __init__(self, int64_t batch_size):
        self.batch_size = batch_size

    def __dealloc__(self):
        c.pl_chunk_free(self.open)

    cdef int64_t _rows_to_boundary(self) noexcept nogil:
        return self.batch_size - (self.placed - load_relaxed(&self.lost)) % self.batch_size

    cdef int64_t trim(self, int64_t rows) noexcept nogil:
        cdef int64_t left = self.open.rows - self.used if self.open else self._rows_to_boundary()
        if left == self.batch_size <= rows:
            return rows - rows % self.batch_size
        return min(rows, left)

    cdef c.pl_chunk *claim(self, Program program, int64_t rows) noexcept nogil:
        if not self.open:
            self.used = 0
            self.open = c.pl_program_make_target(
                &program.native, max(rows, self._rows_to_boundary())
            )
        self.placed += rows
        cdef c.pl_chunk *target = self.open
        if not target:
            return NULL
        if rows <= self.open.rows - self.used:
            target = c.pl_chunk_slice(self.open, self.used, rows)
        else:
            target = NULL
        self.used += rows
        if self.used >= self.open.rows:
            c.pl_chunk_free(self.open)
            self.open = NULL
        return target

    cdef void count(self, const c.pl_chunk *output, int64_t rows_placed) noexcept nogil:
        cdef int64_t good = 0
        while output:
            good += 0 if output.error else output.rows
            output = output.next
        self.arrived += good
        add_relaxed(&self.lost, rows_placed - good)

    cdef void forget_unfinished(self) noexcept nogil:
        if self.placed - self.lost != self.arrived:
            c.pl_chunk_free(self.open)
            self.open = NULL
            self.lost = self.placed - self.arrived
