# The C library, which is linked once and shared by every module. Its headers document it.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t


cdef extern from "base/platform.h" nogil:
    ctypedef bint cbool "bool"
    bint pl_is_url(const char *path, size_t size)
    int64_t pl_now()
    void pl_sleep(int64_t nanoseconds)
    void pl_pages_unmap(void *pages, size_t size)
    void pl_threads_add_core(int core)
    void pl_thread_take_cores()
    void pl_file_close(int file)
    int pl_file_read_at(int file, void *into, size_t size, int64_t offset)
    int pl_file_write_at(int file, const void *data, size_t size, int64_t offset)

cdef extern from "base/cpu.h" nogil:
    void pl_cpu_limit_vectors(int bits)
    const char *pl_cpu_variant()

cdef extern from "data/buffer.h" nogil:
    enum: PL_ALIGNMENT, PL_BUFFER_SLACK
    ctypedef struct pl_buffer:
        char *data
        size_t size
        size_t mapped
        bint pinned, is_writable, is_cached
        void *foreign
    ctypedef struct pl_item:
        const char *data
        size_t size
        pl_buffer *owner
    pl_buffer *pl_buffer_new(size_t size)
    pl_buffer *pl_buffer_new_items(size_t count)
    pl_buffer *pl_buffer_copy(const void *data, size_t size)
    pl_buffer *pl_buffer_borrow(void *data, size_t size, void *foreign)
    pl_buffer *pl_retain(pl_buffer *buffer)
    void pl_retain_many(pl_buffer *buffer, int64_t count)
    void pl_release(pl_buffer *buffer)
    bint pl_buffer_is_read_only(const pl_buffer *buffer)
    bint pl_buffer_is_private(pl_buffer *buffer)
    void *pl_buffer_take_pending_decref()
    bint pl_buffer_allow_pinned(bint allowed)
    pl_buffer *pl_buffer_take_idle_pinned(size_t keep)
    void pl_buffer_expect_threads(int count)
    void pl_buffer_unmap_idle()
    int64_t pl_buffer_live()

cdef extern from "data/view.h" nogil:
    enum:
        PL_MAX_RANK
        PL_I32, PL_I64, PL_U64, PL_F64, PL_RAW, PL_BYTES, PL_OBJECT
    ctypedef struct pl_type:
        uint8_t kind
        uint8_t rank
        int32_t itemsize
    ctypedef struct pl_view:
        char *data
        pl_buffer *owner
        int64_t shape[8]
        int64_t strides[8]
    bint pl_holds_items(pl_type type)
    int64_t pl_product(int64_t a, int64_t b)
    int64_t pl_bytes(pl_type type, const int64_t *shape)
    bint pl_is_contiguous(pl_type type, const pl_view *view)
    void pl_view_set_shape(pl_view *view, pl_type type, const int64_t *shape)
    void pl_view_pack(char *into, pl_type type, const pl_view *view, int64_t count, int64_t step)
    bint pl_view_copy(pl_view *copy, pl_type type, const pl_view *view)

cdef extern from "data/column.h" nogil:
    ctypedef struct pl_column:
        pl_type type
        pl_view dense
        int64_t row_stride
        pl_view *cells
    const pl_view *pl_cell_view(const pl_column *column, int64_t row)
    char *pl_cell_data(const pl_column *column, int64_t row)
    int64_t pl_cell_int(const pl_column *column, int64_t row)
    pl_view pl_cell(const pl_column *column, int64_t row)
    void pl_column_clear(pl_column *column)
    void pl_column_count_from(pl_column *column, int64_t rows, int64_t first)
    bint pl_column_make_dense(pl_column *column, int64_t rows, const int64_t *shape)
    bint pl_column_make_ragged(pl_column *column, int64_t rows)
    void pl_column_retain_cells(pl_column *column)
    void pl_column_unstack(pl_column *rows, const pl_column *column, int64_t row, int64_t first)
    bint pl_column_slice(pl_column *slice, const pl_column *column, int64_t first, int64_t rows)

