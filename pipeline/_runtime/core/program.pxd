cimport cython

from .c cimport pl_chunk, pl_program


@cython.final
cdef class Program:
    cdef pl_program native
    cdef pl_chunk *constants
    cdef pl_chunk *expected  # no data: the layout, ranks and fixed sizes that it was traced for
    cdef bint calls_python
    cdef tuple kept          # whatever `native` and its code point at

    cdef bint accepts(self, const pl_chunk *chunk) noexcept nogil
