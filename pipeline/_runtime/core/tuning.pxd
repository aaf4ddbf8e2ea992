cimport cython

from .c cimport pl_limiter, pl_tuning_bounds, pl_tuning_history


@cython.final
cdef class TuningHistory:
    cdef pl_tuning_history native


@cython.final
cdef class TuningBounds:
    cdef pl_tuning_bounds native
    cdef readonly int parallelism
    cdef readonly TuningHistory history


@cython.final
cdef class ConcurrencyLimiter:
    cdef pl_limiter native
    cdef TuningBounds bounds
