"""Exposes iterator states to Python, for serialization."""

from collections import namedtuple

import numpy as np

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport free

from . cimport c
from .export cimport export_row
from .run cimport Run
from .writer cimport Writer, new_writer

#: One error, or rows of one layout. `tags` has each row's id, source and record. A column is its
#: rows' shapes, and their strings, or their numbers' bytes; or None for Python objects.
Block = namedtuple("Block", "tags error layout columns")


cdef IteratorState wrap_state(c.pl_state native, Run run):
    cdef IteratorState state = IteratorState.__new__(IteratorState)
    state.native = native
    state.run = run
    state.is_past_its_file = native.snapshot != NULL and native.snapshot.is_past_its_file
    return state


@cython.final
cdef class IteratorState:
    """Wraps a `pl_state`. A held row is (element or exception, is error, id, source, record)."""

    def __init__(self, Run run not None, int64_t skip, position=None, numbers=(), inputs=(),
                 rows=()):
        self.run = run
        self.native.skip = skip
        if position is None:
            return
        cdef c.pl_snapshot *snapshot = c.pl_snapshot_new(position, len(numbers), len(inputs),
                                                         len(rows))
        if not snapshot:
            raise MemoryError
        self.native.snapshot = snapshot
        for i in range(snapshot.number_count):
            snapshot.numbers[i] = numbers[i]
        for i in range(snapshot.input_count):
            snapshot.inputs[i] = c.pl_state_after((<IteratorState?>inputs[i]).native, 0)
        for i in range(snapshot.row_count):
            snapshot.rows[i] = _import_row(run, rows[i])

    def __dealloc__(self):
        c.pl_state_clear(&self.native)

    @property
    def skip(self):
        return self.native.skip

    @property
    def position(self):
        """The position of the snapshot, or None if there is none."""
        return self.native.snapshot.position if self.native.snapshot else None

    @property
    def numbers(self):
        cdef c.pl_snapshot *snapshot = self.native.snapshot
        if self.is_past_its_file:
            return [-1, 0]
        count = snapshot.number_count if snapshot and not snapshot.previous else 0
        return [snapshot.numbers[i] for i in range(count)]

    @property
    def inputs(self):
        cdef c.pl_snapshot *snapshot = self.native.snapshot
        return [
            wrap_state(c.pl_state_after(snapshot.inputs[i], self.is_past_its_file), self.run)
            for i in range(snapshot.input_count if snapshot else 0)
        ]

    @property
    def file(self):
        """The origin of the file that its reader has open, or 0."""
        cdef c.pl_snapshot *snapshot = self.native.snapshot
        return snapshot.file if snapshot and not self.is_past_its_file else 0

    @property
    def held(self):
        """The snapshot's rows, as a list of Block."""
        cdef int64_t i, count = 0
        cdef c.pl_row **rows = c.pl_snapshot_rows(self.native.snapshot, &count)
        if not rows:
            raise MemoryError
        cdef c.pl_builder builder
        c.pl_builder_start(&builder, count)
        for i in range(count):
            c.pl_builder_add_row(&builder, rows[i])
        free(rows)
        cdef c.pl_chunk *chunks = c.pl_builder_finish(&builder)
        cdef c.pl_chunk *chunk = chunks
        if builder.failed:
            raise MemoryError
        try:
            blocks = []
            while chunk:
                blocks.append(_block_of(self.run, chunk))
                chunk = chunk.next
            return blocks
        finally:
            c.pl_chunk_free(chunks)

    def source_name_of(self, origin):
        return self.run.split_origin(origin)[0]


cdef list _strings_of(const c.pl_column *column, int64_t rows):
    cdef list strings = []
    cdef c.pl_view cell, packed
    cdef c.pl_item *items
    cdef int64_t row, i
    for row in range(rows):
        cell = c.pl_cell(column, row)
        if not c.pl_view_copy(&packed, column.type, &cell):
            raise MemoryError
        try:
            items = <c.pl_item *>packed.data
            for i in range(c.pl_bytes(column.type, cell.shape) // column.type.itemsize):
                strings.append(PyBytes_FromStringAndSize(items[i].data, items[i].size))
        finally:
            c.pl_release(packed.owner)
    return strings


cdef bytes _numbers_of(const c.pl_column *column, int64_t rows):
    cdef int64_t row, size = 0
    for row in range(rows):
        size += c.pl_bytes(column.type, c.pl_cell_view(column, row).shape)
    cdef bytes data = PyBytes_FromStringAndSize(NULL, size)
    cdef char *into = data
    cdef c.pl_view cell
    for row in range(rows):
        cell = c.pl_cell(column, row)
        c.pl_view_pack(into, column.type, &cell, 1, 0)
        into += c.pl_bytes(column.type, cell.shape)
    return data


cdef tuple _column_of(const c.pl_column *column, int64_t rows):
    shapes = np.empty((rows, column.type.rank), np.int64)
    cdef int64_t[:, :] sizes = shapes
    cdef int64_t row, axis
    for row in range(rows):
        for axis in range(column.type.rank):
            sizes[row, axis] = c.pl_cell_view(column, row).shape[axis]
    if column.type.kind == c.PL_OBJECT:
        return shapes, None
    if column.type.kind == c.PL_BYTES:
        return shapes, _strings_of(column, rows)
    return shapes, [_numbers_of(column, rows)]


cdef object _block_of(Run run, const c.pl_chunk *chunk):
    tags = np.empty((chunk.rows, 3), np.uint64)
    cdef uint64_t[:, ::1] fields = tags
    cdef uint64_t record_mask = (<uint64_t>1 << c.PL_RECORD_BITS) - 1
    cdef c.pl_tag tag
    cdef int64_t row
    for row in range(chunk.rows):
        tag = c.pl_chunk_tag(chunk, row)
        fields[row, 0] = tag.id
        fields[row, 1] = tag.origin & ~record_mask
        fields[row, 2] = tag.origin & record_mask
    if chunk.error:
        return Block(tags, run.exception_for(chunk.error, chunk.first), None, [])
    columns = [_column_of(chunk.columns + <int>i, chunk.rows) for i in range(chunk.width)]
    return Block(tags, None, <object>chunk.layout, columns)


cdef int import_row(Run run, Writer writer, tuple row) except -1:
    value, is_error, row_id, source, record = row
    cdef c.pl_tag tag = c.pl_tag(row_id, 0 if source is None else run.add_source(source) + record)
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
