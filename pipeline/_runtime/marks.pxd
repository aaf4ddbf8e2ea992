cimport cython

from .c cimport pl_mark
from .run cimport Run


@cython.final
cdef class Mark:
    cdef pl_mark native
    cdef Run run  # names its rows' places, and keeps their layouts alive
    cdef bint is_past_its_file  # read once, since a worker may set the state's


# Takes over the reference.
cdef Mark wrap_mark(pl_mark native, Run run)
