"""The base class of file readers: takes names from its input, opens each in turn, and resumes."""

import os

from pipeline._base.errors import is_lack_of_memory, locate

from ..core.run import LINES_OF

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

from ..core cimport c
from ..core.run cimport Run
from ..core.writer cimport borrow_buffer

cdef extern from "Python.h" nogil:
    # Macros, which only read an object that never changes.
    const char *text_of "PyBytes_AS_STRING"(void *text)
    Py_ssize_t size_of "PyBytes_GET_SIZE"(void *text)

cdef enum:
    # Indices into a snapshot's numbers.
    OFFSET = 0
    RECORD = 1


cdef tuple part_for_python(Part part):
    path = PyBytes_FromStringAndSize(part.path.data, part.path.size)
    return os.fsdecode(path), part.first, part.count


cdef void _forget(QueuedFile *name) noexcept nogil:
    c.pl_chunk_free(name.row)
    c.pl_inflater_free(name.inflater)
    name.row, name.inflater, name.was_tried = NULL, NULL, False
    c.pl_state_clear(&name.before)


# The part's path is NULL unless the row is a valid file name.
cdef Part _part_of(FileReader self, const c.pl_chunk *row) noexcept nogil:
    cdef Part part = Part(NULL, 0, -1)
    if row.error != NULL or row.layout != <void *>self.names or row.columns[0].type.rank > 0:
        return part
    part.path = <const c.pl_item *>c.pl_cell_data(row.columns, 0)
    if row.width > 1:
        part.first = c.pl_cell_int(row.columns + 1, 0)
        part.count = c.pl_cell_int(row.columns + 2, 0)
    return part


cdef bint _is_remote(Part part) noexcept nogil:
    return part.path != NULL and c.pl_is_url(part.path.data, part.path.size)


cdef void _pull_name(FileReader self, QueuedFile *name) noexcept nogil:
    name.before = self.input.save()
    name.row = self.input.next(1)
    if not name.row:
        _forget(name)


cdef void _prefetch_file(FileReader self, Part part) noexcept with gil:
    self.uses_opener = True
    try:
        self.opener.expect(part_for_python(part))
    except BaseException as failure:
        self.run.abort(failure)


cdef void _look_ahead(FileReader self, int count) noexcept nogil:
    cdef QueuedFile *name
    while self.queued < count and not c.pl_run_is_cancelled(self.shared):
        name = self.queue + (self.queue_start + self.queued) % NAMES_AHEAD
        _pull_name(self, name)
        if not name.row:
            return
        self.queued += 1
        if _is_remote(_part_of(self, name.row)) and not c.pl_run_is_cancelled(self.shared):
            _prefetch_file(self, _part_of(self, name.row))


cdef void _take_name(FileReader self) noexcept nogil:
    _forget(&self.current)
    cdef bint was_prefetched = self.queued > 0
    if was_prefetched:
        self.current, self.queue[self.queue_start] = self.queue[self.queue_start], self.current
        self.queue_start = (self.queue_start + 1) % NAMES_AHEAD
        self.queued -= 1
    else:
        _pull_name(self, &self.current)
    if not self.current.row or not _is_remote(_part_of(self, self.current.row)):
        return
    if not was_prefetched and not c.pl_run_is_cancelled(self.shared):
        _prefetch_file(self, _part_of(self, self.current.row))
    if self.looks_ahead:
        _look_ahead(self, NAMES_AHEAD)


# Assigns the file its origin, and records its version. False if the run has stopped.
cdef bint _register(FileReader self, const c.pl_item *path) noexcept nogil:
    cdef size_t start = size_of(<void *>self.name_prefix)
    cdef char *name = <char *>malloc(start + path.size + 1)
    if not name:
        c.pl_run_fail_for_memory(self.shared)
        return False
    memcpy(name, text_of(<void *>self.name_prefix), start)
    if path.size:
        memcpy(name + start, path.data, path.size)
    name[start + path.size] = 0
    cdef uint64_t origin = c.pl_origin_table_intern(&self.shared.origins, name, start + path.size)
    self.file.origin = origin
    cdef bint is_local = not c.pl_is_url(path.data, path.size)
    cdef bint may_open = not origin or self.opened.add(origin, name + start, is_local, self.opener)
    free(name)
    return may_open


# Returns an error row, or NULL. Nothing is open at the end of the input.
cdef c.pl_chunk *_open_next(FileReader self, int64_t offset, int64_t record,
                            bint resuming) noexcept nogil:
    _take_name(self)
    cdef c.pl_chunk *row = self.current.row
    if not row or c.pl_run_is_cancelled(self.shared):
        return NULL
    if row.error:
        self.current.row = NULL
        return row
    cdef c.pl_error error
    cdef Part part = _part_of(self, row)
    self.file = c.pl_chunk_tag(row, 0)
    if not part.path:
        c.pl_error_set(&error, c.PL_VALUE_ERROR, "each filename must be one string")
        return self.error_row(&error, self.file)
    self.file.id = c.pl_derive(self.file.id, 0)
    if not _register(self, part.path):
        return NULL
    self.offset, self.record = offset, record
    cdef c.pl_counters *reading = c.pl_begin_opening()
    row = self.open_file(part, resuming)
    if reading:
        c.pl_switch_counters(reading)
    return row


