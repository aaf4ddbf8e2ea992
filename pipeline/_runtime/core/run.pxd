cimport cython
from libc.stdint cimport int64_t, uint64_t

from .c cimport pl_buffer, pl_error, pl_run, pl_tag


@cython.final
cdef class Run:
    cdef pl_run shared
    cdef readonly object failure    # what ended the run, if anything; set in a critical section
    cdef readonly set layouts       # of every chunk that Python made for this run
    cdef dict describers            # a source's first origin -> a function that names its rows
    cdef set threads
    cdef int threads_kept           # the size of `threads` when it was last pruned
    cdef readonly list reports      # functions that may each give a warning when the run ends
    cdef object context             # the caller's, for the threads: it holds `np.errstate`
    cdef readonly dict error_state  # the same as settings, for the pool and other processes
    cdef int64_t repeated           # how often a `repeat` has restarted; atomic

    cdef void count_repetition(self) noexcept nogil
    cpdef abort(self, object failure)
    cpdef object describe(self, uint64_t origin)
    # Returns the exception for an error row.
    cdef object exception_for(self, pl_buffer *error, pl_tag tag)


cdef object exception_from(const pl_error *error)
# Drops the Python references that workers queued because they lacked the GIL.
cdef int run_pending_decrefs() except -1
