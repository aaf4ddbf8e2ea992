"""Sliding windows. Over dense rows they are views, and nothing is copied for each."""

cimport cython
from libc.stdint cimport int64_t

from ..core cimport c
from ..core.iterator cimport MOST_BYTES, MOST_ROWS, Iterator
from ..core.run cimport Run
from ..core.stacker cimport Stacker


@cython.no_gc_clear
cdef class Window(Iterator):
    def __init__(self, Run run, str label, Iterator input, Stacker stacker not None, int64_t size,
                 int64_t shift, int64_t stride, bint drop_remainder, bint one_at_a_time):
        Iterator.__init__(self, run, label, input)
        self.stacker, self.drop_remainder = stacker, drop_remainder
        self.size, self.shift, self.stride = size, shift, stride
        self.one_at_a_time = one_at_a_time
        self.span = (size - 1) * stride + 1

    def __dealloc__(self):
        c.pl_chunk_free(self.held.head)

    cdef void hold(self, c.pl_chunk *chunks) noexcept nogil:
        c.pl_builder_start(&self.held, 0)
        if chunks:
            c.pl_builder_append(&self.held, chunks)

    cdef void rewind(self) noexcept nogil:
        c.pl_chunk_free(self.held.head)
        self.hold(NULL)
        self.rows_to_drop = 0
        self.input.reset(self.epoch)

    cdef void drop(self, int64_t rows) noexcept nogil:
        cdef c.pl_chunk *rest = self.held.head
        cdef int64_t dropped = min(rows, self.held.rows)
        self.rows_to_drop = rows - dropped
        if dropped:
            c.pl_chunk_free(self.checked(c.pl_take_front(&rest, dropped)))
            self.hold(rest)

    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        cdef c.pl_builder output
        cdef c.pl_chunk *piece = NULL
        cdef int64_t step_bytes = c.pl_product(self.row_bytes, self.shift) if self.row_bytes else 0
        # Make many windows at once, even if few are wanted, since each call copies a whole span.
        rows = 1
        if step_bytes and not self.one_at_a_time:
            rows = min(MOST_ROWS, MOST_BYTES // step_bytes + 1)
        cdef int64_t wanted = self.span + (rows - 1) * self.shift
        while self.held.rows < self.span and not c.pl_run_stopped(self.shared):
            piece = self.input.next(self.rows_to_drop + wanted - self.held.rows)
            if not piece or piece.error:
                break
            self.row_bytes = c.pl_chunk_total_bytes(piece) // piece.rows + 1
            c.pl_builder_append(&self.held, piece)
            self.drop(self.rows_to_drop)
            piece = NULL
        if piece:
            return piece
        c.pl_builder_start(&output, 0)
        if self.held.rows >= self.span:
            self.slide(&output, (self.held.rows - self.span) // self.shift + 1)
        elif self.held.rows and self.input.ended and not self.drop_remainder:
            self.gather(&output)
        return self.finished(&output)

    cdef void gather(self, c.pl_builder *output) noexcept nogil:
        cdef c.pl_builder rows
        cdef c.pl_chunk *piece = self.held.head
        cdef int64_t row = 0
        c.pl_builder_start(&rows, min(self.size, self.held.rows))
        while piece and rows.rows < self.size and not rows.failed:
            if row < piece.rows:
                c.pl_builder_add(&rows, piece, row, 1)
                row += self.stride
            else:
                row, piece = row - piece.rows, piece.next
        piece = self.finished(&rows)
        if piece:
            self.stacker.stack(output, piece, rows.rows, -1)
        self.drop(self.shift)

    cdef void slide(self, c.pl_builder *output, int64_t windows) noexcept nogil:
        if not self.stacker.is_native or not c.pl_can_stack(self.held.head):
            self.gather(output)
            return
        # Stack the held rows once, and make each window a strided view of the result.
        cdef c.pl_chunk *chunk = c.pl_stack(self.held.head, self.held.rows)
        cdef c.pl_chunk *piece = self.held.head
        cdef c.pl_column *column
        cdef int64_t window, row = 0
        cdef int i
        for i in range(chunk.width if chunk else 0):
            column = chunk.columns + i
            column.row_stride = column.dense.strides[0] * self.shift
            column.dense.strides[0] *= self.stride
            column.dense.shape[0] = self.size
        for window in range(windows if chunk else 0):
            while row >= piece.rows:
                row, piece = row - piece.rows, piece.next
            if not c.pl_chunk_set_tag(chunk, windows, window, c.pl_chunk_tag(piece, row)):
                output.failed = True
            chunk.rows = windows
            row += self.shift
        c.pl_builder_append(output, chunk)
        self.drop(windows * self.shift)

    cdef void capture(self) noexcept nogil:
        cdef c.pl_snapshot *snapshot = self.snapshot_rows(1, self.held.head)
        if snapshot:
            snapshot.numbers[0] = self.rows_to_drop

    cdef void load(self, c.pl_state state) noexcept nogil:
        if self.check_snapshot(state.snapshot, 1, 1):
            self.rows_to_drop = max(0, state.snapshot.numbers[0])
            self.hold(self.load_rows(state.snapshot))
