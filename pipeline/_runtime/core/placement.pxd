cimport cython
from libc.stdint cimport int64_t

from .c cimport pl_chunk
from .program cimport Program


# Assigns each chunk of a map its rows of the output batch, assuming that no row will fail. `batch`
# then finds the rows adjacent and copies nothing. After a failure it copies, and the next
# allocation is shortened to realign.
@cython.final
cdef class Placement:
    cdef int64_t batch_size
    cdef pl_chunk *current  # the batches being filled
    cdef int64_t used       # rows of `current` handed out
    cdef int64_t placed     # rows handed out in all
    cdef int64_t dropped    # of those, how many never reached `batch`; written by the consumer
    cdef int64_t delivered  # the others, so far; written by the consumer

    # Returns how many rows to pull, so that a chunk never straddles two allocations.
    cdef int64_t trim(self, int64_t rows) noexcept nogil
    # Returns the target for the next `rows` rows, or NULL to let the program allocate.
    cdef pl_chunk *claim(self, Program program, int64_t rows) noexcept nogil
    cdef void count(self, const pl_chunk *output, int64_t rows_placed) noexcept nogil
    # Call only while the ring is drained.
    cdef void forget_unfinished(self) noexcept nogil
    cdef int64_t _rows_to_boundary(self) noexcept nogil
