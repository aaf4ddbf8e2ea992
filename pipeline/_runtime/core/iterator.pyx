"""The base class of all iterators. iterator.pxd documents its interface."""

from pipeline._base.errors import is_transient

cimport cython
from cpython.unicode cimport PyUnicode_AsUTF8
from libc.stdint cimport int64_t

from . cimport c
from .counters cimport StageCounters
from .draws cimport Epoch
from .run cimport Run

cdef int64_t ROWS_DROPPED_AT_ONCE = 256


cdef void _refuse(Run run, str label) noexcept with gil:
    run.abort(ValueError(f"the saved state does not fit the data at {label}"))


# Aborts on a transient error: the saved run may not have met it, and so counted other rows.
cdef void _check_replayed_error(Run run, const c.pl_chunk *row) noexcept with gil:
    try:
        error = run.exception_for(row.error, row.first)
        if is_transient(error):
            raise error
    except BaseException as failure:
        run.abort(failure)


cdef void _report_bytes(Iterator self, c.pl_counters *counters, int64_t held) noexcept nogil:
    if self.reported_to != counters:
        self.reported_to, self.reported_bytes = counters, 0
    if held != self.reported_bytes:
        c.pl_counters_add_held(counters, held - self.reported_bytes)
    self.reported_bytes = held


cdef c.pl_chunk *_produce_profiled(Iterator self, c.pl_counters *counters,
                                   int64_t rows) noexcept nogil:
    cdef c.pl_counters *caller = c.pl_switch_counters(counters)
    cdef c.pl_chunk *chunks = self.produce(rows)
    cdef int64_t size
    rows = c.pl_chunk_total_rows(chunks)
    if not chunks and not c.pl_run_is_cancelled(self.shared):
        c.pl_counters_end_epoch(counters, self.position)
    if c.pl_counters_add_rows(counters, rows) and chunks:
        size = c.pl_chunk_total_bytes(chunks)
        c.pl_counters_add_sample(counters, rows if size else 0, size)
        _report_bytes(self, counters, self.inspect(counters))
    c.pl_switch_counters(caller)
    return chunks


# A row whose memory nothing else holds can be given to Python without a copy.
cdef void _release_cells(c.pl_chunk *chunk, int64_t row) noexcept nogil:
    cdef int i
    for i in range(chunk.width):
        if chunk.columns[i].cells:
            c.pl_release(chunk.columns[i].cells[row].owner)
            chunk.columns[i].cells[row].owner = NULL


cdef inline bint _fill_buffered(Iterator self, int64_t rows) noexcept nogil:
    cdef c.pl_counters *counters
    if not self.buffered and not self.ended:
        if self.missed_capture and not c.pl_run_is_cancelled(self.shared):
            self.missed_capture = False
            self.capture()
        counters = self.counters
        self.buffered = _produce_profiled(self, counters, rows) if counters else self.produce(rows)
        self.ended = not self.buffered
    return self.buffered != NULL


