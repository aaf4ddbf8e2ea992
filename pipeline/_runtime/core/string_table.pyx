"""A hash table of strings, for iterators that must remember what they have seen."""

cimport cython
from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcmp, memcpy

from . cimport c


@cython.final
cdef class StringTable:
    def __dealloc__(self):
        self.clear()

    cdef void clear(self) noexcept nogil:
        cdef size_t i
        for i in range(self.capacity):
            free(self.entries[i].data)
        free(self.entries)
        self.entries = NULL
        self.capacity = self.size = 0

    cdef Entry *_entry(self, Entry value) noexcept nogil:
        cdef Entry *entry
        cdef uint64_t at = value.hash
        while True:
            entry = self.entries + (at & (self.capacity - 1))
            if not entry.data or (entry.hash == value.hash and entry.size == value.size
                                  and not memcmp(entry.data, value.data, value.size)):
                return entry
            at += 1

    cdef bint _grow(self) noexcept nogil:
        cdef Entry *old = self.entries
        cdef size_t i, old_capacity = self.capacity
        cdef size_t capacity = 2 * old_capacity if old_capacity else 64
        cdef Entry *entries = <Entry *>calloc(capacity, sizeof(Entry))
        if not entries:
            return False
        self.entries, self.capacity = entries, capacity
        for i in range(old_capacity):
            if old[i].data:
                self._entry(old[i])[0] = old[i]
        free(old)
        return True

    cdef int64_t add(self, const char *data, size_t size) noexcept nogil:
        if 2 * self.size >= self.capacity and not self._grow():
            return 0
        if not size:
            data = ""
        cdef Entry value = Entry(c.pl_mix64(c.pl_crc32c(data, size)), size, <char *>data, 0)
        cdef Entry *entry = self._entry(value)
        if not entry.data:
            value.data = <char *>malloc(size + 1)
            if not value.data:
                return 0
            memcpy(value.data, data, size)
            entry[0] = value
            self.size += 1
        entry.count += 1
        return entry.count