cdef void _close_opener(FileReader self) noexcept with gil:
    self.uses_opener = False
    try:
        self.opener.close()
    except BaseException as failure:
        self.run.abort(failure)


cdef void _forget_names(FileReader self) noexcept nogil:
    cdef int i
    _forget(&self.current)
    for i in range(self.queued):
        _forget(self.queue + (self.queue_start + i) % NAMES_AHEAD)
    self.queued = 0


cdef void _close_all(FileReader self) noexcept nogil:
    self.close_file()
    _forget_names(self)
    if self.uses_opener:
        _close_opener(self)


cdef bint _has_current_snapshot(FileReader self) noexcept nogil:
    return self.state.snapshot != NULL and self.state.snapshot.position == self.position


cdef void _abort_with(FileReader self, c.pl_chunk *failure) noexcept with gil:
    self.run.abort(self.run.exception_for(failure.error, failure.first))


@cython.no_gc_clear
cdef class FileReader(Iterator):
    def __init__(self, Run run, str label, Iterator input, Layout names not None, opener,
                 bint counts_lines, bint looks_ahead):
        Iterator.__init__(self, run, label, input)
        self.names, self.opener, self.looks_ahead = names, opener, looks_ahead
        self.opened = opener.opened_files
        self.name_prefix = LINES_OF.encode() if counts_lines else b""
        run.layouts.add(names)

    def __dealloc__(self):
        _forget_names(self)

    cdef c.pl_chunk *open_file(self, Part part, bint resuming) noexcept nogil:
        return NULL

    cdef c.pl_chunk *read(self, int64_t rows) noexcept nogil:
        return NULL

    cdef void close_file(self) noexcept nogil:
        self.is_open = False

    cdef c.pl_tag next_tag(self) noexcept nogil:
        return c.pl_tag(self.file.id + self.record, self.file.origin + self.record)

    cdef bint inflate_ahead(self, int count, c.pl_contents contents) noexcept nogil:
        cdef QueuedFile *name
        cdef Part part
        cdef int i
        cdef bint has_work = self.current.inflater and c.pl_inflater_resume(self.current.inflater)
        _look_ahead(self, min(count, NAMES_AHEAD))
        for i in range(min(count, self.queued)):
            name = self.queue + (self.queue_start + i) % NAMES_AHEAD
            part = _part_of(self, name.row)
            if not name.was_tried and part.path and part.count < 0:
                name.inflater = c.pl_inflater_open(
                    self.shared, part.path.data, part.path.size, contents
                )
            name.was_tried = True
            has_work = name.inflater != NULL and c.pl_inflater_resume(name.inflater)
        return has_work

    cdef c.pl_chunk *failure_row(self, object failure, c.pl_tag tag) noexcept:
        try:
            if not isinstance(failure, Exception) or is_lack_of_memory(failure):
                raise failure
            where = None if isinstance(failure, OSError) else self.run.describe(tag.origin)
            failure = locate(failure, self.label, where)
            return self.checked(c.pl_chunk_of_error(borrow_buffer(failure, NULL, 0), tag))
        except BaseException as fatal:
            self.run.abort(fatal)
            return NULL

    cdef void rewind(self) noexcept nogil:
        _close_all(self)
        self.input.reset(self.epoch)

    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        cdef c.pl_chunk *chunk = NULL
        while not chunk:
            if not self.is_open:
                if c.pl_run_stopped(self.shared):
                    return NULL
                chunk = _open_next(self, 0, 0, False)
                if not self.is_open:
                    return chunk
            if c.pl_run_is_cancelled(self.shared):
                break
            chunk = self.read(rows)
            if not chunk and not c.pl_run_is_cancelled(self.shared) and _has_current_snapshot(self):
                self.state.snapshot.is_past_its_file |= self.state.snapshot.numbers[OFFSET] >= 0
        return chunk

    cdef void capture(self) noexcept nogil:
        if _has_current_snapshot(self):
            return
        cdef c.pl_snapshot *snapshot = self.new_snapshot(2, 1, 0)
        if not snapshot:
            return
        snapshot.numbers[OFFSET] = self.offset if self.is_open else -1
        snapshot.numbers[RECORD] = self.record if self.is_open else 0
        if self.is_open:
            snapshot.file = self.file.origin
            snapshot.inputs[0] = c.pl_state_after(self.current.before, 0)
        elif self.queued:
            snapshot.inputs[0] = c.pl_state_after(self.queue[self.queue_start].before, 0)
        else:
            snapshot.inputs[0] = self.input.save()

    cdef void load(self, c.pl_state state) noexcept nogil:
        if not self.check_snapshot(state.snapshot, 2, 1):
            return
        self.input.restore(state.snapshot.inputs[0])
        cdef int64_t *numbers = state.snapshot.numbers
        if numbers[OFFSET] < 0:
            return
        cdef c.pl_chunk *failure = _open_next(self, numbers[OFFSET], numbers[RECORD], True)
        if failure and not c.pl_run_is_cancelled(self.shared):
            _abort_with(self, failure)
        elif not self.is_open:
            self.reject_state()
        c.pl_chunk_free(failure)

    cdef void close(self) noexcept nogil:
        _close_all(self)
        self.input.close()
