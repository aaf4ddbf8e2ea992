"""Iterators over several inputs: zip, concatenate, and choosing among them."""

cimport cython
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.float cimport DBL_EPSILON
from libc.stdint cimport int64_t

from ..core cimport c
from ..core.draws cimport Seed
from ..core.iterator cimport BRANCH_IDS, MOST_BYTES, MOST_ROWS, Iterator
from ..core.layout_plans cimport LayoutPlans
from ..core.run cimport Run
from .multi_input cimport Branch, MultiInput

# Up to this many inputs, a mixture takes a snapshot after every chunk.
cdef int FEW_INPUTS = 64


@cython.final
@cython.no_gc_clear
cdef class Zip(MultiInput):
    """Input `lead` is pulled first, and gives the rows their tags."""

    cdef LayoutPlans plans
    cdef const void **layouts
    cdef int lead
    cdef bint lockstep

    def __init__(self, Run run, str label, inputs, LayoutPlans plans not None, int lead,
                 bint lockstep):
        MultiInput.__init__(self, run, label, inputs)
        self.plans, self.lead, self.lockstep = plans, lead, lockstep
        self.layouts = <const void **>PyMem_Calloc(self.count, sizeof(void *))
        if not self.layouts:
            raise MemoryError

    def __dealloc__(self):
        PyMem_Free(self.layouts)

    # Reads the same number of rows from every input, at most `rows`, and returns that number.
    cdef int64_t _gather(self, int64_t rows) noexcept nogil:
        cdef c.pl_builder held
        cdef c.pl_chunk *chunk
        cdef int i, turn
        for turn in range(self.count):
            i = (self.lead + turn) % self.count
            c.pl_builder_start(&held, 0)
            while held.rows < rows and (turn or not held.rows):
                chunk = self.pull(i, rows - held.rows)
                if not chunk:
                    self.progress = 1
                    break
                c.pl_builder_append(&held, chunk)
            rows, self.branches[i].held = held.rows, held.head
        return rows

    cdef c.pl_chunk *_join(self, int64_t rows) noexcept nogil:
        cdef int i, leaf, width = 0
        cdef c.pl_chunk *part
        for i in range(self.count):
            part = self.branches[i].held
            if part.error:
                return c.pl_chunk_slice(part, 0, 1)
            self.layouts[i] = part.layout
            width += part.width
        if not self.plans.look_up(self.layouts):
            return NULL
        cdef c.pl_chunk *joined = c.pl_chunk_new(<void *>self.plans.plan.layout, width, rows)
        cdef bint whole = joined and c.pl_chunk_copy_tags(joined, self.branches[self.lead].held, 0)
        width = 0
        for i in range(self.count):
            part = self.branches[i].held
            for leaf in range(part.width if whole else 0):
                whole &= c.pl_column_slice(joined.columns + width, part.columns + leaf, 0, rows)
                width += 1
        if not whole:
            c.pl_chunk_free(joined)
        return joined if whole else NULL

    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        cdef c.pl_builder output
        cdef c.pl_chunk *used
        cdef int64_t aligned
        cdef int i
        c.pl_builder_start(&output, 0)
        rows = 0 if self.progress else self._gather(1 if self.lockstep else min(rows, MOST_ROWS))
        while output.rows < rows and not output.failed:
            aligned = rows - output.rows
            for i in range(self.count):
                aligned = min(aligned, self.branches[i].held.rows)
            c.pl_builder_append(&output, self._join(aligned))
            for i in range(self.count):
                used = c.pl_take_front(&self.branches[i].held, aligned)
                output.failed |= not used
                c.pl_chunk_free(used)
        for i in range(self.count):
            c.pl_chunk_free(self.branches[i].held)
            self.branches[i].held = NULL
        return self.finished(&output)

    cdef int64_t fast_skip(self, int64_t rows, bint is_replay) noexcept nogil:
        if self.lockstep and not is_replay:
            return -1
        cdef int64_t wanted = rows
        cdef int turn
        for turn in range(self.count):
            rows = (<Iterator>self.branches[(self.lead + turn) % self.count].iterator).skip(
                0 if self.progress else rows, is_replay
            )
        self.progress |= rows < wanted
        return rows

    cdef void start_prefetch(self) noexcept nogil:
        cdef int i
        for i in range(self.count):
            (<Iterator>self.branches[i].iterator).start_prefetch()


@cython.final
@cython.no_gc_clear
cdef class Concatenate(MultiInput):
    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        cdef c.pl_chunk *chunk
        cdef int i
        for i in range(self.count):
            chunk = NULL if self.branches[i].exhausted else self.pull(i, rows)
            if chunk:
                c.pl_chunk_shift_ids(chunk, c.pl_derive(BRANCH_IDS, i) if i else 0)
                return chunk
            self.branches[i].exhausted = True
        return NULL

    cdef int64_t fast_skip(self, int64_t rows, bint is_replay) noexcept nogil:
        cdef int64_t skipped = 0
        cdef int i
        for i in range(self.count):
            if skipped < rows and not self.branches[i].exhausted:
                skipped += (<Iterator>self.branches[i].iterator).skip(rows - skipped, is_replay)
                self.branches[i].exhausted = skipped < rows
        return skipped


