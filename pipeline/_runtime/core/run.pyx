"""One pass over a dataset: what its iterators share, and how it stops."""

import contextvars
import os
import threading
import time

import numpy as np

from pipeline._base.errors import DataError, LeftToPython, is_lack_of_memory, locate
from pipeline._base.secrets import redacted

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.ref cimport Py_DECREF
from libc.stdint cimport int64_t, uint64_t

from . cimport c
from .atomic cimport add_relaxed, load_relaxed

cdef uint64_t RECORD_MASK = (<uint64_t>1 << c.PL_RECORD_BITS) - 1

#: A place whose name starts so counts lines, and any other records.
LINES_OF = "lines of "

_EXCEPTIONS = {
    c.PL_DATA_ERROR: DataError,
    c.PL_VALUE_ERROR: ValueError,
    c.PL_INDEX_ERROR: IndexError,
    c.PL_MEMORY_ERROR: MemoryError,
    c.PL_UNSUPPORTED: LeftToPython,
}


cdef object exception_from(const c.pl_error *error):
    cdef bytes message = error.message
    if error.kind == c.PL_OS_ERROR:
        return OSError(error.number, os.strerror(error.number), os.fsdecode(message))
    return _EXCEPTIONS[error.kind](message.decode("utf-8", "backslashreplace"))


cdef int release_orphans() except -1:
    cdef void *orphan = c.pl_buffer_take_orphan()
    while orphan:
        Py_DECREF(<object>orphan)  # the reference that pl_buffer_borrow took over
        orphan = c.pl_buffer_take_orphan()
    return 0


# Freeing a Thread runs a callback in Python, where the main thread would lose a Ctrl-C.
cdef list _retired = []


def _serve(Run run, target):
    del _retired[:]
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
        """Before it starts: its consumer is a GPU's loader, which takes pinned memory."""
        self.shared.quota.allows_pinned = True

    cdef void count_repetition(self) noexcept nogil:
        add_relaxed(&self.repeated, 1)

    @property
    def repetitions(self):
        """How often a `repeat` has begun again. It runs ahead of the consumer."""
        return load_relaxed(&self.repeated)

    cpdef abort(self, object failure):
        with cython.critical_section(self):
            if self.failure is None and not c.pl_run_is_cancelled(&self.shared):
                self.failure = failure
        c.pl_run_cancel(&self.shared)

    def take_failure(self):
        """Why the run was cancelled, or None if it was merely closed."""
        with cython.critical_section(self):
            failure, self.failure = self.failure, None
        if c.pl_run_lacked_memory(&self.shared) if failure is None else is_lack_of_memory(failure):
            return MemoryError("the pipeline ran out of memory")
        return failure

    @property
    def flaw(self):
        """What was wrong with some data that was read all the same, and where; or None."""
        cdef const char *text = self.shared.flaw.text
        if not text or c.pl_run_is_inherited(&self.shared):
            return None
        return text.decode(), self.describe(self.shared.flaw.origin)

    def set_aside(self, double share):
        """Takes a share of the budget for reading ahead, and returns it in bytes."""
        cdef int64_t taken = <int64_t>(self.shared.budget.bytes * share)
        self.shared.budget.bytes -= taken
        return taken

    def charge(self, int64_t size):
        """Counts bytes that are read ahead outside the rings; or if negative, no longer."""
        c.pl_run_charge(&self.shared, size)

    @property
    def is_cancelled(self):
        return c.pl_run_is_cancelled(&self.shared)

    def start_thread(self, target, name):
        thread = threading.Thread(
            target=_serve, args=(self, target), name=f"pipeline-{name}", daemon=True
        )
        try:
            thread.start()
        finally:
            self.threads.update([thread] if thread.ident else ())
        if len(self.threads) > 2 * self.threads_kept:
            ended = [thread for thread in self.threads.copy() if not thread.is_alive()]
            self.threads.difference_update(ended)
            _retired.extend(ended)
            self.threads_kept = len(self.threads)

    def await_workers(self, double seconds):
        """After a cancel: whether the pool's workers left in time."""
        cdef bint quiet = c.pl_run_await_workers(&self.shared, 0)
        if not quiet:
            with nogil:
                quiet = c.pl_run_await_workers(&self.shared, <int64_t>(seconds * 1e9))
        return quiet

    def await_threads(self, double seconds):
        """After a cancel: gives the run's own threads time to finish their Python code."""
        deadline = time.monotonic() + seconds
        while True:  # a worker may yet be starting another
            try:
                thread = self.threads.pop()
            except KeyError:
                return
            _retired.append(thread)
            if thread.is_alive() and thread is not threading.current_thread():
                thread.join(max(0, deadline - time.monotonic()))

    def place(self, str name not None, describe=None):
        """The origin of record 0 at `name`. `describe(record)` names a record there."""
        cdef bytes encoded = os.fsencode(name)
        origin = c.pl_places_origin(&self.shared.places, encoded, len(encoded))
        if describe is not None:
            self.describers[origin] = describe
        return origin

    def split_origin(self, uint64_t origin):
        """The place's name, which may be None, and the record."""
        cdef const char *name = c.pl_places_name(&self.shared.places, origin)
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
