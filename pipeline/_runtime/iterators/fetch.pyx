"""Reads the rows at the places that `Locate` gives, several chunks at once."""

import numpy as np

from pipeline._base.errors import DataError, locate

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport int64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

from ..core cimport c
from ..core.columnar cimport chunk_of_columns, fill_objects
from ..core.iterator cimport Iterator
from ..core.run cimport Run
from ..core.segments cimport ColumnSegment, RecordSegment, Segment
from ..core.structure cimport Layout
from ..core.tuning cimport TuningBounds
from ..core.writer cimport borrow_buffer
from .locate cimport ROW, SEGMENT
from .prefetch cimport Prefetch
from .records cimport Framing


cdef inline void *_segment_at(const c.pl_chunk *places, int64_t i) noexcept nogil:
    return <void *>c.pl_cell_int(places.columns + SEGMENT, i)


cdef inline int64_t _place_at(const c.pl_chunk *places, int64_t i) noexcept nogil:
    return (<Segment>_segment_at(places, i)).place_of(c.pl_cell_int(places.columns + ROW, i))


cdef void _work(void *self, c.pl_slot *slot) noexcept nogil:
    cdef c.pl_counters *own = (<Fetch>self).counters
    cdef c.pl_counters *caller = c.pl_switch_counters(own) if own else NULL
    cdef c.pl_chunk *places = slot.chunks
    slot.chunks = (<Fetch>self).fetch(places)
    c.pl_chunk_free(places)
    if own:
        c.pl_switch_counters(caller)


@cython.no_gc_clear
cdef class Fetch(Prefetch):
    """A chunk has at least `fewest_rows`, since some sources take the GIL for each."""

    cdef Layout layout
    cdef int64_t fewest_rows

    def __init__(self, Run run, str label, Iterator input, TuningBounds bounds,
                 Layout layout not None, int64_t fewest_rows):
        Prefetch.__init__(self, run, label, input, c.PL_ANYONE_PULLS, bounds)
        self.setup.work, self.setup.only_prefetches = _work, False
        self.layout, self.fewest_rows = layout, 1 if run.shared.fixed_rows else fewest_rows
        run.layouts.add(layout)

    cdef void pull(self, c.pl_slot *slot, int64_t rows) noexcept nogil:
        Prefetch.pull(self, slot, max(rows, self.fewest_rows))

    # Adds some of the `count` good rows from `first` on, and returns how many.
    cdef int64_t read(self, c.pl_builder *output, const c.pl_chunk *places, int64_t first,
                      int64_t count) noexcept nogil:
        return count

    cdef c.pl_chunk *fetch(self, const c.pl_chunk *places) noexcept nogil:
        cdef c.pl_builder output
        cdef int64_t i = 0, end = 0
        c.pl_builder_start(&output, 0)
        while i < places.rows and not (output.failed or c.pl_run_is_cancelled(self.shared)):
            while end < places.rows and _place_at(places, end) >= 0:
                end += 1
            if i < end:
                i += self.read(&output, places, i, end - i)
            else:
                self._add_problem(&output, places, i)
                end = i = i + 1
        return self.finished(&output)

    cdef void _add_problem(self, c.pl_builder *output, const c.pl_chunk *places,
                           int64_t i) noexcept with gil:
        try:
            segment = <Segment>_segment_at(places, i)
            error = segment.problem_at(c.pl_cell_int(places.columns + ROW, i))
            self.add_error(output, error, c.pl_chunk_tag(places, i))
        except BaseException as failure:
            self.run.abort(failure)

    cdef int add_error(self, c.pl_builder *output, object error, c.pl_tag tag) except -1:
        where = None if isinstance(error, OSError) else self.run.describe(tag.origin)
        error = locate(error, self.label, where)
        c.pl_builder_append(output, c.pl_chunk_of_error(borrow_buffer(error, NULL, 0), tag))
        return 0


@cython.final
@cython.no_gc_clear
cdef class FetchRecords(Fetch):
    """With `parse`, the records are lines, and `parse(text, ends)` gives a Parsed of them."""

    cdef Framing framing
    cdef object parse

    def __init__(self, Run run, str label, Iterator input, TuningBounds bounds, Layout layout,
                 int64_t fewest_rows, Framing framing not None, parse):
        Fetch.__init__(self, run, label, input, bounds, layout, fewest_rows)
        self.framing, self.parse = framing, parse

    def __dealloc__(self):
        # Workers use the fields, so they must be gone before those are.
        c.pl_ring_free(self.ring)
        self.ring = NULL

    cdef bint _read_one(self, const c.pl_chunk *places, int64_t i, c.pl_item *items,
                        c.pl_error *error) noexcept nogil:
        cdef void *segment = _segment_at(places, i)
        cdef int64_t row = _place_at(places, i)
        cdef c.pl_buffer *block = (<RecordSegment>segment).read(row, error)
        cdef bint is_read = block != NULL and c.pl_parse_record(
            &self.framing.for_stream, (<RecordSegment>segment).newline, block, block.size,
            (<RecordSegment>segment).offset_of(row), items, error
        )
        c.pl_release(block)
        return is_read and self.framing.check_text(items, error)

    cdef int64_t read(self, c.pl_builder *output, const c.pl_chunk *places, int64_t first,
                      int64_t count) noexcept nogil:
        cdef c.pl_chunk *chunk = self.framing.new_chunk(<void *>self.layout, count)
        cdef c.pl_item *items = <c.pl_item *>malloc(self.framing.native.width * sizeof(c.pl_item))
        cdef c.pl_error error
        cdef int i
        output.failed |= chunk == NULL or items == NULL
        while not output.failed and chunk.rows < count:
            if not self._read_one(places, first + chunk.rows, items, &error):
                break
            for i in range(chunk.width):
                (<c.pl_item *>chunk.columns[i].dense.data)[chunk.rows] = items[i]
            chunk.rows += 1
        free(items)
        cdef int64_t rows = chunk.rows if chunk else 0
        output.failed |= rows > 0 and not c.pl_chunk_copy_tags(chunk, places, first)
        if rows and not output.failed and self.parse is None:
            c.pl_builder_append(output, chunk)
            chunk = NULL
        elif rows and not (output.failed or c.pl_run_is_cancelled(self.shared)):
            self._parse(output, chunk)
        c.pl_chunk_free(chunk)
        if rows == count or output.failed:
            return count
        c.pl_builder_append(output, self.error_row(&error, c.pl_chunk_tag(places, first + rows)))
        return rows + 1

    cdef void _parse(self, c.pl_builder *output, const c.pl_chunk *lines) noexcept with gil:
        cdef c.pl_chunk *good = NULL
        cdef c.pl_chunk *run
        cdef int64_t given = 0, line = 0, before, bad
        try:
            numbers, columns, problems = self.parse(*_joined(lines))
            if len(numbers):
                good = chunk_of_columns(self.layout, columns, np.arange(len(numbers)), lines.first)
            for before, bad, problem in [*problems, (len(numbers), lines.rows, None)]:
                if before > given:
                    run = c.pl_chunk_slice(good, given, before - given)
                    output.failed |= run != NULL and not c.pl_chunk_copy_tags(run, lines, line)
                    c.pl_builder_append(output, run)
                if problem is not None:
                    self.add_error(output, DataError(problem), c.pl_chunk_tag(lines, bad))
                given, line = before, bad + 1
        except BaseException as failure:
            self.run.abort(failure)
        c.pl_chunk_free(good)


