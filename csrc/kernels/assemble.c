/* Ops that build an array out of others. */
#include "kernels/edit.h"
#include "kernels/index.h"

static bool assign_rows(pl_call *call, int64_t row, int64_t rows) {
    pl_type type = call->in[0]->type, part_type = type;
    part_type.rank = 0;
    for (int entry = 1; entry <= call->params[0].i; entry++)
        part_type.rank += call->params[entry].i != PL_INTEGER;

    /* Checked on the input first, so that nothing fails once items are copied. */
    pl_view before = pl_cell(call->in[0], row), part = before, value = pl_cell(call->in[1], row);
    pl_view_set_shape(&part, type, before.shape);
    if (!pl_apply_index(call, 2, row, &part)) return false;
    if (!pl_view_broadcast(&value, call->in[1]->type.rank, part_type.rank, part.shape))
        return pl_error_set(call->error, PL_VALUE_ERROR, "the value does not fit the index");

    pl_view result;
    if (!pl_edit_rows(call, row, rows, &result)) return false;
    part.data = result.data + (part.data - before.data);
    pl_view_write(&part, pl_bytes(type, result.shape), part_type, &value, rows,
                  call->in[1]->row_stride);
    pl_retain_items(result.data, type, result.shape, rows);
    return true;
}

/* `array[index] = value`. Inputs: the array, the value, and what kernels/index.h describes. */
void pl_kernel_assign(pl_call *call) {
    pl_edit_begin(call);
    pl_in_runs(call, 2, assign_rows);
}

static bool concatenate_rows(pl_call *call, int64_t row, int64_t rows) {
    pl_type type = call->out[0]->type;
    int64_t axis = call->params[0].i, total = 0;
    pl_view whole = *pl_cell_form(call->in[0], row);
    for (int i = 0; i < call->inputs; i++) {
        const int64_t *shape = pl_cell_form(call->in[i], row)->shape;
        whole.shape[axis] = shape[axis];
        if (!pl_same_shape(type.rank, whole.shape, shape) ||
            __builtin_add_overflow(total, shape[axis], &total))
            return pl_error_set(call->error, PL_VALUE_ERROR, "the arrays' other sizes differ");
    }
    whole.shape[axis] = total;
    char *into = whole.data = pl_output(call, 0, row, whole.shape);
    if (!into) return false;
    pl_view_set_shape(&whole, type, whole.shape);
    for (int i = 0; i < call->inputs; i++) {
        pl_view part = pl_cell(call->in[i], row);
        pl_view_write(&whole, pl_bytes(type, whole.shape), type, &part, rows,
                      call->in[i]->row_stride);
        whole.data += part.shape[axis] * whole.strides[axis];
    }
    pl_retain_items(into, type, whole.shape, rows);
    return true;
}

/* Parameter: axis. */
void pl_kernel_concatenate(pl_call *call) { pl_in_runs(call, call->inputs, concatenate_rows); }

/* The int64s from 0 up to the input, if it is positive. */
void pl_kernel_count_up(pl_call *call) {
    PL_EACH_ROW(call, row) {
        int64_t count = PL_MAX(0, pl_input_int(call, 0, row));
        int64_t *into = pl_output(call, 0, row, &count);
        for (int64_t i = 0; into && i < count; i++) into[i] = i;
    }
}
