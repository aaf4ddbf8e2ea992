/* Sorting and searching along the last axis of contiguous arrays. Where there is a function to
   call, it is the dtype's own in NumPy, and is the first parameter. */
#include "program/kernel.h"

typedef int sorter(void *values, intptr_t count, void *array);
typedef int index_sorter(void *values, intptr_t *order, intptr_t count, void *array);
typedef int extreme_finder(void *values, intptr_t count, intptr_t *found, void *array);

/* Processes one line, and writes its result to `into`. False on failure. */
typedef bool line_kernel(uintptr_t function, char *line, int64_t count, size_t bytes, char *into);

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
            done = kernel((uintptr_t)call->params[0].i, array.data + i * bytes, count,
                          (size_t)bytes, into + i * out_bytes);
        if (into && !done) PL_FAIL(call, row, PL_VALUE_ERROR, "the axis is empty, or too long");
    }
}

static bool sort(uintptr_t function, char *line, int64_t count, size_t bytes, char *into) {
    return ((sorter *)function)(memcpy(into, line, bytes), count, NULL) >= 0;
}
PL_KERNEL(sort) { each_line(call, sort); }

static bool argsort(uintptr_t function, char *line, int64_t count, size_t bytes, char *into) {
    (void)bytes;
    intptr_t *order = (intptr_t *)into;
    for (int64_t i = 0; i < count; i++) order[i] = i;
    return ((index_sorter *)function)(line, order, count, NULL) >= 0;
}
PL_KERNEL(argsort) { each_line(call, argsort); }

static bool arg_extreme(uintptr_t function, char *line, int64_t count, size_t bytes, char *into) {
    (void)bytes;
    return ((extreme_finder *)function)(line, count, (intptr_t *)into, NULL) >= 0;
}
PL_KERNEL(arg_extreme) { each_line(call, arg_extreme); }

/* A NaN goes after everything. */
#define SEARCH(TYPE) \
    for (int64_t i = 0; i < count; i++) { \
        const TYPE *sorted = (const TYPE *)table.data, key = ((const TYPE *)keys.data)[i]; \
        int64_t low = 0; \
        for (int64_t left = table.shape[0]; left;) { \
            int64_t half = left / 2; \
            bool after = \
                to_the_right ? !(key < sorted[low + half]) : !(key <= sorted[low + half]); \
            low += after ? left - half : 0; \
            left = half; \
        } \
        into[i] = low; \
    }

/* Inputs: a sorted table and keys, both int64 or both float64. Parameter: whether a key goes to the
   right of its equals. */
PL_KERNEL(search_sorted) {
    bool to_the_right = call->params[0].i;
    call->one_shape = !call->in[1]->cells;
    PL_EACH_ROW(call, row) {
        struct {
            const char *data;
            const int64_t *shape;
        } table = {pl_cell_data(call->in[0], row), pl_cell_view(call->in[0], row)->shape},
          keys = {pl_cell_data(call->in[1], row), pl_cell_view(call->in[1], row)->shape};
        int64_t *into = pl_output(call, 0, row, keys.shape);
        int64_t count = into ? pl_count(keys.shape, 0, call->in[1]->type.rank) : 0;
        if (call->in[0]->type.kind == PL_F64) {
            SEARCH(double)
        } else {
            SEARCH(int64_t)
        }
    }
}
