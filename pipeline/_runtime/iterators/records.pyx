"""The records of files that native code cuts up: TFRecord, text, fixed-length and tar."""

cimport cython
from cpython.buffer cimport PyBUF_WRITE
from cpython.memoryview cimport PyMemoryView_FromMemory
from libc.stdint cimport INT64_MAX, int64_t
from libc.stdlib cimport calloc, free

from ..core cimport c
from ..core.iterator cimport MOST_BYTES, MOST_ROWS, Iterator
from ..core.run cimport Run
from ..core.structure cimport Layout
from .files cimport FileReader, Part, part_for_python

# In nanoseconds. A reader that is this busy for this long inflates one more file ahead.
cdef int64_t LOAD_PERIOD = 10_000_000
cdef double SATURATED = 0.7


cdef int _copy_into(c.pl_item *item, bytes text) except -1:
    cdef c.pl_buffer *copy = c.pl_buffer_copy(<const char *>text, len(text))
    if not copy:
        raise MemoryError
    c.pl_release(item.owner)
    item[0] = c.pl_item(copy.data, len(text), copy)
    return 0


@cython.final
cdef class Framing:
    """A file format and its settings. csrc/formats/reader.h describes it."""

    def __dealloc__(self):
        c.pl_release(self.items)

    @property
    def contents(self):
        return self.native.contents

    cdef bint check_text(self, c.pl_item *items, c.pl_error *error) noexcept nogil:
        if not self.checks_text or c.pl_is_utf8(items.data, items.size):
            return True
        c.pl_release(items.owner)
        return c.pl_error_set(error, c.PL_DATA_ERROR, "the text is not UTF-8; give its encoding, "
                              "as in encoding='cp1252' or 'shift_jis'")

    cdef c.pl_chunk *new_chunk(self, const void *layout, int64_t rows) noexcept nogil:
        cdef c.pl_chunk *chunk = c.pl_chunk_new(layout, self.native.width, 0)
        cdef int i
        for i in range(chunk.width if chunk else 0):
            chunk.columns[i].type = c.pl_type(c.PL_BYTES, 0, sizeof(c.pl_item))
            if not c.pl_column_make_dense(chunk.columns + i, rows, NULL):
                c.pl_chunk_free(chunk)
                return NULL
        return chunk


cdef Framing _framing(c.pl_framing native):
    cdef Framing framing = Framing()
    framing.native = framing.for_stream = native
    return framing


def tfrecord_framing(int64_t longest):
    return _framing(c.pl_tfrecord_framing(longest))


def fixed_length_framing(int64_t record_bytes, int64_t header_bytes, int64_t footer_bytes,
                         bint is_plain):
    cdef c.pl_framing native = c.pl_fixed_framing(record_bytes, header_bytes, footer_bytes)
    native.contents = c.PL_NEVER_COMPRESSED if is_plain else native.contents
    return _framing(native)


def line_framing(int64_t longest, bint is_text, bint has_encoding):
    cdef Framing framing = _framing(c.pl_line_framing(longest, False))
    framing.native = c.pl_line_framing(longest, is_text)
    framing.needs_opener, framing.checks_text = has_encoding, is_text
    return framing


def tar_framing(int64_t longest, suffixes, defaults, bint refuses_others):
    cdef Framing framing = Framing()
    cdef int i, count = len(suffixes)
    framing.items = c.pl_buffer_new_items(2 * count)
    if not framing.items:
        raise MemoryError
    cdef c.pl_item *items = <c.pl_item *>framing.items.data
    for i, text in enumerate([*suffixes, *defaults]):
        if text is not None:
            _copy_into(items + i, text)
    framing.native = c.pl_tar_framing(longest, count, items, items + count, refuses_others)
    framing.for_stream = framing.native
    return framing


cdef int64_t _read(void *self, void *into, size_t size, c.pl_error *error) noexcept nogil:
    return (<Records>self)._use_stream(into, size, error)


