/* A point in an iterator's output, cheap enough to note after every chunk. */
#ifndef PL_STATE_H
#define PL_STATE_H

#include "data/row.h"

typedef struct pl_state pl_state;

/* "From this state, drop `skip` rows." No state means the start of the pass, so any iterator can
   always give a mark, and one that can skip cheaply needs no other kind. */
typedef struct {
    pl_state *state;
    int64_t skip;
} pl_mark;

/* Shared, and never changed once it is filled in, but for `is_past_its_file`. */
struct pl_state {
    atomic_long references;
    int64_t position; /* rows that the iterator had given */
    int64_t number_count, input_count, row_count;
    int64_t *numbers;
    pl_mark *inputs;
    pl_row **rows;
    pl_state *previous;           /* see journal.h */
    uint64_t file;                /* the origin of its reader's open file, or 0 */
    atomic_bool is_past_its_file; /* its reader has since found nothing more in the open file */
};

/* All zeros. NULL when memory runs out. */
pl_state *pl_state_new(int64_t position, int64_t numbers, int64_t inputs, int64_t rows);

static inline int64_t pl_mark_position(pl_mark mark) {
    return mark.skip + (mark.state ? mark.state->position : 0);
}

/* A new reference to the point `rows` further on. */
pl_mark pl_mark_after(pl_mark mark, int64_t rows);
/* Drops the reference, and leaves the mark at the start. */
void pl_mark_clear(pl_mark *mark);

#endif
