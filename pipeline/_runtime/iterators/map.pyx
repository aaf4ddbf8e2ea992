"""Map and filter: on the pool when native, on threads of their own or the caller's when Python."""

cimport cython
from libc.stdint cimport int64_t

from ..core cimport c
from .prefetch cimport Prefetch
from ..core.iterator cimport Iterator
from ..core.placement cimport Placement
from ..core.run cimport Run
from ..core.transform cimport Transform
from ..core.tuning cimport TuningBounds

# A call of synchronous Python holds the GIL for this many rows at most.
cdef int64_t MOST_PYTHON_ROWS = 4096


cdef void _work(void *self, c.pl_slot *slot) noexcept nogil:
    cdef c.pl_account *own = (<Map>self).account
    cdef c.pl_account *caller = c.pl_switch_account(own) if own else NULL
    slot.chunks = (<Map>self).transform.apply(slot.chunks, slot.target)
    slot.target = NULL
    if own:
        c.pl_switch_account(caller)


cdef int _hire(void *self) noexcept nogil:
    return not c.pl_run_is_cancelled((<Map>self).shared) and (<Map>self)._start_worker()


@cython.final
@cython.no_gc_clear
cdef class Map(Prefetch):
    """Whether the transform is native may be known only at the first row, so both are set up.

    `native_puller` and `native` are for a program. Python gets threads as `python` allows, or with
    None runs on the caller's; there, `lockstep` keeps it in order with Python further up.
    """

    cdef readonly Transform transform
    cdef Placement placement
    cdef readonly c.pl_puller native_puller
    cdef TuningBounds python
    cdef bint has_workers
    cdef bint lockstep, on_caller, may_merge
    # Pulled and not yet transformed, from row `held_used` on.
    cdef c.pl_chunk *held
    cdef int64_t held_used
    cdef bint may_absorb  # it has just turned out to be Python, on the caller's thread
    cdef Iterator absorbed
    cdef object on_slow
    cdef int64_t started, busy, next_check

    def __init__(self, Run run, str label, Iterator input, Transform transform not None, *,
                 c.pl_puller native_puller, TuningBounds native not None, TuningBounds python,
                 bint lockstep, bint may_merge):
        Prefetch.__init__(self, run, label, input, c.PL_CALLER_PULLS, native)
        self.transform = transform
        self.transparent = not transform.filters
        self.native_puller = native_puller
        self.python = python
        self.lockstep, self.may_merge = lockstep, may_merge
        self.setup.work, self.setup.only_prefetches = _work, False
        self._settle()

    def __dealloc__(self):
        # Workers use the transform, so they must be gone before it is.
        c.pl_ring_free(self.ring)
        self.ring = NULL
        c.pl_chunk_free(self.held)

    def write_into_batches(self, int64_t batch_size):
        self.placement = Placement(batch_size)

    def watch(self, on_slow, double seconds):
        """While Python runs on the caller's thread, calls `on_slow(the share of time it took)`.

        It is first called after `seconds` of that, and then each time the total doubles.
        """
        self.on_slow, self.next_check = on_slow, max(1, <int64_t>(seconds * 1e9))

    cdef void _check_time(self) noexcept with gil:
        self.next_check = 2 * self.busy
        try:
            self.on_slow(self.busy / <double>(c.pl_now() - self.started))
        except BaseException as failure:
            self.run.abort(failure)

    # Two Python maps on one thread go row by row. As one, they take the GIL once for a chunk.
    cdef void _absorb_input(self) noexcept with gil:
        self.may_absorb = False
        if type(self.input) is not Map or self.account:  # a profile shows each by itself
            return
        cdef Map before = <Map>self.input
        if (not before.on_caller or before.held or before.stash or before.transform.filters
                or before.transform.compiler is not None or self.transform.filters):
            return
        try:
            self.transform = Transform(self.run, before.transform.steps + self.transform.steps)
        except BaseException as failure:
            self.run.abort(failure)
            return
        self.transform.rekey(&self.at)
        with cython.critical_section(self):  # a profile may be starting on another thread
            self.lines = before.lines + self.lines
            self.absorbed, self.input, self.lockstep = before, before.input, before.lockstep

    cdef void _settle(self) noexcept nogil:
        cdef bint native = self.transform.program is not None
        self.on_caller = self.transform.compiler is not None or (not native and self.python is None)
        if native:
            self.setup.puller = self.native_puller
            self.setup.calls_python = self.transform.program.calls_python
        elif not self.on_caller:
            self.setup.puller, self.setup.hire = c.PL_FEEDER_PULLS, _hire
            self.setup.calls_python = self.transform.steps_run_elsewhere
            self.set_freedom(self.python)

    cdef bint _start_worker(self) noexcept with gil:
        try:
            self.run.start_thread(self._serve, "worker")
        except BaseException as failure:
            # A tuned stage makes do with the threads that it has.
            if not self.has_workers or self.setup.bounds.narrowest == self.setup.bounds.widest:
                self.run.abort(failure)
            return False
        self.has_workers = True
        return True

    def _serve(self):
        with nogil:
            c.pl_ring_serve(self.ring, False)

    cdef void drained(self) noexcept nogil:
        c.pl_chunk_free(self.held)
        self.held = NULL
        self.transform.rekey(&self.at)
        if self.placement is not None:
            self.placement.forget_unfinished()

    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        if self.transform.compiler is not None:
            self.capture()
            self.held, self.held_used = self.input.next(1), 0
            if not self.held or self.held.error or c.pl_run_is_cancelled(self.shared):
                return self._release_held()
            self.transform.compile_for(self.held)
            self._settle()
            # The mark from before the held row stands until its slot is taken.
            self.flowing = not self.on_caller
            self.may_absorb = self.on_caller and self.may_merge
        return self._produce_inline(rows) if self.on_caller else Prefetch.produce(self, rows)

    cdef c.pl_chunk *_release_held(self) noexcept nogil:
        cdef c.pl_chunk *held = self.held
        self.held = NULL
        return held

    cdef c.pl_chunk *_produce_inline(self, int64_t rows) noexcept nogil:
        cdef c.pl_builder output
        cdef int64_t now
        rows = 1 if self.lockstep else min(rows, MOST_PYTHON_ROWS)
        c.pl_builder_start(&output, rows)
        while not output.head and not c.pl_run_stopped(self.shared):
            if not self.held:
                self.held, self.held_used = self.input.next(rows), 0
            if not self.held or self.held.error:
                return self._release_held()
            now = c.pl_now()
            self.started = self.started or now
            self.held_used = self.transform.evaluate(
                &output, self.held, self.held_used, min(self.held.rows, self.held_used + rows)
            )
            self.busy += c.pl_now() - now
            if self.held_used == self.held.rows:
                c.pl_chunk_free(self._release_held())
            if c.pl_run_is_cancelled(self.shared):
                break
            if self.may_absorb:
                self._absorb_input()
            if self.busy >= self.next_check > 0:
                self._check_time()
        return self.finished(&output)

    cdef void pull(self, c.pl_slot *slot, int64_t rows) noexcept nogil:
        cdef bint placing = self.placement is not None and self.transform.program is not None
        if self.held:
            slot.chunks = self._release_held()
            slot.rows = slot.chunks.rows
            slot.mark = self.input.save()
        else:
            Prefetch.pull(self, slot, self.placement.trim(rows) if placing else rows)
        if not slot.chunks or self.setup.hire:
            return
        slot.worked = not self.transform.is_native_for(slot.chunks)
        if placing:
            slot.target = self.placement.claim(self.transform.program, slot.chunks.rows)
        if slot.worked:
            # It was proved pure only for rows like those traced, so others stay off the pool.
            _work(<void *>self, slot)

    cdef void taken(self, const c.pl_slot *slot) noexcept nogil:
        if self.placement is not None and self.transform.program is not None:
            self.placement.count(slot.chunks, slot.rows)

    cdef void warm(self) noexcept nogil:
        if self.on_caller:
            self.input.warm()
        else:
            Prefetch.warm(self)

    cdef int64_t jump(self, int64_t rows, bint quiet) noexcept nogil:
        if self.transform.filters or self.held or not (quiet or self.transform.program is not None):
            return -1
        return Prefetch.jump(self, rows, quiet)

    cdef void capture(self) noexcept nogil:
        if self.flowing or not self.held:
            Prefetch.capture(self)
