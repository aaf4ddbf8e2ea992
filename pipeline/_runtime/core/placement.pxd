cimport cython
from libc.stdint cimport int64_t

from .c cimport pl_chunk
from .program cimport Program


# Hands a map's workers their rows of the batch that a later `batch` will give, as if none will
# fail. `batch` finds them end to end and copies nothing; after a failure it copies, and the next
# allocation is cut short to line up again.
@cython.final
cdef class Placement:
    cdef int64_t batch_size
    cdef pl_chunk *open  # the batches being filled
    cdef int64_t used    # rows of `open` handed out
    cdef int64_t placed  # rows handed out in all
    cdef int64_t lost    # of those, how many never reached `batch`; written by the consumer
    cdef int64_t arrived  # the others, so far; written by the consumer

    # How many rows to pull, so that a chunk never straddles two allocations.
    cdef int64_t trim(self, int64_t rows) noexcept nogil
    # May be NULL, and then the program allocates.
    cdef pl_chunk *claim(self, Program program, int64_t rows) noexcept nogil
    cdef void count(self, const pl_chunk *output, int64_t rows_placed) noexcept nogil
    # With the ring drained.
    cdef void forget_unfinished(self) noexcept nogil
    cdef int64_t _rows_to_boundary(self) noexcept nogil
