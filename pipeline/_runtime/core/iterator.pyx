"""The contract that every iterator keeps. iterator.pxd documents it."""

from pipeline._base.errors import may_not_recur

cimport cython
from cpython.unicode cimport PyUnicode_AsUTF8
from libc.stdint cimport int64_t

from . cimport c
from .counters cimport StageCounters
from .draws cimport Pass
from .run cimport Run

cdef int64_t ROWS_DROPPED_AT_ONCE = 256


cdef void _refuse(Run run, str label) noexcept with gil:
    run.abort(ValueError(f"the saved state does not fit the data at {label}"))


# The saved run may not have met it, and would then have counted other rows.
cdef void _check_replayed_error(Run run, const c.pl_chunk *row) noexcept with gil:
    try:
        error = run.exception_for(row.error, row.first)
        if may_not_recur(error):
            raise error
    except BaseException as failure:
        run.abort(failure)


cdef void _report_bytes(Iterator self, c.pl_account *account, int64_t held) noexcept nogil:
    if self.holding_for != account:
        self.holding_for, self.reported_bytes = account, 0
    if held != self.reported_bytes:
        c.pl_account_hold(account, held - self.reported_bytes)
    self.reported_bytes = held


cdef c.pl_chunk *_produce_on_account(Iterator self, c.pl_account *account,
                                     int64_t rows) noexcept nogil:
    cdef c.pl_account *caller = c.pl_switch_account(account)
    cdef c.pl_chunk *chunks = self.produce(rows)
    cdef int64_t size
    rows = c.pl_chunk_total_rows(chunks)
    if not chunks and not c.pl_run_is_cancelled(self.shared):
        c.pl_account_end_pass(account, self.position)
    if c.pl_account_count(account, rows) and chunks:
        size = c.pl_chunk_total_bytes(chunks)
        c.pl_account_weigh(account, rows if size else 0, size)
        _report_bytes(self, account, self.inspect(account))
    c.pl_switch_account(caller)
    return chunks


cdef inline bint _has_stash(Iterator self, int64_t rows) noexcept nogil:
    cdef c.pl_account *account
    if not self.stash and not self.ended:
        if self.missed_capture and not c.pl_run_is_cancelled(self.shared):
            self.missed_capture = False
            self.capture()
        account = self.account
        self.stash = _produce_on_account(self, account, rows) if account else self.produce(rows)
        self.ended = not self.stash
    return self.stash != NULL


