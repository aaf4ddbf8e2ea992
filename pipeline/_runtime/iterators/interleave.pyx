"""Maps each row to a dataset, and interleaves blocks of their rows, as tf.data does."""

from pipeline._base.errors import locate

cimport cython
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.stdint cimport INT64_MAX, int64_t, uint8_t, uint64_t
from libc.string cimport memchr

from ..core cimport c
from ..core.draws cimport Epoch, Seed
from ..core.iterator cimport INNER_IDS, MOST_BYTES, MOST_ROWS, Iterator
from ..core.run cimport Run
from ..core.structure cimport Layout
from ..core.transform cimport Transform
from ..core.writer cimport Writer, new_writer

cdef enum:
    WORTH_NOT_COPYING = 64
    # Indices into a snapshot's numbers. Each slot's input position follows, or -1 if it is free.
    CURSOR = 0
    BLOCK_USED = 1
    INPUT_POSITION = 2
    SLOTS = 3


cdef struct Slot:
    void *iterator     # the open one, or NULL
    void *instance     # of the template, if there is one
    c.pl_chunk *error  # stands in for a dataset that could not be opened
    c.pl_chunk *arguments
    c.pl_state before  # the input's state before this slot's row
    c.pl_tag tag       # of that row


cdef inline bint _is_open(const Slot *slot) noexcept nogil:
    return slot.iterator != NULL or slot.error != NULL


cdef bint _are_whole(const c.pl_chunk *arguments, int64_t size) noexcept nogil:
    cdef int64_t row
    cdef int i
    for i in range(arguments.width):
        for row in range(arguments.rows if arguments.columns[i].cells else 1):
            if c.pl_cell_view(arguments.columns + i, row).shape[0] != size:
                return False
    return True


