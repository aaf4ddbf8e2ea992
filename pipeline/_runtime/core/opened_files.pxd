cimport cython
from libc.stdint cimport int64_t, uint64_t

from .c cimport pl_file_version
from .run cimport Run


cdef extern from "base/platform.h" nogil:
    ctypedef struct pl_mutex:
        pass
    void pl_mutex_init(pl_mutex *mutex)
    void pl_mutex_destroy(pl_mutex *mutex)
    void pl_lock(pl_mutex *mutex)
    void pl_unlock(pl_mutex *mutex)

cdef enum:
    RECENT_FILES = 64


@cython.final
cdef class OpenedFiles:
    cdef Run run
    cdef pl_mutex lock                  # guards the rest
    cdef pl_file_version *versions      # indexed by source number
    cdef int64_t capacity
    cdef uint64_t recent[RECENT_FILES]  # a ring of origins
    cdef int64_t count                  # of all openings
    cdef bint is_checking
    cdef object checker

    # False if the run was stopped: for lack of memory, or by the checker.
    cdef bint add(self, uint64_t origin, const char *path, bint is_local,
                  object opener) noexcept nogil
    cdef bint _check(self, uint64_t origin, object opener) noexcept with gil
