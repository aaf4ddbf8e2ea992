/* A log of the inserts and draws in a shuffle buffer since its last snapshot.

   A full snapshot costs as much as the buffer's size. So most snapshots hold only the changes since
   the `previous` one: `rows` are the inserted rows, and `numbers` the draws. */
#ifndef PL_JOURNAL_H
#define PL_JOURNAL_H

#include "data/state.h"

/* A zeroed journal is disabled. */
typedef struct {
    pl_row **rows;
    int64_t *draws;
    int64_t row_count, draw_count;
    int64_t changes_left; /* at 0 it is disabled, and the next snapshot must be full */
} pl_journal;

/* Call after a full snapshot. The journal disables itself after `most` changes. */
void pl_journal_restart(pl_journal *journal, int64_t most);
void pl_journal_disable(pl_journal *journal);

static inline void pl_journal_log_insert(pl_journal *journal, pl_row *row) {
    if (!journal->changes_left) return;
    journal->rows[journal->row_count++] = pl_row_retain(row);
    if (!--journal->changes_left) pl_journal_disable(journal);
}

/* Logs that the row at `offset` was removed, and the first row moved into its place. */
static inline void pl_journal_log_draw(pl_journal *journal, int64_t offset) {
    if (!journal->changes_left) return;
    journal->draws[journal->draw_count++] = offset;
    if (!--journal->changes_left) pl_journal_disable(journal);
}

/* Moves the changes into `snapshot`, which has room for them. Takes ownership of `previous`. */
void pl_journal_flush(pl_journal *journal, pl_snapshot *snapshot, pl_snapshot *previous);

/* Replays the chain of snapshots, and returns its rows, borrowed. The caller frees the array. */
pl_row **pl_snapshot_rows(const pl_snapshot *snapshot, int64_t *count);

#endif
