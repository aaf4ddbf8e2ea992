/* A cascade of second-order filters in transposed direct form II, along the last axis.

   Inputs, all contiguous and of one float type: the signal; the sections, each as b0, b1, b2, 1, a1
   and a2; and two delays for each line and section. Results: the signal, and the final delays. */
#include "program/kernel.h"

#define DEFINE_FILTER(type) \
    static void filter_##type(void *result, const void *signal, int64_t length, \
                              const void *sections, int64_t count, void *delays) { \
        for (int64_t at = 0; at < length; at++) { \
            const type *c = sections; \
            type *restrict z = delays, x = ((const type *)signal)[at]; \
            for (int64_t i = 0; i < count; i++, c += 6, z += 2) { \
                type y = c[0] * x + z[0]; \
                z[0] = c[1] * x - c[4] * y + z[1]; \
                z[1] = c[2] * x - c[5] * y; \
                x = y; \
            } \
            ((type *)result)[at] = x; \
        } \
    }
DEFINE_FILTER(float)
DEFINE_FILTER(double)

static bool filter_row(pl_call *call, int64_t row) {
    pl_view signal = pl_cell(call->in[0], row), sections = pl_cell(call->in[1], row);
    pl_view before = pl_cell(call->in[2], row);
    pl_type type = call->in[0]->type;
    int last = type.rank - 1;
    int64_t length = signal.shape[last], count = sections.shape[0];
    if (sections.shape[1] != 6 || !pl_same_shape(last, signal.shape, before.shape) ||
        before.shape[last] != count || before.shape[last + 1] != 2)
        return pl_error_set(call->error, PL_VALUE_ERROR, "the delays do not match the signal");
    char *result = pl_output(call, 0, row, signal.shape);
    char *delays = result ? pl_output(call, 1, row, before.shape) : NULL;
    if (!delays) return false;
    pl_view_pack(delays, call->in[2]->type, &before, 1, 0);
    for (int64_t line = 0, lines = pl_count(signal.shape, 0, last); line < lines; line++) {
        int64_t start = line * length * type.itemsize;
        (type.itemsize == sizeof(float) ? filter_float : filter_double)(
            result + start, signal.data + start, length, sections.data, count,
            delays + line * count * 2 * type.itemsize);
    }
    return true;
}

PL_KERNEL(biquads) {
    call->one_shape = pl_inputs_have_one_shape(call);
    PL_EACH_ROW(call, row)
        if (!filter_row(call, row)) pl_fall_back(call, row);
}
