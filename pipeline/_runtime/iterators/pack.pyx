"""Packs sequences into rows of a fixed length, with segment ids and positions."""

cimport cython
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memmove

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
    CANDIDATES = 256  # of best fit; another number would change the rows, and so saved states

cdef int64_t ROWS_AT_ONCE = 64

cdef struct Candidate:
    c.pl_chunk *row
    int64_t tokens  # of all its keys

MOST_PACKED_KEYS = MOST_KEYS


@cython.final
@cython.no_gc_clear
cdef class Pack(Iterator):
    """With `splits`, a sequence that does not fit continues in the next row.

    With `reorders`, sequences first wait as candidates. A row begins with the oldest, so that none
    waits for ever, and then takes the longest that fits, until none does.

    `unify(sequences)` casts them to one dtype for each key, or returns None.
    """

    cdef LayoutPlans plans
    cdef object unify
    cdef bint splits, reorders, one_at_a_time
    cdef c.pl_builder held  # sequences that are waiting; they all fit one row but for the last
    cdef int64_t start      # tokens of the first sequence already emitted
    cdef int64_t waiting[MOST_KEYS]  # tokens held, for each key
    cdef Candidate candidates[CANDIDATES]  # oldest first
    cdef int candidate_count

    def __init__(self, Run run, str label, Iterator input, LayoutPlans plans not None, bint splits,
                 bint reorders, bint one_at_a_time, unify):
        Iterator.__init__(self, run, label, input)
        self.plans, self.splits, self.one_at_a_time = plans, splits, one_at_a_time
        self.reorders, self.unify = reorders, unify

    def __dealloc__(self):
        c.pl_chunk_free(self.held.head)
        while self.candidate_count:
            self.candidate_count -= 1
            c.pl_chunk_free(self.candidates[self.candidate_count].row)

    cdef void _clear(self) noexcept nogil:
        cdef int key
        c.pl_chunk_free(self.held.head)
        c.pl_builder_start(&self.held, 0)
        self.start = 0
        for key in range(MOST_KEYS):
            self.waiting[key] = 0

    cdef void rewind(self) noexcept nogil:
        self._clear()
        while self.candidate_count:
            c.pl_chunk_free(self._take(self.candidate_count - 1))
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

    cdef bint _accepts(self, const c.pl_chunk *row) noexcept nogil:
        cdef c.pl_error error
        return (row.layout and self.plans.look_up(<const void **>&row.layout)
                and not self.plans.plan.refusal and self._is_packable(row, &error))

    cdef inline bint _fits(self, const c.pl_chunk *row) noexcept nogil:
        cdef int key
        for key in range(row.width):
            if self.waiting[key] + self._tokens(row, key) > self._setting(key, LENGTH):
                return False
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
        cdef bint empty = True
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
                empty &= not self._tokens(row, key)
            if not self.splits and not self._fits(row):
                self._emit(output)
            if not empty:
                self._hold(row)
                row = NULL
            while self.splits and self.waiting[0] >= self._setting(0, LENGTH) and not output.failed:
                self._emit(output)
        c.pl_chunk_free(row)

    cdef void _enlist(self, c.pl_chunk *row) noexcept nogil:
        cdef int key
        cdef int64_t tokens = 0
        for key in range(row.width):
            tokens += self._tokens(row, key)
        self.candidates[self.candidate_count] = Candidate(row, tokens)
        self.candidate_count += 1

    cdef c.pl_chunk *_take(self, int number) noexcept nogil:
        cdef Candidate *taken = self.candidates + number
        cdef c.pl_chunk *row = taken.row
        self.candidate_count -= 1
        memmove(taken, taken + 1, (self.candidate_count - number) * sizeof(Candidate))
        return row

    # The oldest, if the row is empty or none fits it.
    cdef int _best_candidate(self) noexcept nogil:
        cdef c.pl_chunk *first = self.held.head
        cdef int64_t room = 0, most = -1
        cdef int i, best = 0
        cdef Candidate one
        if not first or not self.plans.look_up(&first.layout):
            return 0
        for i in range(first.width):
            room += self._setting(i, LENGTH) - self.waiting[i]
        for i in range(self.candidate_count):
            one = self.candidates[i]
            if most < one.tokens <= room and one.row.width == first.width and self._fits(one.row):
                best, most = i, one.tokens
        return best

    # Consumes `row`. One that cannot be packed gives its error at once.
    cdef void _offer(self, c.pl_builder *output, c.pl_chunk *row) noexcept nogil:
        if not (self.reorders and self._accepts(row)):
            self._add(output, row)
            return
        self._enlist(row)
        if self.candidate_count == CANDIDATES:
            self._add(output, self._take(self._best_candidate()))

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
            if not chunk and not c.pl_run_is_cancelled(self.shared):
                while self.candidate_count and not output.head:
                    self._add(&output, self._take(self._best_candidate()))
                if self.held.head and not output.head:
                    self._emit(&output)
            if not chunk:
                break
            if chunk.error:
                return chunk
            for i in range(chunk.rows):
                row = self.checked(c.pl_chunk_slice(chunk, i, 1))
                if row:
                    self._offer(&output, row)
            c.pl_chunk_free(chunk)
        return self.finished(&output)

    # The candidates are saved after the held sequences.
    cdef void capture(self) noexcept nogil:
        cdef int64_t i, held = c.pl_chunk_total_rows(self.held.head)
        cdef c.pl_snapshot *snapshot = self.new_snapshot(1, 1, held + self.candidate_count)
        if not snapshot:
            return
        snapshot.inputs[0] = self.input.save()
        snapshot.numbers[0] = held if self.reorders else self.start
        self.keep_rows(snapshot.rows, self.held.head)
        for i in range(self.candidate_count):
            self.keep_rows(snapshot.rows + held + i, self.candidates[i].row)

    cdef void load(self, c.pl_state state) noexcept nogil:
        cdef bint fits = self.check_snapshot(state.snapshot, 1, 1)
        cdef c.pl_chunk *rows = self.load_rows(state.snapshot) if fits else NULL
        cdef int64_t number = state.snapshot.numbers[0] if fits else 0
        cdef c.pl_chunk *row
        while rows:
            row = self.checked(c.pl_take_front(&rows, 1))
            if not (row and self._accepts(row)) or self.candidate_count == CANDIDATES - 1:
                c.pl_chunk_free(row)
                c.pl_chunk_free(rows)
                self.reject_state()
                return
            if self.reorders and number <= 0:
                self._enlist(row)
            else:
                self._hold(row)
                number -= self.reorders
        if self.held.head and not self.reorders and 0 <= number <= self._tokens(self.held.head, 0):
            self._resume_at(number)
