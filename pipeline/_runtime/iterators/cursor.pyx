"""The consumer's end of a pipeline: `next`, one element at a time."""

import threading

cimport cython
from cpython.pythread cimport (
    NOWAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_free_lock,
    PyThread_release_lock,
    PyThread_type_lock,
)
from cpython.exc cimport PyErr_CheckSignals
from cpython.ref cimport Py_DECREF, Py_INCREF
from libc.stdint cimport INT64_MAX, int64_t

from ..core cimport c
from ..core.counters cimport Consumer
from ..core.draws cimport Epoch
from ..core.export cimport export_row
from ..core.finalizing cimport Finalizing
from ..core.iterator cimport Iterator
from ..core.iterator_state cimport IteratorState, wrap_state
from ..core.run cimport Run, run_pending_decrefs

cdef extern from "Python.h":
    unsigned long PyThread_get_thread_ident()
    int PyThread_acquire_lock_timed(PyThread_type_lock lock, long long microseconds, int) nogil

# An interrupted pull needs an earlier state to resume from, but not the very latest.
cdef int64_t PULLS_BETWEEN_STATES = 16
cdef double SECONDS_TO_STOP = 0.5

# (run, root) of iterator trees that were closed while a worker was still inside.
cdef dict _leaked = {}


cdef _leak(tuple entry):
    if _leaked.setdefault(id(entry[1]), entry) is entry:
        Py_INCREF(entry)  # so that not even the interpreter's exit frees it under the worker


cdef _free_leaked():
    for key, (run, root) in _leaked.copy().items():
        if not c.pl_run_is_inherited(&(<Run>run).shared) and run.await_workers(0):
            if (entry := _leaked.pop(key, None)) is not None:
                _close_tree(root)
                Py_DECREF(entry)


cdef void _close_tree(Iterator root) noexcept:
    with nogil:
        root.close()


