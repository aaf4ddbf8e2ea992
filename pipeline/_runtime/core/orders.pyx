"""The ways in which positions map to indices: selections and permutations."""

import numpy as np

cimport cython
from libc.stdint cimport int64_t, uint64_t

from . cimport c
from .draws cimport Epoch, Seed


cdef class Order:
    cdef void rewind(self, const Epoch *epoch) noexcept nogil:
        pass

    cdef void apply(self, int64_t *indices, int64_t count) noexcept nogil:
        pass


@cython.final
cdef class Listed(Order):
    cdef void apply(self, int64_t *indices, int64_t count) noexcept nogil:
        cdef int64_t i
        for i in range(count):
            indices[i] = self.indices[indices[i]]


@cython.final
cdef class Stride(Order):
    cdef int64_t first, stride

    def __init__(self, int64_t first, int64_t stride):
        self.first, self.stride, self.is_consecutive = first, stride, stride == 1

    cdef void apply(self, int64_t *indices, int64_t count) noexcept nogil:
        cdef int64_t i, first = self.first, stride = self.stride
        for i in range(count):
            indices[i] = first + stride * indices[i]


@cython.final
cdef class Runs(Order):
    """`count` runs of `length` indices, `stride` apart from `first`; then a run from `last`."""

    cdef int64_t first, stride, length, count, last

    def __init__(self, int64_t first, int64_t stride, int64_t length, int64_t count, int64_t last):
        self.first, self.stride, self.length = first, stride, length
        self.count, self.last = count, last

    cdef void apply(self, int64_t *indices, int64_t count) noexcept nogil:
        cdef int64_t i, run
        for i in range(count):
            run = min(indices[i] // self.length, self.count)
            indices[i] -= run * self.length
            indices[i] += self.last if run == self.count else self.first + run * self.stride


@cython.final
cdef class Permutation(Order):
    cdef Seed seed
    cdef uint64_t length, key

    def __init__(self, uint64_t length, Seed seed not None):
        self.length, self.seed = length, seed

    cdef void rewind(self, const Epoch *epoch) noexcept nogil:
        self.key = self.seed.key(epoch)

    cdef void apply(self, int64_t *indices, int64_t count) noexcept nogil:
        cdef int64_t i
        for i in range(count):
            indices[i] = c.pl_permute(self.key, self.length, indices[i])


@cython.final
cdef class BlockPermutation(Order):
    """Permutes blocks, cuts them into `windows` of about equal size, and permutes each one's rows.

    Block `i` has the indices from `bounds[i]` to `bounds[i + 1]`, and takes `sizes[i]` bytes.
    """

    cdef Seed seed
    cdef uint64_t key
    cdef const int64_t[::1] bounds, sizes
    cdef double window_bytes
    # For this epoch, each block's first index and first position, and each window's first block
    # and first position. The last three have a further entry, for the end.
    cdef int64_t[::1] firsts, positions, window_blocks, window_positions
    cdef int64_t window_count

    def __init__(self, bounds, sizes, int64_t windows, Seed seed not None):
        self.bounds, self.sizes, self.seed = bounds, sizes, seed
        self.window_bytes = float(sizes.sum()) / windows
        scratch = np.zeros((4, len(bounds)), np.int64)
        self.firsts, self.positions, self.window_blocks, self.window_positions = scratch

    cdef void rewind(self, const Epoch *epoch) noexcept nogil:
        cdef int64_t i, block, size = 0, count = self.sizes.shape[0]
        self.key, self.window_count = self.seed.key(epoch), 0
        for i in range(count):
            block = c.pl_permute(self.key, count, i)
            self.firsts[i] = self.bounds[block]
            self.positions[i + 1] = self.positions[i] + self.bounds[block + 1] - self.bounds[block]
            size += self.sizes[block]
            if size >= (self.window_count + 1) * self.window_bytes or i == count - 1:
                self.window_count += 1
                self.window_blocks[self.window_count] = i + 1
                self.window_positions[self.window_count] = self.positions[i + 1]

    cdef void apply(self, int64_t *indices, int64_t count) noexcept nogil:
        cdef int64_t i, window, start, rows, position, block, blocks
        for i in range(count):
            window = last_at_most(&self.window_positions[0], self.window_count, indices[i])
            start, block = self.window_positions[window], self.window_blocks[window]
            rows = self.window_positions[window + 1] - start
            position = start + c.pl_permute(c.pl_derive(self.key, window), rows, indices[i] - start)
            blocks = self.window_blocks[window + 1] - block
            block += last_at_most(&self.positions[block], blocks, position)
            indices[i] = self.firsts[block] + position - self.positions[block]
