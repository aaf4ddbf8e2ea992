"""Iterators that drop rows by what they hold: `take_while`, `unique` and `ignore_errors`."""

cimport cython
from libc.stdint cimport int64_t

from ..core cimport c
from ..core.iterator cimport MOST_ROWS, Iterator
from ..core.layout_plans cimport LayoutPlans
from ..core.run cimport Run
from ..core.string_table cimport StringTable


@cython.final
@cython.no_gc_clear
cdef class TakeWhile(Iterator):
    """Takes rows of (predicate result, element). The plans of `strip` give the element's layout."""

    cdef LayoutPlans strip
    cdef bint one_at_a_time, stopped

    def __init__(self, Run run, str label, Iterator input, LayoutPlans strip not None,
                 bint one_at_a_time):
        Iterator.__init__(self, run, label, input)
        self.strip, self.one_at_a_time = strip, one_at_a_time

    cdef void rewind(self) noexcept nogil:
        self.stopped = False
        self.input.reset(self.epoch)

    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        cdef c.pl_chunk *chunk = NULL
        if not self.stopped:
            chunk = self.input.next(1 if self.one_at_a_time else rows)
        if not chunk or chunk.error:
            return chunk
        rows = 0
        while rows < chunk.rows and c.pl_cell_data(chunk.columns, rows)[0]:
            rows += 1
        self.stopped = rows < chunk.rows
        cdef c.pl_chunk *kept = NULL
        if rows and self.strip.look_up(&chunk.layout):
            kept = self.checked(c.pl_chunk_part(
                chunk, <void *>self.strip.plan.layout, 1, chunk.width - 1, 0, rows
            ))
        c.pl_chunk_free(chunk)
        return kept

    cdef void capture(self) noexcept nogil:
        cdef c.pl_snapshot *snapshot = self.snapshot_rows(1, NULL)
        if snapshot:
            snapshot.numbers[0] = self.stopped

    cdef void load(self, c.pl_state state) noexcept nogil:
        if self.check_snapshot(state.snapshot, 1, 1):
            self.stopped = state.snapshot.numbers[0]
            self.input.restore(state.snapshot.inputs[0])


@cython.final
@cython.no_gc_clear
cdef class Unique(Iterator):
    """Its state is only a count, so restoring it reads the input again from the start."""

    cdef StringTable seen

    def __cinit__(self):
        self.seen = StringTable()

    cdef void rewind(self) noexcept nogil:
        self.seen.clear()
        self.input.reset(self.epoch)

    cdef void _add_if_new(self, c.pl_builder *output, const c.pl_chunk *chunk,
                          int64_t row) noexcept nogil:
        cdef char *cell = c.pl_cell_data(chunk.columns, row)
        cdef c.pl_item value = c.pl_item(cell, chunk.columns[0].type.itemsize, NULL)
        if chunk.columns[0].type.kind == c.PL_BYTES:
            value = (<c.pl_item *>cell)[0]
        cdef int64_t count = self.seen.add(value.data, value.size)
        output.failed |= not count
        if count == 1:
            c.pl_builder_add(output, chunk, row, 1)

    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        cdef c.pl_builder output
        cdef c.pl_chunk *chunk
        cdef c.pl_error error
        cdef int64_t row
        cdef int kind
        c.pl_error_set(&error, c.PL_VALUE_ERROR, "unique takes single integers or strings")
        c.pl_builder_start(&output, min(rows, MOST_ROWS))
        while not (output.head or output.failed or c.pl_run_stopped(self.shared)):
            chunk = self.input.next(min(rows, MOST_ROWS))
            if not chunk or chunk.error:
                return chunk
            kind = chunk.columns[0].type.kind if chunk.width == 1 else c.PL_RAW
            for row in range(chunk.rows):
                if (kind <= c.PL_U64 or kind == c.PL_BYTES) and not chunk.columns[0].type.rank:
                    self._add_if_new(&output, chunk, row)
                else:
                    c.pl_builder_append(&output, self.error_row(&error, c.pl_chunk_tag(chunk, row)))
            c.pl_chunk_free(chunk)
        return self.finished(&output)

    cdef void capture(self) noexcept nogil:
        pass


@cython.final
@cython.no_gc_clear
cdef class IgnoreErrors(Iterator):
    """Calls `report(exception, errors since the last element)` for each error that it drops.

    It calls `report_no_element()` at the end of an input that gave only errors.
    """

    cdef object report, report_no_element
    cdef int64_t in_a_row

    def __init__(self, Run run, str label, Iterator input, report, report_no_element):
        Iterator.__init__(self, run, label, input)
        self.report, self.report_no_element = report, report_no_element

    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        cdef c.pl_chunk *chunk = self.input.next(rows)
        while chunk and chunk.error:
            if not c.pl_run_is_cancelled(self.shared):
                self._report(chunk)
            c.pl_chunk_free(chunk)
            chunk = NULL if c.pl_run_stopped(self.shared) else self.input.next(rows)
        if chunk:
            self.in_a_row = 0
        elif self.in_a_row and not self.position and not c.pl_run_stopped(self.shared):
            self._report(NULL)
        return chunk

    cdef void _report(self, const c.pl_chunk *chunk) noexcept with gil:
        try:
            if not chunk:
                self.report_no_element()
                return
            self.in_a_row += 1
            self.report(self.run.exception_for(chunk.error, chunk.first), self.in_a_row)
        except BaseException as failure:
            self.run.abort(failure)
