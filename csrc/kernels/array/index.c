#include "kernels/array/index.h"

#include <inttypes.h>

bool pl_wrap_index(int64_t *index, int64_t size, pl_error *error) {
    if (*index < -size || *index >= size)
        return pl_error_set(error, PL_INDEX_ERROR,
                            "index %" PRId64 " is out of bounds for size %" PRId64, *index, size);
    if (*index < 0) *index += size;
    return true;
}

static int64_t clamp_bound(int64_t bound, int64_t size, int64_t step) {
    if (bound < 0) return bound < -size ? -(step < 0) : bound + size;
    return bound >= size ? size - (step < 0) : bound;
}

pl_range pl_read_slice(const pl_call *call, int64_t code, int *input, int64_t row, int64_t size) {
    int64_t step = code & PL_HAS_STEP ? pl_input_int(call, (*input)++, row) : 1;
    if (!step || step == INT64_MIN) return (pl_range){0};
    int64_t start = step > 0 ? 0 : size - 1, stop = step > 0 ? size : -1;
    if (code & PL_HAS_START) start = clamp_bound(pl_input_int(call, (*input)++, row), size, step);
    if (code & PL_HAS_STOP) stop = clamp_bound(pl_input_int(call, (*input)++, row), size, step);
    int64_t count = PL_MAX(0, step < 0 ? start - stop : stop - start);
    if (count && step != 1 && step != -1) count = (count - 1) / (step < 0 ? -step : step) + 1;
    return (pl_range){start, count, step};
}

bool pl_apply_index(pl_call *call, const pl_word *codes, int *input, int64_t row, pl_view *view) {
    const pl_view before = *view;
    for (int entry = 1, own = 0, axis = 0; entry <= codes->i; entry++) {
        int64_t code = codes[entry].i;
        if (code == PL_INTEGER) {
            int64_t index = pl_input_int(call, (*input)++, row);
            if (!pl_wrap_index(&index, before.shape[own], call->error)) return false;
            view->data += index * before.strides[own++];
        } else if (code == PL_NEW_AXIS) {
            view->shape[axis] = 1;
            view->strides[axis++] = 0;
        } else {
            pl_range range = pl_read_slice(call, code, input, row, before.shape[own]);
            if (!range.step)
                return pl_error_set(call->error, PL_VALUE_ERROR, "slice step cannot be zero");
            view->strides[axis] = before.strides[own++];
            pl_narrow(view, axis++, range.start, range.count, range.step);
        }
    }
    return true;
}

/* Where a slice with no step starts, and its size. Inputs: the size of the axis, then the slice's.
   Parameter: its code. */
PL_KERNEL(slice_bounds) {
    PL_EACH_ROW(call, row) {
        pl_range range =
            pl_read_slice(call, call->params[0].i, &(int){1}, row, pl_input_int(call, 0, row));
        pl_output_int(call, 0, row, range.start);
        pl_output_int(call, 1, row, range.count);
    }
}
