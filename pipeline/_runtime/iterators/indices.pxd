from libc.stdint cimport int64_t, uint64_t

from ..core.c cimport pl_chunk


cdef enum:
    MOST_INDICES = 1 << 16  # in a chunk


# Room for `rows` int64 scalars. NULL when memory runs out.
cdef pl_chunk *new_index_chunk(int64_t rows) noexcept nogil
# Makes the first `rows` indices their rows' ids, and records at `origin`. False without memory.
cdef bint tag_by_index(pl_chunk *chunk, int64_t rows, uint64_t origin) noexcept nogil
