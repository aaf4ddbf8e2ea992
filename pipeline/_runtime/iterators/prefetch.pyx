"""Prefetch, and the ring handling that a parallel map shares with it."""

cimport cython
from libc.stdint cimport int64_t

from ..core cimport c
from ..core.iterator cimport Iterator
from ..core.run cimport Run
from ..core.stacker cimport Stacker
from ..core.tuning cimport ConcurrencyLimiter, TuningBounds

ANYONE_PULLS, FEEDER_PULLS, CALLER_PULLS = c.PL_ANYONE_PULLS, c.PL_FEEDER_PULLS, c.PL_CALLER_PULLS


cdef void _pull(void *self, c.pl_slot *slot, int64_t rows) noexcept nogil:
    (<Prefetch>self).pull(slot, rows)


cdef void _complete(void *self, c.pl_slot *slot) noexcept nogil:
    cdef c.pl_counters *batches = (<Prefetch>self).input.counters
    cdef c.pl_counters *caller = c.pl_switch_counters(batches) if batches else NULL
    slot.chunks = (<Prefetch>self).checked(c.pl_complete(slot.chunks))
    if batches:
        c.pl_switch_counters(caller)


# These tasks run on the pulling thread, so that a generator only ever runs on one thread.

cdef void _reset_input(void *self) noexcept nogil:
    (<Prefetch>self).input.reset((<Prefetch>self).epoch)


cdef void _restore_input(void *self) noexcept nogil:
    (<Prefetch>self).input.restore((<Prefetch>self).task_state)


cdef void _skip_input(void *self) noexcept nogil:
    (<Prefetch>self).task_rows = (<Prefetch>self).input.skip(
        (<Prefetch>self).task_rows, (<Prefetch>self).task_is_replay
    )


