"""Brings whole columns, laid out as Arrow has them, into a chunk."""

import numpy as np

from .leaves import estimate_bytes

cimport numpy as cnp
from libc.stdint cimport int64_t

from . cimport c
from .writer cimport borrow_buffer

cnp.import_array()


# The copy frees the library's memory at once, and lets a shuffle keep a row without the rest.
cdef c.pl_buffer *_copy_of(cnp.ndarray values) except NULL:
    values = cnp.PyArray_GETCONTIGUOUS(values)
    cdef c.pl_buffer *copy = c.pl_buffer_copy(cnp.PyArray_DATA(values), cnp.PyArray_NBYTES(values))
    if not copy:
        raise MemoryError
    return copy


cdef c.pl_buffer *_strings_of(cnp.ndarray text, const int64_t[::1] offsets) except NULL:
    cdef int64_t i, count = len(offsets) - 1, first = offsets[0]
    cdef c.pl_buffer *copy = _copy_of(text[first:offsets[count]])
    cdef c.pl_buffer *strings = c.pl_buffer_new_items(count)
    if strings:
        for i in range(count):
            (<c.pl_item *>strings.data)[i] = c.pl_item(
                copy.data + offsets[i] - first, offsets[i + 1] - offsets[i], copy
            )
        c.pl_retain_many(copy, count)
    c.pl_release(copy)
    if not strings:
        raise MemoryError
    return strings


cdef int _cut_into_rows(c.pl_column *column, const int64_t[:, ::1] shapes) except -1:
    cdef c.pl_view whole = column.dense
    cdef int64_t row
    if not c.pl_column_make_ragged(column, len(shapes)):
        raise MemoryError
    for row in range(len(shapes)):
        c.pl_view_set_shape(&whole, column.type, &shapes[row, 0])
        column.cells[row] = whole
        whole.data += c.pl_bytes(column.type, whole.shape)
    c.pl_column_retain_cells(column)
    c.pl_release(column.dense.owner)
    column.dense.owner, column.dense.data = NULL, NULL
    return 0


cdef int fill_objects(c.pl_column *column, list objects) except -1:
    column.type = c.pl_type(c.PL_OBJECT, 0, sizeof(c.pl_item))
    if not c.pl_column_make_dense(column, len(objects), NULL):
        raise MemoryError
    cdef c.pl_item *items = <c.pl_item *>column.dense.data
    cdef int64_t row
    for row, value in enumerate(objects):
        items[row].size = estimate_bytes(value)
        items[row].owner = borrow_buffer(value, NULL, 0)
    return 0


cdef int _fill(c.pl_column *column, int kind, tuple given) except -1:
    values, offsets, shapes, _ = given
    if kind == c.PL_OBJECT:
        return fill_objects(column, list(values))
    offsets = None if offsets is None else np.asarray(offsets, np.int64)
    cdef int64_t[c.PL_MAX_RANK] shape
    cdef bint is_dense = isinstance(shapes, tuple)
    cdef int itemsize = values.itemsize if offsets is None else sizeof(c.pl_item)
    column.type = c.pl_type(kind, len(shapes) if is_dense else shapes.shape[1], itemsize)
    column.dense.owner = _copy_of(values) if offsets is None else _strings_of(values, offsets)
    column.dense.data = column.dense.owner.data
    if not is_dense:
        return _cut_into_rows(column, shapes)
    for axis, size in enumerate(shapes):
        shape[<int>axis] = size
    c.pl_view_set_shape(&column.dense, column.type, shape)
    column.row_stride = c.pl_bytes(column.type, shape)
    return 0


cdef c.pl_chunk *chunk_of_columns(Layout layout, list columns, const int64_t[::1] records,
                                  c.pl_tag file) except NULL:
    cdef int64_t row, rows = len(records)
    cdef c.pl_chunk *chunk = c.pl_chunk_new(<void *>layout, len(columns), rows)
    if not chunk:
        raise MemoryError
    cdef int i
    try:
        for i in range(chunk.width):
            _fill(chunk.columns + i, layout.kinds[i], tuple(columns[i]))
        for row in range(1 if records[rows - 1] - records[0] < rows else rows):
            if not c.pl_chunk_set_tag(
                chunk, rows, row, c.pl_tag(file.id + records[row], file.origin + records[row])
            ):
                raise MemoryError
    except BaseException:
        c.pl_chunk_free(chunk)
        raise
    return chunk
