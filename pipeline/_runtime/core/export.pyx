"""Converts rows to Python values that the caller owns."""

from .cached_objects import private_copy

cimport cython
cimport numpy as cnp
from cpython.buffer cimport PyBuffer_FillInfo
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.ref cimport Py_INCREF, Py_XDECREF, PyObject
from libc.stdint cimport int64_t, uintptr_t
from libc.string cimport memcpy

from . cimport c
from .allocator cimport pooled_buffer
from .structure cimport Layout

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    object PyArray_Scalar(void *data, cnp.dtype dtype, PyObject *base)
    object PyArray_NewFromDescr(type subtype, cnp.dtype dtype, int rank, const cnp.npy_intp *shape,
                                const cnp.npy_intp *strides, void *data, int flags, PyObject *like)

cdef extern from "numpy/arrayscalars.h":
    """
    #define new_int64() PyArrayScalar_New(Int64)
    #define new_float64() PyArrayScalar_New(Double)
    """
    object new_int64()
    object new_float64()
    ctypedef struct PyInt64ScalarObject:
        int64_t obval
    ctypedef struct PyDoubleScalarObject:
        double obval

cdef enum:
    NEVER_COPIED_FROM = 16 << 20
    WORTH_RELEASING_THE_GIL = 512 << 10  # smaller arrays are never pinned
    NEGLIGIBLE_BYTES = 4096


@cython.final
@cython.freelist(16)
cdef class Buffer:
    """The base object of an array in pooled memory. It returns the memory when freed."""

    cdef c.pl_buffer *buffer
    cdef bint read_only

    def __dealloc__(self):
        c.pl_release(self.buffer)

    @property
    def mapping(self):
        """The address and size of the buffer's own mapping. The size is 0 if it has none."""
        return <uintptr_t>self.buffer, self.buffer.mapped if self.buffer else 0

    @property
    def is_pinned(self):
        return self.buffer != NULL and self.buffer.pinned

    @is_pinned.setter
    def is_pinned(self, bint value):
        if self.buffer and self.buffer.mapped:
            self.buffer.pinned = value

    @property
    def allocation(self):
        """The array that a caller's allocator made for this buffer, or None."""
        return <object>self.buffer.foreign if self.buffer and self.buffer.is_writable else None

    def __getbuffer__(self, Py_buffer *view, int flags):
        if not self.buffer or c.pl_buffer_is_read_only(self.buffer):
            raise BufferError("this memory is borrowed from another array")
        PyBuffer_FillInfo(view, self, self.buffer.data, self.buffer.size, self.read_only, flags)


# Takes over the view's reference.
cdef object _wrap(c.pl_view *view, int rank, cnp.dtype dtype, bint writable):
    cdef Buffer base = Buffer.__new__(Buffer)
    base.buffer = view.owner
    base.read_only = not writable
    Py_INCREF(dtype)  # the new array steals it
    array = PyArray_NewFromDescr(
        cnp.ndarray, dtype, rank, <cnp.npy_intp *>view.shape,
        NULL if writable else <cnp.npy_intp *>view.strides,
        view.data, cnp.NPY_ARRAY_WRITEABLE if writable else 0, NULL,
    )
    cnp.set_array_base(array, base)
    return array


cdef c.pl_buffer *buffer_behind(object array) noexcept:
    while type(array) is cnp.ndarray and cnp.PyArray_BASE(array):
        array = <object>cnp.PyArray_BASE(array)
    if type(array) is Buffer:
        return NULL if (<Buffer>array).buffer.foreign else (<Buffer>array).buffer
    return pooled_buffer(array) if type(array) is cnp.ndarray else NULL


def pooled_bytes(int64_t size, bint may_be_pinned=False):
    """An array whose memory, unlike malloc's, is not faulted in afresh each time."""
    cdef c.pl_view view
    cdef bint allowed = c.pl_buffer_allow_pinned(may_be_pinned)
    view.owner, view.shape[0] = c.pl_buffer_new(size), size
    c.pl_buffer_allow_pinned(allowed)
    if not view.owner:
        raise MemoryError
    view.data = view.owner.data
    return _wrap(&view, 1, cnp.PyArray_DescrFromType(cnp.NPY_UINT8), True)


cdef object _item(const c.pl_item *item, int kind):
    if kind == c.PL_OBJECT:
        value = <object>item.owner.foreign
        return private_copy(value) if item.owner.is_cached else value
    return PyBytes_FromStringAndSize(item.data, item.size)


