from libc.stdint cimport int64_t

from ..core.c cimport pl_chunk
from ..core.iterator cimport Iterator


cdef struct Branch:
    void *iterator
    pl_chunk *held
    double weight
    bint exhausted  # it has ended, or has no weight


# A snapshot has `progress`, each input's `exhausted`, and then `own_numbers` for the subclass.
cdef class MultiInput(Iterator):
    cdef tuple inputs
    cdef Branch *branches
    cdef int count, own_numbers
    cdef int64_t progress  # one number that a subclass may use

    cdef pl_chunk *pull(self, int i, int64_t rows) noexcept nogil
