"""The positions of an indexable source. A later stage looks the data up."""

import numpy as np

from ..core.structure import LEAF

cimport cython
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.stdint cimport int64_t, uint64_t

from ..core cimport c
from ..core.iterator cimport Iterator
from ..core.orders cimport Listed, Order
from ..core.run cimport Run
from ..core.structure cimport intern_layout

cdef object _layout = intern_layout(LEAF, (np.dtype(np.int64),), bytes([c.PL_I64]))
cdef const void *INDEX_LAYOUT = <void *>_layout


cdef c.pl_chunk *new_index_chunk(int64_t rows) noexcept nogil:
    cdef c.pl_chunk *chunk = c.pl_chunk_new(INDEX_LAYOUT, 1, rows)
    if chunk:
        chunk.columns[0].type = c.pl_type(c.PL_I64, 0, sizeof(int64_t))
        if c.pl_column_make_dense(chunk.columns, rows, NULL):
            return chunk
    c.pl_chunk_free(chunk)
    return NULL


cdef bint tag_by_index(c.pl_chunk *chunk, int64_t rows, uint64_t origin) noexcept nogil:
    cdef int64_t *indices = <int64_t *>chunk.columns[0].dense.data
    cdef int64_t row
    for row in range(rows):
        if not c.pl_chunk_set_tag(chunk, rows, row, c.pl_tag(indices[row], origin + indices[row])):
            return False
    return True


@cython.final
@cython.no_gc_clear
cdef class Indices(Iterator):
    """Position `i` of `count` goes through each of `orders`. A first Listed overrules `count`."""

    cdef int64_t count
    cdef uint64_t origin
    cdef tuple orders
    cdef Listed listed
    cdef void **steps  # the orders
    cdef int step_count

    def __init__(self, Run run, str label, int64_t count, orders, uint64_t origin):
        Iterator.__init__(self, run, label)
        self.counts_only = True
        self.count, self.origin, self.orders = count, origin, tuple(orders)
        self.listed = orders[0] if orders and isinstance(orders[0], Listed) else None
        self.steps = <void **>PyMem_Calloc(len(orders) + 1, sizeof(void *))
        if not self.steps:
            raise MemoryError
        for order in self.orders:
            self.steps[self.step_count] = <void *><Order?>order
            self.step_count += 1

    def __dealloc__(self):
        PyMem_Free(self.steps)

    cdef void rewind(self) noexcept nogil:
        cdef int i
        for i in range(self.step_count):
            (<Order>self.steps[i]).rewind(&self.epoch)

    cdef inline int64_t _left(self) noexcept nogil:
        return (self.count if self.listed is None else self.listed.count) - self.position

    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        rows = min(rows, self._left(), MOST_INDICES)
        cdef c.pl_chunk *chunk = self.checked(new_index_chunk(rows)) if rows > 0 else NULL
        if not chunk:
            return NULL
        cdef int64_t *indices = <int64_t *>chunk.columns[0].dense.data
        c.pl_column_count_from(chunk.columns, rows, self.position)
        cdef bint in_order = True
        cdef int i
        for i in range(self.step_count):
            in_order &= (<Order>self.steps[i]).is_consecutive
            (<Order>self.steps[i]).apply(indices, rows)
        if not tag_by_index(chunk, 1 if in_order else rows, self.origin):
            c.pl_chunk_free(chunk)
            return self.checked(NULL)
        return chunk

    cdef int64_t fast_skip(self, int64_t rows, bint is_replay) noexcept nogil:
        return min(rows, self._left())
