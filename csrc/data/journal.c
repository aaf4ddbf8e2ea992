#include "data/journal.h"

#include <stdlib.h>
#include <string.h>

void pl_journal_disable(pl_journal *journal) {
    for (int64_t i = 0; i < journal->row_count; i++) pl_row_release(journal->rows[i]);
    free(journal->rows);
    free(journal->draws);
    *journal = (pl_journal){0};
}

void pl_journal_restart(pl_journal *journal, int64_t most) {
    pl_journal_disable(journal);
    if (!most) return;
    journal->rows = malloc((size_t)most * sizeof *journal->rows);
    journal->draws = malloc((size_t)most * sizeof *journal->draws);
    journal->changes_left = journal->rows && journal->draws ? most : 0;
}

void pl_journal_flush(pl_journal *journal, pl_snapshot *snapshot, pl_snapshot *previous) {
    memcpy(snapshot->rows, journal->rows, (size_t)journal->row_count * sizeof *snapshot->rows);
    memcpy(snapshot->numbers, journal->draws,
           (size_t)journal->draw_count * sizeof *snapshot->numbers);
    snapshot->previous = previous;
    journal->row_count = journal->draw_count = 0;
}

pl_row **pl_snapshot_rows(const pl_snapshot *snapshot, int64_t *count) {
    int64_t entered = 0, left = 0;
    for (const pl_snapshot *link = snapshot; link; link = link->previous) {
        entered += link->row_count;
        left += link->previous ? link->number_count : 0;
    }
    pl_row **rows = malloc((size_t)entered * sizeof *rows + (size_t)left * sizeof(int64_t) + 1);
    if (!rows) return NULL;
    int64_t *draws = (int64_t *)(rows + entered), row = entered, draw = left;
    for (const pl_snapshot *link = snapshot; link; link = link->previous) {
        int64_t own = link->previous ? link->number_count : 0;
        memcpy(rows + (row -= link->row_count), link->rows, (size_t)link->row_count * sizeof *rows);
        memcpy(draws + (draw -= own), link->numbers, (size_t)own * sizeof *draws);
    }
    /* Inserts go at the end, so applying them all first does not change any draw. */
    for (int64_t first = 0; first < left; first++) rows[first + draws[first]] = rows[first];
    *count = entered - left;
    return memmove(rows, rows + left, (size_t)*count * sizeof *rows);
}
