/* Ops that describe the same memory another way. Input 0 is the array; the rest are scalars. */
#include <inttypes.h>

#include "program/kernel.h"

/* Changes `view` from a row of input 0 to that row's result. False, with the reason, if it can't.
 */
typedef bool view_rule(pl_call *call, int64_t row, pl_view *view);

static void apply(pl_call *call, view_rule *rule) {
    const pl_column *array = call->in[0];
    bool same_for_all = !array->cells;
    for (int i = 1; i < call->inputs; i++) same_for_all &= pl_is_uniform(call->in[i]);
    if (same_for_all) {
        pl_view view = array->dense;
        if (rule(call, 0, &view)) pl_output_views(call, 0, &view, array->row_stride);
        else pl_give_up_all(call);
        return;
    }
    PL_EACH_ROW(call, row) {
        pl_view view = pl_cell(array, row);
        if (rule(call, row, &view)) pl_output_view(call, 0, row, &view);
        else pl_give_up(call, row);
    }
}

static void narrow(pl_view *view, int64_t axis, int64_t start, int64_t size, int64_t step) {
    if (size) view->data += start * view->strides[axis];
    view->shape[axis] = size;
    if (size > 1) view->strides[axis] *= step;
}

static int64_t clamp_bound(int64_t bound, int64_t size, int64_t step) {
    if (bound < 0) return bound < -size ? -(step < 0) : bound + size;
    return bound >= size ? size - (step < 0) : bound;
}

/* Inputs: start and stop, as in Python. Parameters: axis, step. */
static bool slice(pl_call *call, int64_t row, pl_view *view) {
    int64_t axis = call->params[0].i, step = call->params[1].i;
    int64_t start = clamp_bound(pl_input_int(call, 1, row), view->shape[axis], step);
    int64_t stop = clamp_bound(pl_input_int(call, 2, row), view->shape[axis], step);
    int64_t span = step < 0 ? start - stop : stop - start;
    narrow(view, axis, start, span > 0 ? (span - 1) / (step < 0 ? -step : step) + 1 : 0, step);
    return true;
}
void pl_kernel_slice(pl_call *call) { apply(call, slice); }

/* Inputs: top, left, height, width, on the two axes before the last. */
static bool crop(pl_call *call, int64_t row, pl_view *view) {
    for (int i = 0, axis = call->in[0]->type.rank - 3; i < 2; i++, axis++) {
        int64_t start = pl_input_int(call, 1 + i, row), size = pl_input_int(call, 3 + i, row);
        if (start < 0 || size < 0 || size > view->shape[axis] - start)
            return pl_error_set(call->error, PL_VALUE_ERROR,
                                "a crop of %" PRId64 " from %" PRId64
                                " does not fit in a %s of %" PRId64,
                                size, start, i ? "width" : "height", view->shape[axis]);
        narrow(view, axis, start, size, 1);
    }
    return true;
}
void pl_kernel_crop(pl_call *call) { apply(call, crop); }

/* Input: whether to. Parameter: axis. */
static bool flip_if(pl_call *call, int64_t row, pl_view *view) {
    int64_t axis = call->params[0].i;
    if (*pl_cell_data(call->in[1], row))
        narrow(view, axis, view->shape[axis] - 1, view->shape[axis], -1);
    return true;
}
void pl_kernel_flip_if(pl_call *call) { apply(call, flip_if); }

/* Input: index. Parameter: axis. */
static bool pick(pl_call *call, int64_t row, pl_view *view) {
    int64_t axis = call->params[0].i, index = pl_input_int(call, 1, row), size = view->shape[axis];
    if (index < -size || index >= size)
        return pl_error_set(call->error, PL_INDEX_ERROR,
                            "index %" PRId64 " is out of bounds for size %" PRId64, index, size);
    view->data += (index < 0 ? index + size : index) * view->strides[axis];
    for (; axis + 1 < call->in[0]->type.rank; axis++) {
        view->shape[axis] = view->shape[axis + 1];
        view->strides[axis] = view->strides[axis + 1];
    }
    return true;
}

