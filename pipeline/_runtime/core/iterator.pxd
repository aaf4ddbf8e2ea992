from libc.stdint cimport int64_t

from .c cimport (
    pl_account,
    pl_account_slot,
    pl_builder,
    pl_chunk,
    pl_error,
    pl_mark,
    pl_row,
    pl_run,
    pl_state,
    pl_tag,
)
from .draws cimport Pass
from .run cimport Run


cdef enum:
    # Where an iterator that gathers rows ends a chunk.
    MOST_ROWS = 4096
    MOST_BYTES = 2 << 20

cdef enum:
    # What derives new ids from an input's. Seeded draws depend on these numbers.
    REPEATED_IDS = 1
    INNER_IDS = 2  # from the id of the row that opened their dataset
    BRANCH_IDS = 3
    UNBATCHED_IDS = 4


# One thread at a time calls an iterator. Its input's calls come from whichever thread that is,
# unless a ring stands between them. Workers follow plain pointers to iterators, so every
# subclass is `no_gc_clear`.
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
    cdef bint transparent

    cdef Pass at
    cdef int64_t position   # rows given or skipped in this pass
    cdef bint ended
    cdef pl_chunk *stash    # produced beyond what was asked
    cdef int64_t stash_used  # rows of its first chunk that are gone
    cdef pl_mark mark       # the latest point at which `capture` succeeded
    cdef bint missed_capture  # a save found rows in the stash, so capture once they are gone

    cdef public tuple lines        # of `explain`, for the stages whose functions it runs
    cdef pl_account_slot account   # NULL unless a profile is on
    cdef tuple accounts            # all that it has had, since a thread may still be in one
    cdef pl_account *holding_for   # the account that has been told of `reported_bytes`
    cdef int64_t reported_bytes

    # The contract. Subclasses leave these alone, and write the hooks below.

    # From 1 to `rows` rows, which the caller frees. NULL at the end, or once the run has stopped.
    cdef pl_chunk *next(self, int64_t rows) noexcept nogil
    # What `next` would give, without moving on.
    cdef pl_chunk *peek(self, int64_t rows) noexcept nogil
    # Returns how many there were. With `quiet`, Python's side effects may be left out.
    cdef int64_t skip(self, int64_t rows, bint quiet) noexcept nogil
    # Begins a pass. It comes before everything else.
    cdef void reset(self, Pass at) noexcept nogil
    # The caller clears the mark.
    cdef pl_mark save(self) noexcept nogil
    # Straight after `reset`.
    cdef void restore(self, pl_mark mark) noexcept nogil

    # The hooks. Each default passes the call on to the input.

    # A list, of any length. After synchronous Python, pull no more than `rows` outputs need.
    cdef pl_chunk *produce(self, int64_t rows) noexcept nogil
    # Skips without computing, and returns how many; or -1, the default, to be run instead.
    cdef int64_t jump(self, int64_t rows, bint quiet) noexcept nogil
    cdef void rewind(self) noexcept nogil
    # May call `note`. If there is no clean cut here, an older mark and a count will do.
    cdef void capture(self) noexcept nogil
    # A transparent iterator gets any mark; the others, only the states that they noted.
    cdef void load(self, pl_mark mark) noexcept nogil
    # Hints that rows will be wanted soon.
    cdef void warm(self) noexcept nogil
    # True if `produce` would return at once, needing no other thread.
    cdef bint is_ready(self) noexcept nogil
    # Lets go of files, threads and generators, on the thread that was pulling.
    cdef void close(self) noexcept nogil
    # Notes its tuned values, and returns about how many bytes it holds.
    cdef int64_t inspect(self, pl_account *account) noexcept nogil

    # For subclasses.

    # Makes a blank state the iterator's mark. NULL, with the run failed, when memory runs out.
    cdef pl_state *note(self, int64_t numbers, int64_t inputs, int64_t rows) noexcept nogil
    # The same with the input's mark and the rows of `held`, and its inverse.
    cdef pl_state *note_rows(self, int64_t numbers, const pl_chunk *held) noexcept nogil
    cdef pl_chunk *load_rows(self, const pl_state *state) noexcept nogil
    # Returns the end of what it wrote.
    cdef pl_row **keep_rows(self, pl_row **into, const pl_chunk *held) noexcept nogil
    # False, with the run failed, unless a loaded state has these sizes.
    cdef bint fits(self, pl_state *state, int64_t numbers, int64_t inputs) noexcept nogil
    cdef void refuse_state(self) noexcept nogil
    # About what this many of the input's rows take, while a profile is on.
    cdef int64_t weight_of(self, int64_t rows) noexcept nogil
    # These return their list, and fail the run if an allocation did.
    cdef pl_chunk *checked(self, pl_chunk *chunk) noexcept nogil
    cdef pl_chunk *finished(self, pl_builder *builder) noexcept nogil
    cdef pl_chunk *error_row(self, const pl_error *error, pl_tag tag) noexcept nogil
