"""Receives rows that another process serialized with partition.pyx."""

import numpy as np

from ..core.stores import FileStore

cimport cython
from libc.stdint cimport int64_t, uint64_t

from ..core cimport c
from ..core.iterator cimport Iterator
from ..core.iterator_state cimport IteratorState, import_row
from ..core.run cimport Run, run_pending_decrefs
from ..core.stores cimport Store
from ..core.structure cimport intern_layout
from ..core.writer cimport Writer, new_writer


@cython.final
@cython.no_gc_clear
cdef class Receiver(Iterator):
    """`dispatcher.pieces(epoch, progress)` yields segments, and the progress after them.

    Progress is a list of numbers, which is the iterator's state. It is None at the start.
    """

    cdef readonly object dispatcher
    cdef object pieces
    cdef list progress         # from a loaded state
    cdef IteratorState latest  # after the last piece

    def __init__(self, Run run, str label, dispatcher):
        Iterator.__init__(self, run, label)
        self.dispatcher = dispatcher

    cdef void rewind(self) noexcept nogil:
        self.close()

    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        return NULL if c.pl_run_is_cancelled(self.shared) else self._receive()

    cdef c.pl_chunk *_receive(self) noexcept with gil:
        cdef Writer writer
        try:
            run_pending_decrefs()
            if self.pieces is None:
                self.pieces = self.dispatcher.pieces(self.epoch.number, self.progress)
            writer = new_writer(self.run.layouts, 0)
            for segments, progress in self.pieces:
                for segment in segments:
                    if type(segment) is list:
                        self._add_records(writer, segment)
                    else:
                        import_row(self.run, writer, segment)
                if segments:
                    end = self.position + writer.builder.rows
                    self.latest = IteratorState(self.run, 0, end, progress)
                    return writer.finish()
        except BaseException as failure:
            self.run.abort(failure)
        return NULL

    cdef int _add_records(self, Writer writer, list segment) except -1:
        (structure, dtypes, kinds), data, offsets, names, which, records = segment
        layout = intern_layout(structure, dtypes, kinds)
        self.run.layouts.add(layout)
        cdef Store store = FileStore(offsets, [layout], memory=data)
        sources = np.array([self.run.add_source(name) if name else 0 for name in names], np.uint64)
        cdef uint64_t[::1] origins = sources[which] + records
        cdef c.pl_error error
        cdef int64_t row
        writer.builder.expected = store.count
        for row in range(store.count):
            if store.read(&writer.builder, row, origins[row], &error) < 0:
                raise ValueError(f"what {self.label} received is damaged")
        return 0

    cdef void capture(self) noexcept nogil:
        if self.latest is not None:
            c.pl_state_clear(&self.state)
            self.state = c.pl_state_after(self.latest.native, 0)

    cdef void load(self, c.pl_state state) noexcept nogil:
        self._load_progress(state.snapshot)

    cdef void _load_progress(self, const c.pl_snapshot *snapshot) noexcept with gil:
        try:
            self.progress = [snapshot.numbers[i] for i in range(snapshot.number_count)]
        except BaseException as failure:
            self.run.abort(failure)

    cdef void close(self) noexcept nogil:
        if self.pieces is not None or self.progress is not None:
            self._stop()

    cdef void _stop(self) noexcept with gil:
        pieces, self.pieces, self.progress, self.latest = self.pieces, None, None, None
        try:
            if pieces is not None:
                pieces.close()
        except BaseException as failure:
            self.run.abort(failure)
