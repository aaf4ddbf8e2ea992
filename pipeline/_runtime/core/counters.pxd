cimport cython
from libc.stdint cimport int64_t

from .c cimport pl_counters, pl_timeline


@cython.final
cdef class Timeline:
    cdef pl_timeline native
    cdef int generation


@cython.final
cdef class StageCounters:
    cdef pl_counters native
    cdef Timeline timeline
    cdef readonly StageCounters opening
    cdef int64_t probes, probes_with_gil


# The training loop's counters, over all epochs of one dataset. Guarded by the GIL.
@cython.final
cdef class Consumer:
    cdef readonly StageCounters step      # between one `next` and the following
    cdef readonly StageCounters overhead  # in `next`, and in no stage
    cdef public int64_t steps
    cdef public int64_t waited            # in `next`
    cdef public int64_t away              # as `step`, with the time in other datasets' `next`
    cdef public int64_t starting          # the part of `waited` for an epoch's first element
