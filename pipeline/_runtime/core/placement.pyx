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
        c.pl_chunk_free(self.current)

    cdef int64_t _rows_to_boundary(self) noexcept nogil:
        return self.batch_size - (self.placed - load_relaxed(&self.dropped)) % self.batch_size

    cdef int64_t trim(self, int64_t rows) noexcept nogil:
        cdef c.pl_chunk *current = self.current
        cdef int64_t left = current.rows - self.used if current else self._rows_to_boundary()
        if left == self.batch_size <= rows:
            return rows - rows % self.batch_size
        return min(rows, left)

    cdef c.pl_chunk *claim(self, Program program, int64_t rows) noexcept nogil:
        if not self.current:
            self.used = 0
            self.current = c.pl_program_make_target(
                &program.native, max(rows, self._rows_to_boundary())
            )
        self.placed += rows
        cdef c.pl_chunk *target = self.current
        if not target:
            return NULL
        if rows <= self.current.rows - self.used:
            target = c.pl_chunk_slice(self.current, self.used, rows)
        else:
            target = NULL
        self.used += rows
        if self.used >= self.current.rows:
            c.pl_chunk_free(self.current)
            self.current = NULL
        return target

    cdef void count(self, const c.pl_chunk *output, int64_t rows_placed) noexcept nogil:
        cdef int64_t good = 0
        while output:
            good += 0 if output.error else output.rows
            output = output.next
        self.delivered += good
        add_relaxed(&self.dropped, rows_placed - good)

    cdef void forget_unfinished(self) noexcept nogil:
        if self.placed - self.dropped != self.delivered:
            c.pl_chunk_free(self.current)
            self.current = NULL
            self.dropped = self.placed - self.delivered
