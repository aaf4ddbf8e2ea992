"""Native passes over the bytes of a file, for the readers that Python drives."""

import numpy as np

cimport cython
from libc.stdint cimport int64_t, uint8_t

from . cimport c

SNIFF_BYTES = c.PL_SNIFF_BYTES
HOLDS_TEXT = c.PL_HOLDS_TEXT
_COMPRESSIONS = (None, "gzip", "zlib", "zstd", "bzip2", "xz", "zip")


def is_url(bytes path):
    return c.pl_is_url(path, len(path))


def compression_of(bytes start, int contents):
    return _COMPRESSIONS[c.pl_compression_of(start, len(start), <c.pl_contents>contents)]


def is_utf8(bytes text):
    return c.pl_is_utf8(text, len(text))


def newline_of(bytes start):
    return chr(c.pl_newline_of(start, len(start)))


def masked_crc(bytes data):
    return c.pl_masked_crc(<const char *>data, len(data))


cdef c.pl_dialect _native(dialect):
    return c.pl_dialect(
        ord(dialect.newline), ord(dialect.delimiter or "\0"), ord(dialect.quote or "\0")
    )


def find_records(bytes text, dialect):
    """Returns four arrays over the complete records: end offset, lines so far, is blank, and is
    misquoted."""
    cdef c.pl_dialect native = _native(dialect)
    cdef const char *data = text
    cdef size_t size = len(text)
    cdef int64_t count = c.pl_count_newlines(data, size, native.newline) + 1
    numbers, flags = np.empty((2, count), np.int64), np.zeros((2, count), np.uint8)
    cdef int64_t[:, ::1] found = numbers
    cdef uint8_t[:, ::1] flag_view = flags
    with nogil:
        count = c.pl_find_records(data, size, native, &found[0, 0], &found[1, 0], &flag_view[1, 0])
        c.pl_flag_blank_records(data, native, &found[0, 0], count, &flag_view[0, 0])
    return (*numbers[:, :count], *flags[:, :count].view(bool))


def zero_padded_columns(bytes text, dialect, int64_t columns):
    cdef c.pl_dialect native = _native(dialect)
    cdef const char *data = text
    cdef size_t size = len(text)
    flags = np.zeros(columns + 1, np.uint8)
    cdef uint8_t[::1] padded = flags
    with nogil:
        c.pl_flag_zero_padded(data, size, native, &padded[0], columns)
    return flags.nonzero()[0].tolist()


cdef class Rewriter:
    """Changes a text a piece at a time. It may hold one byte back for the next piece."""

    def rewrite(self, bytes piece):
        cdef const char *data = piece
        cdef Py_ssize_t size = len(piece)
        scratch = bytearray(size + 1)
        cdef char *into = scratch
        with nogil:
            size = self._rewrite(data, size, into)
        return into[:size]

    cdef Py_ssize_t _rewrite(self, const char *data, Py_ssize_t size, char *into) noexcept nogil:
        return 0


@cython.final
cdef class JsonSplitter(Rewriter):
    """Puts each value of a JSON text on a line of its own. With `is_array`, the values are the
    items of one array. It follows strings and brackets, and checks nothing else."""

    cdef readonly int64_t depth
    cdef readonly bint has_excess  # there is text after the array
    cdef bint is_array, has_ended, in_line, in_string, is_escaped

    def __init__(self, bint is_array):
        self.is_array = is_array

    cdef Py_ssize_t _rewrite(self, const char *data, Py_ssize_t size, char *into) noexcept nogil:
        cdef Py_ssize_t at, kept = 0
        cdef char byte
        for at in range(size):
            byte = data[at]
            if self.in_string:
                self.in_string = self.is_escaped or byte != b'"'
                self.is_escaped = not self.is_escaped and byte == b"\\"
            elif byte in b" \t\r\n":
                if not self.in_line:
                    continue
                byte = b"\n" if byte == b"\n" and self.depth <= 0 else b" "
            elif self.has_ended:
                self.has_excess = True
                break
            elif self.is_array and self.depth == 0:
                self.depth = 1
                continue
            elif self.is_array and self.depth == 1 and byte in b",]":
                self.has_ended = byte == b"]"
                self.depth -= self.has_ended
                byte = b"\n"
            elif byte in b"[{":
                self.depth += 1
            elif byte in b"]}":
                self.depth -= self.depth > self.is_array
            else:
                self.in_string = byte == b'"'
            self.in_line = byte != b"\n"
            into[kept] = byte
            kept += 1
        return kept


@cython.final
cdef class QuoteDoubler(Rewriter):
    """Inside a CSV quotation, an escaped quote becomes a doubled one, and an escaped escape a
    single one."""

    cdef char escape, quote
    cdef bint in_quotation, is_escaped

    def __init__(self, char escape, char quote):
        self.escape, self.quote = escape, quote

    cdef Py_ssize_t _rewrite(self, const char *data, Py_ssize_t size, char *into) noexcept nogil:
        cdef Py_ssize_t at, kept = 0
        for at in range(size):
            if self.is_escaped:
                self.is_escaped = False
                if data[at] != self.escape:
                    into[kept] = self.quote if data[at] == self.quote else self.escape
                    kept += 1
            elif self.in_quotation and data[at] == self.escape:
                self.is_escaped = True
                continue
            elif data[at] == self.quote:
                self.in_quotation = not self.in_quotation
            into[kept] = data[at]
            kept += 1
        return kept
