#include "kernels/array/edit.h"

static bool can_overwrite(const pl_call *call, const pl_view *view) {
    pl_type type = call->in[0]->type;
    return call->may_overwrite && !pl_holds_items(type) && pl_buffer_is_private(view->owner) &&
           pl_is_contiguous(type, view);
}

void pl_edit_begin(pl_call *call) {
    const pl_column *array = call->in[0];
    pl_column *result = call->out[0];
    call->one_shape = !array->cells;
    if (pl_column_is_set(result)) return;
    if (array->cells) pl_column_make_ragged(result, call->rows);
    else if (array->row_stride == pl_bytes(array->type, array->dense.shape) &&
             can_overwrite(call, &array->dense))
        pl_output_views(call, 0, &array->dense, array->row_stride);
}

bool pl_edit_rows(pl_call *call, int64_t row, int64_t rows, pl_view *result) {
    const pl_column *array = call->in[0];
    pl_view before = pl_cell(array, row);
    if (array->cells && call->out[0]->cells && can_overwrite(call, &before)) {
        pl_output_view(call, 0, row, &before);
        result->data = before.data;
    } else {
        result->data = pl_output(call, 0, row, before.shape);
    }
    if (!result->data) return false;
    pl_view_set_shape(result, array->type, before.shape);
    if (result->data != before.data)
        pl_view_write(result, pl_bytes(array->type, before.shape), array->type, &before, rows,
                      array->row_stride);
    return true;
}
