"""Collects rows by key, for `group_by_window` and `bucket_by_sequence_length`."""

cimport cython
from libc.stdint cimport int64_t
from libc.stdlib cimport free, realloc
from libc.string cimport memmove

from ..core cimport c
from ..core.iterator cimport Iterator
from ..core.layout_plans cimport LayoutPlans
from ..core.run cimport Run
from ..core.stacker cimport Stacker

cdef enum:
    # The int64 leaves that come before the element's own.
    KEY = 0
    SIZE = 1
    OPEN_SIZE = 2
    PREFIX = 3
    ROWS_AT_ONCE = 256
    MOST_RESERVED = 256  # rows that a bin makes room for at a time


cdef struct Bin:
    int64_t key
    c.pl_builder rows


cdef inline int64_t _number(const c.pl_chunk *chunk, int leaf, int64_t row) noexcept nogil:
    return c.pl_cell_int(chunk.columns + leaf, row)


@cython.final
@cython.no_gc_clear
cdef class Group(Iterator):
    """Takes rows of (key, group size, size to pad to, element), and stacks each full group.

    With `strip`, whose plans give the element's layout, only the elements are stacked.
    """

    cdef readonly Stacker stacker
    cdef LayoutPlans strip
    cdef bint drop_remainder, one_at_a_time
    cdef Bin *bins  # by descending key, and none empty
    cdef int64_t count, capacity, held, captured_at

    def __init__(self, Run run, str label, Iterator input, Stacker stacker not None,
                 LayoutPlans strip, bint drop_remainder, bint one_at_a_time):
        Iterator.__init__(self, run, label, input)
        self.stacker, self.strip = stacker, strip
        self.drop_remainder, self.one_at_a_time = drop_remainder, one_at_a_time

    def __dealloc__(self):
        _empty(self)
        free(self.bins)

    cdef int64_t inspect(self, c.pl_counters *counters) noexcept nogil:
        return self.estimate_bytes(self.held)

    cdef void rewind(self) noexcept nogil:
        _empty(self)
        self.captured_at = 0
        self.input.reset(self.epoch)

    # NULL when memory runs out.
    cdef Bin *_bin_for(self, int64_t key, int64_t size) noexcept nogil:
        cdef int64_t low = 0, high = self.count, middle
        while low < high:
            middle = (low + high) // 2
            if self.bins[middle].key == key:
                return self.bins + middle
            low, high = (middle + 1, high) if self.bins[middle].key > key else (low, middle)
        cdef void *grown
        if self.count == self.capacity:
            grown = realloc(self.bins, (2 * self.capacity + 8) * sizeof(Bin))
            if not grown:
                return NULL
            self.bins, self.capacity = <Bin *>grown, 2 * self.capacity + 8
        memmove(self.bins + low + 1, self.bins + low, (self.count - low) * sizeof(Bin))
        self.count += 1
        self.bins[low].key = key
        c.pl_builder_start(&self.bins[low].rows, min(size, MOST_RESERVED))
        return self.bins + low

    cdef void _add_to_bins(self, c.pl_builder *output, const c.pl_chunk *chunk) noexcept nogil:
        cdef Bin *bin
        cdef int64_t row
        for row in range(chunk.rows):
            bin = self._bin_for(_number(chunk, KEY, row), _number(chunk, SIZE, row))
            if bin:
                bin.rows.expected = max(bin.rows.expected, min(bin.rows.rows, MOST_RESERVED))
                c.pl_builder_add(&bin.rows, chunk, row, 1)
            if not bin or bin.rows.failed:
                output.failed = True
                return
            self.held += 1
            if bin.rows.rows >= _number(bin.rows.head, SIZE, 0):
                self._flush(output, bin)

    cdef void _flush(self, c.pl_builder *output, Bin *bin) noexcept nogil:
        cdef c.pl_chunk *pieces = bin.rows.head
        cdef int64_t rows = bin.rows.rows, open_size = _number(pieces, OPEN_SIZE, 0)
        self.held -= rows
        self.count -= 1
        memmove(bin, bin + 1, (self.bins + self.count - bin) * sizeof(Bin))
        if self.strip is not None:
            pieces = self.checked(self.strip.without_keys(pieces, PREFIX))
        if pieces:
            self.stacker.stack(output, pieces, rows, open_size)

    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        cdef c.pl_builder output
        cdef c.pl_chunk *chunk
        c.pl_builder_start(&output, 0)
        while not (output.head or output.failed or c.pl_run_stopped(self.shared)):
            chunk = self.input.next(1 if self.one_at_a_time else ROWS_AT_ONCE)
            if chunk and chunk.error:
                return chunk
            if chunk:
                self._add_to_bins(&output, chunk)
                c.pl_chunk_free(chunk)
            elif self.count and not self.drop_remainder:
                self._flush(&output, self.bins + self.count - 1)
            else:
                break
        return self.finished(&output)

    cdef void capture(self) noexcept nogil:
        # A snapshot copies every held row, so it waits until they have turned over many times.
        if self.input.position - self.captured_at < 16 * self.held:
            return
        self.captured_at = self.input.position
        cdef c.pl_snapshot *snapshot = self.new_snapshot(0, 1, self.held)
        cdef c.pl_row **into
        cdef int64_t i
        if snapshot:
            snapshot.inputs[0] = self.input.save()
            into = snapshot.rows
            for i in range(self.count):
                into = self.keep_rows(into, self.bins[i].rows.head)

    cdef void load(self, c.pl_state state) noexcept nogil:
        cdef bint fits = self.check_snapshot(state.snapshot, 0, 1)
        cdef c.pl_chunk *rows = self.load_rows(state.snapshot) if fits else NULL
        cdef c.pl_chunk *piece = rows
        cdef c.pl_builder output
        c.pl_builder_start(&output, 0)
        while piece and piece.width >= PREFIX and not output.failed:
            self._add_to_bins(&output, piece)
            piece = piece.next
        if piece or output.head:
            self.reject_state()
        c.pl_chunk_free(self.finished(&output))
        c.pl_chunk_free(rows)


cdef void _empty(Group group) noexcept nogil:
    group.held = 0
    while group.count:
        group.count -= 1
        c.pl_chunk_free(group.bins[group.count].rows.head)