@cython.no_gc_clear
cdef class Iterator:
    def __init__(self, Run run not None, str label not None, Iterator input=None):
        self.run = run
        self.shared = &run.shared
        self.label = label
        self.stage = PyUnicode_AsUTF8(label)
        self.input = input
        self.lines = ()

    def __dealloc__(self):
        c.pl_chunk_free(self.stash)
        c.pl_mark_clear(&self.mark)
        if self.holding_for:
            _report_bytes(self, self.holding_for, 0)

    @property
    def sources(self):
        """The iterators that it pulls from."""
        return () if self.input is None else (self.input,)

    def charge_to(self, StageCounters account):
        """Safe while it runs."""
        if account is not None:
            # The collector may empty a list before `__dealloc__` has reported to them.
            self.accounts = (*(self.accounts or ()), account)
        self.account = NULL if account is None else &account.native

    cdef c.pl_chunk *peek(self, int64_t rows) noexcept nogil:
        if not _has_stash(self, rows):
            return NULL
        rows = min(rows, self.stash.rows - self.stash_used)
        return self.checked(c.pl_chunk_slice(self.stash, self.stash_used, rows))

    cdef c.pl_chunk *next(self, int64_t rows) noexcept nogil:
        if not _has_stash(self, rows):
            return NULL
        cdef c.pl_chunk *first = self.stash
        cdef c.pl_chunk *given = first
        rows = min(rows, first.rows - self.stash_used)
        if rows < first.rows:
            given = self.checked(c.pl_chunk_slice(first, self.stash_used, rows))
        self.position += rows
        self.stash_used += rows
        if self.stash_used == first.rows:
            self.stash, self.stash_used = first.next, 0
            first.next = NULL
            if given != first:
                c.pl_chunk_free(first)
        return given

    cdef int64_t skip(self, int64_t rows, bint quiet) noexcept nogil:
        cdef int64_t jumped, start = self.position
        cdef c.pl_chunk *dropped
        while self.position - start < rows and not c.pl_run_stopped(self.shared):
            if not self.stash and not self.ended:
                jumped = self.jump(rows - (self.position - start), quiet)
                if jumped >= 0:
                    self.position += jumped
                    break
            dropped = self.next(min(rows - (self.position - start), ROWS_DROPPED_AT_ONCE))
            if not dropped:
                break
            if dropped.error and quiet and not c.pl_run_is_cancelled(self.shared):
                _check_replayed_error(self.run, dropped)
            c.pl_chunk_free(dropped)
        return self.position - start

    cdef void reset(self, Pass at) noexcept nogil:
        c.pl_chunk_free(self.stash)
        c.pl_mark_clear(&self.mark)
        self.stash = NULL
        self.position = self.stash_used = 0
        self.ended = self.missed_capture = False
        self.at = at
        self.rewind()

    cdef c.pl_mark save(self) noexcept nogil:
        if self.counts_only:
            return c.pl_mark(NULL, self.position)
        self.missed_capture = self.stash != NULL
        if not self.stash and not c.pl_run_is_cancelled(self.shared):
            self.capture()
        return c.pl_mark_after(self.mark, self.position - c.pl_mark_position(self.mark))

    cdef void restore(self, c.pl_mark mark) noexcept nogil:
        if not self.transparent and not mark.state:
            pass
        elif mark.state and self.counts_only:
            self.refuse_state()
        else:
            self.mark = c.pl_mark_after(mark, 0 if self.transparent else -mark.skip)
            self.position = c.pl_mark_position(self.mark)
            self.load(self.mark)
        cdef int64_t behind = c.pl_mark_position(mark) - self.position
        if self.skip(behind, True) < behind:
            self.refuse_state()

    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        return self.input.next(rows)

    cdef int64_t jump(self, int64_t rows, bint quiet) noexcept nogil:
        return -1

    cdef void rewind(self) noexcept nogil:
        if self.input is not None:
            self.input.reset(self.at)

    cdef void capture(self) noexcept nogil:
        if self.transparent:
            c.pl_mark_clear(&self.mark)
            self.mark = self.input.save()
        elif self.note(0, 1, 0):
            self.mark.state.inputs[0] = self.input.save()

    cdef void load(self, c.pl_mark mark) noexcept nogil:
        if self.transparent:
            self.input.restore(mark)
        elif self.fits(mark.state, 0, 1):
            self.input.restore(mark.state.inputs[0])

    cdef void warm(self) noexcept nogil:
        if self.input is not None:
            self.input.warm()

    cdef bint is_ready(self) noexcept nogil:
        return False

    cdef void close(self) noexcept nogil:
        if self.input is not None:
            self.input.close()

    cdef int64_t inspect(self, c.pl_account *account) noexcept nogil:
        return 0

    cdef int64_t weight_of(self, int64_t rows) noexcept nogil:
        cdef c.pl_account *source = self.input.account
        if not source or not source.weighed_rows:
            return 0
        return <int64_t>(rows * (<double>source.weighed_bytes / source.weighed_rows))

    cdef c.pl_state *note(self, int64_t numbers, int64_t inputs, int64_t rows) noexcept nogil:
        cdef c.pl_state *state = c.pl_state_new(self.position, numbers, inputs, rows)
        if not state:
            c.pl_run_fail_for_memory(self.shared)
            return NULL
        c.pl_mark_clear(&self.mark)
        self.mark.state = state
        return state

    cdef c.pl_state *note_rows(self, int64_t numbers, const c.pl_chunk *held) noexcept nogil:
        cdef c.pl_state *state = self.note(numbers, 1, c.pl_chunk_total_rows(held))
        if state:
            state.inputs[0] = self.input.save()
            self.keep_rows(state.rows, held)
        return state

    cdef c.pl_row **keep_rows(self, c.pl_row **into, const c.pl_chunk *held) noexcept nogil:
        cdef int64_t row
        while held:
            for row in range(held.rows):
                into[row] = c.pl_row_detach(held, row)
                if not into[row]:
                    c.pl_run_fail_for_memory(self.shared)
            into += held.rows
            held = held.next
        return into

    cdef c.pl_chunk *load_rows(self, const c.pl_state *state) noexcept nogil:
        cdef c.pl_builder rows
        cdef int64_t i
        self.input.restore(state.inputs[0])
        c.pl_builder_start(&rows, state.row_count)
        for i in range(state.row_count):
            c.pl_builder_add_row(&rows, state.rows[i])
        return self.finished(&rows)

    cdef bint fits(self, c.pl_state *state, int64_t numbers, int64_t inputs) noexcept nogil:
        if state.number_count == numbers and state.input_count == inputs:
            return True
        self.refuse_state()
        return False

    cdef void refuse_state(self) noexcept nogil:
        if not c.pl_run_is_cancelled(self.shared):
            _refuse(self.run, self.label)

    cdef c.pl_chunk *checked(self, c.pl_chunk *chunk) noexcept nogil:
        if not chunk:
            c.pl_run_fail_for_memory(self.shared)
        return chunk

    cdef c.pl_chunk *finished(self, c.pl_builder *builder) noexcept nogil:
        if builder.failed:
            c.pl_run_fail_for_memory(self.shared)
        return c.pl_builder_finish(builder)

    cdef c.pl_chunk *error_row(self, const c.pl_error *error, c.pl_tag tag) noexcept nogil:
        if error.kind == c.PL_MEMORY_ERROR:
            c.pl_run_fail_for_memory(self.shared)
        return self.checked(c.pl_chunk_of_error(c.pl_error_keep(error, self.stage), tag))
