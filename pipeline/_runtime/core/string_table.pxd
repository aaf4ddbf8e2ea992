cimport cython
from libc.stdint cimport int64_t, uint64_t


cdef struct Entry:
    uint64_t hash
    size_t size
    char *data  # NULL in a free entry
    int64_t count


# Counts how often it is given each string of bytes. For one thread at a time.
@cython.final
cdef class StringTable:
    cdef Entry *entries
    cdef size_t capacity, size

    # Returns the string's new count, or 0 when memory runs out.
    cdef int64_t add(self, const char *data, size_t size) noexcept nogil
    cdef void clear(self) noexcept nogil
    cdef Entry *_entry(self, Entry value) noexcept nogil
    cdef bint _grow(self) noexcept nogil
