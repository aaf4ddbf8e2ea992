"""tf.data's buffered shuffle and random numbers, which are the same for the same seeds."""

cimport cython
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.stdlib cimport free, malloc, qsort, realloc

from ..core cimport c
from ..core.draws cimport Seed
from ..core.iterator cimport MOST_ROWS, Iterator
from ..core.run cimport Run
from .indices cimport new_index_chunk, tag_by_index


cdef union Entry:
    c.pl_row *row
    int64_t index


cdef int _by_index(const void *first, const void *second) noexcept nogil:
    cdef int64_t a = (<Entry **>first)[0].index, b = (<Entry **>second)[0].index
    return (a > b) - (a < b)


@cython.no_gc_clear
cdef class _Shuffle(Iterator):
    cdef Seed seed
    cdef c.pl_philox philox
    cdef int64_t size
    # A circular queue that starts at `first`. It grows only before the first removal.
    cdef Entry *entries
    cdef int64_t capacity, first, count
    cdef bint input_ended
    cdef bint follows_input  # a chunk ends where the input's does, which may be a file's end
    cdef c.pl_journal journal

    def __init__(self, Run run, str label, Iterator input, int64_t size, Seed seed not None):
        Iterator.__init__(self, run, label, input)
        self.size = size
        self.seed = seed

    def __dealloc__(self):
        free(self.entries)

    cdef void rewind(self) noexcept nogil:
        self.first = self.count = 0
        self.input_ended = False
        cdef uint64_t stream = self.seed.second, epoch = self.seed.first_epoch + self.epoch.number
        if self.seed.salted and self.epoch.salt:
            stream = c.pl_derive(stream, self.epoch.salt)
        c.pl_philox_start(&self.philox, self.seed.value, stream)
        cdef uint32_t key
        if self.seed.each_epoch:
            key = c.pl_philox_at(&self.philox, 2 * epoch)
            c.pl_philox_start(&self.philox, key, c.pl_philox_at(&self.philox, 2 * epoch + 1))
        self.input.reset(self.epoch)

    cdef int64_t inspect(self, c.pl_counters *counters) noexcept nogil:
        return self.estimate_bytes(self.count)

    cdef inline Entry *_entry(self, int64_t offset) noexcept nogil:
        offset += self.first
        return self.entries + (offset - self.capacity if offset >= self.capacity else offset)

    # Returns the place for a new entry, or NULL when memory runs out.
    cdef Entry *_push(self) noexcept nogil:
        cdef int64_t capacity = min(self.size, max(64, 2 * self.capacity))
        cdef void *grown
        if self.count == self.capacity:
            grown = realloc(self.entries, capacity * sizeof(Entry))
            if not grown:
                return NULL
            self.entries = <Entry *>grown
            self.capacity = capacity
        self.count += 1
        return self._entry(self.count - 1)

    cdef inline Entry _pop(self, int64_t position) noexcept nogil:
        cdef uint32_t drawn = c.pl_philox_at(&self.philox, position)
        # A division of 32 bits is several times faster than one of 64.
        drawn = drawn if self.count >> 32 else drawn % <uint32_t>self.count
        c.pl_journal_log_draw(&self.journal, drawn)
        cdef Entry *chosen = self._entry(drawn)
        cdef Entry entry = chosen[0]
        chosen[0] = self._entry(0)[0]
        self.first = self._entry(1) - self.entries
        self.count -= 1
        return entry

    # Passes up to `rows` rows to `_emit`, and pulls no more than they need.
    cdef int64_t _shuffle(self, int64_t rows, void *into) noexcept nogil:
        cdef c.pl_chunk *chunk = NULL
        cdef int64_t given = 0, used = 0, wanted = 0
        while given < rows:
            if self.count == self.size or self.input_ended:
                if not self.count:
                    break
                self._emit(self._pop(self.position + given), given, into)
                given += 1
            elif chunk and used < chunk.rows:
                if not self._insert(chunk, used):
                    c.pl_run_fail_for_memory(self.shared)
                    break
                used += 1
            elif self.follows_input and given and used < wanted and not self.input.buffered:
                break
            else:
                c.pl_chunk_free(chunk)
                chunk, used = NULL, 0
                if c.pl_run_stopped(self.shared):
                    break
                wanted = min(self.size - self.count, MOST_ROWS) + rows - given - 1
                chunk = self.input.next(wanted)
                self.input_ended = not chunk
        c.pl_chunk_free(chunk)
        return given

    cdef bint _insert(self, const c.pl_chunk *chunk, int64_t row) noexcept nogil:
        return False

    cdef void _emit(self, Entry entry, int64_t row, void *into) noexcept nogil:
        pass


