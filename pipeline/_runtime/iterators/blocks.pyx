"""Reads tabular files: `Blocks` cuts them into blocks, and `Parse` parses several at once."""

from pipeline._base.errors import DataError, locate

cimport cython
from libc.stdint cimport int64_t

from ..core cimport c
from ..core.columnar cimport chunk_of_columns
from ..core.iterator cimport Iterator
from ..core.run cimport Run, run_pending_decrefs
from ..core.structure cimport Layout
from ..core.tuning cimport TuningBounds
from ..core.writer cimport borrow_buffer
from .files cimport FileReader, Part, part_for_python
from .prefetch cimport Prefetch


@cython.final
@cython.no_gc_clear
cdef class Blocks(FileReader):
    """`cut(opener, part, offset, record)` yields a block, and the offset and record after it.

    An offset of None starts a file. Each row is a block, tagged as its file's record 0.
    """

    cdef object cut, blocks

    def __init__(self, Run run, str label, Iterator input, Layout names, opener,
                 bint counts_lines, bint looks_ahead, cut):
        FileReader.__init__(self, run, label, input, names, opener, counts_lines, looks_ahead)
        self.cut = cut

    cdef c.pl_chunk *open_file(self, Part part, bint resuming) noexcept nogil:
        return self._start(part, resuming)

    cdef c.pl_chunk *_start(self, Part part, bint resuming) noexcept with gil:
        self.uses_opener = True
        try:
            offset = self.offset if resuming else None
            self.blocks = self.cut(self.opener, part_for_python(part), offset, self.record)
            self.is_open = True
            return NULL
        except BaseException as failure:
            return self.failure_row(failure, self.file)

    cdef c.pl_chunk *read(self, int64_t rows) noexcept nogil:
        return self._next_block()

    cdef c.pl_chunk *_next_block(self) noexcept with gil:
        cdef c.pl_chunk *row = NULL
        try:
            run_pending_decrefs()
            block, self.offset, self.record = next(self.blocks)
            row = c.pl_chunk_new(NULL, 1, 1)
            if row:
                row.first = self.file
                row.columns[0].type = c.pl_type(c.PL_OBJECT, 0, sizeof(c.pl_item))
            if not row or not c.pl_column_make_dense(row.columns, 1, NULL):
                raise MemoryError
            (<c.pl_item *>row.columns[0].dense.data)[0] = c.pl_item(
                NULL, block.size, borrow_buffer(block, NULL, 0)
            )
            return row
        except StopIteration:
            self.is_open, self.blocks = False, None
            return NULL
        except BaseException as failure:
            c.pl_chunk_free(row)
            self.is_open, self.blocks = False, None
            return self.failure_row(failure, self.next_tag())

    cdef void close_file(self) noexcept nogil:
        if self.is_open:
            self._stop()

    cdef void _stop(self) noexcept with gil:
        blocks, self.blocks, self.is_open = self.blocks, None, False
        try:
            blocks.close()
        except BaseException as failure:
            self.run.abort(failure)


cdef void _work(void *self, c.pl_slot *slot) noexcept nogil:
    if slot.chunks.error or c.pl_run_is_cancelled((<Parse>self).shared):
        return
    cdef c.pl_counters *own = (<Parse>self).counters
    cdef c.pl_counters *caller = c.pl_switch_counters(own) if own else NULL
    cdef c.pl_chunk *block = slot.chunks
    slot.chunks = (<Parse>self)._parse(block)
    c.pl_chunk_free(block)
    if own:
        c.pl_switch_counters(caller)


@cython.final
@cython.no_gc_clear
cdef class Parse(Prefetch):
    """Calls each block's `parse()`, which returns its records, columns and problems."""

    cdef Layout layout

    def __init__(self, Run run, str label, Blocks input, bint is_native, TuningBounds bounds,
                 Layout layout not None):
        puller = c.PL_ANYONE_PULLS if is_native else c.PL_CALLER_PULLS
        Prefetch.__init__(self, run, label, input, puller, bounds)
        self.shares_input_state = False
        self.setup.work, self.setup.only_prefetches = _work, False
        self.layout = layout
        run.layouts.add(layout)

    def __dealloc__(self):
        # Workers use the layout, so they must be gone before it is.
        c.pl_ring_free(self.ring)
        self.ring = NULL

    cdef void pull(self, c.pl_slot *slot, int64_t rows) noexcept nogil:
        Prefetch.pull(self, slot, 1)

    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        return Prefetch.produce(self, 1)  # after Python, that is how many blocks are pulled

    cdef int64_t fast_skip(self, int64_t rows, bint is_replay) noexcept nogil:
        return -1

    cdef c.pl_chunk *_error_at(self, str problem, c.pl_tag file, int64_t record) except NULL:
        cdef c.pl_tag tag = c.pl_tag(file.id + record, file.origin + record)
        error = locate(DataError(problem), self.label, self.run.describe(tag.origin))
        cdef c.pl_chunk *row = c.pl_chunk_of_error(borrow_buffer(error, NULL, 0), tag)
        if not row:
            raise MemoryError
        return row

    cdef c.pl_chunk *_parse(self, const c.pl_chunk *row) noexcept with gil:
        cdef c.pl_builder output
        cdef c.pl_chunk *good = NULL
        cdef int64_t given = 0, before
        c.pl_builder_start(&output, 0)
        try:
            block = <object>(<c.pl_item *>c.pl_cell_data(row.columns, 0)).owner.foreign
            records, columns, problems = block.parse()
            if len(records):
                good = chunk_of_columns(self.layout, columns, records, row.first)
            for before, record, problem in problems:
                if before > given:
                    c.pl_builder_append(&output, c.pl_chunk_slice(good, given, before - given))
                c.pl_builder_append(&output, self._error_at(problem, row.first, record))
                given = before
            if good and good.rows > given:
                c.pl_builder_append(&output, c.pl_chunk_slice(good, given, good.rows - given))
        except BaseException as failure:
            self.run.abort(failure)
        c.pl_chunk_free(good)
        return self.finished(&output)
