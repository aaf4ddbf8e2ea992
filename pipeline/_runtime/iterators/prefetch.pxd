from libc.stdint cimport int64_t

from ..core.c cimport pl_ring, pl_ring_setup, pl_slot, pl_state
from ..core.iterator cimport Iterator
from ..core.tuning cimport ConcurrencyLimiter, TuningBounds


# Reads its input ahead through a ring. Until the ring is opened, calls go straight to the input.
cdef class Prefetch(Iterator):
    cdef pl_ring_setup setup
    cdef pl_ring *ring
    # The feeder and the thread that starts it set these two in a critical section.
    cdef bint has_threads
    cdef bint needs_no_feeder  # starting it was interrupted, so the consumer closes the input

    cdef bint is_running       # the ring has been asked for rows in this epoch
    cdef pl_state input_state  # after the last slot taken, while `is_running`
    cdef TuningBounds bounds   # keeps the tuning history alive
    cdef ConcurrencyLimiter limiter

    # The arguments of the task that is running on the pulling thread.
    cdef pl_state task_state
    cdef int64_t task_rows
    cdef bint task_is_replay

    # Call before the ring is opened.
    cdef void set_bounds(self, TuningBounds bounds) noexcept nogil
    cdef bint open_ring(self) noexcept nogil
    # Runs on the thread that is pulling.
    cdef void pull(self, pl_slot *slot, int64_t rows) noexcept nogil
    # Runs on the consumer's thread, for each slot that it takes.
    cdef void taken(self, const pl_slot *slot) noexcept nogil
    # Runs when no work is in progress, before the input is reset.
    cdef void drained(self) noexcept nogil

    cdef void _start_feeder(self) noexcept with gil
    cdef bint _on_puller(self, void (*task)(void *) noexcept nogil) noexcept nogil
