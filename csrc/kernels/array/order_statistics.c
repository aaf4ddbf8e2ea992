/* The values that each line would have at the given ranks if it were sorted, with NaNs last.

   Inputs: contiguous lines; and contiguous int64 ranks, one vector for all lines or one for each.
 */
#include <stdlib.h>

#include "program/kernel.h"

enum { LONGEST_SORTED = 8, SAMPLE = 63, SHORTEST_SAMPLED = 32 * SAMPLE, MARGIN = 2 };

/* Moves the ranks that are below `bound` to the front, and counts them. */
static int64_t split_ranks(int64_t *ranks, int64_t count, int64_t bound) {
    int64_t below = 0;
    for (int64_t i = 0; i < count; i++) {
        int64_t rank = ranks[i];
        ranks[i] = ranks[below], ranks[below] = rank;
        below += rank < bound;
    }
    return below;
}

/* Random pivots keep any order of the values from taking quadratic time. */
static int64_t any_place(uint64_t *state, int64_t low, int64_t high) {
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return low + (int64_t)(((unsigned __int128)*state * (uint64_t)(high - low)) >> 64);
}

/* The rank in a sample of a pivot that leaves the wanted ranks in as small a part as it can. */
static int64_t pivot_rank(const int64_t *ranks, int64_t count, int64_t low, int64_t high) {
    int64_t least = high, most = low;
    for (int64_t i = 0; i < count; i++)
        least = PL_MIN(least, ranks[i]), most = PL_MAX(most, ranks[i]);
    int64_t above = (most - low) * SAMPLE / (high - low);
    int64_t below = (least - low) * SAMPLE / (high - low);
    return above < SAMPLE / 2 ? PL_MIN(above + above / 4 + MARGIN, SAMPLE / 2)
                              : PL_MAX(below - (SAMPLE - below) / 4 - MARGIN, SAMPLE / 2);
}

/* Without branches, which random values would mispredict. */
#define PARTITION(TYPE, END, GOES_FIRST) \
    for (int64_t i = END; i < high; i++) { \
        TYPE value = values[i]; \
        values[i] = values[END], values[END] = value; \
        END += GOES_FIRST; \
    }

#define SELECTOR(TYPE) \
    static void select_##TYPE(TYPE *values, int64_t low, int64_t high, int64_t *ranks, \
                              int64_t count, uint64_t *state) { \
        while (count && high - low > LONGEST_SORTED) { \
            TYPE a = values[any_place(state, low, high)], b = values[any_place(state, low, high)]; \
            TYPE c = values[any_place(state, low, high)], least = PL_MIN(a, b); \
            TYPE most = PL_MAX(a, b), pivot = PL_MAX(least, PL_MIN(most, c)); \
            if (high - low >= SHORTEST_SAMPLED) { \
                TYPE sample[SAMPLE]; \
                int64_t rank = pivot_rank(ranks, count, low, high); \
                for (int i = 0; i < SAMPLE; i++) sample[i] = values[any_place(state, low, high)]; \
                select_##TYPE(sample, 0, SAMPLE, &rank, 1, state); \
                pivot = sample[rank]; \
            } \
            int64_t less = low; \
            PARTITION(TYPE, less, value < pivot) \
            int64_t rest = less; \
            if (less == low) PARTITION(TYPE, rest, value == pivot) \
            int64_t done = split_ranks(ranks, count, rest); \
            if (less > low) select_##TYPE(values, low, less, ranks, done, state); \
            low = rest, ranks += done, count -= done; \
        } \
        for (int64_t i = low + 1; count && i < high; i++) \
            for (int64_t at = i; at > low; at--) { \
                TYPE a = values[at - 1], b = values[at]; \
                values[at - 1] = b < a ? b : a, values[at] = a > b ? a : b; \
            } \
    } \
    static void find_##TYPE(void *out, void *scratch, int64_t high, const int64_t *ranks, \
                            int64_t *pending, int64_t count) { \
        TYPE *values = scratch; \
        int64_t numbers = 0; \
        for (int64_t i = 0; i < high; i++) numbers += !IS_NAN(values[i]); \
        if (numbers < high) { \
            numbers = 0; \
            PARTITION(TYPE, numbers, !IS_NAN(value)) \
        } \
        select_##TYPE(values, 0, numbers, pending, split_ranks(pending, count, numbers), \
                      &(uint64_t){0}); \
        for (int64_t i = 0; i < count; i++) ((TYPE *)out)[i] = values[ranks[i]]; \
    }
#define IS_NAN(value) false
SELECTOR(uint8_t)
SELECTOR(int32_t)
SELECTOR(int64_t)
SELECTOR(uint64_t)
#undef IS_NAN
#define IS_NAN(value) ((value) != (value))
SELECTOR(float)
SELECTOR(double)

static void (*const finders[])(void *, void *, int64_t, const int64_t *, int64_t *, int64_t) = {
    [PL_U8] = find_uint8_t,   [PL_I32] = find_int32_t, [PL_I64] = find_int64_t,
    [PL_U64] = find_uint64_t, [PL_F32] = find_float,   [PL_F64] = find_double};

static bool find_in_row(pl_call *call, int64_t row) {
    pl_type type = call->in[0]->type, rank_type = call->in[1]->type;
    pl_view array = pl_cell(call->in[0], row), wanted = pl_cell(call->in[1], row);
    const int64_t *ranks = (const int64_t *)wanted.data;
    int64_t length = array.shape[type.rank - 1], count = wanted.shape[rank_type.rank - 1];
    int64_t lines = pl_count(array.shape, 0, type.rank - 1), bytes = length * type.itemsize;
    for (int64_t i = 0, all = pl_count(wanted.shape, 0, rank_type.rank); i < all; i++)
        if (ranks[i] < 0 || ranks[i] >= length)
            return pl_error_set(call->error, PL_VALUE_ERROR, "a rank is out of range");
    array.shape[type.rank - 1] = count;
    char *out = pl_output(call, 0, row, array.shape);
    if (!out) return false;
    size_t rank_bytes = (size_t)count * sizeof *ranks;
    int64_t *pending = malloc(rank_bytes + (size_t)bytes + 1);
    if (!pending) return pl_error_no_memory(call->error), false;
    for (int64_t line = 0; line < lines; line++, ranks += rank_type.rank > 1 ? count : 0) {
        memcpy(pending, ranks, rank_bytes);
        memcpy(pending + count, array.data + line * bytes, (size_t)bytes);
        finders[type.kind](out + line * count * type.itemsize, pending + count, length, ranks,
                           pending, count);
    }
    free(pending);
    return true;
}

PL_KERNEL(order_statistics) {
    call->one_shape = !call->in[0]->cells && !call->in[1]->cells;
    PL_EACH_ROW(call, row)
        if (!find_in_row(call, row)) pl_fall_back(call, row);
}
