from libc.stdint cimport int64_t

from .c cimport pl_chunk, pl_column, pl_tag
from .structure cimport Layout


# Copies one Column (_io/formats/columns.py) for each leaf. `records` number the rows in `file`.
cdef pl_chunk *chunk_of_columns(Layout layout, list columns, const int64_t[::1] records,
                                pl_tag file) except NULL
# Makes a column of these Python objects, one for each row.
cdef int fill_objects(pl_column *column, list objects) except -1