@cython.final
@cython.no_gc_clear
cdef class Choose(MultiInput):
    """Picks an input for each row: at random by `weights`, or with None as the last input says."""

    cdef Seed seed
    cdef int options
    cdef bint stops_at_empty
    # A sum tree of the weights that are left: node n has children 2n and 2n + 1, from 1.
    cdef double *sums
    cdef int64_t first_leaf
    cdef int live, emptied  # options not exhausted; exhausted options that had weight

    def __init__(self, Run run, str label, inputs, weights, Seed seed not None,
                 bint stops_at_empty):
        MultiInput.__init__(self, run, label, inputs)
        self.seed, self.stops_at_empty = seed, stops_at_empty
        self.options = self.count - (weights is None)
        for i, weight in enumerate(weights or ()):
            self.branches[<int>i].weight = weight
        self.first_leaf = 1
        while self.first_leaf < self.options:
            self.first_leaf *= 2
        self.sums = <double *>PyMem_Calloc(2 * self.first_leaf, sizeof(double))
        if not self.sums:
            raise MemoryError

    def __dealloc__(self):
        PyMem_Free(self.sums)

    cdef void rewind(self) noexcept nogil:
        MultiInput.rewind(self)
        self._rebuild_sums()

    cdef void load(self, c.pl_state state) noexcept nogil:
        MultiInput.load(self, state)
        self._rebuild_sums()

    # A snapshot's cost grows with the inputs, so it is taken less often. A restore replays the gap.
    cdef void capture(self) noexcept nogil:
        if self.position - c.pl_state_position(self.state) >= self.count - FEW_INPUTS:
            MultiInput.capture(self)

    cdef void _rebuild_sums(self) noexcept nogil:
        cdef Branch *branch
        cdef int64_t i
        self.live = self.emptied = 0
        for i in range(self.options):
            branch = self.branches + i
            self.sums[self.first_leaf + i] = 0 if branch.exhausted else branch.weight
            self.live += not branch.exhausted
            self.emptied += branch.exhausted and branch.weight > 0
        for i in range(self.first_leaf - 1, 0, -1):
            self.sums[i] = self.sums[2 * i] + self.sums[2 * i + 1]

    cdef void _set_exhausted(self, int option) noexcept nogil:
        cdef int64_t node = self.first_leaf + option
        self.branches[option].exhausted = True
        self.live -= 1
        self.emptied += 1
        self.sums[node] = 0
        while node > 1:
            node //= 2
            self.sums[node] = self.sums[2 * node] + self.sums[2 * node + 1]

    cdef inline bint _is_over(self) noexcept nogil:
        return not self.live or (self.stops_at_empty and self.emptied)

    cdef int _draw(self) noexcept nogil:
        cdef c.pl_stream stream = c.pl_draw_stream(self.seed.key(&self.epoch), self.progress, 0)
        cdef double unit = c.pl_next_unit(&stream)
        cdef double point = unit * self.sums[1]
        cdef int64_t node = 1
        cdef bint goes_right
        self.progress += 1
        while node < self.first_leaf:
            goes_right = point >= self.sums[2 * node]
            point -= goes_right * self.sums[2 * node]
            node = 2 * node + goes_right
        # Seeded orders are defined by `_scan`, which may round differently near a boundary.
        cdef double margin = 4 * DBL_EPSILON * self.options * self.sums[1]
        if margin < point < self.sums[node] - margin:
            return <int>(node - self.first_leaf)
        return self._scan(unit)

    cdef int _scan(self, double unit) noexcept nogil:
        cdef double point = 0
        cdef int i, chosen = -1
        for i in range(self.options):
            point += 0 if self.branches[i].exhausted else self.branches[i].weight
        point *= unit
        for i in range(self.options):
            if not self.branches[i].exhausted and point >= 0:
                point -= self.branches[i].weight
                chosen = i
        return chosen

    # Returns the chosen input; -1 at the end; or -2 after adding an error row.
    cdef int _read_choice(self, c.pl_builder *output) noexcept nogil:
        cdef c.pl_chunk *row = self.pull(self.options, 1)
        if not row:
            return -1
        if row.error:
            c.pl_builder_append(output, row)
            return -2
        cdef int64_t choice = c.pl_cell_int(row.columns, 0)
        cdef c.pl_error error
        if not 0 <= choice < self.options:
            c.pl_error_set(&error, c.PL_VALUE_ERROR, "choice %lld is not one of %d datasets",
                           <long long>choice, self.options)
            c.pl_builder_append(output, self.error_row(&error, row.first))
            choice = -2
        c.pl_chunk_free(row)
        return choice

    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        cdef c.pl_builder output
        cdef c.pl_chunk *row
        cdef int64_t size = 0
        cdef int i
        rows = min(rows, MOST_ROWS)
        c.pl_builder_start(&output, rows)
        while output.rows < rows and size < MOST_BYTES and not (output.failed or self._is_over()):
            i = self._draw() if self.options == self.count else self._read_choice(&output)
            if i < 0:
                break
            row = NULL if self.branches[i].exhausted else self.pull(i, 1)
            if not row:
                if not self.branches[i].exhausted:
                    self._set_exhausted(i)
                if c.pl_run_stopped(self.shared):
                    break
                continue
            c.pl_chunk_shift_ids(row, c.pl_derive(BRANCH_IDS, i))
            size += c.pl_chunk_total_bytes(row)
            c.pl_builder_add(&output, row, 0, 1)
            c.pl_chunk_free(row)
            if output.tail and output.tail.error:
                break
        return self.finished(&output)
