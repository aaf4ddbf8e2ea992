#include "program/kernel.h"

static pl_kernel_entry *registry; /* written only while the library loads */

void pl_register_kernel(pl_kernel_entry *entry) {
    entry->next = registry;
    registry = entry;
}

pl_kernel *pl_find_kernel(const char *name) {
    for (const pl_kernel_entry *entry = registry; entry; entry = entry->next)
        if (!strcmp(name, entry->name)) return entry->kernel;
    return NULL;
}

void pl_fall_back_all(pl_call *call) {
    PL_EACH_ROW(call, row) pl_fall_back(call, row);
}

void pl_fall_back_all_for_memory(pl_call *call) {
    pl_error_no_memory(call->error);
    pl_fall_back_all(call);
}

bool pl_has_one_shape(const pl_call *call, const pl_column *column) {
    if (!column->cells) return true;
    const int64_t *first = NULL;
    PL_EACH_ROW(call, row) {
        if (!first) first = column->cells[row].shape;
        else if (!pl_same_shape(column->type.rank, first, column->cells[row].shape)) return false;
    }
    return true;
}

void pl_in_runs(pl_call *call, int arrays, pl_rows_kernel *kernel) {
    bool together = true;
    for (int i = 0; i < call->inputs; i++)
        together &= i < arrays ? !call->in[i]->cells : pl_is_uniform(call->in[i]);
    call->in_runs = together;
    for (int64_t row = 0, end; row < call->rows; row = end) {
        end = row + 1;
        if (!call->active[row]) continue;
        while (together && end < call->rows && call->active[end]) end++;
        for (int i = 0; i < arrays; i++) pl_prefetch_active(call, call->in[i], end);
        if (kernel(call, row, end - row)) continue;
        while (row < end) pl_fall_back(call, row++);
    }
}

static bool has_fixed_shape(const pl_column *column) {
    for (int axis = 0; axis < column->type.rank; axis++)
        if (column->dense.shape[axis] < 0) return false;
    return true;
}

static void *fall_back_for_memory(pl_call *call, int64_t row) {
    pl_error_no_memory(call->error);
    pl_fall_back(call, row);
    return NULL;
}

/* Counts memory before it is allocated. If the block is too large, fails all rows. */
static bool may_allocate(pl_call *call, int64_t bytes) {
    call->allocated += PL_MAX(0, PL_MIN(bytes, PL_MOST_BLOCK_BYTES + 1));
    return !pl_block_is_too_large(call) || (pl_fall_back_all(call), false);
}

void *pl_output_all(pl_call *call, int index, const int64_t *shape) {
    pl_column *column = call->out[index];
    if (column->dense.data && pl_same_shape(column->type.rank, column->dense.shape, shape))
        return column->dense.data;
    if (!may_allocate(call, pl_product(call->rows, pl_bytes(column->type, shape)))) return NULL;
    pl_column_clear(column);
    if (!pl_column_make_dense(column, call->rows, shape))
        return pl_fall_back_all_for_memory(call), NULL;
    return column->dense.data;
}

static bool allocate_cell(pl_call *call, pl_view *cell, pl_type type, const int64_t *shape) {
    enum { LONGEST_SHARED = 64 };
    int64_t bytes = pl_bytes(type, shape);
    pl_arena *arena = type.kind == PL_BYTES  ? &call->lists
                      : type.kind == PL_BOOL ? &call->masks
                                             : NULL;
    if (!arena || arena->parts < 2 || bytes > type.itemsize * LONGEST_SHARED)
        return pl_view_allocate(cell, type, shape, 1);
    pl_item room = pl_arena_take(arena, (size_t)bytes, pl_holds_items(type));
    cell->data = (char *)room.data, cell->owner = room.owner;
    pl_view_set_shape(cell, type, shape);
    return room.owner;
}

void *pl_output(pl_call *call, int index, int64_t row, const int64_t *shape) {
    pl_column *column = call->out[index];
    if (column->dense.data && pl_same_shape(column->type.rank, column->dense.shape, shape))
        return column->dense.data + row * column->row_stride;
    if (call->in_runs ||
        (!pl_column_is_set(column) && (call->one_shape || has_fixed_shape(column)))) {
        char *first = pl_output_all(call, index, shape);
        return first ? first + row * column->row_stride : NULL;
    }
    if (!may_allocate(call, pl_bytes(column->type, shape))) return NULL;
    if (!column->cells &&
        !(column->dense.data ? pl_column_turn_ragged : pl_column_make_ragged)(column, call->rows))
        return fall_back_for_memory(call, row);
    pl_release(column->cells[row].owner);
    if (!allocate_cell(call, column->cells + row, column->type, shape))
        return fall_back_for_memory(call, row);
    return column->cells[row].data;
}

void pl_output_view(pl_call *call, int index, int64_t row, const pl_view *view) {
    pl_column *column = call->out[index];
    if (!pl_column_put(column, call->rows, row, view)) fall_back_for_memory(call, row);
    else call->allocated += column->cells ? (int64_t)sizeof *view : column->row_stride;
}

void pl_output_views(pl_call *call, int index, const pl_view *first, int64_t row_stride) {
    pl_column *column = call->out[index];
    pl_column_clear(column);
    column->dense = *first;
    column->row_stride = row_stride;
    pl_retain(first->owner);
}