cdef extern from "data/error.h" nogil:
    ctypedef struct pl_decode_warning:
        const char *text
        uint64_t origin
    void pl_decode_warning_set(pl_decode_warning *warning, const char *text, uint64_t origin)
    ctypedef enum pl_error_kind:
        PL_DATA_ERROR, PL_VALUE_ERROR, PL_INDEX_ERROR, PL_MEMORY_ERROR, PL_OS_ERROR, PL_UNSUPPORTED
    ctypedef struct pl_error:
        pl_error_kind kind
        int number
        char stage[64]
        char message[4352]
    bint pl_error_set(pl_error *error, pl_error_kind kind, const char *format, ...)
    bint pl_error_from_errno(pl_error *error, const char *path, size_t size)
    bint pl_error_no_memory(pl_error *error)
    pl_buffer *pl_error_keep(const pl_error *error, const char *stage)

cdef extern from "data/chunk.h" nogil:
    enum: PL_RECORD_BITS
    ctypedef struct pl_tag:
        uint64_t id
        uint64_t origin
    ctypedef struct pl_chunk:
        pl_chunk *next
        const void *layout
        pl_buffer *layout_owner
        pl_buffer *error
        int64_t rows
        pl_tag first
        pl_tag *tags
        int width
        pl_column *columns
    pl_tag pl_chunk_tag(const pl_chunk *chunk, int64_t row)
    pl_chunk *pl_chunk_new(const void *layout, int width, int64_t rows)
    pl_chunk *pl_chunk_like(const pl_chunk *model, int64_t rows)
    pl_chunk *pl_chunk_of_error(pl_buffer *error, pl_tag tag)
    pl_chunk *pl_chunk_slice(const pl_chunk *chunk, int64_t first, int64_t rows)
    pl_chunk *pl_chunk_part(const pl_chunk *chunk, const void *layout, int leaf, int width,
                            int64_t first, int64_t rows)
    void pl_chunk_free(pl_chunk *chunk)
    bint pl_chunk_set_tag(pl_chunk *chunk, int64_t capacity, int64_t row, pl_tag tag)
    bint pl_chunk_copy_tags(pl_chunk *chunk, const pl_chunk *source, int64_t first)
    bint pl_chunk_derive_ids(pl_chunk *chunk, uint64_t key)
    void pl_chunk_shift_ids(pl_chunk *chunk, uint64_t offset)
    void pl_chunk_inherit_origin(pl_chunk *chunk, uint64_t origin)
    bint pl_chunk_matches(const pl_chunk *a, const pl_chunk *b)
    int64_t pl_chunk_total_rows(const pl_chunk *chunk)
    int64_t pl_chunk_total_bytes(const pl_chunk *chunk)

cdef extern from "data/builder.h" nogil:
    ctypedef struct pl_builder:
        int64_t expected
        pl_chunk *head
        pl_chunk *tail
        int64_t rows
        bint failed
    void pl_builder_start(pl_builder *builder, int64_t expected_rows)
    void pl_builder_add(pl_builder *builder, const pl_chunk *source, int64_t first, int64_t rows)
    void pl_builder_add_word(pl_builder *builder, pl_chunk *model, int64_t word, pl_tag tag)
    void pl_builder_append(pl_builder *builder, pl_chunk *chunks)
    pl_chunk *pl_builder_finish(pl_builder *builder)

cdef extern from "data/gather.h" nogil:
    ctypedef struct pl_offsets:
        const void *data
        bint is_wide
    ctypedef struct pl_stored_column:
        const char *values
        pl_offsets strings, starts
        const int64_t *shapes
    ctypedef struct pl_stored_row:
        const pl_stored_column *columns
        int64_t row
    int64_t pl_offset_at(pl_offsets offsets, int64_t i)
    bint pl_gather(pl_column *column, int leaf, const int64_t *shape, const pl_stored_row *rows,
                   int64_t count)

cdef extern from "data/stack.h" nogil:
    bint pl_can_stack(const pl_chunk *pieces)
    pl_chunk *pl_stack(const pl_chunk *pieces, int64_t batch_size)
    ctypedef struct pl_deferred:
        pl_chunk *pieces
        const int64_t *targets
        int64_t open_size
        const pl_chunk *fills
    pl_chunk *pl_defer(pl_deferred work)
    pl_chunk *pl_complete(pl_chunk *chunk)
    pl_chunk *pl_take_front(pl_chunk **chunks, int64_t rows)