@cython.no_gc_clear
cdef class Prefetch(Iterator):
    def __init__(self, Run run, str label, Iterator input, c.pl_puller puller,
                 TuningBounds bounds not None, int64_t row_limit=0,
                 ConcurrencyLimiter limiter=None):
        Iterator.__init__(self, run, label, input)
        self.shares_input_state = True
        self.bounds, self.limiter = bounds, limiter
        self.setup.self, self.setup.pull, self.setup.puller = <void *>self, _pull, puller
        self.setup.row_limit, self.setup.only_prefetches = row_limit, True
        self.setup.limiter = NULL if limiter is None else &limiter.native
        self.set_bounds(bounds)

    def __dealloc__(self):
        c.pl_ring_free(self.ring)
        c.pl_state_clear(&self.input_state)
        c.pl_state_clear(&self.task_state)

    def stack_in_parallel(self, Stacker stacker not None):
        """Moves the copying of the input's `stacker` to this ring, for several batches at once."""
        stacker.defers = True
        self.setup.work = _complete

    def mark_as_last(self):
        """Marks this as the last ring, so that the worker quota follows the training loop."""
        self.setup.is_last = True

    @property
    def filled(self):
        """How many chunks wait for the consumer."""
        return c.pl_ring_get_status(self.ring).filled if self.ring else 0

    cdef void set_bounds(self, TuningBounds bounds) noexcept nogil:
        self.setup.bounds, self.setup.parallelism = bounds.native, bounds.parallelism
        self.setup.history = &bounds.history.native

    cdef int64_t inspect(self, c.pl_counters *counters) noexcept nogil:
        if not self.ring:
            return 0
        cdef c.pl_ring_status now = c.pl_ring_get_status(self.ring)
        counters.parallelism, counters.depth = now.parallelism, now.depth
        counters.chunk_rows = now.chunk_rows
        return now.most_bytes

    cdef bint open_ring(self) noexcept nogil:
        if not self.ring:
            self.ring = c.pl_ring_new(self.shared, &self.setup)
            if not self.ring:
                c.pl_run_fail_for_memory(self.shared)
            elif self.setup.puller == c.PL_FEEDER_PULLS and not c.pl_run_is_cancelled(self.shared):
                self._start_feeder()
        return not c.pl_run_is_cancelled(self.shared)

    cdef void _start_feeder(self) noexcept with gil:
        try:
            self.run.start_thread(self._feed, "feeder")
            self.has_threads = True
        except BaseException as failure:  # a Ctrl-C may come after the thread has started
            with cython.critical_section(self):
                self.needs_no_feeder = not self.has_threads
            self.run.abort(failure)

    def _feed(self):
        with cython.critical_section(self):
            if self.needs_no_feeder:
                return
            if not self.has_threads:
                self.has_threads = True
        with nogil:
            c.pl_ring_thread_main(self.ring, True)
            self.input.close()

    cdef void pull(self, c.pl_slot *slot, int64_t rows) noexcept nogil:
        slot.chunks = NULL if c.pl_run_stopped(self.shared) else self.input.next(rows)
        if slot.chunks:
            slot.rows = slot.chunks.rows
            slot.state = self.input.save()

    cdef void taken(self, const c.pl_slot *slot) noexcept nogil:
        pass

    cdef void drained(self) noexcept nogil:
        pass

    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        if not self.open_ring():
            return NULL
        if not self.is_running:
            self.capture()
        self.is_running = True
        cdef c.pl_slot slot
        while c.pl_ring_take(self.ring, rows, &slot):
            c.pl_state_clear(&self.input_state)
            self.input_state = slot.state
            self.taken(&slot)
            if slot.chunks:
                return slot.chunks
            if c.pl_run_stopped(self.shared):
                break
        return NULL

    cdef void start_prefetch(self) noexcept nogil:
        if self.setup.puller != c.PL_CALLER_PULLS and not self.is_running and self.open_ring():
            self.capture()
            self.is_running = True
            c.pl_ring_start(self.ring)

    cdef bint is_ready(self) noexcept nogil:
        return (self.ring != NULL and self.setup.puller != c.PL_CALLER_PULLS
                and c.pl_ring_is_ready(self.ring))

    cdef bint _on_puller(self, void (*task)(void *) noexcept nogil) noexcept nogil:
        if self.setup.puller == c.PL_FEEDER_PULLS:
            return self.open_ring() and c.pl_ring_run_on_feeder(self.ring, task)
        task(<void *>self)
        return True

    cdef int64_t fast_skip(self, int64_t rows, bint is_replay) noexcept nogil:
        if self.is_running:
            return -1
        self.task_rows = rows
        self.task_is_replay = is_replay
        return self.task_rows if self._on_puller(_skip_input) else 0

    cdef void rewind(self) noexcept nogil:
        if self.ring and not c.pl_ring_drain(self.ring):
            return
        self.is_running = False
        self.drained()
        if self.has_threads:
            self._on_puller(_reset_input)
        else:
            self.input.reset(self.epoch)

    cdef void capture(self) noexcept nogil:
        if not self.is_running:
            c.pl_state_clear(&self.input_state)
            self.input_state = self.input.save()
        if self.shares_input_state:
            c.pl_state_clear(&self.state)
            self.state = c.pl_state_after(self.input_state, 0)
        elif self.new_snapshot(0, 1, 0):
            self.state.snapshot.inputs[0] = c.pl_state_after(self.input_state, 0)

    cdef void load(self, c.pl_state state) noexcept nogil:
        if not self.shares_input_state and not self.check_snapshot(state.snapshot, 0, 1):
            return
        state = state if self.shares_input_state else state.snapshot.inputs[0]
        self.task_state = c.pl_state_after(state, 0)
        if self._on_puller(_restore_input):
            c.pl_state_clear(&self.task_state)

    cdef void close(self) noexcept nogil:
        if self.ring:
            c.pl_ring_drain(self.ring)
            c.pl_ring_join(self.ring)
        if not self.has_threads:
            self.input.close()
