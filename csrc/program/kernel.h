/* The kernel interface: registration, inputs, outputs and falling back to Python. */
#ifndef PL_KERNEL_H
#define PL_KERNEL_H

#include <string.h>

#include "base/random.h"
#include "data/arena.h"
#include "data/chunk.h"
#include "data/error.h"

typedef union {
    int64_t i;
    double f;
    const void *p;
} pl_word;

/* The values of `failed`, for rows that gave no result. */
enum { PL_FAILED = 1, PL_DROPPED };
/* The limit on a block's working memory. Above it, the executor retries with fewer rows. */
enum { PL_MOST_BLOCK_BYTES = 16 << 20 };
/* Shorter rows are computed whether they are active or not, as skipping would cost more. */
enum { PL_MASKED_ROW_BYTES = 256 };
/* The most `parts` of an arena. */
enum { PL_STRINGS_IN_BUFFER = 32, PL_CELLS_IN_BUFFER = 16 };

typedef struct {
    int64_t rows;
    uint8_t *active; /* rows on another branch, or failed, are 0 and must be left alone */
    uint8_t *failed;
    int inputs, outputs;
    const pl_column **in;
    /* The results, with their types set. Each either points into the batch, whose shape may be a
       guess, or has the declared shape in dense.shape, with -1 for unknown sizes. */
    pl_column **out;
    const pl_word *params;
    bool one_shape;     /* a kernel sets it if it expects a result's rows to share a shape */
    bool in_runs;       /* set by pl_in_runs when it writes several rows at once */
    bool may_overwrite; /* nothing will read input 0 after this call */

    const pl_chunk *chunk; /* with first_row, for the rows' ids */
    int64_t first_row;
    const uint64_t *keys;           /* three for each fused stage; see `Stream` in ir/ops.py */
    pl_error *error;                /* why the last row failed */
    pl_decode_warning *warning;     /* shared by the whole program */
    struct pl_row_index *row_index; /* for JPEGs, or NULL */
    struct pl_run *run;             /* or NULL */
    /* For short strings, and short ragged rows of strings and of bools. They may be zeroed. */
    pl_arena strings, lists, masks;
    int64_t allocated; /* bytes, so that blocks can be sized to the cache */
} pl_call;

typedef void pl_kernel(pl_call *call);

/* Starts the definition of a kernel, whose body receives `pl_call *call`, and registers it under
   `name` when the library loads. Two kernels with one name fail to link. */
#define PL_KERNEL(name) \
    pl_kernel pl_kernel_##name; \
    __attribute__((constructor)) static void register_##name(void) { \
        static pl_kernel_entry entry = {#name, pl_kernel_##name, NULL}; \
        pl_register_kernel(&entry); \
    } \
    void pl_kernel_##name(pl_call *call)

typedef struct pl_kernel_entry {
    const char *name;
    pl_kernel *kernel;
    struct pl_kernel_entry *next;
} pl_kernel_entry;

void pl_register_kernel(pl_kernel_entry *entry);
/* Returns NULL if no kernel has this name. */
pl_kernel *pl_find_kernel(const char *name);

/* The signature of a NumPy ufunc's inner loop. */
typedef void pl_loop(char **args, const intptr_t *count, const intptr_t *steps, void *data);

#define PL_EACH_ROW(call, row) \
    for (int64_t row = 0; row < (call)->rows; row++) \
        if ((call)->active[row])

/* Prefetches the first active row from `row` on, if it is near. */
static inline void pl_prefetch_active(const pl_call *call, const pl_column *column, int64_t row) {
    enum { NEAR = 8 };
    int64_t end = column->cells ? PL_MIN(call->rows, row + NEAR) : 0;
    while (row < end && !call->active[row]) row++;
    if (row < end) pl_prefetch_cell(column, row);
}

/* Marks the row as failed, for the reason in call->error. Python then runs the function on it. */
static inline void pl_fall_back(pl_call *call, int64_t row) {
    call->active[row] = 0;
    call->failed[row] = PL_FAILED;
}
#define PL_FAIL(call, row, ...) (pl_error_set((call)->error, __VA_ARGS__), pl_fall_back(call, row))
void pl_fall_back_all(pl_call *call);
static inline bool pl_block_is_too_large(const pl_call *call) {
    return call->rows > 1 && call->allocated > PL_MOST_BLOCK_BYTES;
}
void pl_fall_back_all_for_memory(pl_call *call);

/* True if all active rows of the column have one shape. */
bool pl_has_one_shape(const pl_call *call, const pl_column *column);
static inline bool pl_inputs_have_one_shape(const pl_call *call) {
    for (int i = 0; i < call->inputs; i++)
        if (!pl_has_one_shape(call, call->in[i])) return false;
    return true;
}

/* Processes `rows` rows from `row` on. To fall back, it sets the error and returns false. */
typedef bool pl_rows_kernel(pl_call *call, int64_t row, int64_t rows);
/* Gives `kernel` whole runs of active rows if the first `arrays` inputs are dense and the others
   are constants, so that all rows have one shape. Otherwise it gives them one by one. */
void pl_in_runs(pl_call *call, int arrays, pl_rows_kernel *kernel);

/* Returns contiguous memory for one row of a result. On failure, falls back and returns NULL. */
void *pl_output(pl_call *call, int index, int64_t row, const int64_t *shape);
/* The same for all rows at once, when they share a shape. */
void *pl_output_all(pl_call *call, int index, const int64_t *shape);
/* Sets one row of a result to `view`, which is shared or copied. */
void pl_output_view(pl_call *call, int index, int64_t row, const pl_view *view);
/* Sets every row of a result to a view, with `first` as row 0. */
void pl_output_views(pl_call *call, int index, const pl_view *first, int64_t row_stride);

static inline void pl_output_int(pl_call *call, int index, int64_t row, int64_t value) {
    int64_t *into = pl_output(call, index, row, NULL);
    if (into) *into = value;
}

static inline int64_t pl_input_int(const pl_call *call, int index, int64_t row) {
    return pl_cell_int(call->in[index], row);
}

static inline const pl_item *pl_input_string(const pl_call *call, int index, int64_t row) {
    return (const pl_item *)pl_cell_data(call->in[index], row);
}

static inline bool pl_is_uniform(const pl_column *column) {
    return !column->cells && !column->row_stride;
}

/* A random kernel's first parameter picks its key. The number of its draw is the second parameter
   plus the first input, which after a switch may differ from row to row. */
enum { PL_DRAW_PARAMS = 2, PL_DRAW_INPUTS = 1 };

static inline pl_stream pl_draw_stream(uint64_t key, uint64_t id, uint64_t draw) {
    return (pl_stream){pl_derive(pl_derive(key, id), draw)};
}

static inline pl_stream pl_row_stream(const pl_call *call, int64_t row) {
    return pl_draw_stream(call->keys[call->params[0].i],
                          pl_chunk_tag(call->chunk, call->first_row + row).id,
                          (uint64_t)(call->params[1].i + pl_input_int(call, 0, row)));
}

#endif
