#include "formats/rowfile.h"

#include <string.h>

#include "formats/crc32c.h"

typedef struct {
    uint32_t crc, layout;
    uint64_t id;
} header;

static int64_t aligned(int64_t size) { return (size + 7) & ~INT64_C(7); }

int64_t pl_record_size(const pl_chunk *chunk, int64_t row) {
    int64_t size = sizeof(header);
    for (int i = 0; i < chunk->width; i++) {
        pl_column one = {.type = chunk->columns[i].type, .dense = pl_cell(chunk->columns + i, row)};
        if (one.type.kind == PL_OBJECT) return -1;
        int64_t bytes = pl_column_bytes(&one, 1);
        if (one.type.kind == PL_BYTES) /* a string takes its size, not a pl_item */
            bytes -=
                pl_bytes(one.type, one.dense.shape) / one.type.itemsize * (one.type.itemsize - 8);
        size += 8 * (1 + one.type.rank) + aligned(bytes);
    }
    return size;
}

/* Returns where they end, or NULL when memory runs out. */
static char *write_strings(char *into, pl_type type, const pl_view *cell) {
    pl_view packed;
    if (!pl_view_copy(&packed, type, cell)) return NULL;
    const pl_item *items = (const pl_item *)packed.data;
    size_t count = packed.owner->size / sizeof *items;
    char *text = into + 8 * count;
    for (size_t i = 0; i < count; text += items[i++].size) {
        ((uint64_t *)into)[i] = items[i].size;
        if (items[i].size) memcpy(text, items[i].data, items[i].size);
    }
    pl_release(packed.owner);
    return text;
}

bool pl_record_write(char *into, int64_t size, const pl_chunk *chunk, int64_t row,
                     uint32_t layout) {
    char *at = into + sizeof(header);
    for (int i = 0; i < chunk->width; i++) {
        pl_type type = chunk->columns[i].type;
        pl_view cell = pl_cell(chunk->columns + i, row);
        *(int64_t *)at = type.rank;
        memcpy(at + 8, cell.shape, 8u * type.rank);
        at += 8 * (1 + type.rank);
        if (type.kind == PL_BYTES) {
            if (!(at = write_strings(at, type, &cell))) return false;
        } else {
            pl_view_pack(at, type, &cell, 1, 0);
            at += pl_bytes(type, cell.shape);
        }
        while ((at - into) % 8) *at++ = 0;
    }
    *(header *)into = (header){0, layout, pl_chunk_tag(chunk, row).id};
    ((header *)into)->crc = pl_crc32c(into + 4, (size_t)size - 4);
    return true;
}

int64_t pl_record_check(const char *record, int64_t size) {
    const header *start = (const header *)record;
    bool intact =
        size >= (int64_t)sizeof *start && start->crc == pl_crc32c(record + 4, (size_t)size - 4);
    return intact ? (int64_t)start->layout : -1;
}

enum { DAMAGED = -1, NO_MEMORY = -2 };

/* Returns how many bytes they take, or one of those. */
static int64_t read_strings(pl_column *column, const char *at, int64_t capacity, pl_buffer *owner) {
    pl_view wanted = column->dense;
    int64_t count = pl_bytes(column->type, wanted.shape) / column->type.itemsize, used = 8 * count;
    if (count > capacity / 8) return DAMAGED;
    if (!pl_column_make_dense(column, 1, wanted.shape)) return NO_MEMORY;
    for (int64_t i = 0; i < count; i++) {
        uint64_t size = ((const uint64_t *)at)[i];
        if (size > (uint64_t)(capacity - used)) return DAMAGED;
        ((pl_item *)column->dense.data)[i] = (pl_item){at + used, size, pl_retain(owner)};
        used += (int64_t)size;
    }
    return used;
}

static int64_t read_leaf(pl_column *column, const char *at, int64_t capacity, pl_buffer *owner) {
    const int64_t *words = (const int64_t *)at;
    if (capacity < 8 || words[0] < 0 || words[0] > PL_MAX_RANK || capacity < 8 * (1 + words[0]))
        return DAMAGED;
    int64_t start = 8 * (1 + words[0]), bytes;
    column->type.rank = (uint8_t)words[0];
    for (int axis = 0; axis < column->type.rank; axis++)
        if (words[1 + axis] < 0) return DAMAGED;
    pl_view_set_shape(&column->dense, column->type, words + 1);
    if (column->type.kind == PL_BYTES) {
        bytes = read_strings(column, at + start, capacity - start, owner);
    } else {
        bytes = pl_bytes(column->type, words + 1);
        column->dense.data = (char *)at + start;
        column->dense.owner = pl_retain(owner);
    }
    return bytes < 0 ? bytes : bytes > capacity - start ? DAMAGED : start + aligned(bytes);
}

bool pl_record_read(pl_builder *builder, const char *record, int64_t size, pl_buffer *owner,
                    const pl_chunk *model, uint64_t origin) {
    pl_chunk *row = pl_chunk_like(model, 1);
    if (!row) return builder->failed = true;
    row->first = (pl_tag){((const header *)record)->id, origin};
    int64_t at = sizeof(header), used = 0;
    for (int i = 0; used >= 0 && i < row->width; i++, at += used)
        used = read_leaf(row->columns + i, record + at, size - at, owner);
    bool fits = used >= 0 && at == size;
    if (fits) pl_builder_add(builder, row, 0, 1);
    pl_chunk_free(row);
    return used == NO_MEMORY ? builder->failed = true : fits;
}
