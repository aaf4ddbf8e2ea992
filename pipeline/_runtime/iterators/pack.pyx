"""Packs sequences into rows of a fixed length, with segment ids and positions."""

cimport cython
from libc.stdint cimport int32_t, int64_t

from ..core cimport c
from ..core.export cimport export_row
from ..core.iterator cimport Iterator
from ..core.layout_plans cimport LayoutPlans
from ..core.run cimport Run
from ..core.writer cimport Writer, new_writer

# A plan has two numbers for each key, and two constants: its padding and its end token.
cdef enum:
    LENGTH = 0
    HAS_END = 1
    MOST_KEYS = 64

cdef int64_t ROWS_AT_ONCE = 64

MOST_PACKED_KEYS = MOST_KEYS


@cython.final
@cython.no_gc_clear
cdef class Pack(Iterator):
    """With `splits`, a sequence that does not fit continues in the next row.

    `unify(sequences)` casts them to one dtype for each key, or returns None.
    """

    cdef LayoutPlans plans
    cdef object unify
    cdef bint splits, one_at_a_time
    cdef c.pl_builder held  # sequences that are waiting; they all fit one row but for the last
    cdef int64_t start      # tokens of the first sequence already emitted
    cdef int64_t waiting[MOST_KEYS]  # tokens held, for each key

    def __init__(self, Run run, str label, Iterator input, LayoutPlans plans not None, bint splits,
                 bint one_at_a_time, unify):
        Iterator.__init__(self, run, label, input)
        self.plans, self.splits, self.one_at_a_time = plans, splits, one_at_a_time
        self.unify = unify

    def __dealloc__(self):
        c.pl_chunk_free(self.held.head)

    cdef void _clear(self) noexcept nogil:
        cdef int key
        c.pl_chunk_free(self.held.head)
        c.pl_builder_start(&self.held, 0)
        self.start = 0
        for key in range(MOST_KEYS):
            self.waiting[key] = 0

    cdef void rewind(self) noexcept nogil:
        self._clear()
        self.input.reset(self.epoch)

    cdef inline int64_t _setting(self, int key, int which) noexcept nogil:
        return self.plans.plan.numbers[2 * key + which]

    cdef inline int64_t _tokens(self, const c.pl_chunk *row, int key) noexcept nogil:
        return c.pl_cell_view(row.columns + key, 0).shape[0] + self._setting(key, HAS_END)

    cdef bint _is_packable(self, const c.pl_chunk *row, c.pl_error *error) noexcept nogil:
        cdef int key
        for key in range(row.width):
            if row.columns[key].type.rank != 1:
                return c.pl_error_set(error, c.PL_VALUE_ERROR, "pack takes 1-D arrays, not %d-D",
                                      row.columns[key].type.rank)
            if self.splits and self._tokens(row, key) != self._tokens(row, 0):
                return c.pl_error_set(
                    error, c.PL_VALUE_ERROR, "concat needs keys of one length, got %lld and %lld",
                    <long long>self._tokens(row, 0), <long long>self._tokens(row, key),
                )
            if not self.splits and self._tokens(row, key) > self._setting(key, LENGTH):
                return c.pl_error_set(
                    error, c.PL_VALUE_ERROR, "%lld tokens do not fit length=%lld; cut them first",
                    <long long>self._tokens(row, key), <long long>self._setting(key, LENGTH),
                )
        return True

    cdef void _hold(self, c.pl_chunk *row) noexcept nogil:
        cdef int key
        c.pl_builder_append(&self.held, row)
        for key in range(row.width):
            self.waiting[key] += self._tokens(row, key)

    cdef c.pl_chunk *_rewritten(self, object sequence, const c.pl_chunk *row) except NULL:
        cdef Writer writer = new_writer(self.run.layouts, 1)
        writer.add(sequence, row.first)
        return writer.finish()

    # Consumes `row`, and returns it with the layout that the held sequences then have.
    cdef c.pl_chunk *_unified(self, c.pl_chunk *row) noexcept with gil:
        cdef c.pl_builder retyped
        cdef c.pl_chunk *held = self.held.head
        cdef c.pl_chunk *result = NULL
        c.pl_builder_start(&retyped, 0)
        try:
            sequences = [export_row(row, 0, False)]
            while held:
                sequences.append(export_row(held, 0, False))
                held = held.next
            if (sequences := self.unify(sequences)) is None:
                return row
            result, held = self._rewritten(sequences[0], row), self.held.head
            if held and held.layout != result.layout:
                for sequence in sequences[1:]:
                    c.pl_builder_append(&retyped, self._rewritten(sequence, held))
                    held = held.next
                retyped, self.held = self.held, retyped
        except BaseException as failure:
            self.run.abort(failure)
            return row
        finally:
            c.pl_chunk_free(retyped.head)
            if c.pl_run_is_cancelled(self.shared):
                c.pl_chunk_free(result)
                result = NULL
        if not result:
            return row
        c.pl_chunk_free(row)
        return result

    # An empty list has NumPy's default dtype, which says nothing of the tokens.
    cdef bint _needs_unifying(self, const c.pl_chunk *row) noexcept nogil:
        cdef int key
        if c.pl_run_is_cancelled(self.shared):
            return False
        if self.held.head:
            return self.held.head.layout != row.layout
        for key in range(row.width):
            if (row.columns[key].type.kind == c.PL_F64 and row.columns[key].type.rank == 1
                    and not c.pl_cell_view(row.columns + key, 0).shape[0]):
                return True
        return False

    # Consumes `row`, which is one sequence.
    cdef void _add(self, c.pl_builder *output, c.pl_chunk *row) noexcept nogil:
        cdef c.pl_error error
        cdef bint overflows = False, empty = True
        cdef int key
        if self._needs_unifying(row):
            row = self._unified(row)
        if self.held.head and self.held.head.layout != row.layout:
            self._emit(output)
        if not self.plans.look_up(&row.layout):
            pass
        elif self.plans.plan.refusal:
            c.pl_builder_append(output, self.plans.refuse(row.first))
        elif not self._is_packable(row, &error):
            c.pl_builder_append(output, self.error_row(&error, row.first))
        else:
            for key in range(row.width):
                overflows |= self.waiting[key] + self._tokens(row, key) > self._setting(key, LENGTH)
                empty &= not self._tokens(row, key)
            if overflows and not self.splits:
                self._emit(output)
            if not empty:
                self._hold(row)
                row = NULL
            while self.splits and self.waiting[0] >= self._setting(0, LENGTH) and not output.failed:
                self._emit(output)
        c.pl_chunk_free(row)

    cdef bint _lay_out(self, c.pl_column *columns, int key) noexcept nogil:
        cdef int64_t length = self._setting(key, LENGTH), at = 0, start = self.start, own, count, i
        cdef const c.pl_column *constants = self.plans.plan.constants.columns + 2 * key
        cdef c.pl_type token = constants.type
        for i in range(3):
            columns[i].type = c.pl_type(c.PL_I32, 0, sizeof(int32_t)) if i else token
            columns[i].type.rank = 1
            if not c.pl_column_make_dense(columns + i, 1, &length):
                return False
        cdef char *tokens = columns[0].dense.data
        cdef int32_t *segments = <int32_t *>columns[1].dense.data
        cdef int32_t *positions = <int32_t *>columns[2].dense.data
        cdef int32_t segment = 0
        cdef c.pl_view cell
        cdef c.pl_chunk *row = self.held.head
        while row:
            segment += 1
            cell = c.pl_cell(row.columns + key, 0)
            count = min(self._tokens(row, key) - start, length - at)
            own = min(count, cell.shape[0] - start)
            cell.data += start * cell.strides[0]
            c.pl_view_pack(tokens + at * token.itemsize, token, &cell, own, cell.strides[0])
            c.pl_fill(tokens + (at + own) * token.itemsize, constants + 1, count - own)
            for i in range(count):
                segments[at + i], positions[at + i] = segment, i
            at, start, row = at + count, 0, row.next
        c.pl_fill(tokens + at * token.itemsize, constants, length - at)
        for i in range(at, length):
            segments[i] = positions[i] = 0
        return True

    cdef void _emit(self, c.pl_builder *output) noexcept nogil:
        cdef c.pl_chunk *first = self.held.head
        cdef c.pl_chunk *packed = NULL
        cdef int key
        if self.plans.look_up(&first.layout):
            packed = c.pl_chunk_new(<void *>self.plans.plan.layout, 3 * first.width, 1)
        for key in range(first.width if packed else 0):
            packed.first = c.pl_tag(c.pl_derive(first.first.id, self.start), first.first.origin)
            output.failed |= not self._lay_out(packed.columns + 3 * key, key)
        c.pl_builder_append(output, packed)

        cdef int64_t left = self.waiting[0] - self._setting(0, LENGTH) if packed else 0
        cdef c.pl_chunk *rest = NULL
        if self.splits and left > 0:
            rest = self.checked(c.pl_chunk_slice(self.held.tail, 0, 1))
        self._clear()
        if rest:
            self._hold(rest)
            self._resume_at(self.waiting[0] - left)

    cdef void _resume_at(self, int64_t start) noexcept nogil:
        cdef int key
        self.start = start
        for key in range(self.held.head.width):
            self.waiting[key] -= start

    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        cdef c.pl_builder output
        cdef c.pl_chunk *chunk
        cdef c.pl_chunk *row
        cdef int64_t i
        c.pl_builder_start(&output, 0)
        while not (output.head or output.failed or c.pl_run_stopped(self.shared)):
            chunk = self.input.next(1 if self.one_at_a_time else ROWS_AT_ONCE)
            if not chunk and self.held.head and not c.pl_run_is_cancelled(self.shared):
                self._emit(&output)
            if not chunk:
                break
            if chunk.error:
                return chunk
            for i in range(chunk.rows):
                row = self.checked(c.pl_chunk_slice(chunk, i, 1))
                if row:
                    self._add(&output, row)
            c.pl_chunk_free(chunk)
        return self.finished(&output)

    cdef void capture(self) noexcept nogil:
        cdef c.pl_snapshot *snapshot = self.snapshot_rows(1, self.held.head)
        if snapshot:
            snapshot.numbers[0] = self.start

    cdef void load(self, c.pl_state state) noexcept nogil:
        cdef bint fits = self.check_snapshot(state.snapshot, 1, 1)
        cdef c.pl_chunk *rows = self.load_rows(state.snapshot) if fits else NULL
        cdef c.pl_chunk *row
        cdef c.pl_error error
        while rows:
            row = self.checked(c.pl_take_front(&rows, 1))
            if (row and row.layout and self.plans.look_up(&row.layout)
                    and not self.plans.plan.refusal and self._is_packable(row, &error)):
                self._hold(row)
                continue
            c.pl_chunk_free(row)
            c.pl_chunk_free(rows)
            self.reject_state()
            return
        if self.held.head and 0 <= state.snapshot.numbers[0] <= self._tokens(self.held.head, 0):
            self._resume_at(state.snapshot.numbers[0])
