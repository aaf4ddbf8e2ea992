/* An iterator's saved position, cheap enough to take after every chunk. */
#ifndef PL_STATE_H
#define PL_STATE_H

#include "data/row.h"

typedef struct pl_snapshot pl_snapshot;

/* A state means "load this snapshot, then skip `skip` rows". A NULL snapshot is the start of the
   epoch, so every iterator can give a state, and one that skips cheaply needs no snapshots. */
typedef struct {
    pl_snapshot *snapshot;
    int64_t skip;
} pl_state;

/* Reference-counted, and immutable once filled in, except for `is_past_its_file`. */
struct pl_snapshot {
    atomic_long references;
    int64_t position; /* rows that the iterator had given */
    int64_t number_count, input_count, row_count;
    int64_t *numbers;
    pl_state *inputs;
    pl_row **rows;
    pl_snapshot *previous;        /* see journal.h */
    uint64_t file;                /* the origin of its reader's open file, or 0 */
    atomic_bool is_past_its_file; /* its reader has since found nothing more in the open file */
};

/* Returns a zeroed snapshot, or NULL when memory runs out. */
pl_snapshot *pl_snapshot_new(int64_t position, int64_t numbers, int64_t inputs, int64_t rows);

static inline int64_t pl_state_position(pl_state state) {
    return state.skip + (state.snapshot ? state.snapshot->position : 0);
}

/* Returns a new reference to the state `rows` rows later. */
pl_state pl_state_after(pl_state state, int64_t rows);
/* Drops the reference, and resets the state to the start of the epoch. */
void pl_state_clear(pl_state *state);

#endif
