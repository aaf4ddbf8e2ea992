"""Lets a kernel hand a block's strings to Python, as csrc/kernels/text/strings.h describes."""

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.exc cimport PyErr_SetInterrupt
from libc.stdint cimport int64_t, uintptr_t

from . cimport c


cdef c.pl_buffer *_call_with_gil(object function, c.pl_buffer *strings, int64_t count) noexcept:
    cdef bytes result
    try:
        result = function(PyBytes_FromStringAndSize(strings.data, strings.size), count)
    except KeyboardInterrupt:
        PyErr_SetInterrupt()  # raise it again where the epoch can stop
        return NULL
    except BaseException:
        return NULL  # each row is then run as Python, which raises it in place
    return c.pl_buffer_copy(<const char *>result, len(result))


cdef c.pl_buffer *_call(void *function, c.pl_buffer *strings, int64_t count) noexcept nogil:
    with gil:
        return _call_with_gil(<object>function, strings, count)


@cython.no_gc_clear
cdef class Callback:
    def __init__(self, function):
        self.function = function
        self.native = c.pl_callback(_call, <void *>function)

    @property
    def address(self):
        return <uintptr_t>&self.native
