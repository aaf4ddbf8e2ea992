"""Lets native iterators work on layouts that are known only when their rows arrive."""

cimport cython
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.stdint cimport int64_t
from libc.string cimport memcmp

from . cimport c
from .run cimport Run
from .structure cimport Layout
from .writer cimport borrow_buffer, chunk_of_constants


@cython.final
cdef class LayoutPlan:
    def __init__(self, Layout layout=None, Layout second=None, constants=(), numbers=(),
                 refusal=None):
        self.layout, self.second = layout, second
        self.constants = chunk_of_constants(constants)
        self.numbers = <int64_t *>PyMem_Calloc(len(numbers) + 1, sizeof(int64_t))
        if not self.numbers:
            raise MemoryError
        for i, number in enumerate(numbers):
            self.numbers[<int>i] = number
        if refusal is not None:
            self.refusal = borrow_buffer(refusal, NULL, 0)

    def __dealloc__(self):
        c.pl_chunk_free(self.constants)
        c.pl_release(self.refusal)
        PyMem_Free(self.numbers)


@cython.final
@cython.no_gc_clear
cdef class LayoutPlans:
    """`derive(*layouts)` returns a LayoutPlan. `expected` are the layouts, if they are known."""

    def __init__(self, Run run not None, derive, expected, int count=1):
        self.run, self.derive, self.count = run, derive, count
        self.known = {}
        self.last = <const void **>PyMem_Calloc(2 * count, sizeof(void *))
        if not self.last:
            raise MemoryError
        if expected is not None:
            for i, layout in enumerate(expected):
                self.last[count + <int>i] = <void *><Layout?>layout
            self._derive(self.last + count)

    def __dealloc__(self):
        PyMem_Free(self.last)

    cdef bint look_up(self, const void **layouts) noexcept nogil:
        if not memcmp(layouts, self.last, self.count * sizeof(void *)):
            return True
        return not c.pl_run_is_cancelled(&self.run.shared) and self._derive(layouts)

    cdef bint _derive(self, const void **layouts) noexcept with gil:
        cdef int i
        try:
            key = tuple([<Layout>layouts[i] for i in range(self.count)])
            if key not in self.known:
                self.known[key] = self.derive(*key)
            self.plan = self.known[key]
            self.run.layouts.update((self.plan.layout, self.plan.second))
        except BaseException as failure:
            self.run.abort(failure)
            return False
        for i in range(self.count):
            self.last[i] = layouts[i]
        return True

    cdef c.pl_chunk *refuse(self, c.pl_tag tag) noexcept nogil:
        return c.pl_chunk_of_error(c.pl_retain(self.plan.refusal), tag)

    cdef c.pl_chunk *without_keys(self, c.pl_chunk *pieces, int keys) noexcept nogil:
        cdef c.pl_builder elements
        cdef c.pl_chunk *piece = pieces
        c.pl_builder_start(&elements, 0)
        while piece and self.look_up(&piece.layout):
            c.pl_builder_append(&elements, c.pl_chunk_part(
                piece, <void *>self.plan.layout, keys, piece.width - keys, 0, piece.rows
            ))
            piece = piece.next
        elements.failed |= piece != NULL
        c.pl_chunk_free(pieces)
        return c.pl_builder_finish(&elements)
