/* Adding values into bins. Every input is a contiguous vector, or a number. */
#include <math.h>

#include "kernels/array/bisect.h"
#include "kernels/array/edit.h"
#include "kernels/array/index.h"

static int64_t length_of(const pl_call *call, int input, int64_t row) {
    return pl_cell_view(call->in[input], row)->shape[0];
}

/* Returns zeroed int64 counts, or float64 sums if a third input holds weights. */
static void *empty_bins(pl_call *call, int64_t row, int64_t count, const double **weights) {
    void *bins = pl_output(call, 0, row, &count);
    *weights = call->inputs > 2 ? (const double *)pl_cell_data(call->in[2], row) : NULL;
    return bins ? memset(bins, 0, (size_t)count * sizeof(int64_t)) : NULL;
}

/* Inputs: int64 or uint8 bin numbers, the fewest bins, and perhaps weights. */
PL_KERNEL(bincount) {
#define COUNT(TYPE) \
    PL_EACH_ROW(call, row) { \
        const TYPE *numbers = (const TYPE *)pl_cell_data(call->in[0], row); \
        int64_t count = length_of(call, 0, row); \
        TYPE largest = 0; \
        for (int64_t i = 0; i < count; i++) largest = PL_MAX(largest, numbers[i]); \
        uint64_t last = largest; \
        if (last >= INT64_MAX) { \
            PL_FAIL(call, row, PL_VALUE_ERROR, "a bin's number is negative"); \
            continue; \
        } \
        const double *weights; \
        int64_t used = count ? (int64_t)last + 1 : 0, fewest = pl_input_int(call, 1, row); \
        void *bins = empty_bins(call, row, PL_MAX(used, fewest), &weights); \
        if (bins && weights) \
            for (int64_t i = 0; i < count; i++) ((double *)bins)[numbers[i]] += weights[i]; \
        else if (bins) \
            for (int64_t i = 0; i < count; i++) ((int64_t *)bins)[numbers[i]]++; \
    }
    if (call->in[0]->type.itemsize == 1) {
        COUNT(uint8_t)
    } else {
        COUNT(uint64_t)
    }
}

enum { CELLS = 1024 };

/* Inputs: float64 values, sorted edges, and perhaps weights. Parameter: whether the edges are
   finite and about evenly spaced. The last bin includes its upper edge. */
PL_KERNEL(histogram) {
    PL_EACH_ROW(call, row) {
        const double *values = (const double *)pl_cell_data(call->in[0], row), *weights;
        const double *edges = (const double *)pl_cell_data(call->in[1], row);
        int64_t count = length_of(call, 0, row), last = length_of(call, 1, row) - 2;
        if (last < 0) PL_FAIL(call, row, PL_VALUE_ERROR, "there are no bins");
        void *bins = last < 0 ? NULL : empty_bins(call, row, last + 1, &weights);
        if (!bins) continue;
        /* A value's bin is guessed from its cell in an even grid, and searched for if that fails.
         */
        double low = edges[0], high = edges[last + 1];
        bool is_even = call->params[0].i;
        bool has_grid = !is_even && count > 8 * CELLS && last < CELLS / 8 && isnormal(high - low) &&
                        isnormal(CELLS / (high - low));
        int64_t cells = has_grid ? CELLS : last + 1, guesses[CELLS];
        double scale = (double)cells / (high - low);
        for (int cell = 0; has_grid && cell < CELLS; cell++)
            guesses[cell] = pl_last_at_most(edges, last + 1, low + (cell + 0.5) / scale);
        bool is_guessed = is_even || has_grid;
        for (int64_t first = 0; first < count; first += PL_SEARCH_BATCH) {
            int64_t found[PL_SEARCH_BATCH], size = PL_MIN(count - first, (int64_t)PL_SEARCH_BATCH);
            if (!is_guessed) pl_last_at_most_each(edges, last + 1, values + first, size, found);
            for (int64_t i = first; i < first + size; i++) {
                double value = values[i], cell = PL_MIN((value - low) * scale, (double)(cells - 1));
                if (!(value >= low && value <= high)) continue;
                int64_t bin = is_guessed ? (int64_t)cell : found[i - first];
                if (has_grid) bin = guesses[bin];
                if (is_guessed && (value < edges[bin] || (bin < last && value >= edges[bin + 1])))
                    bin = pl_last_at_most(edges, last + 1, value);
                if (weights) ((double *)bins)[bin] += weights[i];
                else ((int64_t *)bins)[bin]++;
            }
        }
    }
}

