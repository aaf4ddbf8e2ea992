#include "data/row.h"

#include <stdlib.h>
#include <string.h>

/* One leaf of a row. Its shape follows, and then its data unless that has an owner. */
typedef struct {
    pl_type type;
    pl_buffer *owner;
    char *data;
    int64_t shape[];
} leaf;

struct pl_row {
    atomic_int references;
    int width;
    const void *layout;
    pl_buffer *layout_owner, *error;
    pl_tag tag;
    int64_t leaves[];
};

static bool is_inline(pl_type type, const int64_t *shape) {
    return !pl_holds_items(type) && pl_bytes(type, shape) <= PL_SMALL_CELL;
}

static size_t leaf_size(pl_type type, const int64_t *shape) {
    size_t data = is_inline(type, shape) ? ((size_t)pl_bytes(type, shape) + 7) & ~(size_t)7 : 0;
    return sizeof(leaf) + type.rank * sizeof(int64_t) + data;
}

static leaf *leaf_after(const leaf *before) {
    return (leaf *)((char *)before + leaf_size(before->type, before->shape));
}

/* True if sharing would keep much more memory alive than the wanted part. */
static bool pins_more(const pl_buffer *owner, size_t wanted) {
    return !owner->foreign && owner->size / 2 > wanted;
}

static bool unpin_strings(pl_buffer *array) {
    pl_item *items = (pl_item *)array->data;
    for (size_t i = 0; i < array->size / sizeof *items; i++) {
        if (!items[i].owner || !pins_more(items[i].owner, items[i].size)) continue;
        pl_buffer *own = pl_buffer_copy(items[i].data, items[i].size);
        if (!own) return false;
        pl_release(items[i].owner);
        items[i] = (pl_item){own->data, items[i].size, own};
    }
    return true;
}

static bool store(leaf *into, const pl_view *cell) {
    pl_type type = into->type;
    if (is_inline(type, cell->shape)) {
        into->data = (char *)(into->shape + type.rank);
        pl_view_pack(into->data, type, cell, 1, 0);
        return true;
    }
    pl_view kept = *cell;
    if (cell->owner && !pl_holds_items(type) && pl_is_contiguous(type, cell) &&
        !pins_more(cell->owner, (size_t)pl_bytes(type, cell->shape)))
        pl_retain(kept.owner);
    else if (!pl_view_copy(&kept, type, cell)) return false;
    into->owner = kept.owner;
    into->data = kept.data;
    return type.kind != PL_BYTES || unpin_strings(kept.owner);
}

pl_row *pl_row_detach(const pl_chunk *chunk, int64_t index) {
    size_t size = sizeof(pl_row);
    for (int i = 0; i < chunk->width; i++)
        size += leaf_size(chunk->columns[i].type, pl_cell_view(chunk->columns + i, index)->shape);
    pl_row *row = malloc(size);
    if (!row) return NULL;
    *row = (pl_row){.references = 1,
                    .layout = chunk->layout,
                    .layout_owner = pl_retain(chunk->layout_owner),
                    .error = pl_retain(chunk->error),
                    .tag = pl_chunk_tag(chunk, index)};
    leaf *at = (leaf *)row->leaves;
    for (; row->width < chunk->width; at = leaf_after(at)) {
        const pl_column *column = chunk->columns + row->width++;
        pl_view cell = pl_cell(column, index);
        *at = (leaf){.type = column->type};
        memcpy(at->shape, cell.shape, column->type.rank * sizeof(int64_t));
        if (!store(at, &cell)) return pl_row_release(row), NULL;
    }
    return row;
}

void pl_row_mark_as_cached(const pl_row *row) {
    const leaf *at = (const leaf *)row->leaves;
    for (int i = 0; i < row->width; i++, at = leaf_after(at)) {
        if (at->type.kind != PL_OBJECT) continue;
        const pl_item *items = (const pl_item *)at->data;
        for (int64_t item = pl_count(at->shape, 0, at->type.rank); item--;)
            if (items[item].owner) items[item].owner->is_cached = true;
    }
}

pl_row *pl_row_retain(pl_row *row) {
    atomic_fetch_add_explicit(&row->references, 1, memory_order_relaxed);
    return row;
}

void pl_row_release(pl_row *row) {
    if (!row || atomic_fetch_sub_explicit(&row->references, 1, memory_order_acq_rel) > 1) return;
    leaf *at = (leaf *)row->leaves;
    for (int i = 0; i < row->width; i++, at = leaf_after(at)) pl_release(at->owner);
    pl_release(row->layout_owner);
    pl_release(row->error);
    free(row);
}

void pl_builder_add_row(pl_builder *builder, const pl_row *row) {
    pl_builder_add_row_from(builder, row, row->tag.origin);
}

void pl_builder_add_row_from(pl_builder *builder, const pl_row *row, uint64_t origin) {
    pl_chunk *borrowed = pl_chunk_new(row->layout, row->width, 1);
    if (!borrowed) {
        builder->failed = true;
        return;
    }
    borrowed->layout_owner = row->layout_owner;
    borrowed->error = row->error;
    borrowed->first = (pl_tag){row->tag.id, origin};
    const leaf *at = (const leaf *)row->leaves;
    for (int i = 0; i < row->width; i++, at = leaf_after(at)) {
        pl_column *column = borrowed->columns + i;
        column->type = at->type;
        column->dense.data = at->data;
        column->dense.owner = at->owner;
        pl_view_set_shape(&column->dense, at->type, at->shape);
    }
    pl_builder_add(builder, borrowed, 0, 1);
    free(borrowed); /* it took no references */
}
