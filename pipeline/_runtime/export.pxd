from libc.stdint cimport int64_t

from .c cimport pl_chunk


# One row as a Python element. With `last_use`, memory that only this row holds is not copied.
cdef object export_row(const pl_chunk *chunk, int64_t row, bint last_use)
