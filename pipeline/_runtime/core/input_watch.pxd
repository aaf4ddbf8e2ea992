cimport cython
from libc.stdint cimport int64_t

from .c cimport pl_chunk
from .iterator cimport Iterator
from .run cimport Run


@cython.final
cdef class InputWatch:
    cdef Run run
    cdef object values
    cdef unsigned long thread
    cdef int64_t reads
    cdef bint is_off
    # From then on the stage must run as Python, on each row as it is read.
    cdef readonly bint has_seen_change

    # As `input.next(rows)`, but it may ask for fewer rows.
    cdef pl_chunk *read(self, Iterator input, int64_t rows) noexcept nogil
    # For other ways to run the input. Unless `begin` is false, `end` follows with the rows read.
    cdef bint begin(self) noexcept nogil
    # False if the run has failed.
    cdef bint end(self, int64_t rows) noexcept nogil

    cdef void _before(self) noexcept with gil
    cdef bint _after(self, int64_t rows) noexcept with gil
