#include "data/state.h"

#include <stdlib.h>

pl_state *pl_state_new(int64_t position, int64_t numbers, int64_t inputs, int64_t rows) {
    pl_state *state =
        calloc(1, sizeof *state + (size_t)numbers * sizeof(int64_t) +
                      (size_t)inputs * sizeof(pl_mark) + (size_t)rows * sizeof(pl_row *));
    if (!state) return NULL;
    *state = (pl_state){.references = 1,
                        .position = position,
                        .number_count = numbers,
                        .input_count = inputs,
                        .row_count = rows};
    state->numbers = (int64_t *)(state + 1);
    state->inputs = (pl_mark *)(state->numbers + numbers);
    state->rows = (pl_row **)(state->inputs + inputs);
    return state;
}

pl_mark pl_mark_after(pl_mark mark, int64_t rows) {
    if (mark.state) atomic_fetch_add_explicit(&mark.state->references, 1, memory_order_relaxed);
    return (pl_mark){mark.state, mark.skip + rows};
}

void pl_mark_clear(pl_mark *mark) {
    pl_state *state = mark->state;
    *mark = (pl_mark){0};
    while (state && atomic_fetch_sub_explicit(&state->references, 1, memory_order_acq_rel) == 1) {
        for (int64_t i = 0; i < state->input_count; i++) pl_mark_clear(state->inputs + i);
        for (int64_t i = 0; i < state->row_count; i++) pl_row_release(state->rows[i]);
        pl_state *previous = state->previous;
        free(state);
        state = previous;
    }
}
