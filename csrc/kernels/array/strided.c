/* A view of a contiguous array by any strides that stay within it.
   Inputs: the array, then each size, then each stride in bytes. */
#include "program/kernel.h"

static bool restride(const pl_call *call, int64_t row, pl_view *view) {
    pl_type type = call->out[0]->type;
    int64_t spare = pl_bytes(call->in[0]->type, view->shape) - type.itemsize;
    bool fits = true;
    for (int axis = 0; axis < type.rank && fits; axis++) {
        int64_t size = view->shape[axis] = pl_input_int(call, 1 + axis, row);
        int64_t stride = view->strides[axis] = pl_input_int(call, 1 + type.rank + axis, row);
        fits = size >= 0 && stride >= 0 && stride % type.itemsize == 0 && spare >= 0;
        if (fits && size) spare -= pl_product(size - 1, stride);
    }
    return (fits && spare >= 0 && pl_bytes(type, view->shape) < INT64_MAX) ||
           pl_error_set(call->error, PL_VALUE_ERROR, "the strides reach outside the array");
}

PL_KERNEL(strided) {
    bool same_for_all = !call->in[0]->cells;
    for (int i = 1; i < call->inputs; i++) same_for_all &= pl_is_uniform(call->in[i]);
    if (same_for_all) {
        pl_view view = call->in[0]->dense;
        if (restride(call, 0, &view)) pl_output_views(call, 0, &view, call->in[0]->row_stride);
        else pl_fall_back_all(call);
        return;
    }
    PL_EACH_ROW(call, row) {
        pl_view view = pl_cell(call->in[0], row);
        if (restride(call, row, &view)) pl_output_view(call, 0, row, &view);
        else pl_fall_back(call, row);
    }
}
