from libc.stdint cimport int64_t

from ..core.c cimport pl_chunk, pl_item, pl_mark, pl_tag
from ..core.iterator cimport Iterator
from ..core.opened_files cimport OpenedFiles
from ..core.structure cimport Layout

cdef enum:
    NAMES_AHEAD = 64


# What to read of a file. Its reader says what `first` and `count` count. A `count` of -1 is all.
cdef struct Part:
    const pl_item *path
    int64_t first, count


cdef struct Named:
    pl_chunk *row
    pl_mark before  # the input's: a state holds no path, so the data may move


# Reads each file that its input names. A state is an offset and a record in the open file.
cdef class FileReader(Iterator):
    cdef Layout names      # of the input: a path, or the three fields of a Part
    cdef object opener     # see pipeline/_sources/opening.py
    cdef OpenedFiles opened
    cdef bint uses_opener  # since it was last closed
    cdef bytes place_prefix
    cdef bint looks_ahead  # the input is native, so it may be pulled early

    cdef bint is_open
    cdef Named current
    cdef pl_tag file       # the tag of its record 0
    cdef int64_t offset, record
    # A ring of the names after a URL, which the opener has been told to expect.
    cdef Named queue[NAMES_AHEAD]
    cdef int queue_start, queued

    # The hooks. The first two return an error row if there is one, and set `is_open`.
    cdef pl_chunk *open_file(self, Part part, bint resuming) noexcept nogil
    cdef pl_chunk *read(self, int64_t rows) noexcept nogil
    cdef void close_file(self) noexcept nogil

    # For subclasses.
    cdef pl_tag next_tag(self) noexcept nogil
    # An exception as an error row. Anything else that was raised ends the run, and gives NULL.
    cdef pl_chunk *failure_row(self, object failure, pl_tag tag) noexcept


# As the opener takes it.
cdef tuple part_for_python(Part part)