@cython.final
@cython.no_gc_clear
cdef class Shuffle(_Shuffle):
    """`length` is the input's length, if that is certain and the input can skip; else negative."""

    cdef int64_t length

    def __init__(self, Run run, str label, Iterator input, int64_t size, Seed seed, *,
                 int64_t length, bint may_read_files):
        _Shuffle.__init__(self, run, label, input, size, seed)
        self.length, self.follows_input = length, may_read_files

    def __dealloc__(self):
        _release_rows(self)

    cdef void rewind(self) noexcept nogil:
        _release_rows(self)
        _Shuffle.rewind(self)

    cdef bint _insert(self, const c.pl_chunk *chunk, int64_t row) noexcept nogil:
        return self._keep(c.pl_row_detach(chunk, row))

    cdef bint _keep(self, c.pl_row *row) noexcept nogil:
        cdef Entry *entry = self._push() if row else NULL
        if entry:
            entry.row = row
            c.pl_journal_log_insert(&self.journal, row)
        else:
            c.pl_row_release(row)
        return entry != NULL

    cdef void _emit(self, Entry entry, int64_t row, void *into) noexcept nogil:
        c.pl_builder_add_row(<c.pl_builder *>into, entry.row)
        c.pl_row_release(entry.row)

    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        cdef c.pl_builder builder
        c.pl_builder_start(&builder, min(rows, MOST_ROWS))
        self._shuffle(min(rows, MOST_ROWS) if self.position else 1, &builder)
        return self.finished(&builder)

    # Shuffles positions, and then reads only the rows that are left in the buffer.
    cdef int64_t fast_skip(self, int64_t rows, bint is_replay) noexcept nogil:
        if self.position or self.count or self.length < 0 or not is_replay:
            return -1
        cdef Entry *entry
        cdef int64_t given = 0, entered = 0
        rows = min(rows, self.length)
        while given < rows and (given % MOST_ROWS or not c.pl_run_stopped(self.shared)):
            if self.count == self.size or entered == self.length:
                self._pop(given)
                given += 1
                continue
            entry = self._push()
            if not entry:
                c.pl_run_fail_for_memory(self.shared)
                break
            entry.index, entered = entered, entered + 1
        self._read_entries()
        self.input.skip(entered - self.input.position, True)
        return given

    # Puts each entry's row in place of its position.
    cdef void _read_entries(self) noexcept nogil:
        cdef Entry **entries = <Entry **>malloc((self.count + 1) * sizeof(Entry *))
        cdef c.pl_chunk *chunk
        cdef int64_t i
        if not entries:
            self.count = 0
            c.pl_run_fail_for_memory(self.shared)
            return
        for i in range(self.count):
            entries[i] = self._entry(i)
        qsort(entries, self.count, sizeof(Entry *), _by_index)
        for i in range(self.count):
            self.input.skip(entries[i].index - self.input.position, True)
            chunk = NULL if c.pl_run_stopped(self.shared) else self.input.next(1)
            entries[i].row = c.pl_row_detach(chunk, 0) if chunk else NULL
            if not chunk:
                self.reject_state()
            elif not entries[i].row:
                c.pl_run_fail_for_memory(self.shared)
            c.pl_chunk_free(chunk)
        free(entries)
        if c.pl_run_is_cancelled(self.shared):
            _release_rows(self)

    cdef void capture(self) noexcept nogil:
        if self.position == c.pl_state_position(self.state):
            return
        cdef c.pl_state previous
        cdef c.pl_snapshot *snapshot
        cdef int64_t i
        if self.journal.changes_left:
            previous = c.pl_state_after(self.state, 0)
            snapshot = self.new_snapshot(self.journal.draw_count, 1, self.journal.row_count)
            if snapshot:
                c.pl_journal_flush(&self.journal, snapshot, previous.snapshot)
            else:
                c.pl_state_clear(&previous)
        else:
            snapshot = self.new_snapshot(0, 1, self.count)
            for i in range(self.count if snapshot else 0):
                snapshot.rows[i] = c.pl_row_retain(self._entry(i).row)
            # Rows that have left stay alive until an eighth of the buffer has turned over.
            c.pl_journal_restart(&self.journal, self.count // 4 if snapshot else 0)
        if snapshot:
            snapshot.inputs[0] = self.input.save()

    cdef void load(self, c.pl_state state) noexcept nogil:
        if state.snapshot.row_count > self.size:
            self.reject_state()
            return
        cdef int64_t i
        for i in range(state.snapshot.row_count):
            if not self._keep(c.pl_row_retain(state.snapshot.rows[i])):
                c.pl_run_fail_for_memory(self.shared)
                return
        Iterator.load(self, state)


cdef void _release_rows(_Shuffle shuffle) noexcept nogil:
    c.pl_journal_disable(&shuffle.journal)
    while shuffle.count:
        shuffle.count -= 1
        c.pl_row_release(shuffle._entry(shuffle.count).row)


@cython.final
@cython.no_gc_clear
cdef class IndexShuffle(_Shuffle):
    """Shuffles the output of Indices, at eight bytes for each."""

    cdef uint64_t origin

    cdef bint _insert(self, const c.pl_chunk *chunk, int64_t row) noexcept nogil:
        cdef c.pl_tag tag = c.pl_chunk_tag(chunk, row)
        cdef Entry *entry = self._push()
        if entry:
            entry.index = tag.id
            self.origin = tag.origin - tag.id
        return entry != NULL

    cdef void _emit(self, Entry entry, int64_t row, void *into) noexcept nogil:
        (<int64_t *>into)[row] = entry.index

    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        cdef c.pl_chunk *chunk = self.checked(new_index_chunk(min(rows, MOST_ROWS)))
        if not chunk:
            return NULL
        chunk.rows = self._shuffle(chunk.rows, chunk.columns[0].dense.data)
        if not tag_by_index(chunk, chunk.rows, self.origin):
            c.pl_run_fail_for_memory(self.shared)
        elif chunk.rows:
            return chunk
        c.pl_chunk_free(chunk)
        return NULL


@cython.final
@cython.no_gc_clear
cdef class RandomNumbers(Iterator):
    """tf.data's stream of 32-bit numbers in epoch 0, and another in each later one."""

    cdef Seed seed
    cdef c.pl_philox philox

    def __init__(self, Run run, str label, Seed seed not None):
        Iterator.__init__(self, run, label)
        self.counts_only = True
        self.seed = seed

    cdef void rewind(self) noexcept nogil:
        cdef bint later = self.seed.each_epoch and self.seed.first_epoch + self.epoch.number != 0
        cdef bint plain = not later and not (self.seed.salted and self.epoch.salt)
        c.pl_philox_start(
            &self.philox, self.seed.value, self.seed.second if plain else self.seed.key(&self.epoch)
        )

    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        cdef c.pl_chunk *chunk = self.checked(new_index_chunk(min(rows, MOST_ROWS)))
        cdef int64_t row
        for row in range(chunk.rows if chunk else 0):
            (<int64_t *>chunk.columns[0].dense.data)[row] = c.pl_philox_at(
                &self.philox, self.position + row
            )
            chunk.first.id = self.position
        return chunk

    cdef int64_t fast_skip(self, int64_t rows, bint is_replay) noexcept nogil:
        return rows
