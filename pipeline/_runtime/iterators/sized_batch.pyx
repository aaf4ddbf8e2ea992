"""`batch_by_size`."""

cimport cython
from libc.stdint cimport int64_t

from ..core cimport c
from ..core.iterator cimport Iterator
from ..core.layout_plans cimport LayoutPlans
from ..core.run cimport Run
from ..core.stacker cimport Stacker

cdef int64_t ROWS_AT_ONCE = 256


@cython.final
@cython.no_gc_clear
cdef class SizedBatch(Iterator):
    """Takes rows of (float64 size, element). A batch's rows times its largest size fit `budget`."""

    cdef readonly Stacker stacker
    cdef LayoutPlans strip
    cdef double budget, largest
    cdef bint one_at_a_time
    cdef c.pl_builder pending

    def __init__(self, Run run, str label, Iterator input, Stacker stacker not None,
                 LayoutPlans strip not None, double budget, bint one_at_a_time):
        Iterator.__init__(self, run, label, input)
        self.stacker, self.strip = stacker, strip
        self.budget, self.one_at_a_time = budget, one_at_a_time

    def __dealloc__(self):
        c.pl_chunk_free(self.pending.head)

    cdef c.pl_chunk *_take_pending(self) noexcept nogil:
        cdef c.pl_chunk *pieces = self.finished(&self.pending)
        c.pl_builder_start(&self.pending, 0)
        self.largest = 0
        return pieces

    cdef void rewind(self) noexcept nogil:
        c.pl_chunk_free(self._take_pending())
        self.input.reset(self.epoch)

    cdef void _flush(self, c.pl_builder *output) noexcept nogil:
        cdef int64_t rows = self.pending.rows
        cdef c.pl_chunk *pieces = self.checked(self.strip.without_keys(self._take_pending(), 1))
        if pieces:
            self.stacker.stack(output, pieces, rows, -1)

    cdef void _add(self, c.pl_builder *output, const c.pl_chunk *chunk) noexcept nogil:
        cdef int64_t row, first = 0, rows
        cdef double size
        for row in range(chunk.rows):
            size = (<const double *>c.pl_cell_data(chunk.columns, row))[0]
            rows = self.pending.rows + row - first
            if rows and (rows + 1) * max(self.largest, size) > self.budget:
                if row > first:
                    c.pl_builder_append(&self.pending, c.pl_chunk_slice(chunk, first, row - first))
                self._flush(output)
                first = row
            self.largest = max(self.largest, size)
        c.pl_builder_append(&self.pending, c.pl_chunk_slice(chunk, first, chunk.rows - first))

    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        cdef c.pl_builder output
        cdef c.pl_chunk *chunk
        c.pl_builder_start(&output, 0)
        while not (output.head or output.failed or c.pl_run_stopped(self.shared)):
            chunk = self.input.next(1 if self.one_at_a_time else ROWS_AT_ONCE)
            if chunk and chunk.error:
                return chunk
            if chunk:
                self._add(&output, chunk)
                c.pl_chunk_free(chunk)
            elif self.pending.rows or self.pending.failed:
                self._flush(&output)
            else:
                break
        return self.finished(&output)

    cdef void capture(self) noexcept nogil:
        self.snapshot_rows(0, self.pending.head)

    cdef void load(self, c.pl_state state) noexcept nogil:
        cdef bint fits = self.check_snapshot(state.snapshot, 0, 1)
        cdef c.pl_chunk *rows = self.load_rows(state.snapshot) if fits else NULL
        cdef c.pl_chunk *piece = rows
        cdef c.pl_builder output
        c.pl_builder_start(&output, 0)
        while piece != NULL and piece.width > 0 and piece.columns[0].type.kind == c.PL_F64:
            self._add(&output, piece)
            piece = piece.next
        if piece != NULL or output.head != NULL:
            self.reject_state()
        c.pl_chunk_free(self.finished(&output))
        c.pl_chunk_free(rows)
