"""Rows from a Python iterable."""

from pipeline._base.errors import locate

cimport cython
from libc.stdint cimport int64_t, uint64_t

from ..core cimport c
from ..core.draws cimport DrawContext, Seed, current_draw_context
from ..core.iterator cimport MOST_BYTES, Iterator
from ..core.run cimport Run, run_pending_decrefs
from ..core.writer cimport Writer, new_writer

cdef object _END = object()


@cython.final
@cython.no_gc_clear
cdef class Generator(Iterator):
    """`start()` returns the iterable for an epoch. `conform`, if any, applies its signature."""

    cdef object start, conform, values
    cdef Seed seed
    cdef uint64_t origin
    cdef bint started, exhausted
    cdef Writer writer

    def __init__(self, Run run, str label, start, conform, Seed seed not None):
        Iterator.__init__(self, run, label)
        self.counts_only = True
        self.start = start
        self.conform = conform
        self.seed = seed
        self.origin = run.add_source(label)
        self.writer = new_writer(run.layouts, 0)

    cdef void rewind(self) noexcept nogil:
        self.close()
        self.exhausted = False

    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        if self.exhausted or c.pl_run_is_cancelled(self.shared):
            return NULL
        return self._pull(rows)

    cdef c.pl_chunk *_pull(self, int64_t rows) noexcept with gil:
        cdef DrawContext *context = current_draw_context()
        cdef DrawContext outer = context[0]
        cdef uint64_t key = self.seed.key(&self.epoch), row = self.position
        cdef uint64_t epoch_key = self.seed.epoch_key(&self.epoch)
        cdef c.pl_counters *reading = NULL if self.started else c.pl_begin_opening()
        try:
            run_pending_decrefs()
            c.pl_builder_start(&self.writer.builder, rows)
            for row in range(row, row + rows):
                context[0] = DrawContext(True, key, row, epoch_key, 0, False)
                if not self._write_one(c.pl_tag(row, self.origin + row)):
                    break
                if reading:
                    c.pl_switch_counters(reading)
                    reading = NULL
            return self.writer.finish()
        except BaseException as failure:
            self.run.abort(failure)
            return NULL
        finally:
            context[0] = outer
            if reading:
                c.pl_switch_counters(reading)

    # False when no more should be pulled now.
    cdef bint _write_one(self, c.pl_tag tag) except -1:
        self.exhausted = True  # a generator that raises is over
        try:
            if not self.started:
                self.values = iter(self.start())
                self.started = True
            value = next(self.values, _END)
            if value is _END:
                return False
            self.exhausted = False
            # A number of the same type as the last one also meets the signature.
            if not self.writer.add_like_last(value, tag):
                self.writer.add(value if self.conform is None else self.conform(value), tag)
        except Exception as error:
            self.writer.add_error(locate(error, self.label, f"element {tag.id}"), tag)
            return False
        # The elements may have grown since the number of rows was chosen.
        return self.writer.size < MOST_BYTES and not c.pl_run_is_cancelled(self.shared)

    cdef void close(self) noexcept nogil:
        if self.started:
            self._close_generator()

    cdef void _close_generator(self) noexcept with gil:
        values, self.values, self.started = self.values, None, False
        try:
            # Only generators: a file that the user passed in is theirs to close.
            if hasattr(values, "throw"):
                values.close()
        except BaseException as failure:
            self.run.abort(failure)
