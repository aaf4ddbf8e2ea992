#include "data/gather.h"

#include <string.h>

enum { ROWS_AHEAD = 8 };

typedef struct {
    int64_t first, count;
} span;

/* A row's values. `each` is their number if every row has that many, or else negative. */
static inline span span_of(const pl_stored_column *from, int64_t row, int64_t each) {
    if (each >= 0) return (span){row * each, each};
    int64_t start = pl_offset_at(from->starts, row);
    return (span){start - pl_offset_at(from->starts, 0),
                  pl_offset_at(from->starts, row + 1) - start};
}

/* With a constant `size` the copy is one move, and the loads of many rows overlap. */
static inline void copy_fixed(char *into, int leaf, size_t size, const pl_stored_row *rows,
                              int64_t count) {
    for (int64_t i = 0; i < count; i++, into += size)
        memcpy(into, rows[i].columns[leaf].values + (size_t)rows[i].row * size, size);
}

static void copy_numbers(char *into, int leaf, size_t itemsize, int64_t each,
                         const pl_stored_row *rows, int64_t count) {
    size_t size = each < 0 ? 0 : (size_t)each * itemsize;
    if (size == 4) copy_fixed(into, leaf, 4, rows, count);
    else if (size == 8) copy_fixed(into, leaf, 8, rows, count);
    else
        for (int64_t i = 0; i < count; i++, into += size) {
            const pl_stored_row *later = rows + PL_MIN(i + ROWS_AHEAD, count - 1);
            const pl_stored_column *from = later->columns + leaf;
            __builtin_prefetch(from->values +
                               (size_t)span_of(from, later->row, each).first * itemsize);
            from = rows[i].columns + leaf;
            span own = span_of(from, rows[i].row, each);
            if ((size = (size_t)own.count * itemsize))
                memcpy(into, from->values + (size_t)own.first * itemsize, size);
        }
}

static bool copy_strings(pl_item *items, int leaf, int64_t each, const pl_stored_row *rows,
                         int64_t count) {
    size_t total = 0;
    pl_item *end = items;
    for (int64_t i = 0; i < count; i++) {
        const pl_stored_column *from = rows[i].columns + leaf;
        span own = span_of(from, rows[i].row, each);
        for (int64_t at = own.first; at < own.first + own.count; at++) {
            int64_t start = pl_offset_at(from->strings, at);
            size_t size = (size_t)(pl_offset_at(from->strings, at + 1) - start);
            *end++ = (pl_item){from->values + start, size, NULL};
            total += size;
        }
    }
    pl_buffer *text = pl_buffer_new(total);
    if (!text) return false;
    pl_retain_many(text, end - items);
    for (char *into = text->data; items < end; into += items++->size) {
        if (items->size) memcpy(into, items->data, items->size);
        *items = (pl_item){into, items->size, text};
    }
    pl_release(text);
    return true;
}

/* Gives each row a cell in one new buffer, which it returns. */
static pl_buffer *make_cells(pl_column *column, int leaf, const pl_stored_row *rows,
                             int64_t count) {
    size_t total = 0, itemsize = (size_t)column->type.itemsize;
    for (int64_t i = 0; i < count; i++)
        total += (size_t)span_of(rows[i].columns + leaf, rows[i].row, -1).count;
    if (!pl_column_make_ragged(column, count)) return NULL;
    pl_buffer *all =
        pl_holds_items(column->type) ? pl_buffer_new_items(total) : pl_buffer_new(total * itemsize);
    if (!all) return NULL;
    char *data = all->data;
    for (int64_t i = 0; i < count; i++) {
        const pl_stored_column *from = rows[i].columns + leaf;
        int64_t size = span_of(from, rows[i].row, -1).count;
        pl_view *cell = column->cells + i;
        pl_view_set_shape(cell, column->type,
                          from->shapes ? from->shapes + rows[i].row * column->type.rank : &size);
        cell->data = data;
        cell->owner = all;
        data += (size_t)size * itemsize;
    }
    pl_retain_many(all, count - 1);
    return all;
}

bool pl_gather(pl_column *column, int leaf, const int64_t *shape, const pl_stored_row *rows,
               int64_t count) {
    int64_t each = shape ? pl_bytes(column->type, shape) / column->type.itemsize : -1;
    pl_buffer *cells = shape ? NULL : make_cells(column, leaf, rows, count);
    if (shape ? !pl_column_make_dense(column, count, shape) : !cells) return false;
    char *into = cells ? cells->data : column->dense.data;
    if (pl_holds_items(column->type))
        return copy_strings((pl_item *)(void *)into, leaf, each, rows, count);
    copy_numbers(into, leaf, (size_t)column->type.itemsize, each, rows, count);
    return true;
}
