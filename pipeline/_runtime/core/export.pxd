from libc.stdint cimport int64_t

from .c cimport pl_buffer, pl_chunk


# Returns one row as a Python element. With `last_use`, memory that only this row holds is not
# copied. Only a caller that keeps arrays alive until its device copies end may set `may_be_pinned`.
cdef object export_row(const pl_chunk *chunk, int64_t row, bint last_use, bint may_be_pinned=*)
# Returns a copy of one leaf of a row.
cdef object export_leaf(const pl_chunk *chunk, int column, int64_t row)
# The pooled buffer that holds an array's memory, or NULL.
cdef pl_buffer *buffer_behind(object array) noexcept