cdef object _item_array(const c.pl_view *cell, c.pl_type ctype):
    cdef cnp.npy_intp *shape = <cnp.npy_intp *>cell.shape
    cdef cnp.ndarray array = cnp.PyArray_EMPTY(ctype.rank, shape, cnp.NPY_OBJECT, 0)
    cdef PyObject **slots = <PyObject **>cnp.PyArray_DATA(array)
    cdef c.pl_view packed
    cdef Py_ssize_t i
    if not c.pl_view_copy(&packed, ctype, cell):
        raise MemoryError
    try:
        for i in range(cnp.PyArray_SIZE(array)):
            item = _item(<c.pl_item *>packed.data + i, ctype.kind)
            Py_INCREF(item)  # the array's, in place of its reference to None
            Py_XDECREF(slots[i])
            slots[i] = <PyObject *>item
    finally:
        c.pl_release(packed.owner)
    return array


# PyArray_Scalar looks the type up twice, which is a tenth of a call of a short Python function.
cdef inline object _number(const char *data, int kind, cnp.dtype dtype):
    if kind == c.PL_I64:
        number = new_int64()
        memcpy(&(<PyInt64ScalarObject *>number).obval, data, sizeof(int64_t))
    elif kind == c.PL_F64:
        number = new_float64()
        memcpy(&(<PyDoubleScalarObject *>number).obval, data, sizeof(double))
    else:
        number = PyArray_Scalar(<void *>data, dtype, NULL)
    return number


cdef object _leaf(const c.pl_column *column, int64_t row, cnp.dtype dtype, bint alone,
                  bint may_be_pinned):
    cdef c.pl_type ctype = column.type
    if ctype.rank == 0:
        if c.pl_holds_items(ctype):
            return _item(<c.pl_item *>c.pl_cell_data(column, row), ctype.kind)
        if ctype.kind != c.PL_RAW:
            return _number(c.pl_cell_data(column, row), ctype.kind, dtype)
    cdef c.pl_view cell = c.pl_cell(column, row)
    if c.pl_holds_items(ctype):
        return _item_array(&cell, ctype)

    cdef size_t size = c.pl_bytes(ctype, cell.shape)
    cdef bint copied, own = alone and c.pl_buffer_is_private(cell.owner)
    # The caller's asynchronous copy to a GPU could read pinned pages after they were reused.
    own = own and (may_be_pinned or not cell.owner.pinned)
    # Handing over a small part of a buffer would pin the rest.
    if (own and ctype.rank and cell.owner.size <= 2 * size + NEGLIGIBLE_BYTES
            and <uintptr_t>cell.data % c.PL_ALIGNMENT == 0 and c.pl_is_contiguous(ctype, &cell)):
        c.pl_retain(cell.owner)
        return _wrap(&cell, ctype.rank, dtype, True)
    if size > NEVER_COPIED_FROM and c.pl_buffer_is_read_only(cell.owner):
        c.pl_retain(cell.owner)
        return _wrap(&cell, ctype.rank, dtype, False)

    cdef c.pl_view copy
    cdef bint allowed
    if size < WORTH_RELEASING_THE_GIL:
        copied = c.pl_view_copy(&copy, ctype, &cell)
    else:
        with nogil:
            allowed = c.pl_buffer_allow_pinned(may_be_pinned)
            copied = c.pl_view_copy(&copy, ctype, &cell)
            c.pl_buffer_allow_pinned(allowed)
    if not copied:
        raise MemoryError
    array = _wrap(&copy, ctype.rank, dtype, True)
    return array if ctype.rank else array[()]


cdef object export_leaf(const c.pl_chunk *chunk, int column, int64_t row):
    dtype = (<Layout>chunk.layout).dtypes[column]
    return _leaf(chunk.columns + column, row, <cnp.dtype>dtype, False, False)


cdef object export_row(const c.pl_chunk *chunk, int64_t row, bint last_use,
                       bint may_be_pinned=False):
    cdef Layout layout = <Layout>chunk.layout
    cdef const c.pl_column *column = &chunk.columns[0]
    cdef list leaves = None if layout.structure.container is None else []
    cdef int i
    for i in range(chunk.width):
        leaf = _leaf(column + i, row, <cnp.dtype>layout.dtypes[i],
                     last_use and (chunk.rows == 1 or column[i].cells != NULL), may_be_pinned)
        if leaves is None:
            return leaf
        leaves.append(leaf)
    return layout.structure.assemble(leaves, 0)
