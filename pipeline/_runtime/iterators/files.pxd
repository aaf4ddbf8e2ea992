from libc.stdint cimport int64_t

from ..core.c cimport pl_chunk, pl_contents, pl_inflater, pl_item, pl_state, pl_tag
from ..core.iterator cimport Iterator
from ..core.opened_files cimport OpenedFiles
from ..core.structure cimport Layout

cdef enum:
    NAMES_AHEAD = 64


# A range of a file, in units that the reader defines. A `count` of -1 means all.
cdef struct Part:
    const pl_item *path
    int64_t first, count


cdef struct QueuedFile:
    pl_chunk *row
    pl_state before  # the input's state; no path is saved, so the files may move
    bint was_tried   # for an inflater
    pl_inflater *inflater


# Reads each file that its input names. A snapshot is an offset and a record in the open file.
cdef class FileReader(Iterator):
    cdef Layout names      # of the input: a path, or the three fields of a Part
    cdef object opener     # see pipeline/_io/fs/opening.py
    cdef OpenedFiles opened
    cdef bint uses_opener  # since it was last closed
    cdef bytes name_prefix
    cdef bint looks_ahead  # the input is native, so it may be pulled early

    cdef bint is_open
    cdef QueuedFile current
    cdef pl_tag file  # the tag of its record 0
    cdef int64_t offset, record
    # A circular queue of the names after a URL or a compressed file, which are being prefetched.
    cdef QueuedFile queue[NAMES_AHEAD]
    cdef int queue_start, queued

    # The hooks. The first two return an error row if there is one, and set `is_open`.
    cdef pl_chunk *open_file(self, Part part, bint resuming) noexcept nogil
    cdef pl_chunk *read(self, int64_t rows) noexcept nogil
    cdef void close_file(self) noexcept nogil

    # For subclasses.
    cdef pl_tag next_tag(self) noexcept nogil
    # Has the pool inflate this file and the next `count`. False if the last needs no more work.
    cdef bint inflate_ahead(self, int count, pl_contents contents) noexcept nogil
    # Returns an error row for an exception. A fatal exception aborts the run, and gives NULL.
    cdef pl_chunk *failure_row(self, object failure, pl_tag tag) noexcept


# Returns the (path, first, count) that the opener takes.
cdef tuple part_for_python(Part part)
