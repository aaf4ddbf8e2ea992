cimport cython
from libc.stdint cimport int64_t, uint64_t

from .c cimport pl_buffer, pl_error, pl_run, pl_tag


@cython.final
cdef class Run:
    cdef pl_run shared
    cdef readonly object failure  # what ended the pass, if anything; changed in a critical section
    cdef readonly set layouts     # of every chunk that Python made for this run
    cdef dict describers          # a source's first origin -> a function that names its rows
    cdef set threads
    cdef int threads_kept         # when those that had ended were last dropped
    cdef readonly list reports    # functions that may each give a warning when the pass ends
    cdef object context           # the caller's, for the threads: it holds `np.errstate`
    cdef readonly dict error_state  # the same as settings, for the pool and other processes
    cdef int64_t repeated         # how often a `repeat` has begun again; atomic

    cdef void count_repetition(self) noexcept nogil
    cpdef abort(self, object failure)
    cpdef object describe(self, uint64_t origin)
    # The exception that an error row stands for.
    cdef object exception_for(self, pl_buffer *error, pl_tag tag)


cdef object exception_from(const pl_error *error)
# Drops the Python objects that workers let go of.
cdef int release_orphans() except -1
