/* Sorting along the last axis of contiguous arrays. The parameter is one of NumPy's functions. */
#include <stdlib.h>

#include "program/kernel.h"

#define FUNCTION(TYPE, call) ((TYPE *)(uintptr_t)(call)->params[0].i)

typedef int sorter(void *values, intptr_t count, void *array);
typedef int index_sorter(void *values, intptr_t *order, intptr_t count, void *array);
typedef int extreme_finder(void *values, intptr_t count, intptr_t *found, void *array);

/* Processes one line, and writes its result to `into`. False on failure. */
typedef bool line_kernel(const pl_call *call, char *line, int64_t count, char *into);

static void each_line(pl_call *call, line_kernel *kernel) {
    pl_type type = call->in[0]->type, out_type = call->out[0]->type;
    call->one_shape = !call->in[0]->cells;
    PL_EACH_ROW(call, row) {
        pl_view array = pl_cell(call->in[0], row);
        int64_t count = array.shape[type.rank - 1], lines = pl_count(array.shape, 0, type.rank - 1);
        int64_t bytes = count * type.itemsize;
        int64_t out_bytes = (out_type.rank == type.rank ? count : 1) * out_type.itemsize;
        char *into = pl_output(call, 0, row, array.shape);
        bool done = into && (count || !out_bytes);
        for (int64_t i = 0; done && count && i < lines; i++)
            done = kernel(call, array.data + i * bytes, count, into + i * out_bytes);
        if (into && !done) PL_FAIL(call, row, PL_VALUE_ERROR, "the axis is empty, or too long");
    }
}

static bool sort(const pl_call *call, char *line, int64_t count, char *into) {
    memcpy(into, line, (size_t)(count * call->in[0]->type.itemsize));
    return FUNCTION(sorter, call)(into, count, NULL) >= 0;
}
PL_KERNEL(sort) { each_line(call, sort); }

static bool argsort(const pl_call *call, char *line, int64_t count, char *into) {
    intptr_t *order = (intptr_t *)into;
    for (int64_t i = 0; i < count; i++) order[i] = i;
    return FUNCTION(index_sorter, call)(line, order, count, NULL) >= 0;
}
PL_KERNEL(argsort) { each_line(call, argsort); }

static bool arg_extreme(const pl_call *call, char *line, int64_t count, char *into) {
    return FUNCTION(extreme_finder, call)(line, count, (intptr_t *)into, NULL) >= 0;
}

/* The first NaN wins, as it does in NumPy. */
#define FIND_EXTREMES(TYPE, BEATS) \
    for (int64_t line = 0; line < lines; line++) { \
        const TYPE *values = (const TYPE *)data + line * count; \
        TYPE best = values[0]; \
        int64_t found = 0; \
        bool has_nan = false; \
        for (int64_t i = 0; i < count; i++) { \
            found += -(int64_t)(values[i] BEATS best) & (i - found); \
            best = values[i] BEATS best ? values[i] : best; \
            has_nan |= IS_NAN(values[i]); \
        } \
        if (has_nan) \
            for (found = 0; !IS_NAN(values[found]);) found++; \
        into[line] = found; \
    }
#define IS_NAN(value) __builtin_isnan((double)(value))
#define SHORT_LINES(TYPE) \
    if (call->params[1].i) FIND_EXTREMES(TYPE, >) \
    else FIND_EXTREMES(TYPE, <) \
    break

static bool arg_extreme_short(pl_call *call, int64_t row, int64_t rows) {
    pl_type type = call->in[0]->type;
    const int64_t *shape = pl_cell_view(call->in[0], row)->shape;
    int64_t count = shape[type.rank - 1], lines = pl_count(shape, 0, type.rank - 1);
    int64_t *into = pl_output(call, 0, row, shape);
    for (int64_t end = row + rows; into && row < end; row++, into += lines) {
        const char *data = pl_cell_data(call->in[0], row);
        switch (type.kind) {
        case PL_U8: SHORT_LINES(uint8_t);
        case PL_I64: SHORT_LINES(int64_t);
        case PL_F32: SHORT_LINES(float);
        default: SHORT_LINES(double);
        }
    }
    return into;
}

/* Further parameter: whether it finds the maximum. On short lines, calling NumPy costs the most. */
PL_KERNEL(arg_extreme) {
    enum { LONGEST_SHORT = 12 };
    const pl_column *array = call->in[0];
    int64_t count = array->cells ? 0 : array->dense.shape[array->type.rank - 1];
    int kind = array->type.kind;
    bool is_usual = kind == PL_U8 || kind == PL_I64 || kind == PL_F32 || kind == PL_F64;
    if (is_usual && count && count <= LONGEST_SHORT) pl_in_runs(call, 1, arg_extreme_short);
    else each_line(call, arg_extreme);
}

/* Unsigned integers in the order of the values. Zeros tie, and a NaN goes after everything. */
static void make_keys(uint64_t *restrict keys, const void *values, int64_t count, int kind) {
    const uint64_t top = UINT64_C(1) << 63, infinity = UINT64_C(0x7FF) << 52;
    for (int64_t i = 0; i < count; i++) {
        uint64_t bits = ((const uint64_t *)values)[i], size = bits & ~top;
        if (kind != PL_F64) keys[i] = kind == PL_I64 ? bits ^ top : bits;
        else keys[i] = size > infinity ? top + infinity + 1 : bits & top ? top - size : top + size;
    }
}

/* Sorts ascending indices by their keys. Each index takes the low `bits` of a word, and the leading
   bits of its key the rest. Indices that tie in those are sorted again, by the bits that follow. */
static bool sort_by_keys(sorter *sort_words, uint64_t *order, int64_t count, const uint64_t *keys,
                         int bits) {
    uint64_t low = UINT64_MAX, high = 0, mask = (UINT64_C(1) << bits) - 1;
    bool is_sorted = true;
    for (int64_t i = 0; i < count; i++) {
        uint64_t key = keys[order[i]];
        is_sorted &= key >= high;
        low = PL_MIN(low, key), high = PL_MAX(high, key);
    }
    if (is_sorted) return true;
    int dropped = PL_MAX(0, bits - __builtin_clzll(high - low));
    for (int64_t i = 0; i < count; i++) order[i] |= (keys[order[i]] - low) >> dropped << bits;
    if (sort_words(order, count, NULL) < 0) return false;
    for (int64_t first = 0, end = 0; first < count; first = end) {
        uint64_t leading = order[first] >> bits;
        do order[end++] &= mask;
        while (end < count && (!dropped || order[end] >> bits == leading));
        if (dropped && end - first > 1 &&
            !sort_by_keys(sort_words, order + first, end - first, keys, bits))
            return false;
    }
    return true;
}

static bool argsort_wide(const pl_call *call, char *line, int64_t count, char *into) {
    uint64_t *keys = malloc((size_t)count * sizeof *keys), *order = (uint64_t *)into;
    if (!keys) return false;
    make_keys(keys, line, count, call->in[0]->type.kind);
    for (int64_t i = 0; i < count; i++) order[i] = (uint64_t)i;
    int bits = 64 - __builtin_clzll((uint64_t)count);
    bool done = sort_by_keys(FUNCTION(sorter, call), order, count, keys, bits);
    free(keys);
    return done;
}

/* A stable argsort of 64-bit values, by NumPy's SIMD sort of uint64. Its own stable one is scalar.
 */
PL_KERNEL(argsort_wide) { each_line(call, argsort_wide); }
