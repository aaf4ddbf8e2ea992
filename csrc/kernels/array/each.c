/* Runs another program on each item along the first axis of an array, as a Python loop would.

   It takes a random kernel's inputs, then the array. Further parameters: the program, which maps an
   item and its first draw number to one array; and the number of draws for each item. */
#include <stdlib.h>

#include "data/stack.h"
#include "program/executor.h"

static pl_chunk *items_of(const pl_call *call, int64_t row, int64_t count) {
    pl_chunk *items = pl_chunk_new(NULL, 2, count);
    if (!items) return NULL;
    pl_column_unstack(items->columns, call->in[PL_DRAW_INPUTS], row, 0);
    pl_column *draws = items->columns + 1;
    draws->type = call->in[0]->type;
    bool whole = pl_column_make_dense(draws, count, NULL);
    pl_tag tag = pl_chunk_tag(call->chunk, call->first_row + row);
    int64_t first = call->params[1].i + pl_input_int(call, 0, row);
    for (int64_t i = 0; whole && i < count; i++) {
        ((int64_t *)draws->dense.data)[i] = first + i * call->params[PL_DRAW_PARAMS + 1].i;
        whole = pl_chunk_set_tag(items, count, i, tag);
    }
    return whole ? items : (pl_chunk_free(items), NULL);
}

static bool run_on_row(pl_call *call, int64_t row) {
    pl_program *program = (pl_program *)(uintptr_t)call->params[PL_DRAW_PARAMS].i;
    int64_t count = pl_cell_view(call->in[PL_DRAW_INPUTS], row)->shape[0];
    pl_chunk *items = count ? items_of(call, row, count) : NULL, *results = NULL, *stacked = NULL;
    uint8_t *failed = items ? malloc((size_t)count) : NULL;
    if (failed)
        results =
            pl_program_run(program, items, call->keys + call->params[0].i,
                           pl_program_make_target(program, count), failed, call->error, call->run);
    if (results && !memchr(failed, PL_FAILED, (size_t)count) && pl_can_stack(results))
        stacked = pl_stack(results, count);
    bool done = stacked;
    if (done) call->allocated += pl_chunk_total_bytes(stacked);
    if (done) pl_output_view(call, 0, row, &stacked->columns[0].dense);
    pl_chunk_free(stacked), pl_chunk_free(results), pl_chunk_free(items), free(failed);
    return done;
}

PL_KERNEL(each) {
    pl_column_clear(call->out[0]);
    PL_EACH_ROW(call, row)
        if (pl_block_is_too_large(call) || !run_on_row(call, row)) pl_fall_back(call, row);
}
