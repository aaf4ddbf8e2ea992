/* What a kernel is given, and how it hands back results. */
#ifndef PL_KERNEL_H
#define PL_KERNEL_H

#include <string.h>

#include "base/random.h"
#include "data/chunk.h"
#include "data/error.h"

typedef union {
    int64_t i;
    double f;
    const void *p;
} pl_word;

/* What became of a row that gave no result. */
enum { PL_FAILED = 1, PL_DROPPED };
/* The most working memory for several rows. The executor then starts over with fewer. */
enum { PL_MOST_BLOCK_BYTES = 16 << 20 };
/* Shorter rows are computed whether they are active or not, as skipping would cost more. */
enum { PL_MASKED_ROW_BYTES = 256 };

typedef struct {
    int64_t rows;
    uint8_t *active; /* rows on another branch, or failed, are 0 and must be left alone */
    uint8_t *failed;
    int inputs, outputs;
    const pl_column **in;
    /* Typed. Either it is the batch, whose shape may be a guess, or dense.shape is the declared
       one, with -1 for what is not known. */
    pl_column **out;
    const pl_word *params;
    bool one_shape;     /* a kernel sets it if it expects a result's rows to share a shape */
    bool in_runs;       /* they must, since pl_in_runs has several written at once */
    bool may_overwrite; /* nothing will read input 0 after this call */

    const pl_chunk *chunk; /* with first_row, for the rows' ids */
    int64_t first_row;
    const uint64_t *keys;           /* for each merged stage, its own and its epoch's */
    pl_error *error;                /* why the last row failed */
    pl_flaw *flaw;                  /* the program's */
    struct pl_row_index *row_index; /* for JPEGs, or NULL */
    int64_t allocated;              /* bytes, so that blocks can be sized to the cache */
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

/* Gives the row up, for the reason in call->error. Python then runs the function on it. */
static inline void pl_give_up(pl_call *call, int64_t row) {
    call->active[row] = 0;
    call->failed[row] = PL_FAILED;
}
#define PL_FAIL(call, row, ...) (pl_error_set((call)->error, __VA_ARGS__), pl_give_up(call, row))
void pl_give_up_all(pl_call *call);
static inline bool pl_block_is_too_large(const pl_call *call) {
    return call->rows > 1 && call->allocated > PL_MOST_BLOCK_BYTES;
}
void pl_give_up_all_for_memory(pl_call *call);

/* Among the active rows. */
bool pl_has_one_shape(const pl_call *call, const pl_column *column);

/* Does `rows` rows from `row` on. False, with the reason, to give them up. */
typedef bool pl_rows_kernel(pl_call *call, int64_t row, int64_t rows);
/* Gives `kernel` whole runs of active rows if the first `arrays` inputs are dense and the others
   are constants, so that all rows have one shape. Otherwise it gives them one by one. */
void pl_in_runs(pl_call *call, int arrays, pl_rows_kernel *kernel);

/* Contiguous memory for one row of a result. On failure, gives the row up and returns NULL. */
void *pl_output(pl_call *call, int index, int64_t row, const int64_t *shape);
/* The same for all rows at once, when they share a shape. */
void *pl_output_all(pl_call *call, int index, const int64_t *shape);
/* One row of a result is `view`, which is shared or copied. */
void pl_output_view(pl_call *call, int index, int64_t row, const pl_view *view);
/* Every row of a result is a view: row 0 is `first`. */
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
