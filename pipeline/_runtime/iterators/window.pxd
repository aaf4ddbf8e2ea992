from libc.stdint cimport int64_t

from ..core.c cimport pl_builder, pl_chunk
from ..core.iterator cimport Iterator
from ..core.stacker cimport Stacker


cdef class Window(Iterator):
    cdef Stacker stacker
    cdef int64_t size, shift, stride, span
    cdef bint drop_remainder, one_at_a_time
    cdef pl_builder held       # from the start of the next window on
    cdef int64_t rows_to_drop  # rows still to be dropped before that start
    cdef int64_t row_bytes

    cdef void hold(self, pl_chunk *chunks) noexcept nogil
    cdef void drop(self, int64_t rows) noexcept nogil
    # These add windows of the held rows: the first one, or some that are full.
    cdef void gather(self, pl_builder *output) noexcept nogil
    cdef void slide(self, pl_builder *output, int64_t windows) noexcept nogil
