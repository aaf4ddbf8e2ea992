from libc.stdint cimport int64_t, uint64_t

from ..core.c cimport pl_chunk


cdef enum:
    MOST_INDICES = 1 << 16  # in a chunk


# Allocates a chunk of `rows` int64 scalars. NULL when memory runs out.
cdef pl_chunk *new_index_chunk(int64_t rows) noexcept nogil
# Tags the first `rows` rows with their indices, as id and record. False when memory runs out.
cdef bint tag_by_index(pl_chunk *chunk, int64_t rows, uint64_t origin) noexcept nogil
