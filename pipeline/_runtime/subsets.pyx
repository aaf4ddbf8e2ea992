"""Iterators that keep some rows by their position."""

cimport cython
from libc.stdint cimport int64_t

from . cimport c
from .iterator cimport Iterator
from .run cimport Run


@cython.final
@cython.no_gc_clear
cdef class Take(Iterator):
    cdef int64_t count

    def __init__(self, Run run, str label, Iterator input, int64_t count):
        Iterator.__init__(self, run, label, input)
        self.count = count

    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        rows = min(rows, self.count - self.position)
        return self.input.next(rows) if rows > 0 else NULL

    cdef int64_t jump(self, int64_t rows, bint quiet) noexcept nogil:
        return self.input.skip(min(rows, self.count - self.position), quiet)


@cython.final
@cython.no_gc_clear
cdef class Skip(Iterator):
    cdef int64_t count

    def __init__(self, Run run, str label, Iterator input, int64_t count):
        Iterator.__init__(self, run, label, input)
        self.count = count

    cdef void _pass_the_start(self, bint quiet) noexcept nogil:
        if self.input.position < self.count:
            self.input.skip(self.count - self.input.position, quiet)

    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        self._pass_the_start(False)
        return self.input.next(rows)

    cdef int64_t jump(self, int64_t rows, bint quiet) noexcept nogil:
        self._pass_the_start(quiet)
        return self.input.skip(rows, quiet)

    cdef void warm(self) noexcept nogil:
        pass  # reading ahead would compute the rows that are to be skipped
