cimport cython

from .c cimport pl_callback


# A Python function that a kernel calls. A program's code holds its `address`.
@cython.no_gc_clear
cdef class Callback:
    cdef pl_callback native
    cdef readonly object function
