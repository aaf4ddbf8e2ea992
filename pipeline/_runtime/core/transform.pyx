"""Applies functions to chunks: natively where there is a program, and otherwise as Python."""

from functools import partial

import numpy as np

from pipeline._base.errors import locate

from .detached import call_detached
from .leaves import as_element

cimport cython
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memchr

from . cimport c
from .allocator cimport SMALLEST_POOLED_ARRAY, start_pooling, stop_pooling
from .atomic cimport add_ordered, add_relaxed, load_pointer, load_relaxed, store_pointer
from .draws cimport DrawContext, Epoch, Seed, current_draw_context
from .export cimport export_leaf, export_row
from .iterator cimport Iterator
from .run cimport Run, run_pending_decrefs
from .sharing cimport add_shared, unshare
from .structure cimport Layout
from .writer cimport Writer, borrow_leaves, new_writer

cdef extern from *:
    """
    static _Thread_local void *current_run;
    """
    void *current_run  # the pl_run whose rows this thread is running Python for

cdef object NUMPY_TRUE = np.True_, NUMPY_FALSE = np.False_
cdef object DROPPED = object(), KEPT = object()


@cython.final
@cython.no_gc_clear
cdef class Step:
    def __init__(self, function, str label not None, Seed seed not None, bint unpacks=True,
                 bint filters=False, call_remotely=None, inspect=None):
        self.unpacks, self.filters, self.call_remotely = unpacks, filters, call_remotely
        self.function = function
        self.label = label
        self.seed = seed
        self.inspect, self.is_inspected = inspect, inspect is None

    def forward(self, Layout layout not None, notify):
        self.forwarded, self.notify = layout, notify


# Stops at `end`, or at the first row that Python must run, and returns that.
cdef int64_t _forward(Step step, c.pl_builder *output, const c.pl_chunk *chunk, int64_t first,
                      int64_t end) except -1:
    cdef int i, width = len(step.forwarded.dtypes)
    cdef int64_t row = first
    while row < end and c.pl_cell_int(chunk.columns, row) >= 0:
        others = [export_leaf(chunk, i, row) for i in range(1 + width, chunk.width)]
        step.notify(c.pl_cell_int(chunk.columns, row), others)
        row += 1
    if row == first:
        return row
    cdef c.pl_chunk *results = c.pl_chunk_part(
        chunk, <void *>step.forwarded, 1, width, first, row - first
    )
    if not results:
        raise MemoryError
    c.pl_builder_append(output, results)
    return row


cdef int _inspect_once(Step step, tuple arguments) except -1:
    if not step.is_inspected:
        step.inspect(*arguments)
        step.is_inspected = True
    return 0


@cython.final
cdef class Fallbacks:
    def __reduce__(self):
        return Fallbacks, ()

    @property
    def counts(self):
        """The number of rows that fell back to Python, and the total."""
        return load_relaxed(&self.redone), load_relaxed(&self.given)


@cython.final
cdef class Failed:
    """Stands for the result of a call that raised in another process."""

    cdef readonly object error

    def __init__(self, error):
        self.error = error


cpdef bint as_predicate_result(object result) except -1:
    if result is True or result is NUMPY_TRUE:
        return True
    if result is False or result is NUMPY_FALSE:
        return False
    if isinstance(result, np.ndarray) and result.dtype == bool and result.ndim == 0:
        return bool(result)
    raise TypeError(f"a predicate must return one bool, got {result!r:.200}")


