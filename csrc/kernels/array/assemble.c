/* Ops that build an array out of others. */
#include <stdlib.h>

#include "data/merge.h"
#include "kernels/array/edit.h"
#include "kernels/array/index.h"

/* Applies each view in the parameters. A transpose is its rank, negated, and then its axes. */
static bool apply_views(pl_call *call, int64_t row, pl_view *view, uint8_t *rank) {
    const pl_word *word = call->params + 1;
    for (int views = (int)call->params[0].i, input = 2; views--; word += 1 + llabs(word->i)) {
        if (word->i < 0) {
            pl_transpose(view, *rank, word + 1);
            continue;
        }
        if (!pl_apply_index(call, word, &input, row, view)) return false;
        *rank = 0;
        for (int entry = 1; entry <= word->i; entry++) *rank += word[entry].i != PL_INTEGER;
    }
    return true;
}

static bool assign_rows(pl_call *call, int64_t row, int64_t rows) {
    pl_type type = call->in[0]->type, part_type = type;
    /* Checked on the input first, so that nothing fails once items are copied. */
    pl_view before = pl_cell(call->in[0], row), part = before, value = pl_cell(call->in[1], row);
    pl_view_set_shape(&part, type, before.shape);
    if (!apply_views(call, row, &part, &part_type.rank)) return false;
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

/* `array[index] = value`, or the same through a chain of views. Inputs: the array, the value, and
   the integers of each index. Parameters: the number of views, then each of them. */
PL_KERNEL(assign) {
    pl_edit_begin(call);
    pl_in_runs(call, 2, assign_rows);
}

PL_KERNEL(assign_through) { pl_kernel_assign(call); }

/* Whether each input is one channel of a large result, as in `np.stack(planes, -1)`. */
static bool are_channels(const pl_call *call, int64_t row, const pl_view *whole) {
    enum { FEWEST_VALUES = 512 };
    pl_type type = call->out[0]->type;
    int last = type.rank - 1;
    if (call->params[0].i != last || pl_count(whole->shape, 0, type.rank) < FEWEST_VALUES)
        return false;
    for (int i = 0; i < call->inputs; i++)
        if (pl_cell_view(call->in[i], row)->shape[last] != 1) return false;
    return pl_choose_merger(type.itemsize, call->inputs);
}

static bool merge_channels(const pl_call *call, int64_t row, char *into) {
    pl_type type = call->out[0]->type;
    const char *planes[PL_MOST_MERGED];
    pl_buffer *copies[PL_MOST_MERGED] = {0};
    bool is_packed = true;
    for (int i = 0; is_packed && i < call->inputs; i++) {
        pl_view plane = pl_cell(call->in[i], row), copy = plane;
        if (!pl_is_contiguous(type, &plane))
            is_packed = pl_view_copy(&copy, type, &plane), copies[i] = copy.owner;
        planes[i] = copy.data;
    }
    int64_t count = pl_count(pl_cell_view(call->in[0], row)->shape, 0, type.rank);
    if (is_packed) pl_choose_merger(type.itemsize, call->inputs)(into, planes, count);
    for (int i = 0; i < call->inputs; i++) pl_release(copies[i]);
    return is_packed;
}

static bool concatenate_rows(pl_call *call, int64_t row, int64_t rows) {
    pl_type type = call->out[0]->type;
    int64_t axis = call->params[0].i, total = 0;
    pl_view whole = *pl_cell_view(call->in[0], row);
    for (int i = 0; i < call->inputs; i++) {
        const int64_t *shape = pl_cell_view(call->in[i], row)->shape;
        whole.shape[axis] = shape[axis];
        if (!pl_same_shape(type.rank, whole.shape, shape) ||
            __builtin_add_overflow(total, shape[axis], &total))
            return pl_error_set(call->error, PL_VALUE_ERROR, "the arrays' other sizes differ");
    }
    whole.shape[axis] = total;
    char *into = whole.data = pl_output(call, 0, row, whole.shape);
    if (!into) return false;
    pl_view_set_shape(&whole, type, whole.shape);
    if (are_channels(call, row, &whole)) {
        for (int64_t i = 0; i < rows; i++)
            if (!merge_channels(call, row + i, into + i * pl_bytes(type, whole.shape)))
                return pl_error_no_memory(call->error), false;
        return true;
    }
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
PL_KERNEL(concatenate) { pl_in_runs(call, call->inputs, concatenate_rows); }

/* The shape of `count` inputs from `first` on, joined along the last axis. */
static bool strip_shape(pl_call *call, int64_t row, int first, int64_t count, int64_t *shape) {
    int last = call->out[0]->type.rank - 1;
    memcpy(shape, pl_cell_view(call->in[first], row)->shape, (size_t)last * sizeof *shape);
    shape[last] = 0;
    for (int i = first; i < first + count; i++) {
        const int64_t *own = pl_cell_view(call->in[i], row)->shape;
        if (!pl_same_shape(last, shape, own) ||
            __builtin_add_overflow(shape[last], own[last], shape + last))
            return false;
    }
    return true;
}

static bool tile_rows(pl_call *call, int64_t row, int64_t rows) {
    pl_type type = call->out[0]->type;
    int down = type.rank - 2, across = type.rank - 1;
    int64_t shape[PL_MAX_RANK], strip[PL_MAX_RANK];
    const pl_word *count = call->params;
    for (int first = 0; first < call->inputs; first += (int)count++->i) {
        if (!strip_shape(call, row, first, count->i, first ? strip : shape) ||
            (first && (!pl_same_shape(down, shape, strip) || shape[across] != strip[across] ||
                       __builtin_add_overflow(shape[down], strip[down], shape + down))))
            return pl_error_set(call->error, PL_VALUE_ERROR, "the blocks' sizes do not match");
    }
    pl_view whole;
    char *corner = pl_output(call, 0, row, shape);
    if (!corner) return false;
    pl_view_set_shape(&whole, type, shape);
    count = call->params;
    for (int i = 0; i < call->inputs; count++) {
        whole.data = corner;
        corner += pl_cell_view(call->in[i], row)->shape[down] * whole.strides[down];
        for (int64_t end = i + count->i; i < end; i++) {
            pl_view part = pl_cell(call->in[i], row);
            pl_view_write(&whole, pl_bytes(type, shape), type, &part, rows,
                          call->in[i]->row_stride);
            whole.data += part.shape[across] * type.itemsize;
        }
    }
    return true;
}

/* Joins arrays of numbers into strips along the last axis, and those along the one before it.
   Parameters: the number of arrays in each strip. */
PL_KERNEL(tile_blocks) { pl_in_runs(call, call->inputs, tile_rows); }
