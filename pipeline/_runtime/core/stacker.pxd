cimport cython
from libc.stdint cimport int64_t

from .c cimport pl_builder, pl_chunk
from .layout_plans cimport LayoutPlans
from .run cimport Run


# Makes one row out of several: for batches, buckets and windows.
@cython.final
cdef class Stacker:
    cdef Run run
    cdef str label
    cdef object in_python
    cdef LayoutPlans padding  # or None
    cdef readonly bint is_native
    cdef bint defers          # it leaves the copying of a single batch to the ring that follows

    # Consumes `pieces`, whose rows are a multiple of `size`. For `open_size`, see data/pad.h.
    cdef void stack(self, pl_builder *output, pl_chunk *pieces, int64_t size,
                    int64_t open_size) noexcept nogil
    # Consumes `pieces` only if it returns True.
    cdef bint _stack_natively(self, pl_builder *output, pl_chunk *pieces, int64_t size,
                              int64_t open_size) noexcept nogil
    cdef void _stack_in_python(self, pl_builder *output, const pl_chunk *pieces,
                               int64_t open_size) noexcept with gil
