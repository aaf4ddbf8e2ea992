cimport cython

from .c cimport pl_bounds, pl_gate, pl_lesson


@cython.final
cdef class TuningHistory:
    cdef pl_lesson native


@cython.final
cdef class TuningBounds:
    cdef pl_bounds bounds
    cdef readonly int width
    cdef readonly TuningHistory lesson


@cython.final
cdef class ConcurrencyLimiter:
    cdef pl_gate native
    cdef TuningBounds freedom
