from libc.stdint cimport int64_t

from ..core.c cimport pl_mark, pl_ring, pl_ring_setup, pl_slot
from ..core.iterator cimport Iterator
from ..core.tuning cimport TuningBounds, ConcurrencyLimiter


# Reads its input ahead through a ring. Until the ring is opened, calls go straight to the input.
cdef class Prefetch(Iterator):
    cdef pl_ring_setup setup
    cdef pl_ring *ring
    # The feeder and whoever starts it settle these two in a critical section.
    cdef bint has_threads
    cdef bint needs_no_feeder  # its start was cut short, and the input is the consumer's to close

    cdef bint flowing        # the ring has been asked for rows since the pass began
    cdef pl_mark input_mark  # after the last slot taken, while flowing
    cdef TuningBounds freedom     # keeps the lesson alive
    cdef ConcurrencyLimiter gate

    # What the errand that is under way is to do.
    cdef pl_mark errand_mark
    cdef int64_t errand_rows
    cdef bint errand_quiet

    # Before the ring is opened.
    cdef void set_freedom(self, TuningBounds freedom) noexcept nogil
    cdef bint open_ring(self) noexcept nogil
    # On the thread whose turn it is.
    cdef void pull(self, pl_slot *slot, int64_t rows) noexcept nogil
    # On the consumer's thread.
    cdef void taken(self, const pl_slot *slot) noexcept nogil
    # With nothing under way, before the input is reset.
    cdef void drained(self) noexcept nogil

    cdef void _start_feeder(self) noexcept with gil
    cdef bint _on_puller(self, void (*errand)(void *) noexcept nogil) noexcept nogil
