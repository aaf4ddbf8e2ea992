"""The state that the iterators of one epoch share, and its cancellation."""

import contextvars
import os
import threading
import time

import numpy as np

from pipeline._base.errors import DataError, FallBackToPython, is_lack_of_memory, locate
from pipeline._base.secrets import redacted

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.ref cimport Py_DECREF
from libc.stdint cimport int64_t, uint64_t

from . cimport c
from .atomic cimport add_relaxed, load_relaxed

cdef uint64_t RECORD_MASK = (<uint64_t>1 << c.PL_RECORD_BITS) - 1

#: Records of a source whose name has this prefix are described as lines.
LINES_OF = "lines of "

_EXCEPTIONS = {
    c.PL_DATA_ERROR: DataError,
    c.PL_VALUE_ERROR: ValueError,
    c.PL_INDEX_ERROR: IndexError,
    c.PL_MEMORY_ERROR: MemoryError,
    c.PL_UNSUPPORTED: FallBackToPython,
}


cdef object exception_from(const c.pl_error *error):
    cdef bytes message = error.message
    if error.kind == c.PL_OS_ERROR:
        return OSError(error.number, os.strerror(error.number), os.fsdecode(message))
    return _EXCEPTIONS[error.kind](message.decode("utf-8", "backslashreplace"))


cdef int run_pending_decrefs() except -1:
    cdef void *pending = c.pl_buffer_take_pending_decref()
    while pending:
        Py_DECREF(<object>pending)  # the reference that pl_buffer_borrow took over
        pending = c.pl_buffer_take_pending_decref()
    return 0


# Freeing a Thread runs a callback in Python, where the main thread would lose a Ctrl-C.
cdef list _finished_threads = []


def _thread_main(Run run, target):
    del _finished_threads[:]
    c.pl_thread_take_cores()
    c.pl_buffer_allow_pinned(run.shared.quota.allows_pinned)
    run.context.copy().run(target)


cdef void _run_signal_handlers(void *run) noexcept with gil:
    try:
        PyErr_CheckSignals()
    except BaseException as interrupt:
        (<Run>run).abort(interrupt)


cdef void _poll(void *run) noexcept nogil:
    _run_signal_handlers(run)


@cython.final
@cython.no_gc_clear
cdef class Run:
    def __cinit__(self, budget, int64_t fixed_rows):
        c.pl_run_init(&self.shared, budget._asdict(), fixed_rows)
        self.shared.poll = _poll
        self.shared.poll_argument = <void *>self
        self.layouts = set()
        self.describers = {}
        self.threads = set()
        self.reports = []
        self.context, self.error_state = contextvars.copy_context(), np.geterr()

    def __dealloc__(self):
        c.pl_run_destroy(&self.shared)

    def allow_pinned(self):
        """Allows pinned buffers, for a GPU loader. Call it before the run starts."""
        self.shared.quota.allows_pinned = True

    cdef void count_repetition(self) noexcept nogil:
        add_relaxed(&self.repeated, 1)

    @property
    def repetitions(self):
        """How often a `repeat` has restarted. The count runs ahead of the consumer."""
        return load_relaxed(&self.repeated)

    cpdef abort(self, object failure):
        with cython.critical_section(self):
            if self.failure is None and not c.pl_run_is_cancelled(&self.shared):
                self.failure = failure
        c.pl_run_cancel(&self.shared)

    def take_failure(self):
        """Returns and clears the exception that cancelled the run; None if it was only closed."""
        with cython.critical_section(self):
            failure, self.failure = self.failure, None
        if c.pl_run_lacked_memory(&self.shared) if failure is None else is_lack_of_memory(failure):
            return MemoryError("the pipeline ran out of memory")
        return failure

    @property
    def decode_warning(self):
        """The first decoder warning and its location, or None."""
        cdef const char *text = self.shared.warning.text
        if not text or c.pl_run_is_inherited(&self.shared):
            return None
        return text.decode(), self.describe(self.shared.warning.origin)

    def reserve_budget(self, double share):
        """Reserves a share of the read-ahead budget, and returns its size in bytes."""
        cdef int64_t taken = <int64_t>(self.shared.budget.bytes * share)
        self.shared.budget.bytes -= taken
        return taken

    def charge(self, int64_t size):
        """Counts bytes read ahead outside the rings. A negative size releases them."""
        c.pl_run_charge(&self.shared, size)

    @property
    def is_cancelled(self):
        return c.pl_run_is_cancelled(&self.shared)

    def start_thread(self, target, name):
        thread = threading.Thread(
            target=_thread_main, args=(self, target), name=f"pipeline-{name}", daemon=True
        )
        try:
            thread.start()
        finally:
            self.threads.update([thread] if thread.ident else ())
        if len(self.threads) > 2 * self.threads_kept:
            ended = [thread for thread in self.threads.copy() if not thread.is_alive()]
            self.threads.difference_update(ended)
            _finished_threads.extend(ended)
            self.threads_kept = len(self.threads)

    def await_workers(self, double seconds):
        """Waits for the pool's workers after a cancel. Returns False on timeout."""
        cdef bint is_idle = c.pl_run_await_workers(&self.shared, 0)
        if not is_idle:
            with nogil:
                is_idle = c.pl_run_await_workers(&self.shared, <int64_t>(seconds * 1e9))
        return is_idle

    def await_threads(self, double seconds):
        """Waits after a cancel for the run's own threads to finish their Python code."""
        deadline = time.monotonic() + seconds
        while True:  # a worker may yet be starting another
            try:
                thread = self.threads.pop()
            except KeyError:
                return
            _finished_threads.append(thread)
            if thread.is_alive() and thread is not threading.current_thread():
                thread.join(max(0, deadline - time.monotonic()))

    def add_source(self, str name not None, describe=None):
        """Registers a source, and returns its first origin. `describe(record)` names a record."""
        cdef bytes encoded = os.fsencode(name)
        origin = c.pl_origin_table_intern(&self.shared.origins, encoded, len(encoded))
        if describe is not None:
            self.describers[origin] = describe
        return origin

    def split_origin(self, uint64_t origin):
        """Returns the origin's source name, which may be None, and its record number."""
        cdef const char *name = c.pl_origin_table_name(&self.shared.origins, origin)
        return (os.fsdecode(name) if name else None), origin & RECORD_MASK

    cpdef object describe(self, uint64_t origin):
        name, record = self.split_origin(origin)
        describe = self.describers.get(origin - record)
        if describe is not None:
            return redacted(describe(record))
        name = name and redacted(name)
        if name is not None and name.startswith(LINES_OF):
            return f"line {record + 1} of {name.removeprefix(LINES_OF)}"
        return None if name is None else f"record {record} of {name}"

    cdef object exception_for(self, c.pl_buffer *error, c.pl_tag tag):
        if error.foreign:
            return <object>error.foreign
        cdef c.pl_error *native = <c.pl_error *>error.data
        origin = None if native.kind == c.PL_OS_ERROR else self.describe(tag.origin)
        return locate(exception_from(native), native.stage.decode("utf-8", "replace"), origin)
