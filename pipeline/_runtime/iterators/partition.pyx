"""An actor's side of `distribute`: a portion of the input, and its output packed for sending."""

import numpy as np

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint64_t

from ..core cimport c
from ..core.draws cimport Pass
from ..core.iterator cimport Iterator
from ..core.iterator_state cimport IteratorState, export_held_row
from ..core.run cimport Run, release_orphans
from ..core.structure cimport Layout

# Larger rows go as arrays, which saves a copy and a checksum.
cdef int64_t LARGEST_RECORD = 32 << 10
cdef int64_t GUESSED_OBJECT_BYTES = 128 << 10


@cython.final
@cython.no_gc_clear
cdef class Partition(Iterator):
    """With `goes_on`, a later portion of the same pass skips from where the last one ended."""

    cdef int64_t count
    cdef IteratorState start
    cdef bint goes_on, has_begun, has_arrived

    def __init__(self, Run run, str label, Iterator input, bint goes_on):
        Iterator.__init__(self, run, label, input)
        self.goes_on = goes_on

    def choose(self, IteratorState start not None, int64_t count):
        """Before each reset."""
        self.start, self.count = start, count

    @property
    def given(self):
        return self.position

    cdef void rewind(self) noexcept nogil:
        if not (self.goes_on and self.has_begun and self.input.at.number == self.at.number
                and self.input.position <= c.pl_mark_position(self.start.native)):
            self.input.reset(self.at)
        self.has_begun, self.has_arrived = True, False

    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        if not self.has_arrived and self.input.position:
            self.input.skip(c.pl_mark_position(self.start.native) - self.input.position, True)
        elif not self.has_arrived:
            self.input.restore(self.start.native)
        self.has_arrived = True
        rows = min(rows, self.count - self.position)
        return self.input.next(rows) if rows > 0 else NULL

    cdef void warm(self) noexcept nogil:
        pass


cdef int64_t _size_of(const c.pl_chunk *chunk, int64_t row) noexcept nogil:
    cdef int64_t size = -1 if chunk.error else c.pl_record_size(chunk, row)
    return GUESSED_OBJECT_BYTES if size < 0 else size


@cython.final
cdef class Packer:
    """A segment is one row as a IteratorState gives it, or a list that describes many small ones."""

    cdef Run run
    cdef Iterator root
    #: Of the last piece.
    cdef readonly int64_t rows, size, errors

    def __init__(self, Run run not None, Iterator root not None):
        self.run, self.root = run, root

    def begin(self, uint64_t number, int64_t skipped):
        with nogil:
            self.root.reset(Pass(number, 0, NULL))
            self.root.skip(skipped, True)

    def close(self):
        with nogil:
            self.root.close()

    def piece(self, int64_t most_rows, int64_t most_bytes):
        """Where it ends depends only on the rows, and not on how they come in chunks."""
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
        release_orphans()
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
        places, which = np.unique(origins >> c.PL_RECORD_BITS, return_inverse=True)
        names = [self.run.split_origin(place << c.PL_RECORD_BITS)[0] for place in places.tolist()]
        records = origins - (places[which] << c.PL_RECORD_BITS)
        form = layout.structure, layout.dtypes, layout.kinds
        return [[form, data, offsets, names, which, records]]
