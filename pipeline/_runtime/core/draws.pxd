cimport cython
from libc.stdint cimport uint64_t


# Identifies one epoch of a subtree of iterators.
cdef struct Epoch:
    uint64_t number        # counts from 0 through every enclosing `repeat`
    uint64_t salt          # in an `interleave`'s inner dataset: derived from the row that opened it
    const void *arguments  # likewise: a pl_chunk with that row's traced arguments


# One stage's randomness in one run.
@cython.final
cdef class Seed:
    cdef readonly uint64_t value
    cdef readonly uint64_t second       # tf.data seeds its shuffles with a pair
    cdef readonly uint64_t first_epoch  # the epoch for Epoch.number 0
    cdef readonly bint each_epoch       # False: every epoch is the same
    cdef readonly bint salted           # False: every opening of an inner dataset is the same

    cdef uint64_t key(self, const Epoch *epoch) noexcept nogil
    # The same for every stage in an epoch: for draws that have a seed of their own.
    cdef uint64_t epoch_key(self, const Epoch *epoch) noexcept nogil


# The keys and draw count of the row that this thread is running Python for.
cdef struct DrawContext:
    bint active
    uint64_t key
    uint64_t id
    uint64_t epoch_key
    uint64_t count
    bint has_drawn


cdef DrawContext *current_draw_context() noexcept nogil
