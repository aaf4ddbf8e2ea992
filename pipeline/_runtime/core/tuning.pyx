"""The tuner's inputs, as the planner gives them. csrc/scheduler/tuner.c is the policy."""

cimport cython

from . cimport c


@cython.final
cdef class TuningHistory:
    """The values that one stage's tuner found, kept from epoch to epoch."""

    def __init__(self, bint pull_waits=False):
        self.native.pull_waits = pull_waits

    @property
    def parallelism(self):
        return self.native.parallelism

    @property
    def depth(self):
        return self.native.depth


@cython.final
@cython.no_gc_clear
cdef class TuningBounds:
    """`parallelism` is the (minimum, initial, maximum) calls at once. `depth` has no initial."""

    def __init__(self, TuningHistory history not None, *, parallelism=(1, 1, 1), depth=(1, 1),
                 int slots_per_worker=0, int cores=1, bint is_python=False):
        self.history = history
        self.native.min_parallelism, self.parallelism, self.native.max_parallelism = parallelism
        self.native.min_depth, self.native.max_depth = depth
        self.native.slots_per_worker = slots_per_worker
        self.native.cores, self.native.is_python = cores, is_python


@cython.final
@cython.no_gc_clear
cdef class ConcurrencyLimiter:
    def __cinit__(self, TuningBounds bounds not None):
        self.bounds = bounds
        c.pl_limiter_init(&self.native, bounds.native, &bounds.history.native)

    def __dealloc__(self):
        c.pl_limiter_destroy(&self.native)


@cython.final
cdef class Tuner:
    """The tuning policy by itself, for tests that give it synthetic windows."""

    cdef c.pl_tuner native

    def __init__(self, TuningBounds bounds not None):
        self.native = c.pl_tuner_start(bounds.native, bounds.parallelism, 0)

    def tune(self, **window):
        cdef c.pl_window counters = window
        c.pl_tune(&self.native, &counters)

    @property
    def parallelism(self):
        return self.native.parallelism

    @property
    def depth(self):
        return c.pl_tuner_capacity(&self.native)
