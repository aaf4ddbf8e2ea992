"""Lets a kernel call a pure Python function for each row, on views of its registers."""

import contextvars
import os
import threading

import numpy as np

cimport cython
cimport numpy as cnp
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.exc cimport PyErr_CheckSignals, PyErr_Clear
from cpython.ref cimport Py_INCREF, PyObject
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM
from cpython.unicode cimport PyUnicode_AsUTF8AndSize, PyUnicode_DecodeUTF8
from libc.stdint cimport int64_t, uintptr_t
from libc.string cimport memcmp, memcpy

from . cimport c
from .atomic cimport add_ordered
from .callback cimport Callback
from .run cimport Run

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    object PyArray_Scalar(void *data, cnp.dtype dtype, PyObject *base)
    object PyArray_NewFromDescr(type subtype, cnp.dtype dtype, int rank, const cnp.npy_intp *shape,
                                const cnp.npy_intp *strides, void *data, int flags, PyObject *like)

cdef extern from "Python.h" nogil:
    """
    #if PY_VERSION_HEX >= 0x030C0000
    #define pl_has_exception(state) ((state)->current_exception != NULL)
    #else
    #define pl_has_exception(state) ((state)->curexc_type != NULL)
    #endif
    #define pl_thread_state() PyGILState_GetThisThreadState()
    #define pl_keep_thread_state() (PyGILState_Ensure(), PyEval_SaveThread())
    """
    ctypedef struct State "PyThreadState"
    bint pl_has_exception(State *state)
    State *pl_thread_state()
    void pl_keep_thread_state()

cdef enum:
    WORTH_RELEASING_THE_GIL = 512 << 10
    # In nanoseconds. Threads that make shorter calls lose more in passing the GIL than they gain.
    SHORT_CALL = 40_000
    # So do those in longer calls that keep releasing it, and wait for it more often than this.
    SHORTEST_TURN = 15_000
    SHORT_CONTENDED_CALL = 8 * SHORT_CALL
    POLL_INTERVAL = 1_000_000

cdef extern from "scheduler/stopwatch.h" nogil:
    enum: PL_COUNTS_BLOCKS
    int64_t pl_thread_blocks()
    void pl_note_serial_work(int64_t nanoseconds, int64_t waited)

cdef int64_t LONGEST_WAIT = 30_000_000_000

#: In a template, it stands for the array that the function writes to: the kernel's first result.
TARGET = object()
cdef object _TARGET = TARGET
# Native arithmetic gives no floating-point warnings, on whichever thread it runs.
cdef object _quiet = contextvars.Context()
_quiet.run(np.seterr, all="ignore")
cdef object _short_calls_lock = threading.RLock()
# The threads that are inside a library, and those that are about to fork. Both are atomic.
cdef int64_t _callers = 0, _forkers = 0


def await_calls():
    """Waits for the calls in progress.

    At exit, Python ends a thread that asks for the GIL, which aborts the process if that thread is
    in C++. A fork would leave the library's locks held in the child.
    """
    cdef int64_t deadline = c.pl_now() + LONGEST_WAIT
    while add_ordered(&_callers, 0) > 0 and c.pl_now() < deadline:
        with nogil:
            c.pl_sleep(POLL_INTERVAL)
        PyErr_CheckSignals()


def _before_fork():
    add_ordered(&_forkers, 1)
    await_calls()


def _after_fork_in_parent():
    add_ordered(&_forkers, -1)


def _after_fork_in_child():
    global _callers, _forkers, _short_calls_lock
    _callers, _forkers, _short_calls_lock = 0, 0, threading.RLock()


os.register_at_fork(before=_before_fork, after_in_parent=_after_fork_in_parent,
                    after_in_child=_after_fork_in_child)


@cython.final
cdef class Placeholder:
    """Stands for a kernel's input or result, whose type in Python is exactly `kind`."""

    cdef readonly int index
    cdef readonly type kind
    cdef readonly cnp.dtype dtype
    cdef readonly tuple shape  # with None for a size that may vary
    cdef readonly int order    # 1 for C order, -1 if a stride is negative, and otherwise 0
    cdef readonly type item    # `str` or `bytes`, if `kind` is `list`

    def __init__(self, int index, type kind not None, cnp.dtype dtype not None, tuple shape,
                 int order=1, type item=None):
        self.index, self.kind, self.dtype, self.shape, self.order = index, kind, dtype, shape, order
        self.item = item


