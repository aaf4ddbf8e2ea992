cimport cython
from libc.stdint cimport int64_t

from .c cimport pl_buffer, pl_chunk, pl_tag
from .run cimport Run
from .structure cimport Layout


# What an iterator needs to know for rows of one layout.
@cython.final
cdef class LayoutPlan:
    cdef Layout layout       # of its output
    cdef Layout second       # of its second output, if it has two
    cdef pl_chunk *constants
    cdef int64_t *numbers
    cdef pl_buffer *refusal  # the exception to raise, if such rows are invalid


# Caches a LayoutPlan from Python for each combination of layouts. For one thread at a time.
@cython.final
cdef class LayoutPlans:
    cdef Run run
    cdef object derive
    cdef dict known
    cdef int count
    cdef const void **last
    cdef LayoutPlan plan  # for `last`

    # Sets `plan`. False if the run has failed.
    cdef bint look_up(self, const void **layouts) noexcept nogil
    cdef bint _derive(self, const void **layouts) noexcept with gil
    # Returns the error row for a plan that has a `refusal`.
    cdef pl_chunk *refuse(self, pl_tag tag) noexcept nogil
    # Consumes `pieces`, and returns them without their first `keys` leaves, in the plans' layouts.
    # NULL on failure.
    cdef pl_chunk *without_keys(self, pl_chunk *pieces, int keys) noexcept nogil
