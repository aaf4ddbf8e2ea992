from libc.stdint cimport int64_t

from .c cimport pl_chunk


# One row as a Python element. With `last_use`, memory that only this row holds is not copied.
# Only a receiver that keeps arrays until its copies of them end may ask for `may_be_pinned`.
cdef object export_row(const pl_chunk *chunk, int64_t row, bint last_use, bint may_be_pinned=*)
