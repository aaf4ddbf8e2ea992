/* Ops that describe the same memory another way. Input 0 is the array; the rest are scalars. */
#include <inttypes.h>
#include <stdlib.h>

#include "data/strided_copy.h"
#include "kernels/array/index.h"

/* Turns a view of a row of input 0 into its result. On failure, sets the error and gives false. */
typedef bool view_rule(pl_call *call, int64_t row, pl_view *view);

/* Small views of one shape are better copied: later kernels can then do all rows at once. */
static bool are_small_and_alike(const pl_call *call, const pl_column *views) {
    const uint8_t *first = memchr(call->active, 1, (size_t)call->rows);
    return first &&
           pl_bytes(views->type, views->cells[first - call->active].shape) <= PL_SMALL_CELL &&
           pl_has_one_shape(call, views);
}

/* A number is never freed early, so as a view it would keep its array from being overwritten. */
static bool is_better_copied(const pl_call *call) {
    const pl_column *array = call->in[0];
    return !call->out[0]->type.rank && array->type.rank && array->row_stride &&
           !pl_holds_items(array->type);
}

static void copy_numbers(pl_call *call, const pl_view *first) {
    char *into = pl_output_all(call, 0, NULL);
    if (into) pl_view_pack(into, call->out[0]->type, first, call->rows, call->in[0]->row_stride);
}

static void apply(pl_call *call, view_rule *rule) {
    const pl_column *array = call->in[0];
    bool same_for_all = !array->cells;
    for (int i = 1; i < call->inputs; i++) same_for_all &= pl_is_uniform(call->in[i]);
    if (same_for_all) {
        pl_view view = array->dense;
        if (!rule(call, 0, &view)) pl_fall_back_all(call);
        else if (is_better_copied(call)) copy_numbers(call, &view);
        else pl_output_views(call, 0, &view, array->row_stride);
        return;
    }
    pl_column views = {.type = call->out[0]->type};
    if (!pl_column_make_ragged(&views, call->rows)) {
        pl_fall_back_all_for_memory(call);
        return;
    }
    PL_EACH_ROW(call, row) {
        views.cells[row] = pl_cell(array, row);
        if (rule(call, row, views.cells + row)) continue;
        views.cells[row] = (pl_view){0};
        pl_fall_back(call, row);
    }
    if (are_small_and_alike(call, &views)) {
        PL_EACH_ROW(call, row) pl_output_view(call, 0, row, views.cells + row);
        free(views.cells);
    } else {
        pl_column_retain_cells(&views);
        *call->out[0] = views;
        call->allocated += call->rows * (int64_t)sizeof(pl_view);
    }
}

static bool basic_index(pl_call *call, int64_t row, pl_view *view) {
    return pl_apply_index(call, call->params, &(int){1}, row, view);
}
PL_KERNEL(index) { apply(call, basic_index); }

/* Inputs: top, left, height, width, on the two axes before the last. */
static bool crop(pl_call *call, int64_t row, pl_view *view) {
    for (int i = 0, axis = call->in[0]->type.rank - 3; i < 2; i++, axis++) {
        int64_t start = pl_input_int(call, 1 + i, row), size = pl_input_int(call, 3 + i, row);
        if (start < 0 || size < 0 || size > view->shape[axis] - start)
            return pl_error_set(call->error, PL_VALUE_ERROR,
                                "a crop of %" PRId64 " from %" PRId64
                                " does not fit in a %s of %" PRId64,
                                size, start, i ? "width" : "height", view->shape[axis]);
        pl_narrow(view, axis, start, size, 1);
    }
    return true;
}
PL_KERNEL(crop) { apply(call, crop); }

/* Input: whether to flip. Parameter: axis. */
static bool flip_if(pl_call *call, int64_t row, pl_view *view) {
    int64_t axis = call->params[0].i;
    if (*pl_cell_data(call->in[1], row))
        pl_narrow(view, axis, view->shape[axis] - 1, view->shape[axis], -1);
    return true;
}
PL_KERNEL(flip_if) { apply(call, flip_if); }

