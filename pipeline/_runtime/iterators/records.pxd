cimport cython
from libc.stdint cimport int64_t

from ..core.c cimport pl_buffer, pl_chunk, pl_error, pl_framing, pl_item


@cython.final
cdef class Framing:
    cdef pl_framing native
    cdef pl_framing for_stream  # for a Python stream, whose text is already decoded
    cdef pl_buffer *items
    cdef bint needs_opener, checks_text

    # If the record must be UTF-8 and is not, releases it, sets the error and returns False.
    cdef bint check_text(self, pl_item *items, pl_error *error) noexcept nogil
    # Returns an empty chunk with room for `rows` records, or NULL.
    cdef pl_chunk *new_chunk(self, const void *layout, int64_t rows) noexcept nogil
