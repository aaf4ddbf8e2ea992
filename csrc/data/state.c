#include "data/state.h"

#include <stdlib.h>

pl_snapshot *pl_snapshot_new(int64_t position, int64_t numbers, int64_t inputs, int64_t rows) {
    pl_snapshot *snapshot =
        calloc(1, sizeof *snapshot + (size_t)numbers * sizeof(int64_t) +
                      (size_t)inputs * sizeof(pl_state) + (size_t)rows * sizeof(pl_row *));
    if (!snapshot) return NULL;
    *snapshot = (pl_snapshot){.references = 1,
                              .position = position,
                              .number_count = numbers,
                              .input_count = inputs,
                              .row_count = rows};
    snapshot->numbers = (int64_t *)(snapshot + 1);
    snapshot->inputs = (pl_state *)(snapshot->numbers + numbers);
    snapshot->rows = (pl_row **)(snapshot->inputs + inputs);
    return snapshot;
}

pl_state pl_state_after(pl_state state, int64_t rows) {
    if (state.snapshot)
        atomic_fetch_add_explicit(&state.snapshot->references, 1, memory_order_relaxed);
    return (pl_state){state.snapshot, state.skip + rows};
}

void pl_state_clear(pl_state *state) {
    pl_snapshot *snapshot = state->snapshot;
    *state = (pl_state){0};
    while (snapshot &&
           atomic_fetch_sub_explicit(&snapshot->references, 1, memory_order_acq_rel) == 1) {
        for (int64_t i = 0; i < snapshot->input_count; i++) pl_state_clear(snapshot->inputs + i);
        for (int64_t i = 0; i < snapshot->row_count; i++) pl_row_release(snapshot->rows[i]);
        pl_snapshot *previous = snapshot->previous;
        free(snapshot);
        snapshot = previous;
    }
}
