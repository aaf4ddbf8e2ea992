#include "data/column.h"

#include <stdlib.h>
#include <string.h>

#include "base/cpu.h"

/* Neighbouring cells most often share an owner, whose count every thread contends for. */
static void count_references(const pl_view *cells, int64_t count, bool retain) {
    pl_buffer *owner = NULL;
    for (int64_t row = 0, run = 0; row <= count; row++) {
        if (row < count && !cells[row].owner) continue;
        if (row == count || cells[row].owner != owner) {
            pl_retain_many(owner, retain ? run : 1 - run);
            if (!retain) pl_release(owner);
            owner = row < count ? cells[row].owner : NULL;
            run = 0;
        }
        run++;
    }
}

PL_INLINE void count_from(int64_t *into, int64_t rows, int64_t first) {
    for (int64_t row = 0; row < rows; row++) into[row] = first + row;
}
PL_DEFINE_VARIANTS(count_from, (int64_t *into, int64_t rows, int64_t first), (into, rows, first))

void pl_column_count_from(pl_column *column, int64_t rows, int64_t first) {
    PL_DISPATCH(count_from)((int64_t *)column->dense.data, rows, first);
}

void pl_column_retain_cells(pl_column *column) {
    count_references(column->cells, column->cell_count, true);
}

bool pl_column_is_alias(const pl_column *a, const pl_column *b) {
    int rank = a->type.rank;
    return !a->cells && !b->cells && a->dense.data == b->dense.data &&
           a->row_stride == b->row_stride && rank == b->type.rank && a->type.kind == b->type.kind &&
           a->type.itemsize == b->type.itemsize &&
           pl_same_shape(rank, a->dense.shape, b->dense.shape) &&
           pl_same_shape(rank, a->dense.strides, b->dense.strides);
}

void pl_column_clear(pl_column *column) {
    if (column->cells) {
        count_references(column->cells, column->cell_count, false);
        free(column->cells);
        column->cells = NULL;
    }
    pl_release(column->dense.owner);
    column->dense.owner = NULL;
    column->dense.data = NULL;
}

void pl_column_unstack(pl_column *rows, const pl_column *column, int64_t row, int64_t first) {
    pl_view cell = pl_cell(column, row);
    *rows = (pl_column){.type = column->type, .row_stride = cell.strides[0]};
    rows->type.rank--;
    rows->dense.data = cell.data + first * cell.strides[0];
    rows->dense.owner = pl_retain(cell.owner);
    memcpy(rows->dense.shape, cell.shape + 1, rows->type.rank * sizeof(int64_t));
    memcpy(rows->dense.strides, cell.strides + 1, rows->type.rank * sizeof(int64_t));
}

bool pl_column_make_dense(pl_column *column, int64_t rows, const int64_t *shape) {
    column->row_stride = pl_bytes(column->type, shape);
    return pl_view_allocate(&column->dense, column->type, shape, rows);
}

bool pl_column_make_ragged(pl_column *column, int64_t rows) {
    column->cells = calloc((size_t)rows, sizeof(pl_view));
    column->cell_count = rows;
    return column->cells;
}

bool pl_column_slice(pl_column *slice, const pl_column *column, int64_t first, int64_t rows) {
    *slice = *column;
    if (!column->cells) {
        if (slice->dense.data) slice->dense.data += first * column->row_stride;
        pl_retain(slice->dense.owner);
        return true;
    }
    slice->cell_count = rows;
    slice->cells = malloc((size_t)rows * sizeof(pl_view));
    if (!slice->cells) return false;
    memcpy(slice->cells, column->cells + first, (size_t)rows * sizeof(pl_view));
    pl_column_retain_cells(slice);
    return true;
}

bool pl_column_turn_ragged(pl_column *column, int64_t capacity) {
    pl_column dense = *column;
    if (!pl_column_make_ragged(column, capacity)) return false;
    for (int64_t row = 0; row < capacity; row++) column->cells[row] = pl_cell(&dense, row);
    pl_column_retain_cells(column);
    pl_release(dense.dense.owner);
    column->dense.owner = NULL;
    column->dense.data = NULL;
    return true;
}