cdef extern from "data/row.h" nogil:
    ctypedef struct pl_row
    pl_row *pl_row_detach(const pl_chunk *chunk, int64_t row)
    void pl_row_mark_as_cached(const pl_row *row)
    pl_row *pl_row_retain(pl_row *row)
    void pl_row_release(pl_row *row)
    void pl_builder_add_row_from(pl_builder *builder, const pl_row *row, uint64_t origin)
    void pl_builder_add_row(pl_builder *builder, const pl_row *row)

cdef extern from "data/state.h" nogil:
    ctypedef struct pl_snapshot
    ctypedef struct pl_state:
        pl_snapshot *snapshot
        int64_t skip
    ctypedef struct pl_snapshot:
        int64_t position
        int64_t number_count
        int64_t input_count
        int64_t row_count
        int64_t *numbers
        pl_state *inputs
        pl_row **rows
        pl_snapshot *previous
        uint64_t file
        bint is_past_its_file
    pl_snapshot *pl_snapshot_new(int64_t position, int64_t numbers, int64_t inputs, int64_t rows)
    int64_t pl_state_position(pl_state state)
    pl_state pl_state_after(pl_state state, int64_t rows)
    void pl_state_clear(pl_state *state)

cdef extern from "data/journal.h" nogil:
    ctypedef struct pl_journal:
        int64_t row_count, draw_count, changes_left
    void pl_journal_restart(pl_journal *journal, int64_t most)
    void pl_journal_disable(pl_journal *journal)
    void pl_journal_log_insert(pl_journal *journal, pl_row *row)
    void pl_journal_log_draw(pl_journal *journal, int64_t offset)
    void pl_journal_flush(pl_journal *journal, pl_snapshot *snapshot, pl_snapshot *previous)
    pl_row **pl_snapshot_rows(const pl_snapshot *snapshot, int64_t *count)

cdef extern from "base/random.h" nogil:
    ctypedef struct pl_stream:
        pass
    ctypedef struct pl_philox:
        pass
    uint64_t pl_mix64(uint64_t x)
    uint64_t pl_derive(uint64_t key, uint64_t part)
    double pl_next_unit(pl_stream *stream)
    uint64_t pl_next_below(pl_stream *stream, uint64_t bound)
    uint64_t pl_permute(uint64_t key, uint64_t count, uint64_t index)
    void pl_philox_start(pl_philox *philox, uint64_t key, uint64_t stream)
    uint32_t pl_philox_at(pl_philox *philox, uint64_t position)

cdef extern from "scheduler/run.h" nogil:
    int64_t PL_POLL_INTERVAL
    int pl_fork_generation
    void pl_pool_set_size(int size)
    ctypedef struct pl_origin_table:
        pass
    uint64_t pl_origin_table_intern(pl_origin_table *origins, const char *name, size_t size)
    const char *pl_origin_table_name(pl_origin_table *origins, uint64_t origin)
    ctypedef struct pl_budget:
        int threads, cores
        bint counts_every_thread
        int64_t bytes
        int64_t unmeasured_bytes
    ctypedef struct pl_quota:
        bint allows_pinned
    ctypedef struct pl_run:
        pl_quota quota
        pl_budget budget
        int64_t fixed_rows
        pl_origin_table origins
        pl_decode_warning warning
        void (*poll)(void *argument) noexcept nogil
        void *poll_argument
    void pl_run_init(pl_run *run, pl_budget budget, int64_t fixed_rows)
    void pl_run_destroy(pl_run *run)
    bint pl_run_stopped(pl_run *run)
    bint pl_run_is_cancelled(pl_run *run)
    bint pl_run_lacked_memory(pl_run *run)
    void pl_run_charge(pl_run *run, int64_t size)
    bint pl_run_is_inherited(pl_run *run)
    void pl_run_watch(pl_run *run, bint watching)
    void pl_run_cancel(pl_run *run)
    void pl_run_fail_for_memory(pl_run *run)
    bint pl_run_await_workers(pl_run *run, int64_t nanoseconds)

