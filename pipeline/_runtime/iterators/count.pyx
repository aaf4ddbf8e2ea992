"""Counts tokens, for building a vocabulary."""

from collections import Counter

cimport cython
from libc.stdint cimport int64_t

from ..core cimport c
from ..core.iterator cimport MOST_ROWS, Iterator
from ..core.string_table cimport Entry, StringTable
from ..core.writer cimport Writer, new_writer


class TokenCounts:
    """A report of how many more elements have been counted. The last one has the counts."""

    def __init__(self, counts, elements):
        self.counts, self.elements = counts, elements


cdef dict _counts_in(StringTable table, bint of_integers):
    cdef Entry entry
    cdef size_t i
    counts = {}
    for i in range(table.capacity):
        entry = table.entries[i]
        if entry.data:
            token = (<int64_t *>entry.data)[0] if of_integers else entry.data[:entry.size]
            counts[token] = entry.count
    return counts


@cython.final
@cython.no_gc_clear
cdef class CountTokens(Iterator):
    """Counts the strings and int64s in rows that are one array, and passes any other row on.

    It gives a TokenCounts now and then, and as its last row.
    """

    cdef StringTable strings, integers
    cdef bint has_reported
    cdef int64_t counted  # rows since the last report

    def __cinit__(self):
        self.strings, self.integers = StringTable(), StringTable()

    cdef void rewind(self) noexcept nogil:
        self.strings.clear()
        self.integers.clear()
        self.has_reported = False
        self.input.reset(self.epoch)

    # False when memory runs out.
    cdef bint _count(self, const c.pl_column *column, int64_t row) noexcept nogil:
        cdef c.pl_view cell = c.pl_cell(column, row), packed
        packed.owner = NULL
        if not c.pl_is_contiguous(column.type, &cell):
            if not c.pl_view_copy(&packed, column.type, &cell):
                return False
            cell = packed
        cdef const c.pl_item *items = <const c.pl_item *>cell.data
        cdef bint is_counted = True
        cdef int64_t i
        for i in range(c.pl_bytes(column.type, cell.shape) // column.type.itemsize):
            if column.type.kind == c.PL_BYTES:
                is_counted &= self.strings.add(items[i].data, items[i].size) > 0
            else:
                is_counted &= self.integers.add(cell.data + 8 * i, 8) > 0
        c.pl_release(packed.owner)
        return is_counted

    cdef c.pl_chunk *_report(self, bint is_last) noexcept with gil:
        cdef Writer writer
        try:
            counts = Counter()
            if is_last:
                counts.update(_counts_in(self.strings, False) | _counts_in(self.integers, True))
            writer = new_writer(self.run.layouts, 1)
            writer.add(TokenCounts(counts, self.counted), c.pl_tag(0, 0))
            self.has_reported, self.counted = is_last, 0
            return writer.finish()
        except BaseException as failure:
            self.run.abort(failure)
            return NULL

    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        cdef c.pl_chunk *chunk
        cdef int64_t row
        cdef int kind
        while not (self.has_reported or c.pl_run_stopped(self.shared)):
            chunk = self.input.next(MOST_ROWS)
            if not chunk:
                return NULL if c.pl_run_is_cancelled(self.shared) else self._report(True)
            kind = chunk.columns[0].type.kind if chunk.width == 1 else c.PL_RAW
            if kind != c.PL_BYTES and kind != c.PL_I64:
                return chunk
            for row in range(chunk.rows):
                if not self._count(chunk.columns, row):
                    c.pl_run_fail_for_memory(self.shared)
            self.counted += chunk.rows
            c.pl_chunk_free(chunk)
            if self.counted >= MOST_ROWS and not c.pl_run_is_cancelled(self.shared):
                return self._report(False)
        return NULL

    cdef void capture(self) noexcept nogil:
        pass
