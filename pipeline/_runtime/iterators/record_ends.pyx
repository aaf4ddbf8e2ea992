"""Finds where the records of a file end, for its index."""

import numpy as np

from pipeline._base.errors import DataError

cimport cython
from cpython.buffer cimport PyBUF_WRITE
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from cpython.memoryview cimport PyMemoryView_FromMemory
from libc.stdint cimport int64_t, uint8_t

from ..core cimport c
from ..core.run cimport exception_from
from .records cimport Framing

cdef int64_t RECORDS_AT_ONCE = 1 << 16


cdef int64_t _read(void *self, void *into, size_t size, c.pl_error *error) noexcept nogil:
    return (<RecordEnds>self)._use_stream(into, size, error)


cdef c.cbool _skip(void *self, int64_t size, c.pl_error *error) noexcept nogil:
    return (<RecordEnds>self)._use_stream(NULL, size, error) >= 0


@cython.final
cdef class RecordEnds:
    """Yields the ends of some of a Stream's records, and a mask of those that are blank.

    Damage that a reader cannot go on after ends it, and is then in `problem`.
    """

    cdef Framing framing
    cdef object stream
    cdef object failure  # what the stream raised
    cdef c.pl_reader reader
    cdef c.pl_item *items
    cdef int status
    cdef readonly str problem

    def __init__(self, Framing framing not None, stream):
        self.framing, self.stream = framing, stream
        self.items = <c.pl_item *>PyMem_Calloc(framing.native.width, sizeof(c.pl_item))
        if not self.items:
            raise MemoryError
        cdef c.pl_error error
        cdef c.pl_source *source = c.pl_source_of_callbacks(
            c.pl_read_callbacks(<void *>self, _read, _skip), &error
        )
        cdef bint is_open = c.pl_reader_open(&self.reader, source, &framing.for_stream, 0, &error)
        self._note(c.PL_RECORD if is_open else c.PL_BROKEN, &error)

    def __dealloc__(self):
        c.pl_reader_close(&self.reader)
        PyMem_Free(self.items)

    @property
    def newline(self):
        return chr(self.reader.newline)

    cdef int64_t _use_stream(self, void *into, int64_t size, c.pl_error *error) noexcept with gil:
        try:
            if not into:
                self.stream.skip(size)
                return size
            with PyMemoryView_FromMemory(<char *>into, size, PyBUF_WRITE) as memory:
                return self.stream.read_into(memory)
        except BaseException as failure:
            # Skipping past the end is damage to the file, and not a failure to read it.
            is_damage = not into and isinstance(failure, DataError)
            self.failure = None if is_damage else failure
            c.pl_error_set(error, c.PL_DATA_ERROR, "the file is truncated")
            return -1

    cdef int _note(self, int status, const c.pl_error *error) except -1:
        failure, self.failure, self.status = self.failure, None, status
        if failure is not None:
            raise failure
        if status == c.PL_BROKEN and error.kind != c.PL_DATA_ERROR:
            raise exception_from(error)
        if status == c.PL_BROKEN:
            self.problem = exception_from(error).args[0]
        return 0

    def __iter__(self):
        return self

    def __next__(self):
        if self.status != c.PL_RECORD:
            raise StopIteration
        ends, is_blank = np.empty(RECORDS_AT_ONCE, np.int64), np.empty(RECORDS_AT_ONCE, np.uint8)
        cdef int64_t[::1] end_view = ends
        cdef uint8_t[::1] blank_view = is_blank
        cdef int64_t count
        cdef c.pl_error error
        cdef int status
        with nogil:
            status = c.pl_find_record_ends(
                &self.reader, self.items, &end_view[0], &blank_view[0], RECORDS_AT_ONCE,
                &count, &error
            )
        self._note(status, &error)
        return ends[:count], is_blank[:count].view(bool)