cdef extern from "scheduler/counters.h" nogil:
    ctypedef struct pl_time_span:
        pass
    ctypedef struct pl_timeline:
        pass
    ctypedef struct pl_counters:
        int64_t number
        pl_timeline *timeline
        pl_counters *opening
        bint running
        int64_t wall, cpu, rows, sampled_rows, sampled_bytes, epochs, length, most_held
        int64_t parallelism, depth, chunk_rows
    ctypedef pl_counters *pl_counters_slot
    pl_counters *pl_current_counters()
    pl_counters *pl_switch_counters(pl_counters *next)
    void pl_switch_counters_from(pl_counters *owner, pl_counters *next)
    int64_t pl_last_switch_time()
    void pl_counters_set_running(pl_counters *counters, bint running)
    pl_counters *pl_begin_opening()
    bint pl_counters_add_rows(pl_counters *counters, int64_t rows)
    void pl_counters_add_sample(pl_counters *counters, int64_t rows, int64_t size)
    void pl_counters_end_epoch(pl_counters *counters, int64_t length)
    void pl_counters_add_held(pl_counters *counters, int64_t more_bytes)
    void pl_timeline_init(pl_timeline *timeline, int64_t limit)
    void pl_timeline_destroy(pl_timeline *timeline)
    pl_time_span *pl_timeline_close(pl_timeline *timeline, int64_t *count)

cdef extern from "scheduler/limiter.h" nogil:
    ctypedef struct pl_window:
        int64_t elapsed, rows, cpu, chunks, rows_since_change, wall, busy_time, process_cpu
        int64_t starved, full, starved_after_full
        int most_active, fewest_held, most_held
    ctypedef struct pl_tuning_bounds:
        int min_parallelism, max_parallelism, min_depth, max_depth, slots_per_worker, cores
        bint is_python
    ctypedef struct pl_tuner:
        int parallelism
    ctypedef struct pl_tuning_history:
        int parallelism, depth
        bint pull_waits
    ctypedef struct pl_limiter:
        pass
    pl_tuner pl_tuner_start(pl_tuning_bounds bounds, int parallelism, int depth)
    void pl_tune(pl_tuner *tuner, const pl_window *window)
    int pl_tuner_capacity(const pl_tuner *tuner)
    void pl_limiter_init(pl_limiter *limiter, pl_tuning_bounds bounds, pl_tuning_history *history)
    void pl_limiter_destroy(pl_limiter *limiter)

cdef extern from "scheduler/ring.h" nogil:
    enum: PL_PINNED_BATCHES, PL_PINNED_BYTES
    ctypedef struct pl_slot:
        pl_chunk *chunks
        pl_chunk *target
        pl_state state
        int64_t rows
        bint worked
    ctypedef enum pl_puller:
        PL_ANYONE_PULLS, PL_FEEDER_PULLS, PL_CALLER_PULLS
    ctypedef struct pl_ring_setup:
        void *self
        void (*pull)(void *self, pl_slot *slot, int64_t rows) noexcept nogil
        void (*work)(void *self, pl_slot *slot) noexcept nogil
        int (*spawn_worker)(void *self) noexcept nogil
        pl_puller puller
        pl_tuning_bounds bounds
        int parallelism
        int64_t row_limit
        bint only_prefetches
        bint calls_python
        bint is_last, is_on_request
        pl_tuning_history *history
        pl_limiter *limiter
    ctypedef struct pl_ring_status:
        int64_t filled, most_bytes, parallelism, depth, chunk_rows
    ctypedef struct pl_ring
    pl_ring *pl_ring_new(pl_run *run, const pl_ring_setup *setup)
    void pl_ring_free(pl_ring *ring)
    void pl_ring_start(pl_ring *ring)
    void pl_ring_request(pl_ring *ring, int64_t rows)
    bint pl_ring_is_ready(pl_ring *ring)
    bint pl_ring_take(pl_ring *ring, int64_t demand, pl_slot *slot)
    bint pl_ring_drain(pl_ring *ring)
    bint pl_ring_run_on_feeder(pl_ring *ring, void (*task)(void *self) noexcept nogil)
    void pl_ring_thread_main(pl_ring *ring, bint as_feeder)
    void pl_ring_close(pl_ring *ring)
    void pl_ring_join(pl_ring *ring)
    pl_ring_status pl_ring_get_status(pl_ring *ring)

