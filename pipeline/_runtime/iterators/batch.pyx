"""Stacks rows into batches. An error passes through at once, and the batch goes on filling."""

cimport cython
from libc.stdint cimport int64_t

from ..core cimport c
from ..core.iterator cimport Iterator
from ..core.run cimport Run
from ..core.stacker cimport Stacker

# Small batches share a chunk, up to this size. Larger ones go alone, to be handed over whole.
cdef int64_t SHARED_CHUNK_BYTES = 256 << 10
cdef int64_t LARGEST_SHARED_BATCH = 32 << 10


@cython.final
@cython.no_gc_clear
cdef class Batch(Iterator):
    cdef int64_t size
    cdef bint drop_remainder
    cdef readonly Stacker stacker
    cdef c.pl_builder pending
    cdef int64_t batches_per_chunk

    def __init__(self, Run run, str label, Iterator input, int64_t size, bint drop_remainder,
                 Stacker stacker not None):
        Iterator.__init__(self, run, label, input)
        self.size = size
        self.drop_remainder = drop_remainder
        self.stacker = stacker
        self.batches_per_chunk = 1

    def __dealloc__(self):
        c.pl_chunk_free(self.pending.head)

    cdef void rewind(self) noexcept nogil:
        c.pl_chunk_free(self.pending.head)
        c.pl_builder_start(&self.pending, 0)
        self.input.reset(self.epoch)

    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        cdef int64_t wanted = min(rows, self.batches_per_chunk) * self.size - self.pending.rows
        cdef c.pl_chunk *piece
        while True:
            piece = NULL if c.pl_run_stopped(self.shared) else self.input.next(wanted)
            if not piece or piece.error:
                break
            c.pl_builder_append(&self.pending, piece)
            wanted = -self.pending.rows % self.size
            if not wanted:
                piece = NULL
                break
            wanted += self.size

        cdef c.pl_builder output
        c.pl_builder_start(&output, 0)
        if not c.pl_run_is_cancelled(self.shared):
            self._emit(&output, self.pending.rows // self.size, self.size)
            if self.input.ended and self.pending.rows and not self.drop_remainder:
                self._emit(&output, 1, self.pending.rows)
        if piece:
            c.pl_builder_append(&output, piece)
        return self.finished(&output)

    cdef void _emit(self, c.pl_builder *output, int64_t batches, int64_t size) noexcept nogil:
        if not batches:
            return
        cdef int64_t rows = batches * size
        cdef c.pl_chunk *rest = c.pl_builder_finish(&self.pending)
        cdef c.pl_chunk *pieces = c.pl_take_front(&rest, rows)
        c.pl_builder_start(&self.pending, 0)
        if rest:
            c.pl_builder_append(&self.pending, rest)
        if not pieces:
            output.failed = True
            return

        cdef int64_t batch_bytes = c.pl_chunk_total_bytes(pieces) // batches + 1
        self.batches_per_chunk = (
            SHARED_CHUNK_BYTES // batch_bytes if batch_bytes <= LARGEST_SHARED_BATCH else 1
        )
        self.stacker.stack(output, pieces, size, -1)

    cdef void capture(self) noexcept nogil:
        if not self.pending.rows:
            Iterator.capture(self)