cdef class Cursor(Finalizing):
    """A subclass implements `_open`, which calls `_attach`; `_stopped`; and optionally `_check`."""

    # Any thread may read these in a critical section, so they change only in one.
    cdef Run run
    cdef Iterator root
    cdef c.pl_chunk *chunk
    cdef int64_t delivered
    cdef c.pl_state state  # at or before `delivered`
    cdef bint pulling
    cdef int generation    # pl_fork_generation when `root` was attached

    # `holder` is the thread that moves the iterator. `lock` is used only if another must wait for
    # it, since taking a lock is a tenth of a step.
    cdef unsigned long holder, main_thread
    cdef PyThread_type_lock lock
    cdef int lock_generation, waiters
    cdef bint holder_has_lock
    cdef int64_t used  # rows of `chunk` already delivered
    cdef int64_t demand
    cdef int64_t pulls
    cdef public int64_t _steps_to_check  # `next` counts it down, and calls `_check` on reaching 0
    cdef Consumer consumer  # None unless a profile is on
    cdef Consumer active_consumer  # the consumer that the current `next` is charged to
    cdef int64_t entered_at, delivered_on_entry
    cdef int64_t returned_at  # 0 before the first step
    cdef unsigned long returned_to
    cdef object __weakref__

    def __cinit__(self, *args, **kwargs):
        self._make_lock()

    cdef int _make_lock(self) except -1:
        cdef PyThread_type_lock lock = PyThread_allocate_lock()
        if not lock:
            raise MemoryError
        self.lock, self.lock_generation, self.holder = lock, c.pl_fork_generation, 0
        self.waiters, self.holder_has_lock = 0, False
        return 0

    cdef inline bint _is_inherited(self) noexcept:
        return self.root is not None and self.generation != c.pl_fork_generation

    def __dealloc__(self):
        c.pl_chunk_free(self.chunk)
        c.pl_state_clear(&self.state)
        if self.lock:
            PyThread_free_lock(self.lock)

    def _finalize(self):
        self._detach()

    def __iter__(self):
        return self

    cdef int _acquire(self) except -1:
        cdef unsigned long thread = PyThread_get_thread_ident()
        with cython.critical_section(self):
            if self.holder == thread:
                raise RuntimeError("the iterator is already running on this thread")
            if self.lock_generation != c.pl_fork_generation:  # its holder is not in this process
                self._make_lock()
            if not self.holder and not self.waiters:
                self.holder = thread
                return 0
            if self.holder and not self.holder_has_lock:  # taken for the holder, who releases it
                self.holder_has_lock = PyThread_acquire_lock(self.lock, NOWAIT_LOCK)
            self.waiters += 1
        return self._await_lock(thread)

    cdef int _await_lock(self, unsigned long thread) except -1:
        cdef bint acquired = PyThread_acquire_lock(self.lock, NOWAIT_LOCK)
        try:
            while not acquired:
                with nogil:
                    acquired = PyThread_acquire_lock_timed(self.lock, c.PL_POLL_INTERVAL // 1000, 0)
                if not acquired:
                    PyErr_CheckSignals()
        finally:
            with cython.critical_section(self):
                self.waiters -= 1
                if acquired:
                    self.holder, self.holder_has_lock = thread, True
        return 0

    cdef void _release(self) noexcept:
        with cython.critical_section(self):
            if self.holder_has_lock:
                PyThread_release_lock(self.lock)
            self.holder, self.holder_has_lock = 0, False

    def __next__(self):
        if self._is_inherited():
            raise RuntimeError(
                "this iterator was started before a fork, and its threads are not in this "
                "process; call iter() on the dataset here"
            )
        PyErr_CheckSignals()  # or nothing would stop `list(endless)`, which runs no bytecode
        self._acquire()
        try:
            if self.consumer is not None:
                self._begin_next()
            if self._steps_to_check and self.root is not None:
                self._steps_to_check -= 1
                if not self._steps_to_check:
                    self._check()
            while not self.chunk:
                if self.root is None and not self._open():
                    raise StopIteration
                self._refill()
            return self._deliver()
        finally:
            if self.active_consumer is not None:
                self._end_next()
            self._release()

    cdef void _end_step(self, c.pl_counters *following) noexcept:
        cdef bint stepped = self.returned_at and self.returned_to == PyThread_get_thread_ident()
        c.pl_switch_counters_from(&self.consumer.step.native if stepped else NULL, following)
        self.consumer.away += c.pl_last_switch_time() - self.returned_at if stepped else 0

    cdef void _begin_next(self) noexcept:
        if c.pl_current_counters() or self.active_consumer is not None:  # called by a stage
            return
        self.active_consumer = self.consumer
        self._end_step(&self.consumer.overhead.native)
        self.entered_at, self.delivered_on_entry = c.pl_last_switch_time(), self.delivered

    cdef void _end_next(self) noexcept:
        cdef Consumer consumer = self.active_consumer
        self.active_consumer = None
        c.pl_switch_counters(NULL)
        cdef int64_t now = c.pl_last_switch_time()
        cdef bint gave = self.delivered > self.delivered_on_entry
        consumer.steps += gave
        c.pl_counters_set_running(&consumer.step.native, gave)
        consumer.waited += now - self.entered_at
        consumer.starting += 0 if self.delivered_on_entry else now - self.entered_at
        self.returned_at, self.returned_to = now if gave else 0, self.holder

    def _report_to(self, Consumer consumer):
        """Charges later steps to `consumer`. None stops profiling."""
        if (self.consumer is not None and self.active_consumer is None
                and not c.pl_current_counters()):
            self._end_step(NULL)
        self.consumer, self.returned_at = consumer, 0
        if consumer is not None and self.holder == PyThread_get_thread_ident():
            self._begin_next()

    cdef object _deliver(self):
        cdef c.pl_chunk *chunk = self.chunk
        if chunk.error:
            value = self.run.exception_for(chunk.error, chunk.first)
        else:
            value = export_row(chunk, self.used, True, self.run.shared.quota.allows_pinned)
        cdef bint failed = chunk.error != NULL
        with cython.critical_section(self):
            self.delivered += 1
            self.used += 1
            if self.used == chunk.rows:
                self.chunk, self.used = NULL, 0
                c.pl_chunk_free(chunk)
        if failed:
            run_pending_decrefs()
            raise value
        return value

    cdef int _refill(self) except -1:
        cdef c.pl_run *shared = &self.run.shared
        cdef c.pl_chunk *chunk
        with cython.critical_section(self):
            if self.demand > 1 or self.pulls % PULLS_BETWEEN_STATES == 0:
                self._save_state()
            self.pulling = True
        self.pulls += 1
        cdef bint allowed = c.pl_buffer_allow_pinned(shared.quota.allows_pinned)
        if self.root.buffered or self.root.is_ready():
            chunk = self.root.next(self.demand)
        else:
            c.pl_run_watch(shared, self.holder == self.main_thread)
            with nogil:
                chunk = self.root.next(self.demand)
            c.pl_run_watch(shared, False)
        c.pl_buffer_allow_pinned(allowed)
        with cython.critical_section(self):
            self.pulling = False
            self.chunk = NULL if c.pl_run_is_cancelled(shared) else chunk
        if not self.chunk:
            c.pl_chunk_free(chunk)
            self._stopped(not c.pl_run_is_cancelled(shared), self.run.take_failure())
        return run_pending_decrefs()

    # Call in a critical section.
    cdef void _save_state(self) noexcept:
        if self.root is None or self.chunk or self.pulling or self._is_inherited():
            return
        cdef c.pl_state state = self.root.save()
        if not c.pl_run_is_cancelled(&self.run.shared):
            state, self.state = self.state, state
        c.pl_state_clear(&state)

    def _set_start(self, IteratorState start not None):
        """Sets the state at which the next attached tree starts."""
        with cython.critical_section(self):
            c.pl_state_clear(&self.state)
            self.state = c.pl_state_after(start.native, 0)
            self.delivered = c.pl_state_position(self.state)
            earlier, self.run = self.run, start.run
        del earlier

    def _attach(self, Run run not None, Iterator root not None, bint whole_chunks):
        _free_leaked()
        self.demand = INT64_MAX if whole_chunks else 1
        self.main_thread = threading.main_thread().ident
        with cython.critical_section(self):
            self.pulling, self.generation = True, c.pl_fork_generation
            earlier, self.run, self.root = self.run, run, root
        del earlier
        c.pl_run_watch(&run.shared, self.holder == self.main_thread)
        with nogil:
            root.reset(Epoch(0, 0, NULL))
            if self.delivered or self.state.snapshot:
                root.restore(self.state)
        c.pl_run_watch(&run.shared, False)
        with cython.critical_section(self):
            self.pulling = False

    def _position(self):
        """Returns the state after the last element delivered. Safe at any time, on any thread."""
        cdef c.pl_state state
        with cython.critical_section(self):
            self._save_state()
            state = c.pl_state_after(self.state, self.delivered - c.pl_state_position(self.state))
            run = self.run
        return wrap_state(state, run)

    @cython.critical_section
    def _forget_position(self):
        c.pl_state_clear(&self.state)
        self.delivered = 0

    @cython.critical_section
    def _interrupt(self):
        """Makes a `next` that is under way stop, on whichever thread it is."""
        if self.root is not None:
            self._save_state()
            self.run.abort(None)

    def _await_idle(self, double seconds):
        """Waits after `_interrupt` for the run's threads to leave Python."""
        with cython.critical_section(self):
            run, root = self.run, self.root
        if root is None:
            return
        if self._is_inherited() or not run.await_workers(seconds):
            _leak((run, root))
        else:
            run.await_threads(seconds)

    def _exclusively(self, action):
        """Calls `action` under the lock. Returns False if this thread is already inside `next`."""
        if self.holder == PyThread_get_thread_ident():
            return False
        self._acquire()
        try:
            action()
        finally:
            self._release()
        return True

    def _detach(self):
        """Stops the run, and frees what no thread is still using."""
        if self.root is None:
            return
        self._report_to(None)
        self._interrupt()
        cdef Iterator root
        with cython.critical_section(self):
            root, self.root = self.root, None
            c.pl_chunk_free(self.chunk)
            self.chunk, self.used = NULL, 0
        if c.pl_run_is_inherited(&self.run.shared) or not self.run.await_workers(SECONDS_TO_STOP):
            _leak((self.run, root))
            return
        _close_tree(root)
        self.run.await_threads(SECONDS_TO_STOP)
        root = None
        run_pending_decrefs()

    @property
    def _is_ready(self):
        """Whether `next` would return at once, and run no Python."""
        with cython.critical_section(self):
            if self.root is None or self.holder or self.pulling or self._is_inherited():
                return False
            return self.chunk != NULL or self.root.buffered != NULL or self.root.is_ready()

    @property
    def _root(self):
        with cython.critical_section(self):
            return self.root
