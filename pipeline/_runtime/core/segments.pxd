cimport cython
from libc.stdint cimport int64_t

from .c cimport pl_buffer, pl_error, pl_file_version, pl_offsets, pl_stored_column


# Consecutive rows of one file or table, any of which can be read. It never changes.
cdef class Segment:
    cdef int64_t first            # the number of its first row, in its file
    cdef const int64_t[::1] gaps  # the file's row that follows each record which is no row
    cdef int64_t gap_count

    cdef int64_t record_of(self, int64_t row) noexcept nogil
    # Where `row` is stored, or -1 if it is bad. Then `problem_at` gives its exception.
    cdef int64_t place_of(self, int64_t row) noexcept nogil
    cdef object problem_at(self, int64_t row)


@cython.final
cdef class RecordSegment(Segment):
    cdef object kept        # owns the memory below
    cdef pl_offsets offsets  # if NULL, records start at `start`, every `stride` bytes
    cdef int64_t start, stride, rows
    cdef char newline
    cdef str problem        # of the row after the last
    cdef const char *data   # its bytes, from `offset_of(0)` on; or NULL for a local file
    cdef const char *path
    cdef int file           # an open descriptor, or -1
    cdef pl_file_version version

    cdef int64_t offset_of(self, int64_t row) noexcept nogil
    # Returns a copy of the row's bytes, or NULL.
    cdef pl_buffer *read(self, int64_t row, pl_error *error) noexcept nogil


@cython.final
cdef class ColumnSegment(Segment):
    cdef list kept  # the Columns, which own the memory
    cdef pl_stored_column *columns
    cdef const int64_t[::1] places  # set only if there are `problems`
    cdef dict problems
