"""Rows that were made in another process, as portions.pyx packed them."""

import numpy as np

from ..core.stores import FileStore

cimport cython
from libc.stdint cimport int64_t, uint64_t

from ..core cimport c
from ..core.iterator cimport Iterator
from ..core.iterator_state cimport IteratorState, import_row
from ..core.run cimport Run, release_orphans
from ..core.stores cimport Store
from ..core.structure cimport intern_layout
from ..core.writer cimport Writer, new_writer


@cython.final
@cython.no_gc_clear
cdef class Relay(Iterator):
    """`feed.pieces(the pass's number, place)` yields segments, and the place after them.

    A place is a list of numbers, which is the iterator's state. It is None at the start.
    """

    cdef readonly object feed
    cdef object pieces
    cdef list place   # that was loaded
    cdef IteratorState latest  # after the last piece

    def __init__(self, Run run, str label, feed):
        Iterator.__init__(self, run, label)
        self.feed = feed

    cdef void rewind(self) noexcept nogil:
        self.close()

    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        return NULL if c.pl_run_is_cancelled(self.shared) else self._receive()

    cdef c.pl_chunk *_receive(self) noexcept with gil:
        cdef Writer writer
        try:
            release_orphans()
            if self.pieces is None:
                self.pieces = self.feed.pieces(self.at.number, self.place)
            writer = new_writer(self.run.layouts, 0)
            for segments, place in self.pieces:
                for segment in segments:
                    if type(segment) is list:
                        self._add_records(writer, segment)
                    else:
                        import_row(self.run, writer, segment)
                if segments:
                    self.latest = IteratorState(self.run, 0, self.position + writer.builder.rows, place)
                    return writer.finish()
        except BaseException as failure:
            self.run.abort(failure)
        return NULL

    cdef int _add_records(self, Writer writer, list segment) except -1:
        (structure, dtypes, kinds), data, offsets, names, which, records = segment
        layout = intern_layout(structure, dtypes, kinds)
        self.run.layouts.add(layout)
        cdef Store store = FileStore(offsets, [layout], memory=data)
        places = np.array([self.run.place(name) if name else 0 for name in names], np.uint64)
        cdef uint64_t[::1] origins = places[which] + records
        cdef c.pl_error error
        cdef int64_t row
        writer.builder.expected = store.count
        for row in range(store.count):
            if store.read(&writer.builder, row, origins[row], &error) < 0:
                raise ValueError(f"what {self.label} received is damaged")
        return 0

    cdef void capture(self) noexcept nogil:
        if self.latest is not None:
            c.pl_mark_clear(&self.mark)
            self.mark = c.pl_mark_after(self.latest.native, 0)

    cdef void load(self, c.pl_mark mark) noexcept nogil:
        self._load_place(mark.state)

    cdef void _load_place(self, const c.pl_state *state) noexcept with gil:
        try:
            self.place = [state.numbers[i] for i in range(state.number_count)]
        except BaseException as failure:
            self.run.abort(failure)

    cdef void close(self) noexcept nogil:
        if self.pieces is not None or self.place is not None:
            self._stop()

    cdef void _stop(self) noexcept with gil:
        pieces, self.pieces, self.place, self.latest = self.pieces, None, None, None
        try:
            if pieces is not None:
                pieces.close()
        except BaseException as failure:
            self.run.abort(failure)
