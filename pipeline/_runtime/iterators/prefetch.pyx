"""Prefetch, and the ring handling that a parallel map shares with it."""

cimport cython
from libc.stdint cimport int64_t

from ..core cimport c
from ..core.iterator cimport Iterator
from ..core.run cimport Run
from ..core.stacker cimport Stacker
from ..core.tuning cimport TuningBounds, ConcurrencyLimiter

ANYONE_PULLS, FEEDER_PULLS, CALLER_PULLS = c.PL_ANYONE_PULLS, c.PL_FEEDER_PULLS, c.PL_CALLER_PULLS


cdef void _pull(void *self, c.pl_slot *slot, int64_t rows) noexcept nogil:
    (<Prefetch>self).pull(slot, rows)


cdef void _complete(void *self, c.pl_slot *slot) noexcept nogil:
    cdef c.pl_account *batches = (<Prefetch>self).input.account
    cdef c.pl_account *caller = c.pl_switch_account(batches) if batches else NULL
    slot.chunks = (<Prefetch>self).checked(c.pl_complete(slot.chunks))
    if batches:
        c.pl_switch_account(caller)


# Errands run on the thread that pulls, so that a generator only ever meets that one.

cdef void _reset_input(void *self) noexcept nogil:
    (<Prefetch>self).input.reset((<Prefetch>self).at)


cdef void _restore_input(void *self) noexcept nogil:
    (<Prefetch>self).input.restore((<Prefetch>self).errand_mark)


cdef void _skip_input(void *self) noexcept nogil:
    (<Prefetch>self).errand_rows = (<Prefetch>self).input.skip(
        (<Prefetch>self).errand_rows, (<Prefetch>self).errand_quiet
    )


@cython.no_gc_clear
cdef class Prefetch(Iterator):
    def __init__(self, Run run, str label, Iterator input, c.pl_puller puller,
                 TuningBounds freedom not None, int64_t row_limit=0, ConcurrencyLimiter gate=None):
        Iterator.__init__(self, run, label, input)
        self.transparent = True
        self.freedom, self.gate = freedom, gate
        self.setup.self, self.setup.pull, self.setup.puller = <void *>self, _pull, puller
        self.setup.row_limit, self.setup.only_prefetches = row_limit, True
        self.setup.gate = NULL if gate is None else &gate.native
        self.set_freedom(freedom)

    def __dealloc__(self):
        c.pl_ring_free(self.ring)
        c.pl_mark_clear(&self.input_mark)
        c.pl_mark_clear(&self.errand_mark)

    def take_over_stacking(self, Stacker stacker not None):
        """For the stacker of the input itself. Several batches are then copied at once."""
        stacker.defers = True
        self.setup.work = _complete

    def feed_the_consumer(self):
        """Its consumer is the training loop, whose pace the run's workers should follow."""
        self.setup.is_last = True

    @property
    def filled(self):
        """How many chunks wait for the consumer."""
        return c.pl_ring_look(self.ring).filled if self.ring else 0

    cdef void set_freedom(self, TuningBounds freedom) noexcept nogil:
        self.setup.bounds, self.setup.width = freedom.bounds, freedom.width
        self.setup.lesson = &freedom.lesson.native

    cdef int64_t inspect(self, c.pl_account *account) noexcept nogil:
        if not self.ring:
            return 0
        cdef c.pl_ring_status now = c.pl_ring_look(self.ring)
        account.width, account.depth, account.chunk_rows = now.width, now.depth, now.chunk_rows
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
            c.pl_ring_serve(self.ring, True)
            self.input.close()

    cdef void pull(self, c.pl_slot *slot, int64_t rows) noexcept nogil:
        slot.chunks = NULL if c.pl_run_stopped(self.shared) else self.input.next(rows)
        if slot.chunks:
            slot.rows = slot.chunks.rows
            slot.mark = self.input.save()

    cdef void taken(self, const c.pl_slot *slot) noexcept nogil:
        pass

    cdef void drained(self) noexcept nogil:
        pass

    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        if not self.open_ring():
            return NULL
        if not self.flowing:
            self.capture()
        self.flowing = True
        cdef c.pl_slot slot
        while c.pl_ring_take(self.ring, rows, &slot):
            c.pl_mark_clear(&self.input_mark)
            self.input_mark = slot.mark
            self.taken(&slot)
            if slot.chunks:
                return slot.chunks
            if c.pl_run_stopped(self.shared):
                break
        return NULL

    cdef void warm(self) noexcept nogil:
        if self.setup.puller != c.PL_CALLER_PULLS and not self.flowing and self.open_ring():
            self.capture()
            self.flowing = True
            c.pl_ring_start(self.ring)

    cdef bint is_ready(self) noexcept nogil:
        return (self.ring != NULL and self.setup.puller != c.PL_CALLER_PULLS
                and c.pl_ring_is_ready(self.ring))

    cdef bint _on_puller(self, void (*errand)(void *) noexcept nogil) noexcept nogil:
        if self.setup.puller == c.PL_FEEDER_PULLS:
            return self.open_ring() and c.pl_ring_run_errand(self.ring, errand)
        errand(<void *>self)
        return True

    cdef int64_t jump(self, int64_t rows, bint quiet) noexcept nogil:
        if self.flowing:
            return -1
        self.errand_rows = rows
        self.errand_quiet = quiet
        return self.errand_rows if self._on_puller(_skip_input) else 0

    cdef void rewind(self) noexcept nogil:
        if self.ring and not c.pl_ring_drain(self.ring):
            return
        self.flowing = False
        self.drained()
        if self.has_threads:
            self._on_puller(_reset_input)
        else:
            self.input.reset(self.at)

    cdef void capture(self) noexcept nogil:
        if not self.flowing:
            c.pl_mark_clear(&self.input_mark)
            self.input_mark = self.input.save()
        if self.transparent:
            c.pl_mark_clear(&self.mark)
            self.mark = c.pl_mark_after(self.input_mark, 0)
        elif self.note(0, 1, 0):
            self.mark.state.inputs[0] = c.pl_mark_after(self.input_mark, 0)

    cdef void load(self, c.pl_mark mark) noexcept nogil:
        if not self.transparent and not self.fits(mark.state, 0, 1):
            return
        self.errand_mark = c.pl_mark_after(mark if self.transparent else mark.state.inputs[0], 0)
        if self._on_puller(_restore_input):
            c.pl_mark_clear(&self.errand_mark)

    cdef void close(self) noexcept nogil:
        if self.ring:
            c.pl_ring_drain(self.ring)
            c.pl_ring_shut(self.ring)
            c.pl_ring_await_workers(self.ring)
        if not self.has_threads:
            self.input.close()