# Returns the lines as one text, and where each ends in it.
cdef tuple _joined(const c.pl_chunk *lines):
    cdef const c.pl_item *items = <const c.pl_item *>lines.columns[0].dense.data
    ends = np.empty(lines.rows, np.int64)
    cdef int64_t[::1] view = ends
    cdef int64_t i, size = 0
    for i in range(lines.rows):
        view[i] = size = size + items[i].size + 1
    cdef bytes text = PyBytes_FromStringAndSize(NULL, size)
    cdef char *into = PyBytes_AS_STRING(text)
    for i in range(lines.rows):
        memcpy(into + view[i] - 1 - items[i].size, items[i].data, items[i].size)
        into[view[i] - 1] = b"\n"
    return text, ends


@cython.final
@cython.no_gc_clear
cdef class FetchColumns(Fetch):
    """`shapes` has each leaf's, as in its TensorSpec."""

    cdef int64_t[:, ::1] forms  # each leaf's kind, rank, item size, whether it varies, and sizes

    def __init__(self, Run run, str label, Iterator input, TuningBounds bounds, Layout layout,
                 int64_t fewest_rows, shapes):
        Fetch.__init__(self, run, label, input, bounds, layout, fewest_rows)
        forms = np.zeros((len(shapes), 4 + c.PL_MAX_RANK), np.int64)
        for form, kind, dtype, shape in zip(forms, layout.kinds, layout.dtypes, shapes):
            shape = shape or ()
            itemsize = sizeof(c.pl_item) if dtype.hasobject else dtype.itemsize
            form[:4] = kind, len(shape), itemsize, None in shape
            form[4:4 + len(shape)] = [size or 0 for size in shape]
        self.forms = forms

    def __dealloc__(self):
        # Workers use the fields, so they must be gone before those are.
        c.pl_ring_free(self.ring)
        self.ring = NULL

    cdef bint _make_objects(self, c.pl_chunk *chunk, int leaf, const c.pl_chunk *places,
                            int64_t first) noexcept with gil:
        cdef int64_t i
        try:
            fill_objects(chunk.columns + leaf, [
                (<ColumnSegment>_segment_at(places, i)).kept[leaf].values[_place_at(places, i)]
                for i in range(first, first + chunk.rows)
            ])
            return True
        except BaseException as failure:
            self.run.abort(failure)
            return False

    cdef int64_t read(self, c.pl_builder *output, const c.pl_chunk *places, int64_t first,
                      int64_t count) noexcept nogil:
        cdef c.pl_chunk *chunk = c.pl_chunk_new(<void *>self.layout, self.forms.shape[0], count)
        cdef c.pl_stored_row *rows = <c.pl_stored_row *>malloc(count * sizeof(c.pl_stored_row))
        cdef bint is_whole = chunk != NULL and rows != NULL
        is_whole = is_whole and c.pl_chunk_copy_tags(chunk, places, first)
        cdef int64_t i
        cdef int64_t *form
        cdef int leaf = 0
        for i in range(count if is_whole else 0):
            rows[i].columns = (<ColumnSegment>_segment_at(places, first + i)).columns
            rows[i].row = _place_at(places, first + i)
        while is_whole and leaf < chunk.width and not c.pl_run_is_cancelled(self.shared):
            form = &self.forms[leaf, 0]
            chunk.columns[leaf].type = c.pl_type(form[0], form[1], form[2])
            if form[0] == c.PL_OBJECT:
                is_whole = self._make_objects(chunk, leaf, places, first)
            else:
                is_whole = c.pl_gather(
                    chunk.columns + leaf, leaf, NULL if form[3] else form + 4, rows, count
                )
            leaf += 1
        free(rows)
        if is_whole and leaf == chunk.width:
            c.pl_builder_append(output, chunk)
        else:
            c.pl_chunk_free(chunk)
            output.failed |= not c.pl_run_is_cancelled(self.shared)
        return count
