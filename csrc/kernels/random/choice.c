/* Chooses positions in a population. Each result is int64, and its last inputs are its sizes. */
#include <math.h>
#include <stdlib.h>

#include "kernels/random/output.h"

/* A sample that is this many times smaller than its population seldom draws a position twice. */
enum { SPARSE = 16 };

typedef struct {
    void *data;
    int64_t words;
} scratch;

/* Room for this many 64-bit words, with undefined contents. NULL if the row has fallen back. */
static void *reserve(pl_call *call, int64_t row, scratch *room, int64_t words) {
    if (words >= room->words) {
        free(room->data);
        room->data = malloc((size_t)pl_product(words + 1, 8));
        room->words = room->data ? words + 1 : 0;
    }
    if (!room->data) pl_error_no_memory(call->error), pl_fall_back(call, row);
    return room->data;
}

/* Fisher and Yates's shuffle, stopped after `count` steps. */
static void shuffle_front(pl_stream stream, int64_t *order, int64_t population, int64_t count) {
    for (int64_t i = 0; i < population; i++) order[i] = i;
    for (int64_t i = 0; i < count; i++) {
        int64_t other = i + (int64_t)pl_next_below(&stream, (uint64_t)(population - i));
        int64_t chosen = order[other];
        order[other] = order[i];
        order[i] = chosen;
    }
}

/* Draws again whatever is in the hash table `seen`, whose size is a power of two. */
static void reject_repeats(pl_stream stream, int64_t *seen, int64_t slots, int64_t population,
                           int64_t *into, int64_t count) {
    memset(seen, -1, (size_t)slots * sizeof *seen);
    for (int64_t found = 0; found < count;) {
        int64_t drawn = (int64_t)pl_next_below(&stream, (uint64_t)population);
        int64_t slot = drawn & (slots - 1);
        while (seen[slot] >= 0 && seen[slot] != drawn) slot = (slot + 1) & (slots - 1);
        if (seen[slot] < 0) into[found++] = seen[slot] = drawn;
    }
}

/* Input: the size of the population. Gives distinct positions, in a random order. */
PL_KERNEL(choose_distinct) {
    scratch room = {0};
    PL_EACH_ROW(call, row) {
        pl_stream stream = pl_row_stream(call, row);
        int64_t population = pl_input_int(call, PL_DRAW_INPUTS, row), count, slots = 4;
        int64_t *into = pl_sized_output(call, row, &count), *work;
        if (!into) continue;
        if (count > population) {
            PL_BAD_PARAMETER(call, row);
        } else if (count == population) {
            shuffle_front(stream, into, population, count);
        } else if (count < population / SPARSE) {
            while (slots < 4 * count) slots *= 2;
            if ((work = reserve(call, row, &room, slots)))
                reject_repeats(stream, work, slots, population, into, count);
        } else if ((work = reserve(call, row, &room, population))) {
            shuffle_front(stream, work, population, count);
            memcpy(into, work, (size_t)count * sizeof *into);
        }
    }
    free(room.data);
}

/* Sets `totals` to the running sums. Returns how many weights are positive, or -1 if any is not a
   number that is at least 0. */
static int64_t accumulate(const double *weights, int64_t length, double *totals) {
    int64_t positive = 0, valid = 0;
    double total = 0;
    for (int64_t i = 0; i < length; i++) {
        totals[i] = total += weights[i];
        positive += weights[i] > 0, valid += weights[i] >= 0;
    }
    return valid == length ? positive : -1;
}

/* The first position whose total is above a random share of the last. */
static inline int64_t next_weighted(pl_stream *stream, const double *totals, int64_t length) {
    double share = pl_next_unit(stream) * totals[length - 1];
    int64_t first = 0;
    for (int64_t half; (half = length / 2); length -= half)
        first += totals[first + half - 1] <= share ? half : 0;
    return first;
}

/* Draws in rounds, and skips repeats. After each, the totals leave out what has been taken. */
static void take_weighted(pl_stream stream, double *left, double *totals, int64_t length,
                          int64_t *into, int64_t count) {
    for (int64_t found = 0; found < count;) {
        if (found) accumulate(left, length, totals);
        for (int64_t tries = 2 * (count - found); tries && found < count; tries--) {
            int64_t drawn = next_weighted(&stream, totals, length);
            if (left[drawn] > 0) left[drawn] = 0, into[found++] = drawn;
        }
    }
}

/* Inputs: contiguous float64 weights, and the size of the population. A further parameter says how
   far their sum may be from 1. */
static void choose_weighted(pl_call *call, bool replaces) {
    const pl_column *column = call->in[PL_DRAW_INPUTS];
    double tolerance = call->params[PL_DRAW_PARAMS].f;
    bool has_totals = false;
    scratch room = {0};
    int64_t positive = 0;
    PL_EACH_ROW(call, row) {
        pl_stream stream = pl_row_stream(call, row);
        const double *weights = (const double *)pl_cell_data(column, row);
        int64_t length = pl_cell_view(column, row)->shape[0], count;
        int64_t *into = pl_sized_output(call, row, &count);
        double *totals = into ? reserve(call, row, &room, length * (replaces ? 1 : 2)) : NULL;
        if (!totals) continue;
        if (!has_totals) positive = accumulate(weights, length, totals);
        has_totals = replaces && pl_is_uniform(column);
        double total = length ? totals[length - 1] : 0;
        if (length != pl_input_int(call, PL_DRAW_INPUTS + 1, row) || !isnormal(total) ||
            fabs(total - 1) > tolerance || positive < (replaces ? 1 : count)) {
            PL_BAD_PARAMETER(call, row);
        } else if (replaces) {
            for (int64_t i = 0; i < count; i++) into[i] = next_weighted(&stream, totals, length);
        } else {
            double *left = memcpy(totals + length, weights, (size_t)length * sizeof *weights);
            take_weighted(stream, left, totals, length, into, count);
        }
    }
    free(room.data);
}

PL_KERNEL(choose_weighted) { choose_weighted(call, true); }
PL_KERNEL(choose_weighted_distinct) { choose_weighted(call, false); }
