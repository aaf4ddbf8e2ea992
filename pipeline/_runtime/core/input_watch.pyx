"""Notices that a Python stage has changed a value that a later stage's program holds.

The planner finds most such changes in the bytecode. This finds the rest, by checking the values
before and after each read of the stage's input.
"""

import threading

cimport cython
from libc.stdint cimport int64_t

from . cimport c
from .iterator cimport Iterator
from .run cimport Run

cdef extern from "Python.h" nogil:
    unsigned long PyThread_get_thread_ident()

# The first rows are read one at a time, since a change can then be placed exactly.
cdef int64_t SINGLE_READS = 4


@cython.final
@cython.no_gc_clear
cdef class InputWatch:
    """`values` is a `HeldValues`."""

    def __init__(self, Run run not None, values):
        self.run, self.values = run, values
        self.thread = threading.main_thread().ident

    cdef c.pl_chunk *read(self, Iterator input, int64_t rows) noexcept nogil:
        if not self.begin():
            return input.next(1 if self.has_seen_change else rows)
        self.reads += 1
        cdef c.pl_chunk *chunk = input.next(1 if self.reads <= SINGLE_READS else rows)
        if self.end(chunk.rows if chunk and not chunk.error else 0):
            return chunk
        c.pl_chunk_free(chunk)
        return NULL

    cdef bint begin(self) noexcept nogil:
        # On another thread, a change may be the training loop's, which is allowed.
        self.is_off |= self.reads >= SINGLE_READS and PyThread_get_thread_ident() != self.thread
        if self.has_seen_change or self.is_off or c.pl_run_is_cancelled(&self.run.shared):
            return False
        self._before()
        return True

    cdef bint end(self, int64_t rows) noexcept nogil:
        return c.pl_run_is_cancelled(&self.run.shared) or self._after(rows)

    cdef void _before(self) noexcept with gil:
        try:
            # Before the first read, the input may have run to restore its position.
            if self.reads and not self.values.are_same():
                self.values.accept_change()
        except BaseException as failure:
            self.run.abort(failure)

    cdef bint _after(self, int64_t rows) noexcept with gil:
        try:
            if self.reads > SINGLE_READS and self.values.are_same():
                return True
            self.has_seen_change = self.values.have_changed()
            if self.has_seen_change and rows > 1:
                raise self.values.error()
        except BaseException as failure:
            self.run.abort(failure)
            return False
        return True
