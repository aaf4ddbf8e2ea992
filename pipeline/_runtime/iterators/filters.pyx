"""Iterators that drop rows by what they hold: `take_while`, `unique` and `ignore_errors`."""

cimport cython
from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcmp, memcpy

from ..core cimport c
from ..core.iterator cimport MOST_ROWS, Iterator
from ..core.layout_plans cimport LayoutPlans
from ..core.run cimport Run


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


cdef struct Seen:
    uint64_t hash
    size_t size
    char *data  # NULL in a free entry


@cython.final
@cython.no_gc_clear
cdef class Unique(Iterator):
    """Its state is only a count, so restoring it reads the input again from the start."""

    cdef Seen *table
    cdef size_t capacity, count

    def __dealloc__(self):
        _forget(self)

    cdef void rewind(self) noexcept nogil:
        _forget(self)
        self.input.reset(self.epoch)

    cdef Seen *_entry(self, Seen value) noexcept nogil:
        cdef Seen *entry
        cdef uint64_t at = value.hash
        while True:
            entry = self.table + (at & (self.capacity - 1))
            if not entry.data or (entry.hash == value.hash and entry.size == value.size
                                  and not memcmp(entry.data, value.data, value.size)):
                return entry
            at += 1

    cdef bint _grow(self) noexcept nogil:
        cdef Seen *old = self.table
        cdef size_t i, old_capacity = self.capacity
        cdef size_t capacity = 2 * old_capacity if old_capacity else 64
        cdef Seen *table = <Seen *>calloc(capacity, sizeof(Seen))
        if not table:
            return False
        self.table, self.capacity = table, capacity
        for i in range(old_capacity):
            if old[i].data:
                self._entry(old[i])[0] = old[i]
        free(old)
        return True

    cdef void _add_if_new(self, c.pl_builder *output, const c.pl_chunk *chunk,
                          int64_t row) noexcept nogil:
        cdef char *cell = c.pl_cell_data(chunk.columns, row)
        cdef Seen value = Seen(0, chunk.columns[0].type.itemsize, cell)
        if chunk.columns[0].type.kind == c.PL_BYTES:
            value = Seen(0, (<c.pl_item *>value.data).size, <char *>(<c.pl_item *>value.data).data)
        value.hash = c.pl_mix64(c.pl_crc32c(value.data, value.size))
        if 2 * self.count >= self.capacity and not self._grow():
            output.failed = True
            return
        cdef Seen *entry = self._entry(value)
        if entry.data:
            return
        entry[0] = Seen(value.hash, value.size, <char *>malloc(value.size + 1))
        output.failed |= not entry.data
        if entry.data:
            memcpy(entry.data, value.data, value.size)
            self.count += 1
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


cdef void _forget(Unique unique) noexcept nogil:
    cdef size_t i
    for i in range(unique.capacity):
        free(unique.table[i].data)
    free(unique.table)
    unique.table = NULL
    unique.capacity = unique.count = 0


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