cdef extern from "codecs/jpeg/row_index.h" nogil:
    ctypedef struct pl_row_index
    pl_row_index *pl_row_index_new()
    void pl_row_index_free(pl_row_index *index)
    void pl_row_index_limit(pl_row_index *index, int64_t bytes)
    int64_t pl_row_index_bytes(const pl_row_index *index)
    int64_t pl_row_index_hits(const pl_row_index *index)

cdef extern from "program/executor.h" nogil:
    enum:
        PL_CALL, PL_BRANCH, PL_RETURN, PL_RAISE, PL_DROP, PL_FREE, PL_SWITCH, PL_YIELD
        PL_FAILED, PL_DROPPED
    ctypedef struct pl_shape_guess:
        pass
    ctypedef union pl_word:
        int64_t i
    ctypedef struct pl_program:
        const pl_word *code
        const void *layout
        int inputs
        int outputs
        int registers
        pl_row_index *row_index
        const pl_chunk *constants
        pl_shape_guess *guesses
        pl_decode_warning warning
    void *pl_find_kernel(const char *name)
    pl_stream pl_draw_stream(uint64_t key, uint64_t id, uint64_t draw)
    pl_chunk *pl_program_make_target(const pl_program *program, int64_t rows)
    int64_t pl_program_fewest_rows(const pl_program *program)
    pl_chunk *pl_program_run(pl_program *program, const pl_chunk *input, const uint64_t *keys,
                             pl_chunk *target, uint8_t *failed, pl_error *error, pl_run *run)

cdef extern from "program/loop.h" nogil:
    const char *PL_LOOP_NAMES

cdef extern from "kernels/array/elementwise.h" nogil:
    enum: PL_MOST_OPERANDS
    void *pl_cast_loop(int from_kind, int to_kind)
    void *pl_select_loop(int itemsize)
    ctypedef enum pl_arithmetic_types:
        PL_OF_FLOATS, PL_OF_BYTES, PL_OF_BYTES_TO_BYTES
    void *pl_arithmetic_loop(pl_arithmetic_types types, int first, int second)
    void *pl_named_loop(const char *name)

cdef extern from "kernels/array/index.h" nogil:
    enum: PL_HAS_START, PL_HAS_STOP, PL_HAS_STEP, PL_INTEGER, PL_NEW_AXIS

cdef extern from "codecs/jpeg/libjpeg.h" nogil:
    const char *pl_jpeg_library()


cdef extern from "codecs/webp/libwebp.h" nogil:
    const char *pl_webp_library()

cdef extern from "codecs/png/libpng.h" nogil:
    const char *pl_png_library()

cdef extern from "formats/reader.h" nogil:
    enum: PL_SNIFF_BYTES, PL_RECORD, PL_END, PL_BROKEN, PL_BAD_RECORD
    ctypedef enum pl_contents:
        PL_HOLDS_TEXT, PL_NEVER_COMPRESSED
    int pl_compression_of(const uint8_t *start, size_t size, pl_contents contents)
    ctypedef struct pl_source
    ctypedef struct pl_read_callbacks:
        void *self
        int64_t (*read)(void *self, void *into, size_t size, pl_error *error) noexcept nogil
        cbool (*skip)(void *self, int64_t size, pl_error *error) noexcept nogil
    pl_source *pl_source_open(const char *path, size_t size, pl_contents contents, pl_error *error)
    bint pl_source_is_compressed(const pl_source *source)
    pl_source *pl_source_of_callbacks(pl_read_callbacks callbacks, pl_error *error)
    ctypedef struct pl_read_ahead:
        pl_run *run
    ctypedef struct pl_reader:
        pl_read_ahead ahead
        int64_t offset
        char newline
    ctypedef struct pl_framing:
        pl_contents contents
        int (*next)(pl_reader *reader, pl_item *items, pl_error *error) noexcept nogil
        int width
    bint pl_reader_open(pl_reader *reader, pl_source *source, const pl_framing *framing,
                        int64_t offset, pl_error *error)
    void pl_reader_close(pl_reader *reader)

cdef extern from "formats/inflater.h" nogil:
    ctypedef struct pl_inflater
    pl_inflater *pl_inflater_open(pl_run *run, const char *path, size_t size, pl_contents contents)
    void pl_inflater_free(pl_inflater *inflater)
    bint pl_inflater_resume(pl_inflater *inflater)
    pl_source *pl_inflater_replace(pl_inflater *inflater, pl_source *fresh, pl_error *error)