/* Readies the column for cells of this shape: dense if it can be, else ragged. */
static bool prepare(pl_column *column, int64_t capacity, const int64_t *shape) {
    if (column->cells) return true;
    if (column->dense.data)
        return pl_same_shape(column->type.rank, column->dense.shape, shape) ||
               pl_column_turn_ragged(column, capacity);
    return pl_bytes(column->type, shape) <= PL_SMALL_CELL
               ? pl_column_make_dense(column, capacity, shape)
               : pl_column_make_ragged(column, capacity);
}

bool pl_column_put(pl_column *column, int64_t capacity, int64_t row, const pl_view *cell) {
    if (!prepare(column, capacity, cell->shape)) return false;
    if (!column->cells) {
        char *into = pl_cell_data(column, row);
        if (column->type.rank == 0 && column->row_stride == 8) memcpy(into, cell->data, 8);
        else pl_view_pack(into, column->type, cell, 1, 0);
        return true;
    }
    pl_view *target = column->cells + row;
    pl_release(target->owner);
    if (!cell->owner) return pl_view_copy(target, column->type, cell);
    *target = *cell;
    pl_retain(cell->owner);
    return true;
}

/* Guesses by comparing one row with its neighbour. */
static bool shapes_vary(const pl_column *ragged, int64_t row) {
    const pl_view *other = ragged->cells + (row ? row - 1 : ragged->cell_count > 1);
    return other->data && !pl_same_shape(ragged->type.rank, ragged->cells[row].shape, other->shape);
}

bool pl_column_put_rows(pl_column *column, int64_t capacity, int64_t row, const pl_column *from,
                        int64_t first, int64_t rows) {
    if (from->cells && !pl_column_is_set(column) && shapes_vary(from, first) &&
        !pl_column_make_ragged(column, capacity))
        return false;
    if (!from->cells) {
        if (!prepare(column, capacity, from->dense.shape)) return false;
        if (rows == 1 && !column->cells && !column->type.rank && column->row_stride == 8) {
            memcpy(pl_cell_data(column, row), pl_cell_data(from, first), 8);
            return true;
        }
        if (!column->cells) {
            pl_view start = pl_cell(from, first);
            pl_view_pack(pl_cell_data(column, row), column->type, &start, rows, from->row_stride);
            return true;
        }
    }
    for (int64_t i = 0; i < rows; i++) {
        pl_view cell;
        if (!from->cells) cell = pl_cell(from, first + i);
        if (!pl_column_put(column, capacity, row + i,
                           from->cells ? from->cells + first + i : &cell))
            return false;
    }
    return true;
}

static int64_t string_bytes(const char *data, int rank, const int64_t *shape,
                            const int64_t *strides) {
    if (!rank) return (int64_t)((const pl_item *)data)->size;
    int64_t bytes = 0;
    for (int64_t i = 0; i < *shape; i++)
        bytes += string_bytes(data + i * *strides, rank - 1, shape + 1, strides + 1);
    return bytes;
}

int64_t pl_column_bytes(const pl_column *column, int64_t rows) {
    if (!column->cells && !pl_holds_items(column->type))
        return rows * pl_bytes(column->type, column->dense.shape);
    int64_t bytes = 0;
    if (!column->cells && !column->type.rank && column->dense.data) {
        for (int64_t row = 0; row < rows; row++)
            bytes += (int64_t)((const pl_item *)pl_cell_data(column, row))->size;
        return bytes + rows * column->type.itemsize;
    }
    for (int64_t row = 0; row < rows; row++) {
        const pl_view *view = pl_cell_view(column, row);
        if (!view->data) continue;
        bytes += pl_bytes(column->type, view->shape) + (column->cells ? (int64_t)sizeof *view : 0);
        if (pl_holds_items(column->type))
            bytes += string_bytes(pl_cell_data(column, row), column->type.rank, view->shape,
                                  view->strides);
    }
    return bytes;
}
