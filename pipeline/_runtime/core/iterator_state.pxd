cimport cython
from libc.stdint cimport int64_t

from .c cimport pl_chunk, pl_state
from .run cimport Run
from .writer cimport Writer


@cython.final
cdef class IteratorState:
    cdef pl_state native
    cdef Run run  # names its rows' sources, and keeps their layouts alive
    cdef bint is_past_its_file  # a copy, since a worker may set the snapshot's


# Takes over the reference.
cdef IteratorState wrap_state(pl_state native, Run run)
# A row in the form that IteratorState describes.
cdef int import_row(Run run, Writer writer, tuple row) except -1
cdef tuple export_held_row(Run run, const pl_chunk *chunk, int64_t row, bint last_use)
