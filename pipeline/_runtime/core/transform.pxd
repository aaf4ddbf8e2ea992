cimport cython
from libc.stdint cimport int64_t, uint8_t, uint64_t

from .c cimport pl_builder, pl_chunk, pl_program, pl_run, pl_tag
from .draws cimport Pass, Seed
from .program cimport Program
from .run cimport Run
from .writer cimport Writer


# One of the user's functions.
@cython.final
cdef class Step:
    cdef readonly object function
    cdef readonly str label
    cdef readonly Seed seed
    cdef readonly bint unpacks  # a tuple into the function's arguments
    cdef readonly bint filters
    # Or None. Given a (row, arguments) for each of many rows, it gives each result or Failed.
    cdef readonly object elsewhere
    # Or None. It is shown the arguments of the first row that Python runs, and may raise.
    cdef object inspect
    cdef bint is_inspected


# How many rows a stage's programs were given, and how many of those Python had to do again.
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
    cdef bint steps_run_elsewhere
    cdef readonly Program program  # None if it is Python
    cdef object compiler           # until the first row: gives the Program for it, or None
    cdef void *running             # atomic: `program`, its replacement, or NULL for Python
    cdef list replacements         # that a thread may still be running
    cdef int64_t users             # atomic: threads that may be running any of those
    cdef Fallbacks fallbacks
    cdef uint64_t *keys            # of this pass: for each step, its own and its epoch's
    cdef void **seeds
    cdef int step_count
    cdef Writer spare_writer       # remembers the last layout; taken in a critical section
    cdef Writer settler            # the same, for what one step hands to the next

    # Only while no thread is applying it.
    cdef void rekey(self, const Pass *at) noexcept nogil
    cdef void compile_for(self, const pl_chunk *chunk) noexcept with gil
    cdef bint is_native_for(self, const pl_chunk *chunk) noexcept nogil
    # Uses up `chunk` and `target`. The list is empty if a filter kept nothing, or the run stopped.
    cdef pl_chunk *apply(self, pl_chunk *chunk, pl_chunk *target) noexcept nogil
    # Runs Python on rows from `first` up to `end` or the first error. Returns where it stopped.
    cdef int64_t evaluate(self, pl_builder *output, const pl_chunk *chunk, int64_t first,
                          int64_t end) noexcept nogil
    # The steps' result for one row, which may raise. It is a marker if a filter drops the row.
    cdef object call(self, const pl_chunk *chunk, int64_t row)

    cdef object _settled(self, object value)
    cdef void _run_program(self, pl_builder *output, pl_program *program, pl_chunk *chunk,
                           pl_chunk *target) noexcept nogil
    cdef void _merge(self, pl_builder *output, const pl_chunk *chunk, const pl_chunk *result,
                     const uint8_t *fates) noexcept nogil
    cdef int64_t _evaluate(self, pl_builder *output, const pl_chunk *chunk, int64_t first,
                           int64_t end) noexcept with gil
    cdef bint _write(self, Writer writer, const pl_chunk *chunk, int64_t row) except -1
    cdef bint _write_result(self, Writer writer, object result, pl_tag tag) except -1
    cdef int _write_from_elsewhere(self, Writer writer, const pl_chunk *chunk, int64_t first,
                                   int64_t end) except -1
