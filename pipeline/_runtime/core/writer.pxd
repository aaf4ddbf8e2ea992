cimport cython
from libc.stdint cimport int64_t

from .c cimport pl_buffer, pl_builder, pl_chunk, pl_column, pl_tag
from .structure cimport Layout


# Copies Python elements into chunks. For one thread at a time.
@cython.final
cdef class Writer:
    cdef pl_builder builder
    cdef set layouts      # keeps alive every layout that was written
    cdef Layout layout    # of the last row: the first guess for the next
    cdef pl_chunk *row    # one row that borrows the Python memory while it is copied
    cdef int64_t size     # of the rows since the last `finish`, but for plain numbers
    cdef int scalar_kind  # of the last row if it was one int64 or float64, else -1

    cdef int add(self, object element, pl_tag tag) except -1
    # Like `add`, for an element with no other references, so that a large one needs no copy.
    cdef int adopt(self, object element, pl_tag tag) except -1
    cdef int add_error(self, object error, pl_tag tag) except -1
    # A fast path: adds the element only if it and the last row are both int64, or both float64.
    cdef bint add_like_last(self, object element, pl_tag tag) noexcept
    # Like `normalize_element` below. The writer must hold no rows.
    cdef object normalize(self, object element)
    cdef int _stage(self, object element, list arrays) except -1
    cdef pl_chunk *finish(self) except? NULL


# An array that programs read in place.
@cython.final
cdef class Constant:
    cdef pl_column column
    cdef readonly object array


# One row, with a column for each Constant.
cdef pl_chunk *chunk_of_constants(object constants) except NULL
# Sets the columns of a one-row chunk to borrow `leaves`. False if one does not fit its layout.
cdef bint borrow_leaves(pl_chunk *chunk, list leaves) except -1
# Returns a buffer that keeps a Python object, and with it `data`, alive.
cdef pl_buffer *borrow_buffer(object owner, void *data, size_t size) except NULL
cdef Writer new_writer(set layouts, int64_t expected_rows)
# Returns the element as the next stage would receive it.
cpdef object normalize_element(object element)
