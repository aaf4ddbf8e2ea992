"""Sliding windows within each group of rows that share a key."""

cimport cython
from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport calloc, free, realloc

from ..core cimport c
from ..core.iterator cimport MOST_ROWS, Iterator
from ..core.layout_plans cimport LayoutPlans
from ..core.run cimport Run
from ..core.stacker cimport Stacker
from .window cimport Window

cdef extern from "formats/farmhash.h" nogil:
    uint64_t pl_fingerprint(const char *text, size_t size)


cdef struct Group:
    uint64_t key
    c.pl_builder held
    int64_t rows_to_drop


cdef inline uint64_t _key_at(const c.pl_chunk *chunk, int64_t row) noexcept nogil:
    if chunk.columns[0].type.kind != c.PL_BYTES:
        return c.pl_cell_int(chunk.columns, row)
    cdef const c.pl_item *text = <const c.pl_item *>c.pl_cell_data(chunk.columns, row)
    return pl_fingerprint(text.data, text.size)


@cython.final
@cython.no_gc_clear
cdef class KeyedWindow(Window):
    """Takes rows of (int64 or string, element). It is restored by reading its input again."""

    cdef LayoutPlans strip
    cdef Group *groups   # in the order of their first rows
    cdef int64_t *table  # open addressing over twice `capacity` places: a group's number, plus 1
    cdef int64_t count, capacity, flushed

    def __init__(self, Run run, str label, Iterator input, Stacker stacker, int64_t size,
                 int64_t shift, int64_t stride, bint drop_remainder, bint one_at_a_time,
                 LayoutPlans strip not None):
        Window.__init__(
            self, run, label, input, stacker, size, shift, stride, drop_remainder, one_at_a_time
        )
        self.strip = strip

    def __dealloc__(self):
        _forget_groups(self)

    cdef void rewind(self) noexcept nogil:
        _forget_groups(self)
        Window.rewind(self)

    cdef int64_t *_place_of(self, uint64_t key) noexcept nogil:
        cdef uint64_t mask = 2 * self.capacity - 1, at = c.pl_mix64(key) & mask
        while self.table[at] and self.groups[self.table[at] - 1].key != key:
            at = (at + 1) & mask
        return self.table + at

    cdef bint _grow(self) noexcept nogil:
        cdef int64_t i, capacity = max(16, 2 * self.capacity)
        cdef void *groups = realloc(self.groups, capacity * sizeof(Group))
        cdef void *table = calloc(2 * capacity, sizeof(int64_t)) if groups else NULL
        self.groups = <Group *>groups if groups else self.groups
        if not table:
            return False
        free(self.table)
        self.table, self.capacity = <int64_t *>table, capacity
        for i in range(self.count):
            self._place_of(self.groups[i].key)[0] = i + 1
        return True

    # NULL when memory runs out.
    cdef Group *_group_of(self, uint64_t key) noexcept nogil:
        if self.count == self.capacity and not self._grow():
            return NULL
        cdef int64_t *place = self._place_of(key)
        if not place[0]:
            self.groups[self.count].key, self.groups[self.count].rows_to_drop = key, 0
            c.pl_builder_start(&self.groups[self.count].held, 0)
            place[0] = self.count = self.count + 1
        return self.groups + place[0] - 1

    cdef void _swap(self, Group *group) noexcept nogil:
        self.held, group.held = group.held, self.held
        self.rows_to_drop, group.rows_to_drop = group.rows_to_drop, self.rows_to_drop

    cdef void _add(self, c.pl_builder *output, const c.pl_chunk *chunk,
                   const c.pl_chunk *elements) noexcept nogil:
        cdef int64_t first = 0, end
        cdef Group *group
        while first < chunk.rows and not output.failed:
            group, end = self._group_of(_key_at(chunk, first)), first + 1
            if not group:
                output.failed = True
                return
            while end < chunk.rows and _key_at(chunk, end) == group.key:
                end += 1
            self._swap(group)
            # A copy, since a group may keep its last rows for long.
            self.held.expected = min(self.span - self.held.rows, 64)
            c.pl_builder_add(&self.held, elements, first, end - first)
            output.failed |= self.held.failed
            if not output.failed:
                self.drop(self.rows_to_drop)
            while self.held.rows >= self.span and not (
                output.failed or c.pl_run_stopped(self.shared)
            ):
                self.slide(output, (self.held.rows - self.span) // self.shift + 1)
            self._swap(group)
            first = end

    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        cdef c.pl_builder output
        cdef c.pl_chunk *chunk
        cdef c.pl_chunk *elements
        c.pl_builder_start(&output, 0)
        while not (output.head or output.failed or c.pl_run_stopped(self.shared)):
            chunk = self.input.next(1 if self.one_at_a_time else MOST_ROWS)
            if chunk and chunk.error:
                return chunk
            if chunk:
                elements = self.strip.without_keys(c.pl_chunk_slice(chunk, 0, chunk.rows), 1)
                if self.checked(elements):
                    self._add(&output, chunk, elements)
                c.pl_chunk_free(elements)
                c.pl_chunk_free(chunk)
            elif self.drop_remainder or self.flushed == self.count:
                break
            elif self.groups[self.flushed].held.rows:
                self._swap(self.groups + self.flushed)
                self.gather(&output)
                self._swap(self.groups + self.flushed)
            else:
                self.flushed += 1
        return self.finished(&output)

    cdef void capture(self) noexcept nogil:
        pass

    cdef void load(self, c.pl_state state) noexcept nogil:
        self.reject_state()


cdef void _forget_groups(KeyedWindow self) noexcept nogil:
    cdef int64_t i
    for i in range(self.count):
        c.pl_chunk_free(self.groups[i].held.head)
    free(self.groups)
    free(self.table)
    self.groups, self.table = NULL, NULL
    self.count = self.capacity = self.flushed = 0
