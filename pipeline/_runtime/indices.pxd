from libc.stdint cimport int64_t

from .c cimport pl_chunk


# Room for `rows` int64 scalars. NULL when memory runs out.
cdef pl_chunk *new_index_chunk(int64_t rows) noexcept nogil
