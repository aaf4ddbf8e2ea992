"""Brings Python values into native memory: copied for rows, borrowed for constants."""

import numpy as np

from pipeline._base.errors import ends_the_epoch

from .leaves import NUMERIC_DTYPES, STRING, as_array, estimate_bytes, kind_of

cimport cython
cimport numpy as cnp
from cpython.bytes cimport PyBytes_AS_STRING
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.ref cimport Py_INCREF
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from . cimport c
from .export cimport export_row
from .structure cimport Layout, Structure, flatten, intern_layout

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    long long PyLong_AsLongLongAndOverflow(object number, int *overflow)  # an int cannot fail

cdef extern from "numpy/arrayscalars.h":
    ctypedef struct PyInt64ScalarObject:
        int64_t obval

cdef object INT64 = np.int64, FLOAT64 = np.float64
# Below this range a copy is cheaper. Above it, borrowed memory would be exported read-only.
cdef int64_t SMALLEST_ADOPTED = 64 << 10, LARGEST_ADOPTED = 16 << 20
# Dicts may each have keys of their own, so further layouts live only as long as their rows.
cdef Py_ssize_t MOST_KEPT_LAYOUTS = 256
cdef tuple DTYPES = NUMERIC_DTYPES
# NumPy's type number -> pl_kind, for the types that need no conversion.
cdef int[32] KINDS = [-1] * 32
for _code in "?bBhHiIlLqQefd":
    KINDS[<int>np.dtype(_code).num] = kind_of(np.dtype(_code))


cdef int _plain_kind(cnp.ndarray array) noexcept:
    cdef int number = cnp.PyArray_TYPE(array)
    if number >= 32 or cnp.PyArray_NDIM(array) > c.PL_MAX_RANK:
        return -1
    return KINDS[number] if cnp.PyArray_ISBEHAVED_RO(array) else -1


cdef c.pl_buffer *borrow_buffer(object owner, void *data, size_t size) except NULL:
    cdef c.pl_buffer *buffer = c.pl_buffer_borrow(data, size, <void *>owner)
    if not buffer:
        raise MemoryError
    Py_INCREF(owner)  # given back by run_pending_decrefs
    return buffer


cdef int _copy_strings(c.pl_item *items, list strings) except -1:
    cdef size_t total = 0
    cdef bytes string
    for string in strings:
        total += len(string)
    cdef c.pl_buffer *text = c.pl_buffer_new(total)
    if not text:
        raise MemoryError
    cdef char *into = text.data
    for string in strings:
        memcpy(into, PyBytes_AS_STRING(string), len(string))
        items[0] = c.pl_item(into, len(string), c.pl_retain(text))
        into += len(string)
        items += 1
    c.pl_release(text)
    return 0


cdef int _fill_items(c.pl_column *column, int kind, list values, int rank, void *shape) except -1:
    column.type = c.pl_type(kind, rank, sizeof(c.pl_item))
    if not c.pl_column_make_dense(column, 1, <int64_t *>shape):
        raise MemoryError
    cdef c.pl_item *items = <c.pl_item *>column.dense.data
    if kind == c.PL_BYTES:
        return _copy_strings(items, values)
    for i in range(len(values)):
        items[i] = c.pl_item(NULL, estimate_bytes(values[i]), NULL)
        items[i].owner = borrow_buffer(values[i], NULL, 0)
    return 0


# Borrows numeric data, without an owner. Copies strings and objects.
cdef int _fill(c.pl_column *column, cnp.ndarray array, int kind) except -1:
    cdef int axis, rank = cnp.PyArray_NDIM(array)
    if kind >= c.PL_BYTES:
        return _fill_items(column, kind, array.ravel().tolist(), rank, cnp.PyArray_DIMS(array))
    column.type = c.pl_type(kind, rank, cnp.PyArray_ITEMSIZE(array))
    column.dense.data = <char *>cnp.PyArray_DATA(array)
    for axis in range(rank):
        column.dense.shape[axis] = cnp.PyArray_DIM(array, axis)
        column.dense.strides[axis] = cnp.PyArray_STRIDE(array, axis)
    return 0