static bool counts_up(const pl_call *call, int64_t size) {
    int64_t first = pl_input_int(call, 1, 0);
    if (first < 0 || first > size - call->rows) return false;
    for (int64_t row = 1; row < call->rows; row++)
        if (pl_input_int(call, 1, row) != first + row) return false;
    return true;
}

/* Rows of a table: the step that reads an array source. */
void pl_kernel_pick(pl_call *call) {
    const pl_column *table = call->in[0];
    int64_t axis = call->params[0].i;
    pl_view view = table->dense;
    if (pl_is_uniform(table) && !call->in[1]->cells && counts_up(call, view.shape[axis]) &&
        pick(call, 0, &view))
        pl_output_views(call, 0, &view, table->dense.strides[axis]);
    else apply(call, pick);
}

/* Parameters: for each axis of the result, the input's axis. */
static bool transpose(pl_call *call, int64_t row, pl_view *view) {
    (void)row;
    pl_view before = *view;
    for (int axis = 0; axis < call->out[0]->type.rank; axis++) {
        view->shape[axis] = before.shape[call->params[axis].i];
        view->strides[axis] = before.strides[call->params[axis].i];
    }
    return true;
}
void pl_kernel_transpose(pl_call *call) { apply(call, transpose); }

/* Parameter: where the new axis of size 1 goes. */
static bool expand(pl_call *call, int64_t row, pl_view *view) {
    (void)row;
    int64_t axis = call->in[0]->type.rank;
    for (; axis > call->params[0].i; axis--) {
        view->shape[axis] = view->shape[axis - 1];
        view->strides[axis] = view->strides[axis - 1];
    }
    view->shape[axis] = 1;
    view->strides[axis] = 0;
    return true;
}
void pl_kernel_expand(pl_call *call) { apply(call, expand); }

/* Input: a condition. Passes the array on, and gives up the rows for which it is false. */
void pl_kernel_require(pl_call *call) {
    pl_column_clear(call->out[0]);
    if (!pl_column_slice(call->out[0], call->in[0], 0, call->rows)) {
        pl_error_no_memory(call->error);
        pl_give_up_all(call);
    }
    PL_EACH_ROW(call, row)
        if (!*pl_cell_data(call->in[1], row)) pl_give_up(call, row);
}

/* Parameter: axis. */
void pl_kernel_dimension(pl_call *call) {
    PL_EACH_ROW(call, row)
        pl_output_int(call, 0, row, pl_cell_form(call->in[0], row)->shape[call->params[0].i]);
}

static bool resolve_shape(pl_call *call, int64_t row, int64_t size, int64_t *shape) {
    int unknown = -1;
    int64_t known = 1;
    for (int axis = 0; axis < call->inputs - 1; axis++) {
        shape[axis] = pl_input_int(call, axis + 1, row);
        if (shape[axis] >= 0) known = pl_product(known, shape[axis]);
        else if (unknown < 0) unknown = axis;
        else return false;
    }
    if (unknown < 0) return known == size;
    if (!known || size % known) return false;
    shape[unknown] = size / known;
    return true;
}

static bool reshape(pl_call *call, int64_t row, pl_view *view) {
    pl_type type = call->in[0]->type;
    int64_t shape[PL_MAX_RANK], size = pl_bytes(type, view->shape) / type.itemsize;
    if (!resolve_shape(call, row, size, shape))
        return pl_error_set(call->error, PL_VALUE_ERROR, "cannot reshape %" PRId64 " values", size);
    pl_view_set_shape(view, call->out[0]->type, shape);
    return true;
}

/* Inputs: the new sizes, of which one may be negative. Copies what is not contiguous. */
void pl_kernel_reshape(pl_call *call) {
    const pl_column *array = call->in[0];
    bool contiguous = true;
    PL_EACH_ROW(call, row) contiguous &= pl_is_contiguous(array->type, pl_cell_form(array, row));
    if (contiguous) {
        apply(call, reshape);
        return;
    }
    PL_EACH_ROW(call, row) {
        pl_view before = pl_cell(array, row), after = before;
        char *into = reshape(call, row, &after) ? pl_output(call, 0, row, after.shape) : NULL;
        if (into) pl_view_pack(into, array->type, &before, 1, 0);
        else pl_give_up(call, row);
    }
}
