from libc.stdint cimport int64_t

from .c cimport (
    pl_builder,
    pl_chunk,
    pl_counters,
    pl_counters_slot,
    pl_error,
    pl_row,
    pl_run,
    pl_snapshot,
    pl_state,
    pl_tag,
)
from .draws cimport Epoch
from .run cimport Run


cdef enum:
    # The size limits of a chunk, for iterators that gather rows.
    MOST_ROWS = 4096
    MOST_BYTES = 2 << 20

cdef enum:
    # Keys that derive new row ids from an input's. Seeded draws depend on these numbers.
    REPEATED_IDS = 1
    INNER_IDS = 2  # from the id of the row that opened their dataset
    BRANCH_IDS = 3
    UNBATCHED_IDS = 4


# Only one thread at a time calls an iterator, and the same thread calls its input, unless a ring is
# between them. Workers hold raw pointers to iterators, so every subclass must be `no_gc_clear`.
cdef class Iterator:
    cdef Run run
    cdef pl_run *shared
    cdef readonly Iterator input
    cdef readonly str label
    cdef const char *stage  # the label, for use without the GIL
    # Its state is only a count, as `skip` is cheap or nothing else can be saved. This follows
    # from the graph and never from the plan, so a state loads under any plan.
    cdef public bint counts_only
    # Gives one row for each input row and keeps nothing, so its state is its input's.
    cdef bint shares_input_state

    cdef Epoch epoch
    cdef int64_t position         # rows returned or skipped in this epoch
    cdef bint ended
    cdef pl_chunk *buffered       # rows produced but not yet returned
    cdef int64_t buffered_offset  # rows of its first chunk already returned
    cdef pl_state state           # from the last successful `capture`
    cdef bint missed_capture      # `save` found buffered rows; capture once they are gone

    cdef public tuple infos         # the `explain` infos of the stages that it runs
    cdef pl_counters_slot counters  # NULL unless a profile is on
    cdef tuple all_counters         # keeps old counters alive for running threads
    cdef pl_counters *reported_to   # the counters that include `reported_bytes`
    cdef int64_t reported_bytes

    # The public interface. Subclasses do not override it; they implement the hooks below.

    # Returns 1 to `rows` rows, which the caller frees; NULL at the end or once the run stops.
    cdef pl_chunk *next(self, int64_t rows) noexcept nogil
    # Returns what `next` would, without advancing.
    cdef pl_chunk *peek(self, int64_t rows) noexcept nogil
    # Returns the number of rows skipped. With `is_replay`, Python side effects may be omitted.
    cdef int64_t skip(self, int64_t rows, bint is_replay) noexcept nogil
    # Starts an epoch. Call it before any other method.
    cdef void reset(self, Epoch epoch) noexcept nogil
    # Returns the current state, which the caller must clear.
    cdef pl_state save(self) noexcept nogil
    # Moves to a saved state. Call it straight after `reset`.
    cdef void restore(self, pl_state state) noexcept nogil

    # The hooks. Most defaults forward the call to the input.

    # Returns a list of chunks of any size. After synchronous Python, pull only what `rows` need.
    cdef pl_chunk *produce(self, int64_t rows) noexcept nogil
    # Skips rows without computing them, and returns how many. The default, -1, means unsupported.
    cdef int64_t fast_skip(self, int64_t rows, bint is_replay) noexcept nogil
    cdef void rewind(self) noexcept nogil
    # Updates `state`, by `new_snapshot`. It may do nothing: an older state plus a skip is valid.
    cdef void capture(self) noexcept nogil
    # Loads a snapshot that `capture` made; or with `shares_input_state`, any state.
    cdef void load(self, pl_state state) noexcept nogil
    # Hints that rows will be wanted soon.
    cdef void start_prefetch(self) noexcept nogil
    # True if `produce` would return at once, needing no other thread.
    cdef bint is_ready(self) noexcept nogil
    # Releases files, threads and generators, on the thread that was pulling.
    cdef void close(self) noexcept nogil
    # Writes the tuned values to `counters`, and returns the approximate bytes held.
    cdef int64_t inspect(self, pl_counters *counters) noexcept nogil

    # Helpers for subclasses.

    # Sets `state` to a blank snapshot. If memory runs out, fails the run and returns NULL.
    cdef pl_snapshot *new_snapshot(self, int64_t numbers, int64_t inputs,
                                   int64_t rows) noexcept nogil
    # The same with the input's state and the rows of `held`. `load_rows` is the inverse.
    cdef pl_snapshot *snapshot_rows(self, int64_t numbers, const pl_chunk *held) noexcept nogil
    cdef pl_chunk *load_rows(self, const pl_snapshot *snapshot) noexcept nogil
    # Copies the rows of `held` to `into`, and returns the end of what it wrote.
    cdef pl_row **keep_rows(self, pl_row **into, const pl_chunk *held) noexcept nogil
    # Fails the run and returns False unless a loaded snapshot has these sizes.
    cdef bint check_snapshot(self, pl_snapshot *snapshot, int64_t numbers,
                             int64_t inputs) noexcept nogil
    cdef void reject_state(self) noexcept nogil
    # Estimates the size of this many input rows. It is 0 unless a profile is on.
    cdef int64_t estimate_bytes(self, int64_t rows) noexcept nogil
    # These return their chunks, and fail the run if an allocation failed.
    cdef pl_chunk *checked(self, pl_chunk *chunk) noexcept nogil
    cdef pl_chunk *finished(self, pl_builder *builder) noexcept nogil
    cdef pl_chunk *error_row(self, const pl_error *error, pl_tag tag) noexcept nogil