cdef object _view(const c.pl_column *column, int64_t row, cnp.dtype dtype, int flags):
    cdef const c.pl_view *view = c.pl_cell_view(column, row)
    Py_INCREF(dtype)  # the new array steals it
    return PyArray_NewFromDescr(cnp.ndarray, dtype, column.type.rank, <cnp.npy_intp *>view.shape,
                                <cnp.npy_intp *>view.strides, c.pl_cell_data(column, row), flags,
                                NULL)


cdef object _argument(Placeholder wanted, const c.pl_call *call, int64_t row):
    if wanted.kind is cnp.ndarray:
        return _view(call.given[wanted.index], row, wanted.dtype, 0)
    cdef char *data = c.pl_cell_data(call.given[wanted.index], row)
    cdef const c.pl_item *text = <c.pl_item *>data
    if wanted.kind is bytes:
        return PyBytes_FromStringAndSize(text.data, text.size)
    if wanted.kind is str:
        return PyUnicode_DecodeUTF8(text.data, text.size, "surrogateescape")
    if wanted.kind is int:
        return (<int64_t *>data)[0]
    if wanted.kind is float:
        return (<double *>data)[0]
    if wanted.kind is bool:
        return data[0] != 0
    return PyArray_Scalar(data, wanted.dtype, NULL)


cdef tuple _filled_tuple(tuple template, object target, const c.pl_call *call, int64_t row):
    cdef tuple items = PyTuple_New(len(template))
    cdef Py_ssize_t at
    for at in range(len(template)):
        item = _filled(template[at], target, call, row)
        Py_INCREF(item)  # the tuple steals it
        PyTuple_SET_ITEM(items, at, item)
    return items


cdef object _filled(object template, object target, const c.pl_call *call, int64_t row):
    cdef object kind = type(template)
    if kind is Placeholder:
        return _argument(<Placeholder>template, call, row)
    if kind is tuple:
        return _filled_tuple(<tuple>template, target, call, row)
    if kind is list:
        return [_filled(item, target, call, row) for item in <list>template]
    if kind is dict:
        return {key: _filled(item, target, call, row) for key, item in (<dict>template).items()}
    return target if template is _TARGET else template


cdef bint _store_array(Placeholder wanted, cnp.ndarray array, c.pl_call *call,
                       int64_t row) except -1:
    cdef c.pl_type ctype = call.out[wanted.index].type
    cdef c.pl_view view
    cdef int axis
    # The arguments are read-only, so a read-only result may be a view of one.
    if (cnp.PyArray_NDIM(array) != ctype.rank or not cnp.PyArray_ISWRITEABLE(array)
            or not cnp.PyArray_EquivTypes(array.descr, wanted.dtype)):
        return False
    view.data, view.owner = <char *>cnp.PyArray_DATA(array), NULL
    for axis in range(ctype.rank):
        view.shape[axis] = cnp.PyArray_DIM(array, axis)
        view.strides[axis] = cnp.PyArray_STRIDE(array, axis)
        if wanted.shape[axis] is not None and <int64_t>wanted.shape[axis] != view.shape[axis]:
            return False
    cdef char *into = <char *>c.pl_output(call, wanted.index, row, view.shape)
    if into and c.pl_bytes(ctype, view.shape) < WORTH_RELEASING_THE_GIL:
        c.pl_view_pack(into, ctype, &view, 1, 0)
    elif into:
        with nogil:
            c.pl_view_pack(into, ctype, &view, 1, 0)
    return into != NULL


ctypedef fused number_t:
    double
    int64_t


cdef bint _store_number(int index, number_t number, c.pl_call *call, int64_t row) noexcept:
    cdef number_t *into = <number_t *>c.pl_output(call, index, row, NULL)
    if into:
        into[0] = number
    return into != NULL


# Borrows from `text`, which is `bytes` or a `str`.
cdef const char *_utf8(object text, Py_ssize_t *size) except NULL:
    if type(text) is str:
        return PyUnicode_AsUTF8AndSize(text, size)
    size[0] = len(<bytes>text)
    return <bytes>text


