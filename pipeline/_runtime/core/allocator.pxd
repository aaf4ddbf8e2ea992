cimport numpy as cnp

from .c cimport pl_buffer


cdef enum:
    # The sizes of the arrays that it pools.
    SMALLEST_POOLED_ARRAY = 32 << 10
    LARGEST_POOLED_ARRAY = 16 << 20

# Makes NumPy use the pool in this context, unless the user has set an allocator. Says if it did.
cdef bint start_pooling() except -1
cdef int stop_pooling() except -1
# The buffer behind an array that NumPy allocated from the pool, or NULL.
cdef pl_buffer *pooled_buffer(cnp.ndarray array) noexcept
