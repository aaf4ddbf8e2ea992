/* One leaf of the element, over the rows of a chunk. */
#ifndef PL_COLUMN_H
#define PL_COLUMN_H

#include "data/view.h"

/* Cells up to this size are copied into dense columns; larger ones are shared. */
enum { PL_SMALL_CELL = 1024 };

typedef struct {
    pl_type type;
    pl_view dense;      /* row 0, while every row has its shape and strides */
    int64_t row_stride; /* 0 for a constant */
    pl_view *cells;     /* not NULL when ragged: one view for each row, each with its reference */
    int64_t cell_count;
} pl_column;

/* The shape, strides and owner of a row. Its data is pl_cell_data. */
static inline const pl_view *pl_cell_view(const pl_column *column, int64_t row) {
    return column->cells ? column->cells + row : &column->dense;
}

static inline char *pl_cell_data(const pl_column *column, int64_t row) {
    return column->cells ? column->cells[row].data : column->dense.data + row * column->row_stride;
}

/* Reads a row of a column of int64 scalars. */
static inline int64_t pl_cell_int(const pl_column *column, int64_t row) {
    return *(const int64_t *)pl_cell_data(column, row);
}

/* Returns a borrowed view of a row. */
static inline pl_view pl_cell(const pl_column *column, int64_t row) {
    pl_view cell = *pl_cell_view(column, row);
    cell.data = pl_cell_data(column, row);
    return cell;
}

/* Prefetches the start of a row, if the row exists. Shuffled rows are seldom in cache, and the
   hardware prefetcher cannot predict them. */
static inline void pl_prefetch_cell(const pl_column *column, int64_t row) {
    enum { MOST_BYTES = 4096 };
    if (!column->cells || row >= column->cell_count || !column->type.rank) return;
    const pl_view *cell = column->cells + row;
    int64_t bytes = PL_MIN(cell->shape[0] * cell->strides[0], MOST_BYTES);
    for (int64_t at = 0; at < bytes; at += PL_ALIGNMENT) __builtin_prefetch(cell->data + at, 0, 2);
}

static inline bool pl_column_is_set(const pl_column *c) { return c->cells || c->dense.data; }

/* Whether both are dense, and read the same memory in the same way. */
bool pl_column_is_alias(const pl_column *a, const pl_column *b);

/* Drops the data and keeps the type. */
void pl_column_clear(pl_column *column);

/* Fills a dense column of int64 scalars with `first`, `first + 1` and so on. */
void pl_column_count_from(pl_column *column, int64_t rows, int64_t first);

/* Retains the owner of each cell of a ragged column whose cells were set as borrowed views. */
void pl_column_retain_cells(pl_column *column);

/* Views one cell's first axis as rows, from position `first` on. */
void pl_column_unstack(pl_column *rows, const pl_column *column, int64_t row, int64_t first);

/* The rest return false when memory runs out. */
bool pl_column_make_dense(pl_column *column, int64_t rows, const int64_t *shape);
bool pl_column_make_ragged(pl_column *column, int64_t rows);
/* Rows may be set in any order, so every row becomes a cell, written yet or not. */
bool pl_column_turn_ragged(pl_column *column, int64_t capacity);
bool pl_column_slice(pl_column *slice, const pl_column *column, int64_t first, int64_t rows);
/* Sets one row of a column with room for `capacity`, which turns ragged if shapes disagree. */
bool pl_column_put(pl_column *column, int64_t capacity, int64_t row, const pl_view *cell);
/* Sets `rows` rows, from `row` on, to those of `from` that start at `first`. */
bool pl_column_put_rows(pl_column *column, int64_t capacity, int64_t row, const pl_column *from,
                        int64_t first, int64_t rows);

/* Returns the size of the rows in bytes, strings included. */
int64_t pl_column_bytes(const pl_column *column, int64_t rows);

#endif
