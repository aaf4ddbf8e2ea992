"""Marks as Python sees them, to write them down and read them back."""

cimport cython
from libc.stdint cimport int64_t
from libc.stdlib cimport free

from . cimport c
from .export cimport export_row
from .run cimport Run
from .writer cimport Writer, new_writer


cdef Mark wrap_mark(c.pl_mark native, Run run):
    cdef Mark mark = Mark.__new__(Mark)
    mark.native = native
    mark.run = run
    mark.is_past_its_file = native.state != NULL and native.state.is_past_its_file
    return mark


@cython.final
cdef class Mark:
    """A row is (element or exception, whether it is an error, id, place, record)."""

    def __init__(self, Run run not None, int64_t skip, position=None, numbers=(), inputs=(),
                 rows=()):
        self.run = run
        self.native.skip = skip
        if position is None:
            return
        cdef c.pl_state *state = c.pl_state_new(position, len(numbers), len(inputs), len(rows))
        if not state:
            raise MemoryError
        self.native.state = state
        for i in range(state.number_count):
            state.numbers[i] = numbers[i]
        for i in range(state.input_count):
            state.inputs[i] = c.pl_mark_after((<Mark?>inputs[i]).native, 0)
        for i in range(state.row_count):
            state.rows[i] = _import_row(run, rows[i])

    def __dealloc__(self):
        c.pl_mark_clear(&self.native)

    @property
    def skip(self):
        return self.native.skip

    @property
    def position(self):
        """Of its state, or None if it has none."""
        return self.native.state.position if self.native.state else None

    @property
    def numbers(self):
        cdef c.pl_state *state = self.native.state
        if self.is_past_its_file:
            return [-1, 0]
        count = state.number_count if state and not state.previous else 0
        return [state.numbers[i] for i in range(count)]

    @property
    def inputs(self):
        cdef c.pl_state *state = self.native.state
        return [
            wrap_mark(c.pl_mark_after(state.inputs[i], self.is_past_its_file), self.run)
            for i in range(state.input_count if state else 0)
        ]

    @property
    def rows(self):
        cdef int64_t count = 0
        cdef c.pl_row **rows = c.pl_state_rows(self.native.state, &count)
        if not rows:
            raise MemoryError
        try:
            return [_export_row(self.run, rows[i]) for i in range(count)]
        finally:
            free(rows)


cdef int import_row(Run run, Writer writer, tuple row) except -1:
    value, is_error, row_id, place, record = row
    cdef c.pl_tag tag = c.pl_tag(row_id, 0 if place is None else run.place(place) + record)
    return writer.add_error(value, tag) if is_error else writer.add(value, tag)


cdef tuple export_held_row(Run run, const c.pl_chunk *chunk, int64_t row, bint last_use):
    cdef c.pl_tag tag = c.pl_chunk_tag(chunk, row)
    value = run.exception_for(chunk.error, tag) if chunk.error else export_row(chunk, row, last_use)
    return (value, chunk.error != NULL, tag.id, *run.split_origin(tag.origin))


cdef c.pl_row *_import_row(Run run, tuple row) except NULL:
    cdef Writer writer = new_writer(run.layouts, 1)
    import_row(run, writer, row)
    cdef c.pl_row *kept = NULL if writer.builder.failed else c.pl_row_detach(writer.builder.head, 0)
    if not kept:
        raise MemoryError
    return kept


cdef tuple _export_row(Run run, const c.pl_row *row):
    cdef Writer writer = new_writer(run.layouts, 1)
    c.pl_builder_add_row(&writer.builder, row)
    if writer.builder.failed:
        raise MemoryError
    return export_held_row(run, writer.builder.head, 0, False)