@cython.final
@cython.no_gc_clear
cdef class Transform:
    def __init__(self, Run run not None, steps, *, Program program=None, compiler=None,
                 Fallbacks fallbacks=None, bint is_partial=False):
        self.is_partial = is_partial
        self.run = run
        self.shared = &run.shared
        self.steps = tuple(steps)
        self.step_count = len(self.steps)
        self.filters = any([step.filters for step in self.steps])
        self.is_remote = self.step_count == 1 and self.steps[0].call_remotely is not None
        self.program = program
        self.compiler = compiler
        self.replacements, self.fallbacks = [], fallbacks or Fallbacks()
        if program is not None:
            self.running = <void *>program
            run.layouts.add(program.layout)
        self.keys = <uint64_t *>PyMem_Calloc(self.step_count, 4 * sizeof(uint64_t) + sizeof(void *))
        if not self.keys:
            raise MemoryError
        self.generator_keys = self.keys + 3 * self.step_count
        self.seeds = <void **>(self.generator_keys + self.step_count)
        for i in range(self.step_count):
            self.seeds[i] = <void *>(<Step?>self.steps[i]).seed
            if (<Step>self.steps[i]).forwarded is not None:
                run.layouts.add((<Step>self.steps[i]).forwarded)

    def __dealloc__(self):
        PyMem_Free(self.keys)

    cdef void rekey(self, const Epoch *epoch) noexcept nogil:
        cdef int i
        self.epoch_number = epoch.number
        for i in range(self.step_count):
            self.keys[3 * i] = (<Seed>self.seeds[i]).key(epoch)
            self.keys[3 * i + 1] = (<Seed>self.seeds[i]).epoch_key(epoch)
            self.keys[3 * i + 2] = c.pl_derive(self.generator_keys[i], epoch.number)

    def translate_draws(self, int index, uint64_t key, replay):
        """For a step whose program draws in place of other generators. `key` is from those."""
        (<Step>self.steps[index]).replay = replay
        self.generator_keys[index] = key
        self.keys[3 * index + 2] = c.pl_derive(key, self.epoch_number)

    def replace(self, Program program):
        """Runs later rows with this program, which takes the same input; or with None, Python."""
        self.replacements.append(program)
        if program is not None:
            self.run.layouts.add(program.layout)
        store_pointer(&self.running, NULL if program is None else <void *>program)
        if not add_ordered(&self.users, 0):
            self.replacements = [program]

    cdef void compile_for(self, const c.pl_chunk *chunk) noexcept with gil:
        compiler, self.compiler = self.compiler, None
        try:
            ranks = [chunk.columns[i].type.rank for i in range(chunk.width)]
            self.program = compiler(self, <Layout>chunk.layout, ranks)
            if self.program is not None:
                self.run.layouts.add(self.program.layout)
                store_pointer(&self.running, <void *>self.program)
        except BaseException as failure:
            self.run.abort(failure)

    cdef bint is_plain_python(self) noexcept:
        return (self.program is None and self.compiler is None and not self.filters
                and not self.is_remote and (<Step>self.steps[0]).forwarded is None)

    cdef c.pl_chunk *read(self, Iterator input, int64_t rows) noexcept nogil:
        return input.next(rows) if self.input_watch is None else self.input_watch.read(input, rows)

    cdef bint is_stale(self) noexcept nogil:
        return self.input_watch is not None and self.input_watch.has_seen_change

    cdef bint is_native_for(self, const c.pl_chunk *chunk) noexcept nogil:
        return load_pointer(&self.running) != NULL and self.program.accepts(chunk)

    cdef c.pl_chunk *apply(self, c.pl_chunk *chunk, c.pl_chunk *target) noexcept nogil:
        return self._apply(chunk, target, True)

    cdef c.pl_chunk *apply_python(self, c.pl_chunk *chunk, c.pl_chunk *target) noexcept nogil:
        return self._apply(chunk, target, False)

    cdef c.pl_chunk *_apply(self, c.pl_chunk *chunk, c.pl_chunk *target,
                            bint natively) noexcept nogil:
        if chunk.error or (self.is_partial and not self.program.accepts(chunk)):
            c.pl_chunk_free(target)
            return chunk
        cdef c.pl_builder output
        cdef int64_t row = 0
        c.pl_builder_start(&output, chunk.rows)
        add_relaxed(&self.fallbacks.given, chunk.rows)
        add_ordered(&self.users, 1)
        cdef void *running = load_pointer(&self.running)
        cdef bint is_native = natively and running != NULL and self.program.accepts(chunk)
        if not is_native or running != <void *>self.program:  # the target is for self.program
            c.pl_chunk_free(target)
            target = NULL
        if is_native:
            self._run_program(&output, &(<Program>running).native, chunk, target)
        add_ordered(&self.users, -1)
        while not is_native and row < chunk.rows:
            row = self.evaluate(&output, chunk, row, chunk.rows)
        c.pl_chunk_free(chunk)
        if output.failed:
            c.pl_run_fail_for_memory(self.shared)
        return c.pl_builder_finish(&output)

    cdef void _run_program(self, c.pl_builder *output, c.pl_program *program, c.pl_chunk *chunk,
                           c.pl_chunk *target) noexcept nogil:
        cdef c.pl_error ignored
        cdef c.pl_chunk *result = NULL
        cdef uint8_t *failed = <uint8_t *>malloc(chunk.rows)
        if failed:
            result = c.pl_program_run(program, chunk, self.keys, target, failed, &ignored,
                                      self.shared)
            if program.warning.text:
                c.pl_decode_warning_set(&self.shared.warning, program.warning.text,
                                        program.warning.origin)
        else:
            c.pl_chunk_free(target)
        if not result or not (
            memchr(failed, c.PL_FAILED, chunk.rows)
            or (self.filters and memchr(failed, c.PL_DROPPED, chunk.rows))
        ):
            c.pl_builder_append(output, result)
        else:
            self._merge(output, chunk, result, failed)
            c.pl_chunk_free(result)
        free(failed)

    # Processes runs of rows that share a status: failed, kept or dropped.
    cdef void _merge(self, c.pl_builder *output, const c.pl_chunk *chunk, const c.pl_chunk *result,
                     const uint8_t *statuses) noexcept nogil:
        cdef int64_t row = 0, end
        while row < chunk.rows:
            end = row + 1
            while end < chunk.rows and statuses[end] == statuses[row]:
                end += 1
            if statuses[row] == c.PL_FAILED:
                end = self.evaluate(output, chunk, row, end)
            elif not self.filters:
                c.pl_builder_append(output, c.pl_chunk_slice(result, row, end - row))
            elif not statuses[row]:
                c.pl_builder_add(output, result, row, end - row)
            row = end

    cdef int64_t evaluate(self, c.pl_builder *output, const c.pl_chunk *chunk, int64_t first,
                          int64_t end) noexcept nogil:
        # A cancelled run must not enter Python, which may be shutting down.
        if c.pl_run_is_cancelled(self.shared):
            return end
        return self._evaluate(output, chunk, first, end)

    cdef int64_t _evaluate(self, c.pl_builder *output, const c.pl_chunk *chunk, int64_t first,
                           int64_t end) noexcept with gil:
        cdef _Evaluation rows
        cdef c.pl_chunk *written
        cdef int64_t forwarded
        try:
            run_pending_decrefs()
            if (<Step>self.steps[0]).forwarded is not None:
                forwarded = _forward(<Step>self.steps[0], output, chunk, first, end)
                if forwarded > first:
                    return forwarded
                end = first + 1
            rows = _Evaluation.__new__(_Evaluation)
            rows.transform, rows.chunk, rows.row, rows.end = self, chunk, first, end
            with cython.critical_section(self):
                rows.writer, self.spare_writer = self.spare_writer, None
            if rows.writer is None:
                rows.writer = new_writer(self.run.layouts, 0)
            c.pl_builder_start(&rows.writer.builder, end - first)
            if self.program is None:
                call_detached(rows)
            else:  # on any of the pool's threads
                with np.errstate(**self.run.error_state):
                    call_detached(rows)
                add_relaxed(&self.fallbacks.redone, rows.row - first)
            if rows.writer.size >= SMALLEST_POOLED_ARRAY * (rows.row - first) > 0:
                self.has_large_rows = True
            written = rows.writer.finish()
            with cython.critical_section(self):
                self.spare_writer, rows.writer = rows.writer, self.spare_writer
            if written:
                c.pl_builder_append(output, written)
            return rows.row
        except BaseException as failure:
            self.run.abort(failure)
            return end

    # False after an error.
    cdef bint _write(self, Writer writer, const c.pl_chunk *chunk, int64_t row,
                     bint shares) except -1:
        cdef c.pl_tag tag = c.pl_chunk_tag(chunk, row)
        try:
            result = self.call(chunk, row)
        except Exception as error:
            writer.add_error(error, tag)
            return False
        if result is KEPT:
            c.pl_builder_add(&writer.builder, chunk, row, 1)
        if result is KEPT or result is DROPPED:
            return True
        cdef c.pl_chunk *shared = NULL
        cdef bint is_written = self._write_result(writer, result, tag, &shared if shares else NULL)
        result = None
        if shared:
            unshare(writer, shared)
        return is_written

    cdef bint _write_result(self, Writer writer, object result, c.pl_tag tag,
                            c.pl_chunk **shared) except -1:
        try:
            if type(result) is Failed:
                raise result.error
            if self.is_remote:
                writer.adopt(result, tag)
            elif shared:
                shared[0] = add_shared(writer, result, tag)
            else:
                writer.add(result, tag)
        except Exception as error:
            label = (<Step>self.steps[self.step_count - 1]).label
            writer.add_error(locate(error, label, self.run.describe(tag.origin)), tag)
            return False
        return True

    cdef int _write_remote_results(self, Writer writer, const c.pl_chunk *chunk, int64_t first,
                                   int64_t end) except -1:
        cdef Step step = <Step>self.steps[0]
        cdef list calls = []
        cdef int64_t row
        for row in range(first, end):
            value = export_row(chunk, row, True)
            arguments = value if step.unpacks and type(value) is tuple else (value,)
            _inspect_once(step, arguments)
            calls.append(((self.keys[0], c.pl_chunk_tag(chunk, row).id, self.keys[1]), arguments))
        for row, result in enumerate(step.call_remotely(calls), first):
            result = as_element(result) if type(result) is list else result
            self._write_result(writer, result, c.pl_chunk_tag(chunk, row), NULL)
        return 0

    cdef object _normalized(self, object value):
        cdef Writer writer
        with cython.critical_section(self):
            writer, self.normalizer = self.normalizer, None
        if writer is None:
            writer = new_writer(set(), 1)
        value = writer.normalize(value)
        with cython.critical_section(self):
            self.normalizer, writer = writer, self.normalizer
        return value

    cdef object call(self, const c.pl_chunk *chunk, int64_t row):
        cdef c.pl_tag tag = c.pl_chunk_tag(chunk, row)
        cdef DrawContext *context = current_draw_context()
        cdef DrawContext outer = context[0]
        cdef Step step = <Step>self.steps[0]
        cdef int i
        try:
            value = export_row(chunk, row, not self.filters)
            for i in range(self.step_count):
                argument = self._normalized(value) if i else value
                step = <Step>self.steps[i]
                if step.filters and self.step_count > 1:
                    value = self._normalized(argument)  # the predicate may mutate its copy
                context[0] = DrawContext(True, self.keys[3 * i], tag.id, self.keys[3 * i + 1],
                                         0, False)
                function = step.function
                if step.replay is not None and load_pointer(&self.running):
                    function = partial(step.replay, self.keys[3 * i + 2])
                if step.unpacks and type(argument) is tuple:
                    _inspect_once(step, argument)
                    result = function(*argument)
                else:
                    if not step.is_inspected:  # which saves making a tuple for each row
                        _inspect_once(step, (argument,))
                    result = function(argument)
                if not step.filters:
                    value = as_element(result) if type(result) is list else result
                elif not as_predicate_result(result):
                    return DROPPED
                elif self.step_count == 1:
                    return KEPT
            return value
        except Exception as error:
            located = locate(error, step.label, self.run.describe(tag.origin))
            if located is error:
                raise
            raise located from error
        finally:
            context[0] = outer


