"""The records of each TFRecord file that the input names."""

cimport cython
from libc.stdint cimport int64_t

from . cimport c
from .iterator cimport Iterator
from .run cimport Run
from .structure cimport Layout

cdef enum:
    MOST_ROWS = 4096
    MOST_BYTES = 2 << 20
    # The numbers of a state.
    OFFSET = 0
    RECORD = 1


@cython.final
@cython.no_gc_clear
cdef class Records(Iterator):
    cdef Layout layout
    cdef int64_t longest
    cdef c.pl_record_reader reader
    cdef c.pl_tag file   # the tag of its record 0
    cdef int64_t record
    # The input's mark before the open file: a state holds no path, so the data may move.
    cdef c.pl_mark before_file

    def __init__(self, Run run, str label, Iterator filenames, Layout layout not None,
                 int64_t longest):
        Iterator.__init__(self, run, label, filenames)
        self.layout = layout
        self.longest = longest
        run.layouts.add(layout)

    def __dealloc__(self):
        c.pl_records_close(&self.reader)
        c.pl_mark_clear(&self.before_file)

    cdef void rewind(self) noexcept nogil:
        c.pl_records_close(&self.reader)
        self.input.reset(self.at)

    # Returns an error row, or NULL. The reader stays closed at the end of the input.
    cdef c.pl_chunk *_open_next(self, int64_t offset) noexcept nogil:
        c.pl_mark_clear(&self.before_file)
        self.before_file = self.input.save()
        cdef c.pl_chunk *name = self.input.next(1)
        if not name or name.error:
            return name
        cdef c.pl_error error
        cdef const c.pl_item *path
        cdef c.pl_account *reading
        self.file = c.pl_chunk_tag(name, 0)
        self.record = 0
        if name.layout != <void *>self.layout or name.columns[0].type.rank:
            c.pl_error_set(&error, c.PL_VALUE_ERROR, "each filename must be one string")
        else:
            path = <const c.pl_item *>c.pl_cell_data(name.columns, 0)
            self.file = c.pl_tag(
                c.pl_derive(self.file.id, 0),
                c.pl_places_origin(&self.shared.places, path.data, path.size),
            )
            reading = c.pl_begin_opening()
            c.pl_records_open(&self.reader, path.data, path.size, offset, self.longest, &error)
            if reading:
                c.pl_switch_account(reading)
        c.pl_chunk_free(name)
        return NULL if self.reader.source else self.error_row(&error, self.file)

    cdef c.pl_tag _next_tag(self) noexcept nogil:
        return c.pl_tag(self.file.id + self.record, self.file.origin + self.record)

    # NULL if the file was at its end.
    cdef c.pl_chunk *_read(self, int64_t rows) noexcept nogil:
        cdef c.pl_chunk *chunk = c.pl_chunk_new(<void *>self.layout, 1, 0)
        if chunk:
            chunk.columns[0].type = c.pl_type(c.PL_BYTES, 0, sizeof(c.pl_item))
        if not chunk or not c.pl_column_make_dense(chunk.columns, rows, NULL):
            c.pl_chunk_free(chunk)
            return self.checked(NULL)
        chunk.first = self._next_tag()
        cdef c.pl_item *records = <c.pl_item *>chunk.columns[0].dense.data
        cdef c.pl_error error
        cdef int64_t enough = self.reader.offset + MOST_BYTES
        cdef int status = 1
        while status > 0 and chunk.rows < rows and self.reader.offset < enough:
            status = c.pl_records_next(&self.reader, records + chunk.rows, &error)
            chunk.rows += status > 0
        self.record += chunk.rows
        if status <= 0:
            # After damage the framing is lost, so the rest of the file goes with it.
            c.pl_records_close(&self.reader)
        cdef c.pl_chunk *damage = self.error_row(&error, self._next_tag()) if status < 0 else NULL
        if chunk.rows:
            chunk.next = damage
            return chunk
        c.pl_chunk_free(chunk)
        return damage

    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        cdef c.pl_chunk *chunk = NULL
        while not chunk:
            if not self.reader.source:
                if c.pl_run_stopped(self.shared):
                    return NULL
                chunk = self._open_next(0)
                if not self.reader.source:
                    return chunk
            chunk = self._read(min(rows, MOST_ROWS))
            if c.pl_run_is_cancelled(self.shared):
                break
        return chunk

    cdef void capture(self) noexcept nogil:
        cdef c.pl_state *state = self.note(2, 1, 0)
        if state:
            state.numbers[OFFSET] = self.reader.offset if self.reader.source else -1
            state.numbers[RECORD] = self.record if self.reader.source else 0
            state.inputs[0] = (
                c.pl_mark_after(self.before_file, 0) if self.reader.source else self.input.save()
            )

    cdef void load(self, c.pl_mark mark) noexcept nogil:
        if not self.fits(mark.state, 2, 1):
            return
        self.input.restore(mark.state.inputs[0])
        if mark.state.numbers[OFFSET] < 0:
            return
        cdef c.pl_chunk *failure = self._open_next(mark.state.numbers[OFFSET])
        self.record = mark.state.numbers[RECORD]
        if failure:
            self._abort_with(failure)
        elif not self.reader.source:
            self.refuse_state()
        c.pl_chunk_free(failure)

    cdef void _abort_with(self, c.pl_chunk *failure) noexcept with gil:
        self.run.abort(self.run.exception_for(failure.error, failure.first))

    cdef void close(self) noexcept nogil:
        c.pl_records_close(&self.reader)
        self.input.close()