/* Input: index. Parameter: axis. */
static bool pick(pl_call *call, int64_t row, pl_view *view) {
    int64_t axis = call->params[0].i, index = pl_input_int(call, 1, row);
    if (!pl_wrap_index(&index, view->shape[axis], call->error)) return false;
    view->data += index * view->strides[axis];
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

static void pick_numbers(pl_call *call) {
    const pl_column *vector = call->in[0];
    int64_t unit = vector->type.itemsize, size = vector->dense.shape[0];
    char *into = pl_output_all(call, 0, NULL);
#define PICK(UNIT) \
    PL_EACH_ROW(call, row) { \
        int64_t index = pl_input_int(call, 1, row); \
        if ((uint64_t)index < (uint64_t)size || pl_wrap_index(&index, size, call->error)) \
            memcpy(into + row * unit, \
                   pl_cell_data(vector, row) + index * vector->dense.strides[0], UNIT); \
        else pl_fall_back(call, row); \
    }
    PL_FOR_UNIT(unit, PICK)
}

/* Selects rows of a table. Array sources are read with this. */
PL_KERNEL(pick) {
    const pl_column *table = call->in[0];
    int64_t axis = call->params[0].i;
    pl_view view = table->dense;
    if (pl_is_uniform(table) && !call->in[1]->cells && counts_up(call, view.shape[axis]) &&
        pick(call, 0, &view))
        pl_output_views(call, 0, &view, table->dense.strides[axis]);
    else if (!table->cells && table->type.rank == 1 && !pl_holds_items(table->type))
        pick_numbers(call);
    else apply(call, pick);
}

/* Parameters: for each axis of the result, the input's axis. */
static bool transpose(pl_call *call, int64_t row, pl_view *view) {
    (void)row;
    pl_transpose(view, call->out[0]->type.rank, call->params);
    return true;
}
PL_KERNEL(transpose) { apply(call, transpose); }

/* Input: how far the diagonal of the last two axes is above the main one. */
static bool diagonal(pl_call *call, int64_t row, pl_view *view) {
    int down = call->in[0]->type.rank - 2, across = down + 1;
    int64_t offset = PL_MAX(pl_input_int(call, 1, row), -view->shape[down]);
    int64_t top = PL_MAX(0, -offset), left = PL_MIN(PL_MAX(0, offset), view->shape[across]);
    view->shape[down] = PL_MIN(view->shape[down] - top, view->shape[across] - left);
    if (view->shape[down]) view->data += top * view->strides[down] + left * view->strides[across];
    view->strides[down] += view->strides[across];
    return true;
}
PL_KERNEL(diagonal) { apply(call, diagonal); }

/* Inputs: the sizes to stretch to. */
static bool broadcast(pl_call *call, int64_t row, pl_view *view) {
    int64_t shape[PL_MAX_RANK] = {0};
    pl_type type = call->out[0]->type;
    for (int axis = 0; axis < type.rank; axis++) shape[axis] = pl_input_int(call, axis + 1, row);
    return (pl_view_broadcast(view, call->in[0]->type.rank, type.rank, shape) &&
            pl_bytes(type, shape) < INT64_MAX) ||
           pl_error_set(call->error, PL_VALUE_ERROR, "shapes do not broadcast");
}
PL_KERNEL(broadcast) { apply(call, broadcast); }

static void pass_through(pl_call *call) {
    pl_column_clear(call->out[0]);
    if (!pl_column_slice(call->out[0], call->in[0], 0, call->rows))
        pl_fall_back_all_for_memory(call);
}

/* Input: a condition. Returns the array; rows where the condition is false fall back. */
PL_KERNEL(require) {
    pass_through(call);
    PL_EACH_ROW(call, row)
        if (!*pl_cell_data(call->in[1], row)) pl_fall_back(call, row);
}

/* Returns an int64; rows where it is outside [parameter 0, parameter 1] fall back. */
PL_KERNEL(require_within) {
    pass_through(call);
    int64_t low = call->params[0].i, high = call->params[1].i;
    PL_EACH_ROW(call, row)
        if (pl_input_int(call, 0, row) < low || pl_input_int(call, 0, row) > high)
            pl_fall_back(call, row);
}

/* Parameter: axis. */
PL_KERNEL(dimension) {
    PL_EACH_ROW(call, row)
        pl_output_int(call, 0, row, pl_cell_view(call->in[0], row)->shape[call->params[0].i]);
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

/* Inputs: the new sizes, of which one may be negative. The array is contiguous. */
PL_KERNEL(reshape) { apply(call, reshape); }

static bool pack_rows(pl_call *call, int64_t row, int64_t rows) {
    pl_view view = pl_cell(call->in[0], row);
    char *into = pl_output(call, 0, row, view.shape);
    if (into) pl_view_pack(into, call->in[0]->type, &view, rows, call->in[0]->row_stride);
    return into;
}

PL_KERNEL(copy) { pl_in_runs(call, 1, pack_rows); }

/* Copies only if some row is not in C order. */
PL_KERNEL(contiguous) {
    const pl_column *array = call->in[0];
    bool contiguous = array->cells || pl_is_contiguous(array->type, &array->dense);
    if (array->cells)
        PL_EACH_ROW(call, row) contiguous &= pl_is_contiguous(array->type, array->cells + row);
    if (contiguous) pass_through(call);
    else pl_in_runs(call, 1, pack_rows);
}

/* A string as an array of uint8. */
PL_KERNEL(string_bytes) {
    PL_EACH_ROW(call, row) {
        const pl_item *string = pl_input_string(call, 0, row);
        pl_view view = {(char *)(string->size ? string->data : ""), string->owner, {0}, {1}};
        view.shape[0] = (int64_t)string->size;
        pl_output_view(call, 0, row, &view);
    }
}

/* The same bytes as another dtype, along the last axis of a contiguous array. It copies them if
   they are not aligned. */
PL_KERNEL(reinterpret) {
    pl_type from = call->in[0]->type, to = call->out[0]->type;
    call->one_shape = !call->in[0]->cells;
    PL_EACH_ROW(call, row) {
        pl_view view = pl_cell(call->in[0], row);
        int64_t bytes = pl_bytes(from, view.shape), *last = view.shape + to.rank - 1;
        if (*last * from.itemsize % to.itemsize) {
            PL_FAIL(call, row, PL_VALUE_ERROR, "the size is not a multiple of the element size");
            continue;
        }
        *last = *last * from.itemsize / to.itemsize;
        pl_view_set_shape(&view, to, view.shape);
        if ((uintptr_t)view.data % (uintptr_t)to.itemsize) {
            char *into = pl_output(call, 0, row, view.shape);
            if (into) memcpy(into, view.data, (size_t)bytes);
        } else {
            pl_output_view(call, 0, row, &view);
        }
    }
}

/* Gives true, and so makes sure that its inputs are computed. */
PL_KERNEL(evaluated) {
    bool *into = pl_output_all(call, 0, NULL);
    if (into) memset(into, true, (size_t)call->rows);
}
