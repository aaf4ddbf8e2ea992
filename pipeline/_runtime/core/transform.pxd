cimport cython
from libc.stdint cimport int64_t, uint8_t, uint64_t

from .c cimport pl_builder, pl_chunk, pl_program, pl_run, pl_tag
from .draws cimport Epoch, Seed
from .input_watch cimport InputWatch
from .iterator cimport Iterator
from .program cimport Program
from .run cimport Run
from .structure cimport Layout
from .writer cimport Writer


# One of the user's functions.
@cython.final
cdef class Step:
    cdef readonly object function
    cdef readonly str label
    cdef readonly Seed seed
    cdef readonly bint unpacks  # whether a tuple is unpacked into arguments
    cdef readonly bint filters
    # Optional. Maps a list of (row, arguments) to results or Failed, in other processes.
    cdef readonly object call_remotely
    # Optional. Called with the arguments of the first row that Python runs. It may raise.
    cdef object inspect
    cdef bint is_inspected
    # Optional. Runs the rows that a program leaves, given the key of their translated draws first.
    cdef object replay
    # Optional, for rows `(number, result, others)`. Unless the number is negative, `notify` gets it
    # and the others, and the result, which has this layout, is passed on without entering Python.
    cdef object notify
    cdef Layout forwarded


# Counts the rows given to a stage's programs, and those that fell back to Python.
@cython.final
cdef class Fallbacks:
    cdef int64_t given, redone  # atomic


# What a map or a filter does to a chunk. Many threads may apply it at once.
@cython.final
cdef class Transform:
    cdef Run run
    cdef pl_run *shared
    cdef readonly tuple steps      # applied in turn; at most one is a filter
    cdef readonly bint filters
    cdef bint is_remote
    cdef bint is_partial           # rows that `program` does not accept pass through unchanged
    cdef bint has_large_rows       # so Python's arrays are worth allocating from the pool
    cdef readonly Program program  # None if it is Python
    cdef object compiler           # compiles at the first row, to a Program or None
    cdef void *running             # atomic: `program`, its replacement, or NULL for Python
    cdef list replacements         # kept alive while a thread may run them
    cdef int64_t users             # atomic: threads that may be running any of those
    cdef public InputWatch input_watch  # if the input may change what `program` holds
    cdef Fallbacks fallbacks
    cdef uint64_t *keys            # for each step: its key, its epoch key, that of translated draws
    cdef uint64_t *generator_keys  # for each step: what the last of those is derived from
    cdef uint64_t epoch_number
    cdef void **seeds
    cdef int step_count
    cdef Writer spare_writer       # remembers the last layout; taken in a critical section
    cdef Writer normalizer         # the same, for what one step hands to the next

    # Sets the keys for an epoch. No thread may be applying the transform.
    cdef void rekey(self, const Epoch *epoch) noexcept nogil
    cdef void compile_for(self, const pl_chunk *chunk) noexcept with gil
    # Whether it only calls its functions in turn, so that steps may be added.
    cdef bint is_plain_python(self) noexcept
    # As `input.next(rows)`, through the watch if there is one.
    cdef pl_chunk *read(self, Iterator input, int64_t rows) noexcept nogil
    # Whether its input has changed what the program holds, so that later rows need Python.
    cdef bint is_stale(self) noexcept nogil
    cdef bint is_native_for(self, const pl_chunk *chunk) noexcept nogil
    # Consumes `chunk` and `target`. Returns NULL if a filter kept nothing, or the run stopped.
    cdef pl_chunk *apply(self, pl_chunk *chunk, pl_chunk *target) noexcept nogil
    # The same, without the program.
    cdef pl_chunk *apply_python(self, pl_chunk *chunk, pl_chunk *target) noexcept nogil
    # Runs Python on rows from `first` up to `end` or the first error. Returns where it stopped.
    cdef int64_t evaluate(self, pl_builder *output, const pl_chunk *chunk, int64_t first,
                          int64_t end) noexcept nogil
    # Runs the steps on one row, and may raise. A filter's result is DROPPED or KEPT.
    cdef object call(self, const pl_chunk *chunk, int64_t row)

    cdef pl_chunk *_apply(self, pl_chunk *chunk, pl_chunk *target, bint natively) noexcept nogil
    cdef object _normalized(self, object value)
    cdef void _run_program(self, pl_builder *output, pl_program *program, pl_chunk *chunk,
                           pl_chunk *target) noexcept nogil
    cdef void _merge(self, pl_builder *output, const pl_chunk *chunk, const pl_chunk *result,
                     const uint8_t *statuses) noexcept nogil
    cdef int64_t _evaluate(self, pl_builder *output, const pl_chunk *chunk, int64_t first,
                           int64_t end) noexcept with gil
    cdef bint _write(self, Writer writer, const pl_chunk *chunk, int64_t row,
                     bint shares) except -1
    cdef bint _write_result(self, Writer writer, object result, pl_tag tag,
                            pl_chunk **shared) except -1
    cdef int _write_remote_results(self, Writer writer, const pl_chunk *chunk, int64_t first,
                                   int64_t end) except -1