cdef bint _store_text(c.pl_item *into, object text, c.pl_call *call) except -1:
    cdef Py_ssize_t size
    cdef const char *data = _utf8(text, &size)
    cdef char *copy = c.pl_new_string(call, into, size) if into else NULL
    if copy:
        memcpy(copy, data, size)
    return copy != NULL


cdef bint _store_texts(Placeholder wanted, list texts, c.pl_call *call, int64_t row) except -1:
    cdef int64_t at, count = len(texts)
    cdef c.pl_item *into = <c.pl_item *>c.pl_output(call, wanted.index, row, &count)
    cdef Py_ssize_t size, total = 0
    for text in texts:
        if type(text) is not wanted.item:
            return False
        _utf8(text, &size)
        total += size
    cdef c.pl_item whole
    cdef char *end = c.pl_new_string(call, &whole, total) if into else NULL
    if not end:
        return False
    cdef const char *data
    for at in range(count):
        data = _utf8(texts[at], &size)
        into[at].data, into[at].size, into[at].owner = end, size, c.pl_retain(whole.owner)
        end = <char *>memcpy(end, data, size) + size
    c.pl_release(whole.owner)
    return True


cdef bint _store_leaf(Placeholder wanted, object result, c.pl_call *call, int64_t row) except -1:
    if type(result) is not wanted.kind:
        return False
    if wanted.kind is float:
        return _store_number[double](wanted.index, result, call, row)
    if wanted.kind is int:
        return _store_number[int64_t](wanted.index, result, call, row)
    if wanted.kind is list:
        return _store_texts(wanted, <list>result, call, row)
    if wanted.kind is str or wanted.kind is bytes:
        return _store_text(<c.pl_item *>c.pl_output(call, wanted.index, row, NULL), result, call)
    array = result if wanted.kind is cnp.ndarray else cnp.PyArray_FROM_O(result)
    return _store_array(wanted, array, call, row)


# False if the result is not like the template.
cdef bint _store(object template, object result, object target, c.pl_call *call,
                 int64_t row) except -1:
    if template is _TARGET:
        return result is target
    if type(template) is Placeholder:
        return _store_leaf(<Placeholder>template, result, call, row)
    if type(result) is not type(template):
        return False
    if template is None:
        return True
    if type(template) is dict:
        if list(template) != list(result):
            return False
        template, result = template.values(), result.values()
    if len(template) != len(result):
        return False
    for part, item in zip(template, result):
        if not _store(part, item, target, call, row):
            return False
    return True


@cython.final
@cython.no_gc_clear
cdef class RowCallback(Callback):
    """`args`, `kwargs` and `result` are templates: nested containers with placeholders.

    `target_dtype` is None unless they hold `TARGET`.
    """

    cdef c.pl_row_callback for_rows
    cdef readonly str name
    cdef tuple args
    cdef dict kwargs
    cdef readonly object result
    cdef readonly cnp.dtype target_dtype
    cdef bint is_short  # its calls were, in the last block
    cdef bint has_contended
    cdef object __weakref__

    def __init__(self, function, str name not None, tuple args not None, dict kwargs not None,
                 result, cnp.dtype target_dtype):
        self.function, self.name, self.args, self.kwargs = function, name, args, kwargs
        self.result, self.target_dtype = result, target_dtype
        self.for_rows = c.pl_row_callback(_call, <void *>self)

    @property
    def address(self):
        return <uintptr_t>&self.for_rows

    cdef bint _call_row(self, c.pl_call *call, int64_t row) except -1:
        cdef object target = None
        if self.target_dtype is not None:
            target = _view(call.out[0], row, self.target_dtype, cnp.NPY_ARRAY_WRITEABLE)
        cdef tuple args = _filled_tuple(self.args, target, call, row)
        if self.kwargs:
            result = self.function(*args, **_filled(self.kwargs, target, call, row))
        else:
            result = self.function(*args)
        return _store(self.result, result, target, call, row)

    def _call_rows(self, uintptr_t address):
        cdef c.pl_call *call = <c.pl_call *>address
        cdef int64_t row, rows = 0, start = c.pl_now()
        cdef bint is_watched = PL_COUNTS_BLOCKS and not self.is_short and not self.has_contended
        cdef int64_t blocks = pl_thread_blocks() if is_watched else 0
        for row in range(call.rows):
            if not call.active[row]:
                continue
            rows += 1
            try:
                if _is_stopped(call) or not self._call_row(call, row):
                    c.pl_fall_back(call, row)
            except Exception:
                c.pl_fall_back(call, row)  # Python then raises it in place
        cdef int64_t taken = c.pl_now() - start
        if is_watched and (pl_thread_blocks() - blocks - 2 * rows) * SHORTEST_TURN > taken:
            self.has_contended = True
        self.is_short = taken < rows * (SHORT_CONTENDED_CALL if self.has_contended else SHORT_CALL)


