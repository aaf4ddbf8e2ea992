cimport cython

from .c cimport pl_bounds, pl_gate, pl_lesson


@cython.final
cdef class Lesson:
    cdef pl_lesson native


@cython.final
cdef class Freedom:
    cdef pl_bounds bounds
    cdef readonly int width
    cdef readonly Lesson lesson


@cython.final
cdef class Gate:
    cdef pl_gate native
    cdef Freedom freedom
