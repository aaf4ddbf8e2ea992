"""The tuner's inputs, as the planner gives them. csrc/scheduler/tuner.c is the policy."""

cimport cython

from . cimport c


@cython.final
cdef class TuningHistory:
    """What one stage's tuner found, kept from pass to pass."""

    def __init__(self, bint pull_waits=False):
        self.native.pull_waits = pull_waits

    @property
    def width(self):
        return self.native.width

    @property
    def depth(self):
        return self.native.depth


@cython.final
@cython.no_gc_clear
cdef class TuningBounds:
    """`width` is its least, its first and its greatest value. `depth` starts at its least."""

    def __init__(self, TuningHistory lesson not None, *, width=(1, 1, 1), depth=(1, 1),
                 int slots_per_worker=0, int cores=1, bint is_python=False):
        self.lesson = lesson
        self.bounds.narrowest, self.width, self.bounds.widest = width
        self.bounds.shallowest, self.bounds.deepest = depth
        self.bounds.slots_per_worker = slots_per_worker
        self.bounds.cores, self.bounds.is_python = cores, is_python


@cython.final
@cython.no_gc_clear
cdef class ConcurrencyLimiter:
    def __cinit__(self, TuningBounds freedom not None):
        self.freedom = freedom
        c.pl_gate_init(&self.native, freedom.bounds, &freedom.lesson.native)

    def __dealloc__(self):
        c.pl_gate_destroy(&self.native)


@cython.final
cdef class Tuner:
    """The policy alone, to be given made-up windows."""

    cdef c.pl_tuner native

    def __init__(self, TuningBounds freedom not None):
        self.native = c.pl_tuner_start(freedom.bounds, freedom.width, 0)

    def tune(self, **window):
        cdef c.pl_window counters = window
        c.pl_tune(&self.native, &counters)

    @property
    def width(self):
        return self.native.width

    @property
    def depth(self):
        return c.pl_tuner_capacity(&self.native)
