"""The base class of iterators that have several inputs."""

cimport cython
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.stdint cimport int64_t

from ..core cimport c
from ..core.iterator cimport Iterator
from ..core.run cimport Run


@cython.no_gc_clear
cdef class MultiInput(Iterator):
    def __init__(self, Run run, str label, inputs):
        Iterator.__init__(self, run, label)
        self.inputs = tuple(inputs)
        self.branches = <Branch *>PyMem_Calloc(len(self.inputs), sizeof(Branch))
        if not self.branches:
            raise MemoryError
        for iterator in self.inputs:
            self.branches[self.count] = Branch(<void *><Iterator?>iterator, NULL, 1, False)
            self.count += 1

    def __dealloc__(self):
        PyMem_Free(self.branches)

    @property
    def sources(self):
        return self.inputs

    cdef c.pl_chunk *pull(self, int i, int64_t rows) noexcept nogil:
        return (<Iterator>self.branches[i].iterator).next(rows)

    cdef void rewind(self) noexcept nogil:
        cdef int i
        self.progress = 0
        for i in range(self.count):
            self.branches[i].exhausted = self.branches[i].weight <= 0
            (<Iterator>self.branches[i].iterator).reset(self.epoch)

    cdef void capture(self) noexcept nogil:
        cdef int64_t numbers = 1 + self.count + self.own_numbers
        cdef c.pl_snapshot *snapshot = self.new_snapshot(numbers, self.count, 0)
        cdef int i
        for i in range(self.count if snapshot else 0):
            snapshot.numbers[0] = self.progress
            snapshot.numbers[1 + i] = self.branches[i].exhausted
            snapshot.inputs[i] = (<Iterator>self.branches[i].iterator).save()

    cdef void load(self, c.pl_state state) noexcept nogil:
        cdef int i
        cdef int64_t numbers = 1 + self.count + self.own_numbers
        cdef bint fits = self.check_snapshot(state.snapshot, numbers, self.count)
        for i in range(self.count if fits else 0):
            self.progress = state.snapshot.numbers[0]
            self.branches[i].exhausted = state.snapshot.numbers[1 + i]
            if not self.branches[i].exhausted:
                (<Iterator>self.branches[i].iterator).restore(state.snapshot.inputs[i])

    cdef void close(self) noexcept nogil:
        cdef int i
        for i in range(self.count):
            (<Iterator>self.branches[i].iterator).close()
