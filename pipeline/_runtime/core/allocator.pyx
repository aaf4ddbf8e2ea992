"""A NumPy allocator that takes large arrays from the buffer pool.

A Python map's result can then be passed on without a copy, and its temporaries need no new pages.
"""

cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New
from cpython.ref cimport Py_INCREF, PyObject
from libc.string cimport memcpy, strcpy

from . cimport c

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    ctypedef struct PyDataMemAllocator:
        void *ctx
        void *(*malloc)(void *ctx, size_t size) noexcept nogil
        void *(*calloc)(void *ctx, size_t count, size_t size) noexcept nogil
        void *(*realloc)(void *ctx, void *data, size_t size) noexcept nogil
        void (*free)(void *ctx, void *data, size_t size) noexcept nogil
    ctypedef struct PyDataMem_Handler:
        char name[127]
        int version
        PyDataMemAllocator allocator
    PyObject *PyDataMem_DefaultHandler
    object PyDataMem_SetHandler(PyObject *handler)
    PyObject *PyArray_HANDLER(cnp.ndarray array)


# Comes just before an array's data.
cdef struct Header:
    c.pl_buffer *buffer  # NULL if it is from NumPy's own allocator
    size_t size


cdef PyDataMemAllocator _default = (
    <PyDataMem_Handler *>PyCapsule_GetPointer(<object>PyDataMem_DefaultHandler, "mem_handler")
).allocator


cdef void *_after(void *start, c.pl_buffer *buffer, size_t size) noexcept nogil:
    if not start:
        return NULL
    (<Header *>start)[0] = Header(buffer, size)
    return <Header *>start + 1


cdef void *_allocate(void *context, size_t size) noexcept nogil:
    if not SMALLEST_POOLED_ARRAY <= size <= LARGEST_POOLED_ARRAY:
        return _after(_default.malloc(_default.ctx, sizeof(Header) + size), NULL, size)
    cdef bint allowed = c.pl_buffer_allow_pinned(False)
    cdef c.pl_buffer *buffer = c.pl_buffer_new(c.PL_ALIGNMENT + size)
    c.pl_buffer_allow_pinned(allowed)
    return _after(buffer.data + c.PL_ALIGNMENT - sizeof(Header), buffer, size) if buffer else NULL


cdef void *_allocate_zeros(void *context, size_t count, size_t size) noexcept nogil:
    size *= count  # which NumPy has checked
    return _after(_default.calloc(_default.ctx, sizeof(Header) + size, 1), NULL, size)


cdef void _free(void *context, void *data, size_t size) noexcept nogil:
    if not data:
        return
    cdef Header *header = <Header *>data - 1
    if header.buffer:
        c.pl_release(header.buffer)
    else:
        _default.free(_default.ctx, header, sizeof(Header) + header.size)


# NumPy may call it without the GIL, which its own `malloc` and `free` need, and `realloc` does not.
cdef void *_reallocate(void *context, void *data, size_t size) noexcept nogil:
    cdef Header *header = <Header *>data - 1 if data else NULL
    cdef c.pl_buffer *buffer = header.buffer if header else NULL
    cdef void *start = _default.realloc(_default.ctx, NULL if buffer else header,
                                        sizeof(Header) + size)
    if start and buffer:
        memcpy(<Header *>start + 1, data, min(size, header.size))
        c.pl_release(buffer)
    return _after(start, NULL, size)


cdef PyDataMem_Handler _handler
strcpy(_handler.name, "pipeline")
_handler.version = 1
_handler.allocator = PyDataMemAllocator(NULL, _allocate, _allocate_zeros, _reallocate, _free)
cdef object _capsule = PyCapsule_New(&_handler, "mem_handler", NULL)
Py_INCREF(_capsule)  # arrays may outlive the module


cdef bint start_pooling() except -1:
    before = PyDataMem_SetHandler(<PyObject *>_capsule)
    if <PyObject *>before != PyDataMem_DefaultHandler:
        PyDataMem_SetHandler(<PyObject *>before)
    return <PyObject *>before == PyDataMem_DefaultHandler


cdef int stop_pooling() except -1:
    PyDataMem_SetHandler(PyDataMem_DefaultHandler)
    return 0


cdef c.pl_buffer *pooled_buffer(cnp.ndarray array) noexcept:
    if (not cnp.PyArray_CHKFLAGS(array, cnp.NPY_ARRAY_OWNDATA)
            or PyArray_HANDLER(array) != <PyObject *>_capsule):
        return NULL
    return (<Header *>cnp.PyArray_DATA(array) - 1).buffer
