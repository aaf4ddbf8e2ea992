"""Maps each row, and carries a state from one row to the next."""

cimport cython
from libc.stdint cimport int64_t

from ..core cimport c
from ..core.iterator cimport Iterator
from ..core.layout_plans cimport LayoutPlans
from ..core.run cimport Run
from ..core.transform cimport Transform
from ..core.writer cimport Writer, new_writer

cdef int64_t MOST_STEPS = 1024


@cython.final
@cython.no_gc_clear
cdef class Scan(Iterator):
    """The transform takes (state, element) to (state, output).

    `join` gives the layout of such a pair. `part` gives those of its halves.
    """

    cdef Transform transform
    cdef LayoutPlans join, part
    cdef c.pl_chunk *initial
    cdef c.pl_chunk *carry
    cdef bint one_at_a_time

    def __init__(self, Run run, str label, Iterator input, Transform transform not None, initial,
                 LayoutPlans join not None, LayoutPlans part not None, bint one_at_a_time):
        Iterator.__init__(self, run, label, input)
        self.transform, self.join, self.part = transform, join, part
        self.one_at_a_time = one_at_a_time
        cdef Writer writer = new_writer(run.layouts, 1)
        writer.add(initial, c.pl_tag(0, 0))
        self.initial = writer.finish()

    def __dealloc__(self):
        c.pl_chunk_free(self.initial)
        c.pl_chunk_free(self.carry)

    cdef void _set_carry(self, c.pl_chunk *carry) noexcept nogil:
        c.pl_chunk_free(self.carry)
        self.carry = self.checked(carry)

    cdef void rewind(self) noexcept nogil:
        self._set_carry(c.pl_chunk_slice(self.initial, 0, 1))
        self.transform.rekey(&self.epoch)
        self.input.reset(self.epoch)

    cdef c.pl_chunk *_pair(self, const c.pl_chunk *chunk, int64_t row) noexcept nogil:
        cdef const void *layouts[2]
        layouts[0], layouts[1] = self.carry.layout, chunk.layout
        if not self.join.look_up(layouts):
            return NULL
        cdef int i, width = self.carry.width
        cdef const void *layout = <void *>self.join.plan.layout
        cdef c.pl_chunk *pair = c.pl_chunk_new(layout, width + chunk.width, 1)
        cdef bint whole = pair != NULL
        for i in range(pair.width if pair else 0):
            pair.first = c.pl_chunk_tag(chunk, row)
            if i < width:
                whole &= c.pl_column_slice(pair.columns + i, self.carry.columns + i, 0, 1)
            else:
                whole &= c.pl_column_slice(pair.columns + i, chunk.columns + i - width, row, 1)
        if not whole:
            c.pl_chunk_free(pair)
        return self.checked(pair if whole else NULL)

    cdef void _step(self, c.pl_builder *output, const c.pl_chunk *chunk,
                    int64_t row) noexcept nogil:
        cdef c.pl_chunk *result = self._pair(chunk, row)
        if result and self.transform.is_stale():
            result = self.transform.apply_python(result, NULL)
        elif result:
            result = self.transform.apply(result, NULL)
        cdef c.pl_chunk *given
        cdef int width
        if result and result.error:
            c.pl_builder_add(output, result, 0, 1)
        elif result and self.part.look_up(&result.layout):
            if self.part.plan.refusal:
                c.pl_builder_append(output, self.part.refuse(result.first))
            else:
                width = self.part.plan.layout.structure.width
                self._set_carry(
                    c.pl_chunk_part(result, <void *>self.part.plan.layout, 0, width, 0, 1)
                )
                given = self.checked(c.pl_chunk_part(
                    result, <void *>self.part.plan.second, width, result.width - width, 0, 1
                ))
                if given:
                    c.pl_builder_add(output, given, 0, 1)
                c.pl_chunk_free(given)
        c.pl_chunk_free(result)

    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        rows = 1 if self.one_at_a_time else min(rows, MOST_STEPS)
        cdef c.pl_chunk *chunk = self.transform.read(self.input, rows)
        if not chunk or chunk.error:
            return chunk
        cdef c.pl_builder output
        cdef int64_t row
        c.pl_builder_start(&output, chunk.rows)
        for row in range(chunk.rows):
            if not c.pl_run_is_cancelled(self.shared):
                self._step(&output, chunk, row)
        c.pl_chunk_free(chunk)
        return self.finished(&output)

    cdef void capture(self) noexcept nogil:
        self.snapshot_rows(0, self.carry)

    cdef void load(self, c.pl_state state) noexcept nogil:
        if self.check_snapshot(state.snapshot, 0, 1) and state.snapshot.row_count == 1:
            self._set_carry(self.load_rows(state.snapshot))
        else:
            self.reject_state()
