"""Repeats the input, with a new epoch for each repetition."""

cimport cython
from libc.stdint cimport int64_t, uint64_t

from ..core cimport c
from ..core.draws cimport Epoch
from ..core.iterator cimport REPEATED_IDS, Iterator
from ..core.run cimport Run

#: How many epoch numbers one iteration of an endless repeat reserves.
ENDLESS_EPOCHS = 1 << 32


@cython.final
@cython.no_gc_clear
cdef class Repeat(Iterator):
    cdef int64_t count  # negative for ever
    cdef uint64_t epochs
    cdef int64_t repetition

    def __init__(self, Run run, str label, Iterator input, int64_t count):
        Iterator.__init__(self, run, label, input)
        self.count = count
        self.epochs = count if count >= 0 else ENDLESS_EPOCHS

    cdef void _begin(self, int64_t repetition) noexcept nogil:
        cdef Epoch inner = self.epoch
        inner.number = self.epoch.number * self.epochs + repetition
        self.repetition = repetition
        self.input.reset(inner)

    cdef void rewind(self) noexcept nogil:
        self._begin(0)

    cdef bint _next_repetition(self) noexcept nogil:
        if self.repetition + 1 == self.count or c.pl_run_stopped(self.shared):
            return False
        if self.count < 0 and not self.input.position:
            return False
        self.run.count_repetition()
        self._begin(self.repetition + 1)
        return True

    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        cdef c.pl_chunk *chunk = self.input.next(rows) if self.count else NULL
        while not chunk and self.count and self._next_repetition():
            chunk = self.input.next(rows)
        if chunk and self.repetition:
            c.pl_chunk_shift_ids(chunk, c.pl_derive(REPEATED_IDS, self.repetition))
        return chunk

    cdef int64_t fast_skip(self, int64_t rows, bint is_replay) noexcept nogil:
        cdef int64_t skipped = self.input.skip(rows, is_replay) if self.count else 0
        while skipped < rows and self.count and self._next_repetition():
            skipped += self.input.skip(rows - skipped, is_replay)
        return skipped

    cdef void capture(self) noexcept nogil:
        cdef c.pl_snapshot *snapshot = self.new_snapshot(1, 1, 0)
        if snapshot:
            snapshot.numbers[0] = self.repetition
            snapshot.inputs[0] = self.input.save()

    cdef void load(self, c.pl_state state) noexcept nogil:
        if self.check_snapshot(state.snapshot, 1, 1):
            self._begin(state.snapshot.numbers[0])
            self.input.restore(state.snapshot.inputs[0])

    cdef void start_prefetch(self) noexcept nogil:
        if self.count:
            self.input.start_prefetch()