# Returns the dtype. `arrays` keeps alive whatever the column points at.
cdef object _fill_leaf(c.pl_column *column, object leaf, list arrays):
    cdef int kind = -1
    if type(leaf) is bytes:
        _fill_items(column, c.PL_BYTES, [leaf], 0, NULL)
        return STRING
    if type(leaf) is cnp.ndarray:
        array = leaf
    elif type(leaf) is int or type(leaf) is float or isinstance(leaf, cnp.number):
        array = cnp.PyArray_FROM_O(leaf)
    else:
        array = None
    if array is not None:
        kind = _plain_kind(array)
    if kind < 0:
        array = as_array(leaf)
        if array is None:
            _fill_items(column, c.PL_OBJECT, [leaf.copy() if type(leaf) is list else leaf], 0, NULL)
            return STRING
        kind = kind_of(array.dtype)
    arrays.append(array)
    _fill(column, array, kind)
    return DTYPES[kind] if kind < c.PL_RAW else array.dtype


@cython.final
cdef class Writer:
    def __dealloc__(self):
        c.pl_chunk_free(c.pl_builder_finish(&self.builder))
        c.pl_chunk_free(self.row)

    cdef int _stage(self, object element, list arrays) except -1:
        cdef list leaves = []
        cdef Structure structure = None if self.layout is None else self.layout.structure
        cdef bint same = structure is not None and structure.collect(element, leaves)
        if not same:
            structure, leaves = flatten(element)
            self.layout = None
            c.pl_chunk_free(self.row)
            self.row = c.pl_chunk_new(NULL, structure.width, 1)
            if not self.row:
                raise MemoryError
        cdef list dtypes = []
        cdef int i
        for i in range(structure.width):
            c.pl_column_clear(self.row.columns + i)
            dtype = _fill_leaf(self.row.columns + i, leaves[i], arrays)
            dtypes.append(dtype)
            same = (same and (dtype is self.layout.dtypes[i] or dtype == self.layout.dtypes[i])
                    and self.row.columns[i].type.kind == PyBytes_AS_STRING(self.layout.kinds)[i])
        if not same:
            kinds = bytes([self.row.columns[i].type.kind for i in range(structure.width)])
            self.layout = intern_layout(structure, tuple(dtypes), kinds)
            self.row.layout = <void *>self.layout
            c.pl_release(self.row.layout_owner)
            self.row.layout_owner = NULL
            if len(self.layouts) < MOST_KEPT_LAYOUTS:
                self.layouts.add(self.layout)
            elif self.layout not in self.layouts:
                self.row.layout_owner = borrow_buffer(self.layout, NULL, 0)
        return 0

    cdef bint add_like_last(self, object element, c.pl_tag tag) noexcept:
        cdef int64_t whole
        cdef double real
        cdef int overflow = 0
        cdef object kind = type(element)
        if self.scalar_kind == c.PL_I64 and kind is int:
            whole = PyLong_AsLongLongAndOverflow(element, &overflow)
        elif self.scalar_kind == c.PL_I64 and kind is INT64:
            whole = (<PyInt64ScalarObject *>element).obval
        elif self.scalar_kind == c.PL_F64 and (kind is float or kind is FLOAT64):
            real = PyFloat_AS_DOUBLE(element)
            memcpy(&whole, &real, sizeof(real))
        else:
            return False
        if not overflow:
            c.pl_builder_add_word(&self.builder, self.row, whole, tag)
        return not overflow

    cdef int add(self, object element, c.pl_tag tag) except -1:
        if self.add_like_last(element, tag):
            return 0
        self.scalar_kind = -1
        cdef list arrays = []
        self._stage(element, arrays)
        self.row.first = tag
        self.size += c.pl_chunk_total_bytes(self.row)
        c.pl_builder_add(&self.builder, self.row, 0, 1)
        if self.layout.structure.container is None and self.row.columns[0].type.rank == 0:
            self.scalar_kind = self.row.columns[0].type.kind
        return 0

    cdef int adopt(self, object element, c.pl_tag tag) except -1:
        if self.add_like_last(element, tag):
            return 0
        cdef list arrays = []
        self._stage(element, arrays)
        cdef int64_t size = c.pl_chunk_total_bytes(self.row)
        self.row.first, self.scalar_kind = tag, -1
        self.size += size
        if not SMALLEST_ADOPTED <= size <= LARGEST_ADOPTED:
            c.pl_builder_add(&self.builder, self.row, 0, 1)
            return 0
        cdef int i
        for i in range(self.row.width):
            if not self.row.columns[i].dense.owner:
                self.row.columns[i].dense.owner = borrow_buffer(arrays, NULL, size)
        c.pl_builder_append(&self.builder, c.pl_chunk_slice(self.row, 0, 1))
        return 0

    cdef int add_error(self, object error, c.pl_tag tag) except -1:
        if ends_the_epoch(error):
            raise error
        c.pl_builder_append(&self.builder, c.pl_chunk_of_error(borrow_buffer(error, NULL, 0), tag))
        return 0

    cdef object normalize(self, object element):
        if type(element) is INT64 or type(element) is FLOAT64 or type(element) is bytes:
            return element
        c.pl_builder_start(&self.builder, 1)
        self.add(element, c.pl_tag(0, 0))
        cdef c.pl_chunk *row = self.finish()
        try:
            return export_row(row, 0, True)
        finally:
            c.pl_chunk_free(row)

    cdef c.pl_chunk *finish(self) except? NULL:
        cdef int i
        for i in range(self.row.width if self.row else 0):
            c.pl_column_clear(self.row.columns + i)
        self.size = 0
        cdef c.pl_chunk *chunks = c.pl_builder_finish(&self.builder)
        if self.builder.failed:
            raise MemoryError
        return chunks


