"""Finds the segment that holds each index, and has it loaded."""

import numpy as np

cimport cython
from libc.stdint cimport int64_t, intptr_t, uint64_t

from ..core cimport c
from ..core.iterator cimport MOST_ROWS, Iterator
from ..core.orders cimport last_at_most
from ..core.run cimport Run, run_pending_decrefs
from ..core.segments cimport Segment
from ..core.writer cimport borrow_buffer


cdef c.pl_chunk *_new_places(int64_t rows) noexcept nogil:
    cdef c.pl_chunk *chunk = c.pl_chunk_new(NULL, 2, rows)
    cdef int i
    for i in range(2 if chunk else 0):
        chunk.columns[i].type = c.pl_type(c.PL_I64, 0, sizeof(int64_t))
        if not c.pl_column_make_dense(chunk.columns + i, rows, NULL):
            c.pl_chunk_free(chunk)
            return NULL
    return chunk


@cython.final
@cython.no_gc_clear
cdef class Locate(Iterator):
    """Segment `i` has the indices from `starts[i]` on, and `load(numbers)` returns Segments.

    With `keeps`, each is loaded only once. `tags` has the id and origin of record 0 of each one's
    file; with None, rows keep their indices' tags. `selection` first maps indices to others.
    """

    cdef const int64_t[::1] starts, selection
    cdef const uint64_t[:, ::1] tags
    cdef int64_t[::1] addresses  # of the segments that are kept, or else 0
    cdef object load_segments
    cdef list kept
    cdef bint has_tags, has_selection

    def __init__(self, Run run, str label, Iterator input, starts, load, bint keeps, tags,
                 selection):
        Iterator.__init__(self, run, label, input)
        self.shares_input_state = True
        self.starts, self.load_segments, self.kept = starts, load, [] if keeps else None
        self.tags, self.has_tags = tags, tags is not None
        self.selection, self.has_selection = selection, selection is not None
        self.addresses = np.zeros(len(starts), np.int64)

    # Replaces the numbers in the SEGMENT column by addresses.
    cdef bint _load(self, c.pl_chunk *places) noexcept with gil:
        cdef int64_t *column = <int64_t *>places.columns[SEGMENT].dense.data
        cdef int64_t row
        try:
            run_pending_decrefs()
            numbers = dict.fromkeys([column[row] for row in range(places.rows)])
            missing = [number for number in numbers if not self.addresses[<int64_t>number]]
            loaded = self.load_segments(missing)
            for number, segment in zip(missing, loaded, strict=True):
                self.addresses[<int64_t>number] = <intptr_t><void *><Segment?>segment
            for row in range(places.rows):
                column[row] = self.addresses[column[row]]
            if self.kept is not None:
                self.kept += loaded
                return True
            for number in missing:
                self.addresses[<int64_t>number] = 0
            places.layout_owner = borrow_buffer(loaded, NULL, 0)
            return True
        except BaseException as failure:
            self.run.abort(failure)
            return False

    cdef bint _fill(self, c.pl_chunk *places, const c.pl_chunk *indices) noexcept nogil:
        cdef int64_t *segments = <int64_t *>places.columns[SEGMENT].dense.data
        cdef int64_t *rows = <int64_t *>places.columns[ROW].dense.data
        cdef int64_t i, index, number
        cdef bint are_loaded = True, is_tagged = True
        for i in range(places.rows):
            index = c.pl_cell_int(indices.columns, i)
            index = self.selection[index] if self.has_selection else index
            segments[i] = number = last_at_most(&self.starts[0], self.starts.shape[0] - 1, index)
            rows[i] = index - self.starts[number]
            are_loaded &= self.addresses[number] != 0
            if self.has_tags:
                is_tagged &= c.pl_chunk_set_tag(
                    places, places.rows, i, c.pl_tag(self.tags[number, 0], self.tags[number, 1])
                )
        if not (is_tagged and (self.has_tags or c.pl_chunk_copy_tags(places, indices, 0))):
            c.pl_run_fail_for_memory(self.shared)
            return False
        if not are_loaded:
            return not c.pl_run_is_cancelled(self.shared) and self._load(places)
        for i in range(places.rows):
            segments[i] = self.addresses[segments[i]]
        return True

    # Each row has its file's tag, so no two count up, and the chunk has `tags` unless it is one.
    cdef void _add_records(self, c.pl_chunk *places) noexcept nogil:
        cdef int64_t i, record
        cdef c.pl_tag *tag
        for i in range(places.rows):
            record = (<Segment><void *>c.pl_cell_int(places.columns + SEGMENT, i)).record_of(
                c.pl_cell_int(places.columns + ROW, i)
            )
            tag = places.tags + i if places.tags else &places.first
            tag.id += record
            tag.origin += record
        places.first = c.pl_chunk_tag(places, 0)

    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        cdef c.pl_chunk *indices = self.input.next(min(rows, MOST_ROWS))
        if not indices:
            return NULL
        cdef c.pl_chunk *places = self.checked(_new_places(indices.rows))
        cdef bint is_filled = places != NULL and self._fill(places, indices)
        c.pl_chunk_free(indices)
        if not is_filled:
            c.pl_chunk_free(places)
            return NULL
        if self.has_tags:
            self._add_records(places)
        return places

    cdef int64_t fast_skip(self, int64_t rows, bint is_replay) noexcept nogil:
        return self.input.skip(rows, is_replay)
