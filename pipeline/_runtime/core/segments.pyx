"""The parts of a source with random access, in the form that native code reads."""

import os
from contextlib import suppress

import numpy as np

from pipeline._base.errors import DataError

cimport cython
cimport numpy as cnp
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.stdint cimport int64_t

from . cimport c
from .orders cimport last_at_most

cnp.import_array()


cdef const void *_data_of(cnp.ndarray array) except? NULL:
    if array is not None and not cnp.PyArray_IS_C_CONTIGUOUS(array):
        raise ValueError("a segment's arrays must be contiguous")
    return NULL if array is None else cnp.PyArray_DATA(array)


cdef c.pl_offsets _offsets_of(cnp.ndarray array) except *:
    return c.pl_offsets(_data_of(array), array is not None and cnp.PyArray_ITEMSIZE(array) == 8)


cdef class Segment:
    cdef int64_t record_of(self, int64_t row) noexcept nogil:
        row += self.first
        if not self.gap_count or row < self.gaps[0]:
            return row
        return row + 1 + last_at_most(&self.gaps[0], self.gap_count, row)

    cdef int64_t place_of(self, int64_t row) noexcept nogil:
        return -1

    cdef object problem_at(self, int64_t row):
        raise NotImplementedError


@cython.final
cdef class FailedSegment(Segment):
    """Stands for one that could not be loaded. Each of its rows raises `error`."""

    cdef object error

    def __init__(self, int64_t first, error):
        self.first, self.error = first, error

    cdef object problem_at(self, int64_t row):
        return self.error


@cython.final
cdef class RecordSegment(Segment):
    """The rows of a RecordIndex from `first` on. Call `in_memory` or `in_file` before use."""

    def __cinit__(self):
        self.file = -1

    def __init__(self, index, int64_t first):
        self.kept, self.first, self.rows = [index], first, index.records - first
        self.gaps, self.gap_count = index.gaps, len(index.gaps)
        self.offsets = _offsets_of(index.offsets)
        self.start, self.stride = index.start, index.stride
        self.newline, self.problem = ord(index.newline), index.problem

    def __dealloc__(self):
        if self.file >= 0:
            c.pl_file_close(self.file)

    def in_memory(self, bytes data not None):
        self.kept.append(data)
        self.data = data
        return self

    def in_file(self, bytes path not None, int64_t size, int64_t modified, bint stays_open):
        self.kept.append(path)
        self.path, self.version = path, c.pl_file_version(size, modified)
        if stays_open:
            with suppress(OSError):  # which each read then reports
                self.file = os.open(path, os.O_RDONLY)
        return self

    cdef int64_t place_of(self, int64_t row) noexcept nogil:
        return row if row < self.rows else -1

    cdef object problem_at(self, int64_t row):
        return DataError(self.problem)

    cdef int64_t offset_of(self, int64_t row) noexcept nogil:
        if self.offsets.data:
            return c.pl_offset_at(self.offsets, self.first + row)
        return self.start + self.stride * (self.first + row)

    cdef c.pl_buffer *read(self, int64_t row, c.pl_error *error) noexcept nogil:
        cdef int64_t start = self.offset_of(row), size = self.offset_of(row + 1) - start
        if not self.data:
            return c.pl_read_range(self.path, self.file, self.version, start, size, error)
        cdef c.pl_buffer *copy = c.pl_buffer_copy(self.data + start - self.offset_of(0), size)
        if not copy:
            c.pl_error_no_memory(error)
        return copy


@cython.final
cdef class ColumnSegment(Segment):
    """Borrows a Column (_io/formats/columns.py) for each leaf.

    They hold the good `rows`, which count from `first`. `problems` has the others' messages.
    """

    def __init__(self, int64_t first, list columns, rows, dict problems):
        self.first, self.kept = first, columns
        if problems:
            places = np.full(len(rows) + len(problems), -1)
            places[rows] = np.arange(len(rows))
            self.places, self.problems = places, problems
        self.columns = <c.pl_stored_column *>PyMem_Calloc(len(columns), sizeof(c.pl_stored_column))
        if not self.columns:
            raise MemoryError
        cdef int i
        for i, (values, offsets, shapes, starts) in enumerate(columns):
            if isinstance(values, np.ndarray):
                self.columns[i] = c.pl_stored_column(
                    <const char *>_data_of(values),
                    _offsets_of(offsets),
                    _offsets_of(starts),
                    <const int64_t *>_data_of(shapes if isinstance(shapes, np.ndarray) else None),
                )

    def __dealloc__(self):
        PyMem_Free(self.columns)

    cdef int64_t place_of(self, int64_t row) noexcept nogil:
        return row if self.problems is None else self.places[row]

    cdef object problem_at(self, int64_t row):
        return DataError(self.problems[row])