cdef Writer new_writer(set layouts, int64_t expected_rows):
    cdef Writer writer = Writer.__new__(Writer)
    writer.layouts = layouts
    writer.scalar_kind = -1
    c.pl_builder_start(&writer.builder, expected_rows)
    return writer


cpdef object normalize_element(object element):
    return new_writer(set(), 1).normalize(element)


@cython.final
cdef class Constant:
    """Wraps an array that `as_array` returned."""

    def __init__(self, cnp.ndarray array not None):
        self.array = array
        _fill(&self.column, array, kind_of(array.dtype))
        self.column.row_stride = 0
        if not self.column.dense.owner:
            self.column.dense.owner = borrow_buffer(array, self.column.dense.data, array.nbytes)

    def __dealloc__(self):
        c.pl_column_clear(&self.column)

    def __reduce__(self):
        return Constant, (self.array,)


cdef c.pl_chunk *chunk_of_constants(object constants) except NULL:
    cdef list checked = [<Constant?>constant for constant in constants]
    cdef c.pl_chunk *chunk = c.pl_chunk_new(NULL, len(checked), 1)
    if not chunk:
        raise MemoryError
    cdef int i
    for i in range(chunk.width):
        c.pl_column_slice(chunk.columns + i, &(<Constant>checked[i]).column, 0, 1)
    return chunk


cdef bint borrow_leaves(c.pl_chunk *chunk, list leaves) except -1:
    cdef Layout layout = <Layout>chunk.layout
    cdef c.pl_column *column
    cdef list arrays = []
    cdef int i
    if len(leaves) != chunk.width:
        return False
    for i in range(chunk.width):
        column = chunk.columns + i
        dtype = _fill_leaf(column, leaves[i], arrays)
        if dtype != layout.dtypes[i] or column.type.kind != PyBytes_AS_STRING(layout.kinds)[i]:
            return False
        if not column.dense.owner:
            array = arrays[len(arrays) - 1]
            column.dense.owner = borrow_buffer(array, column.dense.data, cnp.PyArray_NBYTES(array))
    return True
