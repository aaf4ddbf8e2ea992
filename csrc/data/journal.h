/* What has entered and left a shuffle's buffer since its last state.

   Noting the whole buffer costs as much as its size. So most of a shuffle's states hold only the
   changes since their `previous` one: `rows` are those that entered, and `numbers` the draws. */
#ifndef PL_JOURNAL_H
#define PL_JOURNAL_H

#include "data/state.h"

/* All zeros is a journal that has lapsed. */
typedef struct {
    pl_row **rows;
    int64_t *draws;
    int64_t row_count, draw_count;
    int64_t changes_left; /* at 0 it has lapsed, and the next state must be a whole one */
} pl_journal;

/* After a whole state: keeps fewer than `most` changes. */
void pl_journal_restart(pl_journal *journal, int64_t most);
void pl_journal_lapse(pl_journal *journal);

static inline void pl_journal_admit(pl_journal *journal, pl_row *row) {
    if (!journal->changes_left) return;
    journal->rows[journal->row_count++] = pl_row_retain(row);
    if (!--journal->changes_left) pl_journal_lapse(journal);
}

/* The row that far into the buffer has left, and the first has taken its place. */
static inline void pl_journal_draw(pl_journal *journal, int64_t offset) {
    if (!journal->changes_left) return;
    journal->draws[journal->draw_count++] = offset;
    if (!--journal->changes_left) pl_journal_lapse(journal);
}

/* Moves the changes into `state`, which has room for them. Takes over `previous`. */
void pl_journal_cut(pl_journal *journal, pl_state *state, pl_state *previous);

/* The rows that any state stands for, borrowed from it. The caller frees the array. */
pl_row **pl_state_rows(const pl_state *state, int64_t *count);

#endif
