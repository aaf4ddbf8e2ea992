"""Passes over the input, one after another, each a new epoch."""

cimport cython
from libc.stdint cimport int64_t, uint64_t

from ..core cimport c
from ..core.draws cimport Pass
from ..core.iterator cimport REPEATED_IDS, Iterator
from ..core.run cimport Run

#: How many epochs one pass over an endless repeat uses up.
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
        cdef Pass inner = self.at
        inner.number = self.at.number * self.epochs + repetition
        self.repetition = repetition
        self.input.reset(inner)

    cdef void rewind(self) noexcept nogil:
        self._begin(0)

    cdef bint _go_again(self) noexcept nogil:
        if self.repetition + 1 == self.count or c.pl_run_stopped(self.shared):
            return False
        if self.count < 0 and not self.input.position:
            return False
        self.run.count_repetition()
        self._begin(self.repetition + 1)
        return True

    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        cdef c.pl_chunk *chunk = self.input.next(rows) if self.count else NULL
        while not chunk and self.count and self._go_again():
            chunk = self.input.next(rows)
        if chunk and self.repetition:
            c.pl_chunk_shift_ids(chunk, c.pl_derive(REPEATED_IDS, self.repetition))
        return chunk

    cdef int64_t jump(self, int64_t rows, bint quiet) noexcept nogil:
        cdef int64_t skipped = self.input.skip(rows, quiet) if self.count else 0
        while skipped < rows and self.count and self._go_again():
            skipped += self.input.skip(rows - skipped, quiet)
        return skipped

    cdef void capture(self) noexcept nogil:
        cdef c.pl_state *state = self.note(1, 1, 0)
        if state:
            state.numbers[0] = self.repetition
            state.inputs[0] = self.input.save()

    cdef void load(self, c.pl_mark mark) noexcept nogil:
        if self.fits(mark.state, 1, 1):
            self._begin(mark.state.numbers[0])
            self.input.restore(mark.state.inputs[0])

    cdef void warm(self) noexcept nogil:
        if self.count:
            self.input.warm()
