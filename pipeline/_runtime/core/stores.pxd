from libc.stdint cimport int64_t, uint64_t

from .c cimport pl_builder, pl_chunk, pl_error


# Random-access row storage. A finished store allows many readers; a growing one has one user.
cdef class Store:
    cdef readonly int64_t count
    cdef public bint is_finished
    cdef readonly set layouts
    cdef int64_t size  # of what it keeps in memory

    # Adds a row to `output`, and returns its rough size. A damaged row sets `error` and gives -1.
    cdef int64_t read(self, pl_builder *output, int64_t index, uint64_t origin,
                      pl_error *error) noexcept nogil
    # False, with `error` set, if it can take no more.
    cdef bint append(self, const pl_chunk *chunk, pl_error *error) noexcept nogil
    cdef void clear(self) noexcept nogil
