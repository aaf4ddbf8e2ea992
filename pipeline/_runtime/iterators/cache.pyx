"""Serves rows from a store, and fills it from the input as far as it is read."""

cimport cython
from libc.stdint cimport int64_t, uint64_t

from ..core cimport c
from ..core.draws cimport Epoch
from ..core.iterator cimport MOST_BYTES, MOST_ROWS, Iterator
from ..core.run cimport Run, exception_from
from ..core.stores cimport Store

cdef enum:
    OPEN, FINISH, FAIL, ERROR_ROW, CLOSE, REWIND


@cython.no_gc_clear
cdef class _Reader(Iterator):
    cdef Store store
    cdef uint64_t origin

    cdef int64_t inspect(self, c.pl_counters *counters) noexcept nogil:
        return 0 if self.store is None else self.store.size

    cdef int64_t read(self, c.pl_builder *output, int64_t index) noexcept nogil:
        cdef c.pl_error error
        cdef c.pl_tag tag = c.pl_tag(index, self.origin + index)
        cdef int64_t size = self.store.read(output, index, tag.origin, &error)
        if size < 0:
            c.pl_builder_append(output, self.error_row(&error, tag))
        return size


@cython.final
@cython.no_gc_clear
cdef class Fetch(_Reader):
    """Reads the stored row for each index that the input gives."""

    cdef int64_t row_bytes

    def __init__(self, Run run, str label, Iterator indices, Store store not None, uint64_t origin):
        Iterator.__init__(self, run, label, indices)
        self.shares_input_state = True
        self.store, self.origin, self.row_bytes = store, origin, MOST_BYTES
        run.layouts.update(store.layouts)

    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        cdef c.pl_chunk *indices = self.input.next(min(rows, MOST_BYTES // self.row_bytes + 1))
        if not indices:
            return NULL
        cdef c.pl_builder output
        cdef int64_t row, size = 0
        c.pl_builder_start(&output, indices.rows)
        for row in range(indices.rows):
            size += self.read(&output, c.pl_cell_int(indices.columns, row))
        self.row_bytes = max(size // indices.rows, MOST_BYTES // MOST_ROWS)
        c.pl_chunk_free(indices)
        return self.finished(&output)

    cdef int64_t fast_skip(self, int64_t rows, bint is_replay) noexcept nogil:
        return self.input.skip(rows, is_replay)


@cython.final
@cython.no_gc_clear
cdef class Cache(_Reader):
    """`writer` opens the store, and is told when filling finishes or fails.

    The input always runs as epoch 0. If it is not `repeatable`, rows stored from one run of it are
    never followed by rows from another.
    """

    cdef object writer
    cdef int64_t length  # negative if unknown
    cdef bint repeatable, opened, started

    def __init__(self, Run run, str label, Iterator input, writer, int64_t length, bint repeatable,
                 uint64_t origin):
        Iterator.__init__(self, run, label, input)
        self.counts_only = True
        self.writer, self.length, self.repeatable, self.origin = writer, length, repeatable, origin

    cdef void _notify(self, int event, c.pl_error *error, c.pl_chunk *row) noexcept with gil:
        try:
            if event == OPEN:
                self.store = self.writer.open()
            if self.store is not None:
                self.run.layouts.update(self.store.layouts)
                self.store.layouts.update(self.run.layouts)
            if (event == FINISH or event == REWIND) and self.writer.has_gaps:
                self.store, self.opened = None, False  # so that the next epoch fills it anew
                self.writer.close()
            elif event == FINISH:
                self.store.is_finished = True
                self.writer.finish()
            elif event == FAIL:
                self.store = None
                self.writer.fail(exception_from(error))
            elif event == ERROR_ROW:
                self.writer.on_error_row(self.run.exception_for(row.error, row.first))
            elif event == CLOSE:
                self.store = None
                self.writer.close()
        except BaseException as failure:
            self.run.abort(failure)

    cdef bint _is_filling(self, int64_t position) noexcept nogil:
        return (self.store is not None and self.store.count == position
                and not self.store.is_finished and not c.pl_run_is_cancelled(self.shared))

    cdef void rewind(self) noexcept nogil:
        if (self.store is not None and not self.store.is_finished
                and not c.pl_run_is_cancelled(self.shared)):
            self._notify(REWIND, NULL, NULL)
        if (self.store is not None and not self.store.is_finished and not self.repeatable
                and self.input.position != self.store.count):
            self.store.clear()

    cdef int64_t _stored_ahead(self) noexcept nogil:
        if not self.opened and not c.pl_run_is_cancelled(self.shared):
            self.opened = True
            self._notify(OPEN, NULL, NULL)
        return 0 if self.store is None else max(0, self.store.count - self.position)

    cdef int64_t fast_skip(self, int64_t rows, bint is_replay) noexcept nogil:
        cdef int64_t stored = self._stored_ahead()
        if stored >= rows or (self.store is not None and self.store.is_finished):
            return min(rows, stored)
        return -1

    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        cdef int64_t stored = min(self._stored_ahead(), rows, MOST_ROWS), size = 0
        cdef c.pl_builder output
        if not stored and (self.store is None or not self.store.is_finished):
            return self._compute(rows)
        c.pl_builder_start(&output, stored)
        while output.rows < stored and size < MOST_BYTES and not output.failed:
            size += self.read(&output, self.position + output.rows)
        return self.finished(&output)

    cdef c.pl_chunk *_compute(self, int64_t rows) noexcept nogil:
        if not self.started or self.input.position > self.position:
            self.started = True
            self.input.reset(Epoch(0, self.epoch.salt, NULL))
        self.input.skip(self.position - self.input.position, True)
        cdef c.pl_chunk *chunk = self.input.next(rows)
        cdef c.pl_error error
        if not self._is_filling(self.position):
            return chunk
        if chunk and chunk.error:
            self._notify(ERROR_ROW, NULL, chunk)
        elif chunk and not self.store.append(chunk, &error):
            self._notify(FAIL, &error, NULL)
        elif not chunk or self.store.count == self.length:
            self._notify(FINISH, NULL, NULL)
        return chunk

    cdef void start_prefetch(self) noexcept nogil:
        pass

    cdef void close(self) noexcept nogil:
        self.input.close()
        if self.opened:
            self._notify(CLOSE, NULL, NULL)
