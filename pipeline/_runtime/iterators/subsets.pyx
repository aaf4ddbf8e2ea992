"""Iterators that keep some rows by their position."""

cimport cython
from libc.stdint cimport INT64_MAX, int64_t

from ..core cimport c
from ..core.iterator cimport Iterator
from ..core.run cimport Run


@cython.no_gc_clear
cdef class _Counting(Iterator):
    cdef int64_t count

    def __init__(self, Run run, str label, Iterator input, int64_t count):
        Iterator.__init__(self, run, label, input)
        self.count = count


@cython.final
@cython.no_gc_clear
cdef class Take(_Counting):
    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        rows = min(rows, self.count - self.position)
        return self.input.next(rows) if rows > 0 else NULL

    cdef int64_t fast_skip(self, int64_t rows, bint is_replay) noexcept nogil:
        return self.input.skip(min(rows, self.count - self.position), is_replay)


@cython.final
@cython.no_gc_clear
cdef class Skip(_Counting):
    cdef void _skip_prefix(self, bint is_replay) noexcept nogil:
        if self.input.position < self.count:
            self.input.skip(self.count - self.input.position, is_replay)

    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        self._skip_prefix(False)
        return self.input.next(rows)

    cdef int64_t fast_skip(self, int64_t rows, bint is_replay) noexcept nogil:
        self._skip_prefix(is_replay)
        return self.input.skip(rows, is_replay)

    cdef void start_prefetch(self) noexcept nogil:
        pass  # reading ahead would compute the rows that are to be skipped


KEEP, DROP, PAD = range(3)


@cython.final
@cython.no_gc_clear
cdef class Shard(_Counting):
    """Row `index` of each group of `count`. A short last group is treated as `remainder` says.

    With PAD, its first row stands in for one that is missing.
    """

    cdef int64_t index
    cdef bint drops, pads

    def __init__(self, Run run, str label, Iterator input, int64_t count, int64_t index, remainder):
        _Counting.__init__(self, run, label, input, count)
        self.index = index
        self.drops, self.pads = remainder == DROP, remainder == PAD

    cdef bint _advance_to(self, int64_t position) noexcept nogil:
        self.input.skip(position - self.input.position, False)
        return self.input.position == position

    cdef c.pl_chunk *_from_group(self, int64_t start) noexcept nogil:
        cdef c.pl_chunk *stand_in = NULL
        cdef c.pl_chunk *row = NULL
        if self.pads and self.index and self._advance_to(start):
            stand_in = self.input.next(1)
        if self._advance_to(start + self.index):
            row = self.input.next(1)
        if row and self.drops and not self._advance_to(start + self.count):
            stand_in, row = row, NULL
        elif not row:
            return stand_in
        c.pl_chunk_free(stand_in)
        return row

    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        cdef c.pl_builder output
        cdef c.pl_chunk *row
        cdef int64_t size = 0
        c.pl_builder_start(&output, rows)
        while output.rows < rows and size < 1 << 20 and not output.failed:
            row = self._from_group((self.position + output.rows) * self.count)
            if not row:
                break
            size += c.pl_chunk_total_bytes(row) + 64
            c.pl_builder_add(&output, row, 0, 1)
            c.pl_chunk_free(row)
            if output.tail and output.tail.error:
                break
        return self.finished(&output)

    cdef int64_t fast_skip(self, int64_t rows, bint is_replay) noexcept nogil:
        cdef int64_t end = c.pl_product(self.position + min(rows, INT64_MAX >> 2), self.count)
        end = min(end, INT64_MAX >> 1)
        self.input.skip(end - self.input.position, is_replay)
        cdef int64_t needed = self.count if self.drops else 1 if self.pads else self.index + 1
        return max(0, (self.input.position + self.count - needed) // self.count - self.position)


@cython.final
@cython.no_gc_clear
cdef class AssertCardinality(_Counting):
    """Ends with an error unless there are exactly `count` rows. A negative `count` is infinite."""

    def __init__(self, Run run, str label, Iterator input, int64_t count):
        _Counting.__init__(self, run, label, input, count if count >= 0 else INT64_MAX)

    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        if self.position > self.input.position or self.position > self.count:
            return NULL
        cdef c.pl_chunk *chunk = self.input.next(max(1, min(rows, self.count - self.position)))
        cdef c.pl_error error
        if (chunk != NULL) == (self.position < self.count):
            return chunk
        if chunk:
            c.pl_error_set(&error, c.PL_VALUE_ERROR, "the dataset has more elements")
        else:
            c.pl_error_set(&error, c.PL_VALUE_ERROR, "the dataset has only %lld elements",
                           <long long>self.position)
        c.pl_chunk_free(chunk)
        return self.error_row(&error, c.pl_tag(0, 0))
