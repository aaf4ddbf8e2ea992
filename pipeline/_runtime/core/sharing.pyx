"""Passes on a Python function's result without a copy, if nothing else can reach its memory."""

cimport numpy as cnp

from . cimport c
from .allocator cimport SMALLEST_POOLED_ARRAY
from .export cimport buffer_behind
from .writer cimport Writer

cnp.import_array()


# NULL unless the consumer could be given the column's memory as it is.
cdef c.pl_buffer *_buffer_to_share(const c.pl_column *column, list arrays) noexcept:
    cdef size_t size = c.pl_bytes(column.type, column.dense.shape)
    cdef c.pl_buffer *buffer = NULL
    if size < SMALLEST_POOLED_ARRAY or not c.pl_is_contiguous(column.type, &column.dense):
        return NULL
    for array in arrays:
        if cnp.PyArray_DATA(array) == <void *>column.dense.data:
            buffer = buffer_behind(array)
            break
    return buffer if buffer and buffer.size <= 2 * size else NULL


cdef void _make_private(Writer writer, c.pl_column *column) noexcept:
    cdef c.pl_view copy
    if c.pl_view_copy(&copy, column.type, &column.dense):
        c.pl_release(column.dense.owner)
        column.dense = copy
    else:
        writer.builder.failed = True


cdef c.pl_chunk *add_shared(Writer writer, object element, c.pl_tag tag) except? NULL:
    cdef list arrays = []
    writer._stage(element, arrays)
    writer.row.first, writer.scalar_kind = tag, -1
    cdef c.pl_chunk *row = c.pl_chunk_slice(writer.row, 0, 1)
    c.pl_builder_append(&writer.builder, row)
    cdef c.pl_column *column
    cdef int i
    for i in range(row.width if row else 0):
        column = row.columns + i
        if not column.dense.owner:
            column.dense.owner = c.pl_retain(_buffer_to_share(column, arrays))
        if not column.dense.owner:
            _make_private(writer, column)
    return row


cdef void unshare(Writer writer, c.pl_chunk *row) noexcept:
    cdef c.pl_column *column
    cdef int i
    for i in range(row.width if row else 0):
        column = row.columns + i
        if not (c.pl_holds_items(column.type) or c.pl_buffer_is_private(column.dense.owner)):
            _make_private(writer, column)
