"""Computes batches whose indices the consumer chooses as it goes."""

cimport cython
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.stdint cimport int64_t, uint8_t, uint64_t, uintptr_t
from libc.string cimport memcpy

from ..core cimport c
from ..core.run cimport Run
from ..core.stacker cimport Stacker
from ..core.transform cimport Transform
from ..core.tuning cimport TuningBounds
from ..core.writer cimport borrow_buffer
from .indices cimport new_index_chunk
from .prefetch cimport Prefetch

PINNED_BATCHES, PINNED_BYTES = c.PL_PINNED_BATCHES, c.PL_PINNED_BYTES


cdef void _work(void *self, c.pl_slot *slot) noexcept nogil:
    slot.chunks = (<Requests>self).transform.apply(slot.chunks, slot.target)
    slot.target = NULL


cdef int _reallocate(c.pl_view *view, object allocate) except -1:
    cdef size_t size = view.owner.size
    array = allocate(size + c.PL_BUFFER_SLACK)
    if array is None:
        return 0
    cdef uint8_t[::1] memory = array
    if <size_t>len(memory) < size + c.PL_BUFFER_SLACK or <uintptr_t>&memory[0] % c.PL_ALIGNMENT:
        raise ValueError("the allocator's memory is too small, or is not aligned")
    cdef c.pl_buffer *buffer = borrow_buffer(array, &memory[0], size)
    buffer.is_writable = True
    c.pl_release(view.owner)
    view.owner, view.data = buffer, buffer.data
    return 0


@cython.final
@cython.no_gc_clear
cdef class Requests(Prefetch):
    """Gives one batch for each `request`, in order. Its transform must give a row for each index.

    At most `capacity` requests may be open. The consumer takes only what it has requested.
    """

    cdef Transform transform
    cdef Stacker stacker
    # A circular queue of index chunks. The ring's lock orders a request before its pulls, and
    # those before its take. A chunk's `next` is its target, if that was made with the request.
    cdef c.pl_chunk **queue
    cdef int64_t capacity, requested, pulled, answered
    # The rows that have been pulled of request number `pulled`, and the batch that they go into.
    cdef int64_t pulled_rows
    cdef c.pl_chunk *target

    def __init__(self, Run run, str label, Transform transform not None, Stacker stacker not None,
                 TuningBounds bounds not None, int64_t capacity):
        Prefetch.__init__(self, run, label, None, c.PL_ANYONE_PULLS, bounds)
        self.counts_only = True
        self.transform, self.stacker = transform, stacker
        self.setup.work, self.setup.only_prefetches, self.setup.is_on_request = _work, False, True
        self.setup.calls_python = transform.program.calls_python
        self.queue = <c.pl_chunk **>PyMem_Calloc(capacity, sizeof(c.pl_chunk *))
        if not self.queue:
            raise MemoryError
        self.capacity = capacity

    def __dealloc__(self):
        # Workers use the queue and the transform, so they must be gone before those are.
        c.pl_ring_free(self.ring)
        self.ring = NULL
        for i in range(self.capacity):
            c.pl_chunk_free(self.queue[i])
        PyMem_Free(self.queue)
        c.pl_chunk_free(self.target)

    def request(self, const int64_t[::1] indices not None, uint64_t first_id, allocate=None):
        """Starts work on a batch. Its rows have consecutive ids, which key their draws.

        `allocate(size)` may return an array of bytes for a column to be written into.
        """
        cdef int64_t rows = indices.shape[0]
        if not rows or self.requested - self.answered == self.capacity:
            raise ValueError("the batch is empty, or too many are open")
        if c.pl_run_is_inherited(self.shared) or not self.open_ring():
            return
        cdef c.pl_chunk *chunk = new_index_chunk(rows)
        if not chunk:
            raise MemoryError
        memcpy(chunk.columns[0].dense.data, &indices[0], rows * sizeof(int64_t))
        chunk.first = c.pl_tag(first_id, 0)
        if allocate is not None:
            chunk.next = c.pl_program_make_target(&self.transform.program.native, rows)
        try:
            for i in range(chunk.next.width if chunk.next else 0):
                if chunk.next.columns[i].dense.owner:
                    _reallocate(&chunk.next.columns[i].dense, allocate)
        except BaseException:
            c.pl_chunk_free(chunk)
            raise
        self.queue[self.requested % self.capacity] = chunk
        self.requested += 1
        c.pl_ring_request(self.ring, rows)

    cdef void pull(self, c.pl_slot *slot, int64_t rows) noexcept nogil:
        cdef c.pl_chunk *indices = self.queue[self.pulled % self.capacity]
        if indices.next:
            self.target, indices.next = indices.next, NULL
        elif not self.pulled_rows:
            self.target = c.pl_program_make_target(&self.transform.program.native, indices.rows)
        rows = min(rows, indices.rows - self.pulled_rows)
        slot.chunks = self.checked(c.pl_chunk_slice(indices, self.pulled_rows, rows))
        if not slot.chunks:
            return
        slot.rows = rows
        if self.target:
            slot.target = c.pl_chunk_slice(self.target, self.pulled_rows, rows)
        self.pulled_rows += rows
        if self.pulled_rows == indices.rows:
            c.pl_chunk_free(self.target)
            self.target, self.pulled_rows = NULL, 0
            self.pulled += 1

    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        cdef c.pl_chunk **indices = &self.queue[self.answered % self.capacity]
        if not indices[0]:
            return NULL
        cdef int64_t size = indices[0].rows, taken = 0
        cdef c.pl_builder pieces, output
        cdef c.pl_slot slot
        c.pl_builder_start(&pieces, 0)
        c.pl_builder_start(&output, 0)
        while taken < size and c.pl_ring_take(self.ring, size - taken, &slot):
            taken += slot.rows
            c.pl_builder_append(&pieces, slot.chunks)
        cdef c.pl_chunk *batch = self.finished(&pieces)
        cdef c.pl_chunk *piece = batch
        if taken < size or not batch or c.pl_run_is_cancelled(self.shared):
            c.pl_chunk_free(batch)
            return NULL
        c.pl_chunk_free(indices[0])
        indices[0] = NULL
        self.answered += 1
        while piece and not piece.error:
            piece = piece.next
        if piece:  # the first error stands for the whole batch
            c.pl_builder_append(&output, c.pl_chunk_slice(piece, 0, 1))
            c.pl_chunk_free(batch)
        else:
            self.stacker.stack(&output, batch, size, -1)
        return self.finished(&output)

    cdef bint is_ready(self) noexcept nogil:
        return False

    cdef void rewind(self) noexcept nogil:
        self.transform.rekey(&self.epoch)

    cdef void close(self) noexcept nogil:
        if self.ring:
            c.pl_ring_drain(self.ring)
            c.pl_ring_join(self.ring)
