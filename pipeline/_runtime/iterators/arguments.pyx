"""The sources of a traced inner dataset, which `reset` binds to the row that opens it."""

cimport cython
from libc.stdint cimport INT64_MAX, int64_t, uint64_t

from ..core cimport c
from ..core.iterator cimport Iterator
from ..core.run cimport Run
from ..core.structure cimport Layout
from .indices cimport MOST_INDICES, new_index_chunk


@cython.no_gc_clear
cdef class _ArgumentSource(Iterator):
    cdef int first_argument
    cdef const c.pl_column *arguments
    cdef int64_t count

    def __init__(self, Run run, str label, int first_argument):
        Iterator.__init__(self, run, label)
        self.counts_only = True
        self.first_argument = first_argument

    cdef void rewind(self) noexcept nogil:
        self.arguments = (<const c.pl_chunk *>self.epoch.arguments).columns + self.first_argument
        self.count = self.measure()

    cdef int64_t measure(self) noexcept nogil:
        return 0

    cdef int64_t fast_skip(self, int64_t rows, bint is_replay) noexcept nogil:
        return min(rows, self.count - self.position)


@cython.final
@cython.no_gc_clear
cdef class ArgumentSlices(_ArgumentSource):
    """Slices one argument for each leaf along its first axis. Their lengths are equal."""

    cdef Layout layout

    def __init__(self, Run run, str label, int first_argument, Layout layout not None):
        _ArgumentSource.__init__(self, run, label, first_argument)
        self.layout = layout
        run.layouts.add(layout)

    cdef int64_t measure(self) noexcept nogil:
        return c.pl_cell_view(self.arguments, 0).shape[0]

    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        rows = min(rows, self.count - self.position)
        if rows <= 0:
            return NULL
        cdef c.pl_chunk *chunk = self.checked(
            c.pl_chunk_new(<void *>self.layout, self.layout.structure.width, rows)
        )
        cdef int i
        for i in range(chunk.width if chunk else 0):
            c.pl_column_unstack(chunk.columns + i, self.arguments + i, 0, self.position)
            chunk.first.id = self.position
        return chunk


@cython.final
@cython.no_gc_clear
cdef class ArgumentRange(_ArgumentSource):
    """The arguments are start, stop and step, as int64. The step is not 0."""

    cdef int64_t start, step

    cdef int64_t measure(self) noexcept nogil:
        self.start = c.pl_cell_int(self.arguments, 0)
        self.step = c.pl_cell_int(self.arguments + 2, 0)
        cdef int64_t stop = c.pl_cell_int(self.arguments + 1, 0)
        if stop == self.start or (stop > self.start) != (self.step > 0):
            return 0
        cdef uint64_t span = <uint64_t>max(stop, self.start) - <uint64_t>min(stop, self.start)
        cdef uint64_t stride = <uint64_t>self.step if self.step > 0 else -<uint64_t>self.step
        return min((span - 1) // stride + 1, <uint64_t>INT64_MAX)

    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        rows = min(rows, self.count - self.position, MOST_INDICES)
        cdef c.pl_chunk *chunk = self.checked(new_index_chunk(rows)) if rows > 0 else NULL
        if not chunk:
            return NULL
        cdef uint64_t *values = <uint64_t *>chunk.columns[0].dense.data
        cdef int64_t row
        for row in range(rows):
            values[row] = <uint64_t>self.start + <uint64_t>self.step * (self.position + row)
        chunk.first.id = self.position
        return chunk
