#include "data/chunk.h"

#include <stdlib.h>
#include <string.h>

#include "base/random.h"

pl_chunk *pl_chunk_new(const void *layout, int width, int64_t rows) {
    pl_chunk *chunk = malloc(sizeof *chunk + (size_t)width * sizeof(pl_column));
    if (!chunk) return NULL;
    *chunk = (pl_chunk){.layout = layout, .rows = rows, .width = width};
    memset(chunk->columns, 0, (size_t)width * sizeof(pl_column));
    return chunk;
}

pl_chunk *pl_chunk_like(const pl_chunk *model, int64_t rows) {
    pl_chunk *chunk = pl_chunk_new(model->layout, model->width, rows);
    if (chunk) chunk->layout_owner = pl_retain(model->layout_owner);
    for (int i = 0; chunk && i < chunk->width; i++) chunk->columns[i].type = model->columns[i].type;
    return chunk;
}

pl_chunk *pl_chunk_of_error(pl_buffer *error, pl_tag tag) {
    pl_chunk *chunk = error ? pl_chunk_new(NULL, 0, 1) : NULL;
    if (!chunk) return pl_release(error), NULL;
    chunk->error = error;
    chunk->first = tag;
    return chunk;
}

pl_chunk *pl_chunk_slice(const pl_chunk *chunk, int64_t first, int64_t rows) {
    return pl_chunk_part(chunk, chunk->layout, 0, chunk->width, first, rows);
}

pl_chunk *pl_chunk_part(const pl_chunk *chunk, const void *layout, int leaf, int width,
                        int64_t first, int64_t rows) {
    pl_chunk *slice = pl_chunk_new(layout, width, rows);
    if (!slice) return NULL;
    slice->layout_owner = pl_retain(chunk->layout_owner);
    slice->error = pl_retain(chunk->error);
    bool whole = pl_chunk_copy_tags(slice, chunk, first);
    for (int i = 0; whole && i < width; i++)
        whole = pl_column_slice(slice->columns + i, chunk->columns + leaf + i, first, rows);
    return whole ? slice : (pl_chunk_free(slice), NULL);
}

void pl_chunk_free(pl_chunk *chunk) {
    for (pl_chunk *next; chunk; chunk = next) {
        next = chunk->next;
        for (int i = 0; i < chunk->width; i++) pl_column_clear(chunk->columns + i);
        pl_release(chunk->layout_owner);
        pl_release(chunk->error);
        if (chunk->deferred) pl_chunk_free(chunk->deferred->pieces);
        free(chunk->deferred);
        free(chunk->tags);
        free(chunk);
    }
}

bool pl_chunk_set_tag(pl_chunk *chunk, int64_t capacity, int64_t row, pl_tag tag) {
    if (!chunk->tags) {
        if (!row) chunk->first = tag;
        pl_tag counted = pl_chunk_tag(chunk, row);
        if (counted.id == tag.id && counted.origin == tag.origin) return true;
        pl_tag *tags = malloc((size_t)capacity * sizeof *tags);
        if (!tags) return false;
        for (int64_t i = 0; i < row; i++) tags[i] = pl_chunk_tag(chunk, i);
        chunk->tags = tags;
    }
    chunk->tags[row] = tag;
    return true;
}

bool pl_chunk_copy_tags(pl_chunk *chunk, const pl_chunk *from, int64_t first) {
    chunk->first = pl_chunk_tag(from, first);
    if (!from->tags || chunk->rows == 1) return true;
    size_t bytes = (size_t)chunk->rows * sizeof(pl_tag);
    chunk->tags = malloc(bytes);
    if (chunk->tags) memcpy(chunk->tags, from->tags + first, bytes);
    return chunk->tags;
}

void pl_chunk_shift_ids(pl_chunk *chunk, uint64_t offset) {
    chunk->first.id += offset;
    for (int64_t row = 0; chunk->tags && row < chunk->rows; row++) chunk->tags[row].id += offset;
}

/* Allocates the array of per-row tags, if it is needed. False when memory runs out. */
static bool materialize_tags(pl_chunk *chunk) {
    if (chunk->rows == 1 || chunk->tags) return true;
    pl_tag *tags = malloc((size_t)chunk->rows * sizeof *tags);
    for (int64_t row = 0; tags && row < chunk->rows; row++) tags[row] = pl_chunk_tag(chunk, row);
    chunk->tags = tags;
    return tags;
}

bool pl_chunk_derive_ids(pl_chunk *chunk, uint64_t key) {
    if (!materialize_tags(chunk)) return false;
    chunk->first.id = pl_derive(key, chunk->first.id);
    for (int64_t row = 0; chunk->tags && row < chunk->rows; row++)
        chunk->tags[row].id = pl_derive(key, chunk->tags[row].id);
    return true;
}

void pl_chunk_inherit_origin(pl_chunk *chunk, uint64_t origin) {
    if (pl_chunk_tag(chunk, 0).origin >> PL_RECORD_BITS) return;
    materialize_tags(chunk);
    for (int64_t row = 0; chunk->tags && row < chunk->rows; row++) chunk->tags[row].origin = origin;
    if (chunk->rows == 1) chunk->first.origin = origin;
}

bool pl_chunk_matches(const pl_chunk *a, const pl_chunk *b) {
    if (a->layout != b->layout || a->error || b->error) return false;
    for (int i = 0; i < a->width; i++)
        if (a->columns[i].type.rank != b->columns[i].type.rank) return false;
    return true;
}

int64_t pl_chunk_total_rows(const pl_chunk *chunk) {
    int64_t rows = 0;
    for (; chunk; chunk = chunk->next) rows += chunk->rows;
    return rows;
}

int64_t pl_chunk_total_bytes(const pl_chunk *chunk) {
    int64_t bytes = 0;
    for (; chunk; chunk = chunk->next)
        for (int i = 0; i < chunk->width; i++)
            bytes += pl_column_bytes(chunk->columns + i, chunk->rows);
    return bytes;
}