cdef inline bint _is_stopped(const c.pl_call *call) noexcept nogil:
    return call.run != NULL and c.pl_run_stopped(call.run)


cdef void _call_with_gil(void *callback, c.pl_call *call, int64_t asked_at) noexcept with gil:
    cdef int64_t began
    try:
        call_rows = (<RowCallback>callback)._call_rows
        if (<RowCallback>callback).is_short:
            with _short_calls_lock:
                began = c.pl_now()
                _quiet.copy().run(call_rows, <uintptr_t>call)
                pl_note_serial_work(c.pl_now() - began, began - asked_at)
        else:
            _quiet.copy().run(call_rows, <uintptr_t>call)
    except BaseException as interrupt:  # from a signal's handler
        c.pl_fall_back_all(call)
        if call.run:
            (<Run>call.run.poll_argument).abort(interrupt)


# A pool thread keeps its state, since making one costs more than a short call does.
cdef State *_thread_state() noexcept nogil:
    if not pl_thread_state():
        pl_keep_thread_state()
    return pl_thread_state()


cdef void _call(void *callback, c.pl_call *call) noexcept nogil:
    add_ordered(&_callers, 1)
    while add_ordered(&_forkers, 0):
        add_ordered(&_callers, -1)
        c.pl_sleep(POLL_INTERVAL)
        add_ordered(&_callers, 1)
    if call.run and c.pl_run_is_cancelled(call.run):  # Python may be shutting down
        c.pl_fall_back_all(call)
    else:
        _thread_state()
        _call_with_gil(callback, call, c.pl_now())
    add_ordered(&_callers, -1)


cdef bint _starts_within(object result, cnp.ndarray array) except -1:
    if type(result) is tuple:
        return any([_starts_within(item, array) for item in result])
    if type(result) is not cnp.ndarray:
        return False
    return 0 <= cnp.PyArray_BYTES(result) - cnp.PyArray_BYTES(array) < cnp.PyArray_NBYTES(array)


def call_on_copies(function, *args):
    """For compiled code that may not heed a read-only flag. The arrays must be contiguous.

    It raises if the function writes to a read-only one, or returns a view of one.
    """
    cdef list copies = list(args)
    cdef Py_ssize_t at
    for at in range(len(args)):
        if type(args[at]) is cnp.ndarray and not cnp.PyArray_ISWRITEABLE(args[at]):
            copies[at] = cnp.PyArray_NewCopy(args[at], cnp.NPY_CORDER)
            cnp.PyArray_CLEARFLAGS(copies[at], cnp.NPY_ARRAY_WRITEABLE)
    result = function(*copies)
    for given, copy in zip(args, copies):
        if given is not copy and (
            memcmp(cnp.PyArray_DATA(given), cnp.PyArray_DATA(copy), cnp.PyArray_NBYTES(copy))
            or _starts_within(result, copy)
        ):
            raise ValueError("the function must leave its arguments alone")
    return result


cdef void _clear_exception() noexcept with gil:
    PyErr_Clear()


cdef c.cbool _take_exception() noexcept nogil:
    if not pl_has_exception(_thread_state()):
        return False
    _clear_exception()
    return True


def exception_check_address():
    """Of a C function that tells whether this thread has set an exception, and clears it.

    It takes the GIL only on a thread's first call, and when there is an exception.
    """
    return <uintptr_t>_take_exception