cdef c.cbool _skip(void *self, int64_t size, c.pl_error *error) noexcept nogil:
    return (<Records>self)._use_stream(NULL, size, error) >= 0


@cython.final
@cython.no_gc_clear
cdef class Records(FileReader):
    """A part's `first` and `count` are records."""

    cdef Framing framing
    cdef Layout layout
    cdef c.pl_reader reader
    cdef c.pl_item *items  # of one record
    cdef Part part
    cdef int64_t stop      # the record at which the part ends
    cdef bint uses_stream
    cdef object stream
    cdef object failure    # what the stream raised
    cdef bint is_compressed, may_inflate_ahead
    cdef int files_ahead   # how many more are being inflated
    cdef int64_t period_start, busy

    def __init__(self, Run run, str label, Iterator input, Layout names, opener,
                 bint counts_lines, bint looks_ahead, Framing framing not None,
                 Layout layout not None):
        FileReader.__init__(self, run, label, input, names, opener, counts_lines, looks_ahead)
        self.framing, self.layout = framing, layout
        self.items = <c.pl_item *>calloc(framing.native.width, sizeof(c.pl_item))
        if not self.items:
            raise MemoryError
        run.layouts.add(layout)

    def __dealloc__(self):
        c.pl_reader_close(&self.reader)
        free(self.items)

    def allow_inflating_ahead(self):
        """The input gives each name at once, so later files may be opened early."""
        self.may_inflate_ahead = True

    # Reads `size` bytes from the Python stream, or skips them if `into` is NULL.
    cdef int64_t _use_stream(self, void *into, int64_t size, c.pl_error *error) noexcept nogil:
        cdef int64_t count = -1
        if self.failure is None and not c.pl_run_is_cancelled(self.shared):
            count = self._call_stream(into, size)
        if count < 0:
            c.pl_error_set(error, c.PL_DATA_ERROR, "the file could not be read")
        return count

    cdef int64_t _call_stream(self, void *into, int64_t size) noexcept with gil:
        try:
            if self.stream is None:
                self.stream = self.opener.open(part_for_python(self.part))
            if not into:
                self.stream.skip(size)
                return size
            with PyMemoryView_FromMemory(<char *>into, size, PyBUF_WRITE) as memory:
                return self.stream.read_into(memory)
        except BaseException as failure:
            self.failure = failure
            if not isinstance(failure, Exception):
                self.run.abort(failure)
            return -1

    cdef void _close_stream(self) noexcept with gil:
        stream, self.stream, self.failure = self.stream, None, None
        try:
            if stream is not None:
                stream.close()
        except BaseException as failure:
            self.run.abort(failure)

    cdef c.pl_chunk *_stream_failure(self) noexcept with gil:
        failure, self.failure = self.failure, None
        return self.failure_row(failure, self.next_tag())

    cdef c.pl_chunk *_problem(self, const c.pl_error *error) noexcept nogil:
        if self.failure is None or c.pl_run_is_cancelled(self.shared):
            return self.error_row(error, self.next_tag())
        return self._stream_failure()

    cdef bint _open_reader(self, c.pl_error *error) noexcept nogil:
        cdef const c.pl_framing *framing = &self.framing.native
        cdef const c.pl_item *path = self.part.path
        cdef c.pl_source *source
        if not self.framing.needs_opener:
            source = c.pl_source_open(path.data, path.size, framing.contents, error)
            self.is_compressed = source != NULL and c.pl_source_is_compressed(source)
            if self.current.inflater:
                source = c.pl_inflater_replace(self.current.inflater, source, error)
            if c.pl_reader_open(&self.reader, source, framing, self.offset, error):
                self.reader.ahead.run = self.shared
                return True
            if error.kind != c.PL_UNSUPPORTED:
                return False
        self.uses_stream = self.uses_opener = True
        cdef c.pl_read_callbacks stream = c.pl_read_callbacks(<void *>self, _read, _skip)
        source = c.pl_source_of_callbacks(stream, error)
        return c.pl_reader_open(&self.reader, source, &self.framing.for_stream, self.offset, error)

    cdef c.pl_chunk *open_file(self, Part part, bint resuming) noexcept nogil:
        cdef c.pl_error error
        self.part, self.stop = part, INT64_MAX if part.count < 0 else part.first + part.count
        self.is_open = self._open_reader(&error)
        while self.is_open and self.record < part.first:
            self.is_open = self._next_record(&error) == c.PL_RECORD
            if self.is_open:
                c.pl_release(self.items[0].owner)
                self.record += 1
        cdef c.pl_chunk *problem = NULL if self.is_open else self._problem(&error)
        self.offset = self.reader.offset
        if not self.is_open:
            self.close_file()
        elif self.is_compressed and self.files_ahead:
            self._advance_inflaters()
        return problem

    cdef void close_file(self) noexcept nogil:
        c.pl_reader_close(&self.reader)
        if self.uses_stream:
            self._close_stream()
        self.is_open = self.uses_stream = self.is_compressed = False

    cdef inline int _next_record(self, c.pl_error *error) noexcept nogil:
        if self.record >= self.stop:
            return c.PL_END
        cdef int status = self.framing.native.next(&self.reader, self.items, error)
        if status == c.PL_END and self.stop < INT64_MAX:
            c.pl_error_set(error, c.PL_DATA_ERROR, "the file has fewer records than it should")
            return c.PL_BROKEN
        if status == c.PL_RECORD and not self.framing.check_text(self.items, error):
            return c.PL_BAD_RECORD
        return status

    # If the furthest file is ready already, one fewer will do.
    cdef void _advance_inflaters(self) noexcept nogil:
        if self.inflate_ahead(self.files_ahead - 1, self.framing.native.contents):
            self.inflate_ahead(self.files_ahead, self.framing.native.contents)
        else:
            self.files_ahead -= 1

    cdef void _note_load(self, int64_t began) noexcept nogil:
        cdef int64_t now = c.pl_now()
        self.period_start = self.period_start or began
        self.busy += now - began
        if now - self.period_start < LOAD_PERIOD:
            return
        if self.busy > SATURATED * (now - self.period_start):
            self.files_ahead = min(self.files_ahead + 1, self.shared.budget.threads // 2)
        self.period_start, self.busy = now, 0
        if self.is_open and self.files_ahead:
            self.inflate_ahead(self.files_ahead, self.framing.native.contents)

    cdef c.pl_chunk *read(self, int64_t rows) noexcept nogil:
        if not (self.is_compressed and self.may_inflate_ahead):
            return self._read_records(rows)
        cdef int64_t began = c.pl_now()
        cdef c.pl_chunk *chunk = self._read_records(rows)
        self._note_load(began)
        return chunk

    cdef c.pl_chunk *_read_records(self, int64_t rows) noexcept nogil:
        rows = min(rows, MOST_ROWS)
        cdef c.pl_chunk *chunk = self.checked(self.framing.new_chunk(<void *>self.layout, rows))
        if not chunk:
            return NULL
        chunk.first = self.next_tag()
        cdef c.pl_error error
        c.pl_error_set(&error, c.PL_DATA_ERROR, "the record could not be read")
        cdef int i, status = c.PL_RECORD
        while chunk.rows < rows and self.reader.offset < self.offset + MOST_BYTES:
            status = self._next_record(&error)
            if status != c.PL_RECORD:
                break
            for i in range(chunk.width):
                (<c.pl_item *>chunk.columns[i].dense.data)[chunk.rows] = self.items[i]
            chunk.rows += 1
            self.record += 1
        self.offset = self.reader.offset
        cdef c.pl_chunk *problem = self._problem(&error) if status < 0 else NULL
        self.record += status == c.PL_BAD_RECORD
        if status == c.PL_END or status == c.PL_BROKEN:
            self.close_file()
        if chunk.rows:
            chunk.next = problem
            return chunk
        c.pl_chunk_free(chunk)
        return problem
