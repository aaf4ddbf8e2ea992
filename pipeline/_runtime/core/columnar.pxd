from libc.stdint cimport int64_t

from .c cimport pl_chunk, pl_tag
from .structure cimport Layout


# Copies one Column (_io/formats/columns.py) for each leaf. `records` number the rows in `file`.
cdef pl_chunk *chunk_of_columns(Layout layout, list columns, const int64_t[::1] records,
                                pl_tag file) except NULL
