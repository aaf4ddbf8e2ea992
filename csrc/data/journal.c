#include "data/journal.h"

#include <stdlib.h>
#include <string.h>

void pl_journal_lapse(pl_journal *journal) {
    for (int64_t i = 0; i < journal->row_count; i++) pl_row_release(journal->rows[i]);
    free(journal->rows);
    free(journal->draws);
    *journal = (pl_journal){0};
}

void pl_journal_restart(pl_journal *journal, int64_t most) {
    pl_journal_lapse(journal);
    if (!most) return;
    journal->rows = malloc((size_t)most * sizeof *journal->rows);
    journal->draws = malloc((size_t)most * sizeof *journal->draws);
    journal->changes_left = journal->rows && journal->draws ? most : 0;
}

void pl_journal_cut(pl_journal *journal, pl_state *state, pl_state *previous) {
    memcpy(state->rows, journal->rows, (size_t)journal->row_count * sizeof *state->rows);
    memcpy(state->numbers, journal->draws, (size_t)journal->draw_count * sizeof *state->numbers);
    state->previous = previous;
    journal->row_count = journal->draw_count = 0;
}

pl_row **pl_state_rows(const pl_state *state, int64_t *count) {
    int64_t entered = 0, left = 0;
    for (const pl_state *link = state; link; link = link->previous) {
        entered += link->row_count;
        left += link->previous ? link->number_count : 0;
    }
    pl_row **rows = malloc((size_t)entered * sizeof *rows + (size_t)left * sizeof(int64_t) + 1);
    if (!rows) return NULL;
    int64_t *draws = (int64_t *)(rows + entered), row = entered, draw = left;
    for (const pl_state *link = state; link; link = link->previous) {
        int64_t own = link->previous ? link->number_count : 0;
        memcpy(rows + (row -= link->row_count), link->rows, (size_t)link->row_count * sizeof *rows);
        memcpy(draws + (draw -= own), link->numbers, (size_t)own * sizeof *draws);
    }
    /* Rows enter at the end, so no draw is changed by their all entering first. */
    for (int64_t first = 0; first < left; first++) rows[first + draws[first]] = rows[first];
    *count = entered - left;
    return memmove(rows, rows + left, (size_t)*count * sizeof *rows);
}