#define EACH_PLACE(ACTION) \
    for (int64_t i = 0; i < count; i++) { \
        int64_t at = places[i]; \
        if ((uint64_t)at >= (uint64_t)size && !pl_wrap_index(&at, size, call->error)) \
            return false; \
        ACTION; \
    }
#define ADD(TYPE) \
    EACH_PLACE(((TYPE *)result.data)[at] += *(const TYPE *)(values + i * step)) \
    return true
#define BY_LOOP \
    loop((char *[]){result.data + at * type.itemsize, values + i * step, \
                    result.data + at * type.itemsize}, \
         &(intptr_t){1}, (intptr_t[]){0, 0, 0}, (void *)(uintptr_t)call->params[1].i)
/* NumPy's loop decides a tie, as between zeros of unlike sign, and where there is a NaN. */
#define KEEP(TYPE, BEATS) \
    EACH_PLACE(TYPE *place = (TYPE *)result.data + at; TYPE old = *place; \
               TYPE new = *(const TYPE *)(values + i * step); \
               if (__builtin_islessgreater(old, new)) *place = old BEATS new ? old : new; \
               else BY_LOOP)
#define KEEP_EXTREME(TYPE) \
    if (is_maximum) KEEP(TYPE, >) \
    else KEEP(TYPE, <) \
    return true

#define KEEP_INTEGER(TYPE) \
    EACH_PLACE(TYPE *place = (TYPE *)result.data + at; \
               TYPE new = *(const TYPE *)(values + i * step); \
               *place = is_maximum ? PL_MAX(*place, new) : PL_MIN(*place, new)) \
    return true

enum { OTHER, ADDS, MAXIMUM, MINIMUM };

static bool combine_at(pl_call *call, int64_t row) {
    pl_view result;
    if (!pl_edit_rows(call, row, 1, &result)) return false;
    const int64_t *places = (const int64_t *)pl_cell_data(call->in[1], row);
    char *values = pl_cell_data(call->in[2], row);
    pl_type type = call->in[0]->type;
    int64_t count = length_of(call, 1, row), size = result.shape[0];
    int64_t step = call->in[2]->type.rank ? type.itemsize : 0;
    pl_loop *loop = (pl_loop *)(uintptr_t)call->params[0].i;
    bool is_maximum = call->params[2].i == MAXIMUM;
    switch (call->params[2].i >= MAXIMUM ? type.kind : PL_RAW) {
    case PL_U8: KEEP_INTEGER(uint8_t);
    case PL_I32: KEEP_INTEGER(int32_t);
    case PL_I64: KEEP_INTEGER(int64_t);
    case PL_F32: KEEP_EXTREME(float);
    case PL_F64: KEEP_EXTREME(double);
    default: break;
    }
    switch (call->params[2].i == ADDS ? type.kind : PL_RAW) {
    case PL_I32: ADD(uint32_t);
    case PL_I64: ADD(uint64_t);
    case PL_F32: ADD(float);
    case PL_F64: ADD(double);
    default: break;
    }
    EACH_PLACE(BY_LOOP)
    return true;
}

/* `ufunc.at`. Inputs: the array, int64 places, and one value or one for each place. Parameters:
   the loop, its data, and which operation it is. */
PL_KERNEL(combine_at) {
    pl_edit_begin(call);
    PL_EACH_ROW(call, row)
        if (!combine_at(call, row)) pl_fall_back(call, row);
}