@cython.no_gc_clear
cdef class Iterator:
    def __init__(self, Run run not None, str label not None, Iterator input=None):
        self.run = run
        self.shared = &run.shared
        self.label = label
        self.stage = PyUnicode_AsUTF8(label)
        self.input = input
        self.infos = ()

    def __dealloc__(self):
        c.pl_chunk_free(self.buffered)
        c.pl_state_clear(&self.state)
        if self.reported_to:
            _report_bytes(self, self.reported_to, 0)

    @property
    def sources(self):
        """The iterators that it pulls from."""
        return () if self.input is None else (self.input,)

    def set_counters(self, StageCounters counters):
        """Sets the counters that a profile reads. Safe while the iterator runs."""
        if counters is not None:
            # A tuple, since the collector may empty a list before `__dealloc__` reports to it.
            self.all_counters = (*(self.all_counters or ()), counters)
        self.counters = NULL if counters is None else &counters.native

    cdef c.pl_chunk *peek(self, int64_t rows) noexcept nogil:
        if not _fill_buffered(self, rows):
            return NULL
        rows = min(rows, self.buffered.rows - self.buffered_offset)
        return self.checked(c.pl_chunk_slice(self.buffered, self.buffered_offset, rows))

    cdef c.pl_chunk *next(self, int64_t rows) noexcept nogil:
        if not _fill_buffered(self, rows):
            return NULL
        cdef c.pl_chunk *first = self.buffered
        cdef c.pl_chunk *given = first
        rows = min(rows, first.rows - self.buffered_offset)
        if rows < first.rows:
            given = self.checked(c.pl_chunk_slice(first, self.buffered_offset, rows))
            if rows == 1:
                _release_cells(first, self.buffered_offset)
        self.position += rows
        self.buffered_offset += rows
        if self.buffered_offset == first.rows:
            self.buffered, self.buffered_offset = first.next, 0
            first.next = NULL
            if given != first:
                c.pl_chunk_free(first)
        return given

    cdef int64_t skip(self, int64_t rows, bint is_replay) noexcept nogil:
        cdef int64_t skipped, start = self.position
        cdef c.pl_chunk *dropped
        while self.position - start < rows and not c.pl_run_stopped(self.shared):
            if not self.buffered and not self.ended:
                skipped = self.fast_skip(rows - (self.position - start), is_replay)
                if skipped >= 0:
                    self.position += skipped
                    break
            dropped = self.next(min(rows - (self.position - start), ROWS_DROPPED_AT_ONCE))
            if not dropped:
                break
            if dropped.error and is_replay and not c.pl_run_is_cancelled(self.shared):
                _check_replayed_error(self.run, dropped)
            c.pl_chunk_free(dropped)
        return self.position - start

    cdef void reset(self, Epoch epoch) noexcept nogil:
        c.pl_chunk_free(self.buffered)
        c.pl_state_clear(&self.state)
        self.buffered = NULL
        self.position = self.buffered_offset = 0
        self.ended = self.missed_capture = False
        self.epoch = epoch
        self.rewind()

    cdef c.pl_state save(self) noexcept nogil:
        if self.counts_only:
            return c.pl_state(NULL, self.position)
        self.missed_capture = self.buffered != NULL
        if not self.buffered and not c.pl_run_is_cancelled(self.shared):
            self.capture()
        return c.pl_state_after(self.state, self.position - c.pl_state_position(self.state))

    cdef void restore(self, c.pl_state state) noexcept nogil:
        if not self.shares_input_state and not state.snapshot:
            pass
        elif state.snapshot and self.counts_only:
            self.reject_state()
        else:
            self.state = c.pl_state_after(state, 0 if self.shares_input_state else -state.skip)
            self.position = c.pl_state_position(self.state)
            self.load(self.state)
        cdef int64_t behind = c.pl_state_position(state) - self.position
        if self.skip(behind, True) < behind:
            self.reject_state()

    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        return self.input.next(rows)

    cdef int64_t fast_skip(self, int64_t rows, bint is_replay) noexcept nogil:
        return -1

    cdef void rewind(self) noexcept nogil:
        if self.input is not None:
            self.input.reset(self.epoch)

    cdef void capture(self) noexcept nogil:
        if self.shares_input_state:
            c.pl_state_clear(&self.state)
            self.state = self.input.save()
        elif self.new_snapshot(0, 1, 0):
            self.state.snapshot.inputs[0] = self.input.save()

    cdef void load(self, c.pl_state state) noexcept nogil:
        if self.shares_input_state:
            self.input.restore(state)
        elif self.check_snapshot(state.snapshot, 0, 1):
            self.input.restore(state.snapshot.inputs[0])

    cdef void start_prefetch(self) noexcept nogil:
        if self.input is not None:
            self.input.start_prefetch()

    cdef bint is_ready(self) noexcept nogil:
        return False

    cdef void close(self) noexcept nogil:
        if self.input is not None:
            self.input.close()

    cdef int64_t inspect(self, c.pl_counters *counters) noexcept nogil:
        return 0

    cdef int64_t estimate_bytes(self, int64_t rows) noexcept nogil:
        cdef c.pl_counters *source = self.input.counters
        if not source or not source.sampled_rows:
            return 0
        return <int64_t>(rows * (<double>source.sampled_bytes / source.sampled_rows))

    cdef c.pl_snapshot *new_snapshot(self, int64_t numbers, int64_t inputs,
                                     int64_t rows) noexcept nogil:
        cdef c.pl_snapshot *snapshot = c.pl_snapshot_new(self.position, numbers, inputs, rows)
        if not snapshot:
            c.pl_run_fail_for_memory(self.shared)
            return NULL
        c.pl_state_clear(&self.state)
        self.state.snapshot = snapshot
        return snapshot

    cdef c.pl_snapshot *snapshot_rows(self, int64_t numbers, const c.pl_chunk *held) noexcept nogil:
        cdef c.pl_snapshot *snapshot = self.new_snapshot(numbers, 1, c.pl_chunk_total_rows(held))
        if snapshot:
            snapshot.inputs[0] = self.input.save()
            self.keep_rows(snapshot.rows, held)
        return snapshot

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

    cdef c.pl_chunk *load_rows(self, const c.pl_snapshot *snapshot) noexcept nogil:
        cdef c.pl_builder rows
        cdef int64_t i
        self.input.restore(snapshot.inputs[0])
        c.pl_builder_start(&rows, snapshot.row_count)
        for i in range(snapshot.row_count):
            c.pl_builder_add_row(&rows, snapshot.rows[i])
        return self.finished(&rows)

    cdef bint check_snapshot(self, c.pl_snapshot *snapshot, int64_t numbers,
                             int64_t inputs) noexcept nogil:
        if snapshot.number_count == numbers and snapshot.input_count == inputs:
            return True
        self.reject_state()
        return False

    cdef void reject_state(self) noexcept nogil:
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