@cython.final
@cython.no_gc_clear
cdef class Interleave(Iterator):
    """`function` gives a row's dataset, and `lower(dataset)` its iterator.

    If the function was traced, its program gives a row's arguments instead, and each slot reuses
    one iterator: from `instances`, or past their end from `new_instance()`. With `eager`, a slot
    is opened and started as soon as it is free.
    """

    cdef Transform function
    cdef Seed seed
    cdef object lower, new_instance
    cdef list instances, built
    cdef public object on_open  # if not None, it is given each iterator that `lower` makes
    cdef Slot *slots
    cdef readonly int64_t cycle
    cdef int64_t block, cursor, block_used, open_count
    cdef bint eager, input_ended
    cdef public bint may_read_files
    cdef int64_t whole_size  # see pass_on_whole_batches
    cdef Layout whole_layout
    cdef int64_t opened_until  # input rows before this position were found not to be whole

    def __init__(self, Run run, str label, Iterator input, Transform function not None,
                 Seed seed not None, lower, list instances, new_instance, *, int64_t cycle,
                 int64_t block, bint eager):
        Iterator.__init__(self, run, label, input)
        self.slots = <Slot *>PyMem_Calloc(cycle, sizeof(Slot))
        if not self.slots:
            raise MemoryError
        self.function = function
        self.seed = seed
        self.lower = lower
        self.instances, self.new_instance = instances, new_instance
        self.built = [None] * cycle
        self.cycle = cycle
        self.block = block if cycle > 1 else INT64_MAX
        self.eager = eager
        for i, instance in enumerate(instances):
            self.slots[<int64_t>i].instance = <void *><Iterator?>instance

    def __dealloc__(self):
        for i in range(self.cycle):
            c.pl_chunk_free(self.slots[i].error)
            c.pl_chunk_free(self.slots[i].arguments)
            c.pl_state_clear(&self.slots[i].before)
        PyMem_Free(self.slots)

    @property
    def inner(self):
        """The iterators of the datasets that it has open, or is ready to."""
        return [iterator for iterator in self.instances + self.built if iterator is not None]

    def pass_on_whole_batches(self, int64_t size, Layout layout not None):
        """For a cycle of 1, whose datasets give just their arguments if those have `size` rows."""
        self.whole_size, self.whole_layout = size, layout
        self.run.layouts.add(layout)

    # The elements of many input rows at once. NULL if the next row must be opened.
    cdef c.pl_chunk *_pass_on(self, int64_t rows) noexcept nogil:
        if not self.whole_size or self.input.position < self.opened_until:
            return NULL
        cdef c.pl_error ignored
        cdef uint8_t failed[MOST_ROWS]
        cdef c.pl_chunk *chunk = self.input.peek(rows)
        cdef c.pl_chunk *whole = NULL
        if chunk and self.function.is_native_for(chunk):
            whole = c.pl_program_run(
                &self.function.program.native, chunk, self.function.keys, NULL, failed, &ignored,
                self.function.shared
            )
        rows = chunk.rows if chunk else 0
        c.pl_chunk_free(chunk)
        self.opened_until = self.input.position + rows
        if not whole or memchr(failed, c.PL_FAILED, rows) or not _are_whole(whole, self.whole_size):
            c.pl_chunk_free(whole)
            return NULL
        whole.layout = <void *>self.whole_layout
        c.pl_chunk_free(self.input.next(rows))
        if not c.pl_chunk_derive_ids(whole, INNER_IDS):
            c.pl_run_fail_for_memory(self.shared)
        return whole

    cdef void rewind(self) noexcept nogil:
        cdef int64_t i
        self.opened_until = 0
        for i in range(self.cycle):
            self._close_slot(self.slots + i)
        self.cursor = self.block_used = 0
        self.input_ended = False
        self.function.rekey(&self.epoch)
        self.input.reset(self.epoch)

    cdef void _close_slot(self, Slot *slot) noexcept nogil:
        self.open_count -= _is_open(slot)
        if slot.iterator and slot.iterator != slot.instance:
            (<Iterator>slot.iterator).close()
        slot.iterator = NULL
        c.pl_chunk_free(slot.error)
        slot.error = NULL
        c.pl_state_clear(&slot.before)

    # Leaves the slot free at the end of the input.
    cdef void _open(self, Slot *slot) noexcept nogil:
        if self.input_ended or c.pl_run_stopped(self.shared):
            return
        slot.before = self.input.save()
        cdef c.pl_chunk *row = self.function.read(self.input, 1)
        if not row:
            self.input_ended = True
            c.pl_state_clear(&slot.before)
            return
        slot.tag = c.pl_chunk_tag(row, 0)
        cdef c.pl_chunk *arguments = NULL
        if row.error:
            slot.error = row
        else:
            arguments = self._trace_arguments(slot, row)
            if arguments:
                if not slot.instance and not c.pl_run_is_cancelled(self.shared):
                    self._instantiate(slot)
                slot.iterator = slot.instance
            elif not c.pl_run_is_cancelled(self.shared):
                self._build(slot, row)
            c.pl_chunk_free(row)
        self.open_count += _is_open(slot)
        cdef uint64_t salt = c.pl_derive(self.seed.key(&self.epoch), slot.tag.id) | 1
        if slot.iterator:
            (<Iterator>slot.iterator).reset(Epoch(0, salt, arguments))
        # Only now has the instance let go of its last arguments, unless the run has stopped.
        if arguments:
            arguments.next, slot.arguments = slot.arguments, arguments
            if not c.pl_run_is_cancelled(self.shared):
                c.pl_chunk_free(arguments.next)
                arguments.next = NULL

    cdef c.pl_chunk *_trace_arguments(self, Slot *slot, const c.pl_chunk *row) noexcept nogil:
        if (self.new_instance is None or self.function.is_stale()
                or not self.function.is_native_for(row)):
            return NULL
        cdef c.pl_error ignored
        cdef uint8_t failed = 0
        cdef c.pl_chunk *arguments = self.checked(c.pl_program_run(
            &self.function.program.native, row, self.function.keys, NULL, &failed, &ignored,
            self.function.shared
        ))
        if failed:
            c.pl_chunk_free(arguments)
        return NULL if failed else arguments

    cdef void _instantiate(self, Slot *slot) noexcept with gil:
        try:
            instance = <Iterator?>self.new_instance()
            self.instances.append(instance)
            if self.on_open is not None:
                self.on_open(instance)
            slot.instance = <void *>instance
        except BaseException as failure:
            self.run.abort(failure)

    cdef void _build(self, Slot *slot, const c.pl_chunk *row) noexcept with gil:
        cdef Writer writer
        try:
            try:
                dataset = self.function.call(row, 0)
                try:
                    iterator = <Iterator?>self.lower(dataset)
                except Exception as error:
                    locate(error, self.label, self.run.describe(slot.tag.origin))
                    raise
                self.built[slot - self.slots] = iterator
                if self.on_open is not None:
                    self.on_open(iterator)
                slot.iterator = <void *>iterator
            except Exception as error:
                writer = new_writer(self.run.layouts, 1)
                writer.add_error(error, slot.tag)
                slot.error = writer.finish()
        except BaseException as failure:
            self.run.abort(failure)

    # Free slots take input rows in the order of their next visits, so doing it early is the same.
    cdef void _open_ahead(self) noexcept nogil:
        cdef Slot *slot
        cdef int64_t i
        for i in range(self.cycle if self.open_count < self.cycle and not self.input_ended else 0):
            slot = self.slots + (self.cursor + i) % self.cycle
            if not _is_open(slot):
                self._open(slot)
                if slot.iterator:
                    (<Iterator>slot.iterator).start_prefetch()

    cdef void _advance(self) noexcept nogil:
        self.cursor = self.cursor + 1 if self.cursor + 1 < self.cycle else 0
        self.block_used = 0

    cdef c.pl_chunk *_read_block(self, Slot *slot, int64_t rows) noexcept nogil:
        cdef c.pl_chunk *chunk = slot.error
        slot.error = NULL
        if chunk:
            self.open_count -= 1
            c.pl_state_clear(&slot.before)
            self._advance()
            return chunk
        chunk = (<Iterator>slot.iterator).next(min(rows, self.block - self.block_used))
        if not chunk:
            self._close_slot(slot)
            self._advance()
            return NULL
        c.pl_chunk_shift_ids(chunk, c.pl_derive(INNER_IDS, slot.tag.id))
        c.pl_chunk_inherit_origin(chunk, slot.tag.origin)
        self.block_used += chunk.rows
        if self.block_used == self.block:
            self._advance()
        return chunk

    cdef c.pl_chunk *produce(self, int64_t rows) noexcept nogil:
        cdef c.pl_builder output
        cdef c.pl_chunk *chunk
        cdef Slot *slot
        cdef int64_t size = 0
        rows = min(rows, MOST_ROWS)
        c.pl_builder_start(&output, rows)
        while output.rows < rows and size < MOST_BYTES and not c.pl_run_is_cancelled(self.shared):
            if self.eager:
                self._open_ahead()
            slot = self.slots + self.cursor
            if not _is_open(slot):
                chunk = self._pass_on(rows - output.rows)
                if chunk:
                    c.pl_builder_append(&output, chunk)
                    break
                self._open(slot)
            if not _is_open(slot):
                if not self.open_count:
                    break
                self._advance()
                continue
            chunk = self._read_block(slot, rows - output.rows)
            if not chunk and output.rows and self.may_read_files:
                break  # so that a state is saved at the end of the file
            if not chunk:
                continue
            size += c.pl_chunk_total_bytes(chunk)
            if chunk.error or chunk.rows >= min(rows, WORTH_NOT_COPYING):
                c.pl_builder_append(&output, chunk)
                break
            c.pl_builder_add(&output, chunk, 0, chunk.rows)
            c.pl_chunk_free(chunk)
            if output.failed:
                break
        return self.finished(&output)

    cdef void start_prefetch(self) noexcept nogil:
        if self.eager:
            self._open_ahead()

    cdef Slot *_oldest(self) noexcept nogil:
        cdef Slot *oldest = NULL
        cdef int64_t i
        for i in range(self.cycle):
            if _is_open(self.slots + i) and (
                not oldest
                or c.pl_state_position(self.slots[i].before) < c.pl_state_position(oldest.before)
            ):
                oldest = self.slots + i
        return oldest

    # A snapshot holds no rows. Loading it rereads the input from the oldest open slot's row.
    cdef void capture(self) noexcept nogil:
        cdef c.pl_snapshot *snapshot = self.new_snapshot(SLOTS + self.cycle, 1 + self.cycle, 0)
        if not snapshot:
            return
        cdef Slot *slot = self._oldest()
        snapshot.inputs[0] = c.pl_state_after(slot.before, 0) if slot else self.input.save()
        snapshot.numbers[CURSOR] = self.cursor
        snapshot.numbers[BLOCK_USED] = self.block_used
        snapshot.numbers[INPUT_POSITION] = self.input.position
        cdef int64_t i
        for i in range(self.cycle):
            slot = self.slots + i
            snapshot.numbers[SLOTS + i] = c.pl_state_position(slot.before) if _is_open(slot) else -1
            if slot.iterator:
                snapshot.inputs[1 + i] = (<Iterator>slot.iterator).save()

    cdef void load(self, c.pl_state state) noexcept nogil:
        if not self.check_snapshot(state.snapshot, SLOTS + self.cycle, 1 + self.cycle):
            return
        cdef int64_t *numbers = state.snapshot.numbers
        cdef int64_t *positions = numbers + SLOTS
        if not (0 <= numbers[CURSOR] < self.cycle and 0 <= numbers[BLOCK_USED] < self.block):
            self.reject_state()
            return
        self.cursor, self.block_used = numbers[CURSOR], numbers[BLOCK_USED]
        self.input.restore(state.snapshot.inputs[0])
        cdef int64_t i, following
        while True:
            following = -1
            for i in range(self.cycle):
                if positions[i] >= 0 and not _is_open(self.slots + i) and (
                    following < 0 or positions[i] < positions[following]
                ):
                    following = i
            if following < 0:
                break
            self.input.skip(positions[following] - self.input.position, True)
            self._open(self.slots + following)
            if not _is_open(self.slots + following):
                self.reject_state()
                return
            if self.slots[following].iterator:
                (<Iterator>self.slots[following].iterator).restore(
                    state.snapshot.inputs[1 + following]
                )
        self.input.skip(numbers[INPUT_POSITION] - self.input.position, True)

    cdef void close(self) noexcept nogil:
        cdef int64_t i
        for i in range(self.cycle):
            self._close_slot(self.slots + i)
            if self.slots[i].instance:
                (<Iterator>self.slots[i].instance).close()
        self.input.close()


def first_inner_id(number):
    """The id of the first record of the one file that the row with id `number` opens."""
    return c.pl_derive(0, 0) + c.pl_derive(INNER_IDS, number)