cdef extern from "formats/file_version.h" nogil:
    ctypedef struct pl_file_version:
        int64_t size, modified
    pl_file_version pl_version_at(const char *path)
    bint pl_is_unchanged(int file, pl_file_version opened, pl_error *error)

cdef extern from "formats/random_access.h" nogil:
    int pl_find_record_ends(pl_reader *reader, pl_item *items, int64_t *ends, uint8_t *is_blank,
                            int64_t capacity, int64_t *count, pl_error *error)
    pl_buffer *pl_read_range(const char *path, int file, pl_file_version version, int64_t start,
                             int64_t size, pl_error *error)
    bint pl_parse_record(const pl_framing *framing, char newline, pl_buffer *block, size_t size,
                         int64_t offset, pl_item *items, pl_error *error)

cdef extern from "formats/tfrecord.h" nogil:
    pl_framing pl_tfrecord_framing(int64_t longest)

cdef extern from "formats/fixed.h" nogil:
    pl_framing pl_fixed_framing(int64_t record_bytes, int64_t header_bytes, int64_t footer_bytes)

cdef extern from "formats/tar.h" nogil:
    pl_framing pl_tar_framing(int64_t longest, int count, const pl_item *suffixes,
                              const pl_item *defaults, bint refuses_others)

cdef extern from "formats/text.h" nogil:
    pl_framing pl_line_framing(int64_t longest, bint decodes)
    bint pl_is_utf8(const char *text, size_t size)
    char pl_newline_of(const char *start, size_t size)

cdef extern from "formats/delimited.h" nogil:
    ctypedef struct pl_dialect:
        char newline, delimiter, quote
    int64_t pl_count_newlines(const char *text, size_t size, char newline)
    int64_t pl_find_records(const char *text, size_t size, pl_dialect dialect, int64_t *ends,
                            int64_t *lines, uint8_t *misquoted)
    void pl_flag_blank_records(const char *text, pl_dialect dialect, const int64_t *ends,
                               int64_t count, uint8_t *blank)
    void pl_flag_zero_padded(const char *text, size_t size, pl_dialect dialect, uint8_t *padded,
                             int64_t columns)

cdef extern from "kernels/text/strings.h" nogil:
    ctypedef struct pl_callback:
        pl_buffer *(*call)(void *function, pl_buffer *strings, int64_t count) noexcept nogil
        void *function

cdef extern from "kernels/foreign/python_call.h" nogil:
    ctypedef struct pl_call:
        int64_t rows
        uint8_t *active
        int inputs, outputs
        const pl_column **given "in"
        pl_column **out
        pl_run *run
    char *pl_new_string(pl_call *call, pl_item *item, size_t size)
    void pl_fall_back(pl_call *call, int64_t row)
    void pl_fall_back_all(pl_call *call)
    void *pl_output(pl_call *call, int index, int64_t row, const int64_t *shape)
    ctypedef struct pl_row_callback:
        void (*call)(void *function, pl_call *call) noexcept nogil
        void *function

cdef extern from "data/pad.h" nogil:
    bint pl_can_pad(const pl_chunk *pieces, const int64_t *targets, int64_t open_size)
    pl_chunk *pl_pad(const pl_chunk *pieces, const int64_t *targets, int64_t open_size,
                     const pl_chunk *fills)
    void pl_fill(char *into, const pl_column *scalar, int64_t count)

cdef extern from "formats/crc32c.h" nogil:
    uint32_t pl_crc32c(const void *data, size_t size)
    uint32_t pl_masked_crc(const void *data, size_t size)

cdef extern from "formats/rowfile.h" nogil:
    int64_t pl_record_size(const pl_chunk *chunk, int64_t row)
    bint pl_record_write(char *into, int64_t size, const pl_chunk *chunk, int64_t row,
                         uint32_t layout)
    int64_t pl_record_check(const char *record, int64_t size)
    bint pl_record_read(pl_builder *builder, const char *record, int64_t size, pl_buffer *owner,
                        const pl_chunk *model, uint64_t origin)
