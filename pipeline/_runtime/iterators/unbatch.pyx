"""Splits each row along its first axis."""

from pipeline._base.errors import locate

cimport cython
from libc.stdint cimport int64_t

from ..core cimport c
from ..core.export cimport export_row
from ..core.iterator cimport UNBATCHED_IDS, Iterator
from ..core.run cimport Run
from ..core.writer cimport Writer, new_writer


@cython.final
@cython.no_gc_clear
cdef class Unbatch(Iterator):
    """`split(element)` is the fallback for rows that native code cannot split. It may raise."""

    cdef object split
    cdef bint one_at_a_time
    cdef int64_t last_size

    def __init__(self, Run run, str label, Iterator input, split, bint one_at_a_time):
        Iterator.__init__(self, run, label, input)
        self.split, self.one_at_a_time = split, one_at_a_time

    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        cdef c.pl_builder output
        cdef c.pl_chunk *chunk
        cdef int64_t row
        c.pl_builder_start(&output, 0)
        while not (output.head or output.failed or c.pl_run_stopped(self.shared)):
            chunk = self.input.next(
                1 if self.one_at_a_time or not self.last_size else max(1, rows // self.last_size)
            )
            if not chunk or chunk.error:
                return chunk
            for row in range(chunk.rows):
                self._split(&output, chunk, row)
            c.pl_chunk_free(chunk)
        return self.finished(&output)

    cdef void _split(self, c.pl_builder *output, const c.pl_chunk *chunk,
                     int64_t row) noexcept nogil:
        cdef int64_t size = c.pl_cell_view(chunk.columns, row).shape[0] if chunk.width else -1
        cdef c.pl_tag tag = c.pl_chunk_tag(chunk, row)
        cdef int i
        tag.id = c.pl_derive(UNBATCHED_IDS, tag.id)
        for i in range(chunk.width):
            if (not chunk.columns[i].type.rank or chunk.columns[i].type.kind == c.PL_OBJECT
                    or c.pl_cell_view(chunk.columns + i, row).shape[0] != size):
                size = -1
        if size < 0 and not c.pl_run_is_cancelled(self.shared):
            self._split_in_python(output, chunk, row, tag)
        if size <= 0:
            return
        self.last_size = size
        cdef c.pl_chunk *rows = c.pl_chunk_new(chunk.layout, chunk.width, size)
        if rows:
            rows.layout_owner = c.pl_retain(chunk.layout_owner)
            for i in range(chunk.width):
                c.pl_column_unstack(rows.columns + i, chunk.columns + i, row, 0)
            rows.first.id = tag.id
            c.pl_chunk_inherit_origin(rows, tag.origin)
        c.pl_builder_append(output, rows)

    cdef void _split_in_python(self, c.pl_builder *output, const c.pl_chunk *chunk, int64_t row,
                               c.pl_tag tag) noexcept with gil:
        cdef Writer writer
        try:
            try:
                elements = self.split(export_row(chunk, row, False))
                writer = new_writer(self.run.layouts, len(elements))
                for element in elements:
                    writer.add(element, tag)
                    tag.id += 1
            except Exception as error:
                writer = new_writer(self.run.layouts, 1)
                located = locate(error, self.label, self.run.describe(tag.origin))
                writer.add_error(located.with_traceback(None), tag)
            if writer.builder.rows:
                c.pl_builder_append(output, writer.finish())
        except BaseException as failure:
            self.run.abort(failure)