@cython.final
@cython.freelist(4)
cdef class _Evaluation:
    cdef Transform transform
    cdef Writer writer
    cdef const c.pl_chunk *chunk
    cdef int64_t row, end

    def __call__(self):
        global current_run
        cdef void *outer = current_run
        cdef bint pools = self.transform.has_large_rows and start_pooling()
        current_run = self.transform.shared
        try:
            # Several rows are better copied end to end, which a batch then takes as they are.
            self._write_rows(pools and self.end - self.row == 1)
        finally:
            current_run = outer
            if pools:
                stop_pooling()

    cdef int _write_rows(self, bint shares) except -1:
        if self.transform.is_remote:
            self.transform._write_remote_results(self.writer, self.chunk, self.row, self.end)
            self.row = self.end
        while self.row < self.end and not c.pl_run_is_cancelled(self.transform.shared):
            self.row += 1
            if not self.transform._write(self.writer, self.chunk, self.row - 1, shares):
                break
        return 0


def run_for_row(Program program not None, list leaves not None):
    """Runs a program with the draws of this thread's current row. None if that falls back."""
    cdef DrawContext *context = current_draw_context()
    cdef uint64_t[3] keys = [context.key, context.epoch_key, 0]
    cdef c.pl_run *run = <c.pl_run *>current_run
    cdef c.pl_error ignored
    cdef uint8_t failed = 0
    cdef c.pl_chunk *result = NULL
    cdef c.pl_chunk *chunk = c.pl_chunk_new(program.expected.layout, program.expected.width, 1)
    if not chunk:
        raise MemoryError
    try:
        chunk.first.id = context.id
        if borrow_leaves(chunk, leaves) and program.accepts(chunk):
            with nogil:
                result = c.pl_program_run(&program.native, chunk, keys, NULL, &failed, &ignored,
                                          run)
        if result and not failed:
            return export_row(result, 0, True)
        if failed and run and c.pl_run_is_cancelled(run):  # Python would go on with an endless loop
            raise InterruptedError("the iterator was stopped")
        return None
    finally:
        c.pl_chunk_free(result)
        c.pl_chunk_free(chunk)
        run_pending_decrefs()
