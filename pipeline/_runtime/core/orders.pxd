cimport cython
from libc.stdint cimport int64_t

from .draws cimport Epoch


# Maps positions in a dataset to indices of its input.
cdef class Order:
    cdef bint is_consecutive  # neighbouring positions give neighbouring indices

    cdef void rewind(self, const Epoch *epoch) noexcept nogil
    cdef void apply(self, int64_t *indices, int64_t count) noexcept nogil


# Its owner sets these while no iterator that uses it is running.
@cython.final
cdef class Listed(Order):
    cdef const int64_t *indices
    cdef int64_t count


# The last place among `count` ascending numbers whose number is at most `value`.
cdef inline int64_t last_at_most(const int64_t *numbers, int64_t count,
                                 int64_t value) noexcept nogil:
    cdef int64_t place = 0, half
    while count > 1:
        half = count // 2
        place += half * (numbers[place + half] <= value)
        count -= half
    return place
