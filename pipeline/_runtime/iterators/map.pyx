"""Map and filter. Programs run on the pool; Python runs on its own threads or the caller's."""

cimport cython
from libc.stdint cimport int64_t

from ..core cimport c
from ..core.iterator cimport Iterator
from ..core.placement cimport Placement
from ..core.run cimport Run
from ..core.transform cimport Transform
from ..core.tuning cimport TuningBounds
from .prefetch cimport Prefetch

# A call of synchronous Python holds the GIL for this many rows at most.
cdef int64_t MOST_PYTHON_ROWS = 4096


cdef void _work(void *self, c.pl_slot *slot) noexcept nogil:
    cdef c.pl_counters *own = (<Map>self).counters
    cdef c.pl_counters *caller = c.pl_switch_counters(own) if own else NULL
    slot.chunks = (<Map>self).transform.apply(slot.chunks, slot.target)
    slot.target = NULL
    if own:
        c.pl_switch_counters(caller)


cdef int _spawn_worker(void *self) noexcept nogil:
    return not c.pl_run_is_cancelled((<Map>self).shared) and (<Map>self)._start_worker()


@cython.final
@cython.no_gc_clear
cdef class Map(Prefetch):
    """Is set up for both a program and Python, since compiling may wait for the first row.

    `native_puller` and `native` apply to a program. `python` bounds the threads for Python, and
    None means the caller's thread. There, `lockstep` keeps calls in order with upstream Python.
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
    cdef bint may_fuse_input  # it has just become Python on the caller's thread
    cdef Iterator fused_input
    cdef object on_slow
    cdef int64_t started, busy, next_check

    def __init__(self, Run run, str label, Iterator input, Transform transform not None, *,
                 c.pl_puller native_puller, TuningBounds native not None, TuningBounds python,
                 bint lockstep, bint may_merge):
        Prefetch.__init__(self, run, label, input, c.PL_CALLER_PULLS, native)
        self.transform = transform
        self.shares_input_state = not transform.filters
        self.native_puller = native_puller
        self.python = python
        self.lockstep, self.may_merge = lockstep, may_merge
        self.setup.work, self.setup.only_prefetches = _work, False
        self._configure()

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

    # Two Python maps on one thread alternate row by row. Fused, they take the GIL once a chunk.
    cdef void _fuse_input(self) noexcept with gil:
        self.may_fuse_input = False
        if type(self.input) is not Map or self.counters:  # a profile shows each by itself
            return
        cdef Map before = <Map>self.input
        if (not before.on_caller or before.held or before.buffered
                or not (before.transform.is_plain_python() and self.transform.is_plain_python())):
            return
        try:
            self.transform = Transform(self.run, before.transform.steps + self.transform.steps)
        except BaseException as failure:
            self.run.abort(failure)
            return
        self.transform.rekey(&self.epoch)
        with cython.critical_section(self):  # a profile may be starting on another thread
            self.infos = before.infos + self.infos
            self.fused_input, self.input, self.lockstep = before, before.input, before.lockstep

    cdef void _configure(self) noexcept nogil:
        cdef bint native = self.transform.program is not None
        self.on_caller = self.transform.compiler is not None or (not native and self.python is None)
        if native:
            self.setup.puller = self.native_puller
            self.setup.calls_python = self.transform.program.calls_python
        elif not self.on_caller:
            self.setup.puller, self.setup.spawn_worker = c.PL_FEEDER_PULLS, _spawn_worker
            self.setup.calls_python = self.transform.is_remote
            self.set_bounds(self.python)

    cdef bint _start_worker(self) noexcept with gil:
        try:
            self.run.start_thread(self._thread_main, "worker")
        except BaseException as failure:
            # An autotuned stage continues with the threads that it has.
            if (not self.has_workers
                    or self.setup.bounds.min_parallelism == self.setup.bounds.max_parallelism):
                self.run.abort(failure)
            return False
        self.has_workers = True
        return True

    def _thread_main(self):
        with nogil:
            c.pl_ring_thread_main(self.ring, False)

    cdef void drained(self) noexcept nogil:
        c.pl_chunk_free(self.held)
        self.held = NULL
        self.transform.rekey(&self.epoch)
        if self.placement is not None:
            self.placement.forget_unfinished()

    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        if self.transform.compiler is not None:
            self.capture()
            self.held, self.held_used = self.input.next(1), 0
            if not self.held or self.held.error or c.pl_run_is_cancelled(self.shared):
                return self._release_held()
            self.transform.compile_for(self.held)
            self._configure()
            # The state from before the held row stays valid until its slot is taken.
            self.is_running = not self.on_caller
            self.may_fuse_input = self.on_caller and self.may_merge
        if self.on_caller and self.transform.is_partial:
            return self._release_held() if self.held else self.input.next(rows)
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
            if self.may_fuse_input:
                self._fuse_input()
            if self.busy >= self.next_check > 0:
                self._check_time()
        return self.finished(&output)

    cdef void pull(self, c.pl_slot *slot, int64_t rows) noexcept nogil:
        cdef bint placing = self.placement is not None and self.transform.program is not None
        if (self.transform.program is not None and self.setup.puller != c.PL_CALLER_PULLS
                and not self.shared.fixed_rows):
            rows = max(rows, c.pl_program_fewest_rows(&self.transform.program.native))
        if self.held:
            slot.chunks = self._release_held()
        elif not c.pl_run_stopped(self.shared):
            rows = self.placement.trim(rows) if placing else rows
            slot.chunks = self.transform.read(self.input, rows)
        if not slot.chunks:
            return
        slot.rows, slot.state = slot.chunks.rows, self.input.save()
        if self.setup.spawn_worker:
            return
        slot.worked = not self.transform.is_native_for(slot.chunks)
        if placing:
            slot.target = self.placement.claim(self.transform.program, slot.chunks.rows)
        if self.transform.is_stale():  # earlier slots still need the program
            slot.chunks = self.transform.apply_python(slot.chunks, slot.target)
            slot.target, slot.worked = NULL, True
        elif slot.worked:
            # The function is proved pure only for rows like those traced; others stay off the pool.
            _work(<void *>self, slot)

    cdef void taken(self, const c.pl_slot *slot) noexcept nogil:
        if self.placement is not None and self.transform.program is not None:
            self.placement.count(slot.chunks, slot.rows)

    cdef void start_prefetch(self) noexcept nogil:
        if self.on_caller:
            self.input.start_prefetch()
        else:
            Prefetch.start_prefetch(self)

    cdef int64_t fast_skip(self, int64_t rows, bint is_replay) noexcept nogil:
        cdef bint is_python = self.transform.program is None
        if self.transform.filters or self.held or (is_python and not is_replay):
            return -1
        if self.transform.input_watch is None or not self.transform.input_watch.begin():
            return Prefetch.fast_skip(self, rows, is_replay)
        rows = Prefetch.fast_skip(self, rows, is_replay)
        self.transform.input_watch.end(0)
        return rows

    cdef void capture(self) noexcept nogil:
        if self.is_running or not self.held:
            Prefetch.capture(self)
