"""The actor's side of `distribute`: reads a partition, and serializes the output."""

import numpy as np

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint64_t

from ..core cimport c
from ..core.draws cimport Epoch
from ..core.iterator cimport Iterator
from ..core.iterator_state cimport IteratorState, export_held_row
from ..core.run cimport Run, run_pending_decrefs
from ..core.structure cimport Layout

# Larger rows go as arrays, which saves a copy and a checksum.
cdef int64_t LARGEST_RECORD = 32 << 10
cdef int64_t GUESSED_OBJECT_BYTES = 128 << 10


@cython.final
@cython.no_gc_clear
cdef class Partition(Iterator):
    """With `continues`, a later partition of the same epoch skips on from the previous one."""

    cdef int64_t count
    cdef IteratorState start
    cdef bint continues, has_begun, is_at_start

    def __init__(self, Run run, str label, Iterator input, bint continues):
        Iterator.__init__(self, run, label, input)
        self.continues = continues

    def choose(self, IteratorState start not None, int64_t count):
        """Sets the partition's start and length. Call it before each reset."""
        self.start, self.count = start, count

    @property
    def given(self):
        return self.position

    cdef void rewind(self) noexcept nogil:
        if not (self.continues and self.has_begun and self.input.epoch.number == self.epoch.number
                and self.input.position <= c.pl_state_position(self.start.native)):
            self.input.reset(self.epoch)
        self.has_begun, self.is_at_start = True, False

    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        if not self.is_at_start and self.input.position:
            self.input.skip(c.pl_state_position(self.start.native) - self.input.position, True)
        elif not self.is_at_start:
            self.input.restore(self.start.native)
        self.is_at_start = True
        rows = min(rows, self.count - self.position)
        return self.input.next(rows) if rows > 0 else NULL

    cdef void start_prefetch(self) noexcept nogil:
        pass


cdef int64_t _size_of(const c.pl_chunk *chunk, int64_t row) noexcept nogil:
    cdef int64_t size = -1 if chunk.error else c.pl_record_size(chunk, row)
    return GUESSED_OBJECT_BYTES if size < 0 else size


@cython.final
cdef class Serializer:
    """Serializes rows as segments: a tuple for one large row, or a list for many small ones."""

    cdef Run run
    cdef Iterator root
    #: Of the last piece.
    cdef readonly int64_t rows, size, errors

    def __init__(self, Run run not None, Iterator root not None):
        self.run, self.root = run, root

    def begin(self, uint64_t number, int64_t skipped):
        with nogil:
            self.root.reset(Epoch(number, 0, NULL))
            self.root.skip(skipped, True)

    def close(self):
        with nogil:
            self.root.close()

    def piece(self, int64_t most_rows, int64_t most_bytes):
        """Returns the next segments. Their end depends only on the rows, not on chunk sizes."""
        cdef c.pl_chunk *chunk
        cdef int64_t rows
        cdef list segments = []
        self.rows = self.size = self.errors = 0
        while self.rows < most_rows and self.size < most_bytes:
            with nogil:
                chunk, rows = self.root.peek(most_rows - self.rows), 0
                while chunk and rows < chunk.rows and self.size < most_bytes:
                    self.size += _size_of(chunk, rows)
                    rows += 1
                c.pl_chunk_free(chunk)
                chunk = self.root.next(rows) if rows else NULL
            if not chunk:
                break
            try:
                self.rows, self.errors = self.rows + rows, self.errors + (chunk.error != NULL)
                segments += self._segments(chunk)
            finally:
                c.pl_chunk_free(chunk)
        run_pending_decrefs()
        if self.run.is_cancelled:
            raise self.run.take_failure()
        return segments

    @property
    def has_ended(self):
        return self.root.ended

    cdef list _segments(self, const c.pl_chunk *chunk):
        offsets, origins = np.zeros(chunk.rows + 1, np.int64), np.empty(chunk.rows, np.uint64)
        cdef int64_t[::1] starts = offsets
        cdef uint64_t[::1] tags = origins
        cdef int64_t row, size
        for row in range(chunk.rows):
            size = _size_of(chunk, row)
            if size > LARGEST_RECORD:
                return [export_held_row(self.run, chunk, row, True) for row in range(chunk.rows)]
            starts[row + 1], tags[row] = starts[row] + size, c.pl_chunk_tag(chunk, row).origin
        data = np.empty(starts[chunk.rows], np.uint8)
        cdef uint8_t[::1] into = data
        for row in range(chunk.rows):
            size = starts[row + 1] - starts[row]
            if not c.pl_record_write(<char *>&into[starts[row]], size, chunk, row, 0):
                raise MemoryError
        cdef Layout layout = <Layout>chunk.layout
        sources, which = np.unique(origins >> c.PL_RECORD_BITS, return_inverse=True)
        names = [self.run.split_origin(each << c.PL_RECORD_BITS)[0] for each in sources.tolist()]
        records = origins - (sources[which] << c.PL_RECORD_BITS)
        description = layout.structure, layout.dtypes, layout.kinds
        return [[description, data, offsets, names, which, records]]
