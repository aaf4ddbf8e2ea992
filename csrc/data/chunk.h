/* The unit of data between iterators: some rows of one layout, or one error row. */
#ifndef PL_CHUNK_H
#define PL_CHUNK_H

#include "data/column.h"

enum { PL_RECORD_BITS = 40 };

typedef struct {
    uint64_t id;     /* keys the row's random draws */
    uint64_t origin; /* a source number (origin_table.h), then PL_RECORD_BITS of record */
} pl_tag;

typedef struct pl_chunk {
    struct pl_chunk *next;   /* a step that meets an error or another layout gives a list */
    const void *layout;      /* the Python Layout: nesting and dtypes; compared by address */
    pl_buffer *layout_owner; /* keeps `layout` alive, unless the run does */
    pl_buffer *error;        /* a pl_error, or a borrowed Python exception */
    int64_t rows;
    pl_tag first; /* if `tags` is NULL, id and origin count up from here */
    pl_tag *tags;
    struct pl_deferred *deferred; /* not NULL if its one row is still to be stacked: see stack.h */
    int width;
    pl_column columns[];
} pl_chunk;

/* The arguments of a pl_stack, or with `targets` of a pl_pad, that has yet to run. */
typedef struct pl_deferred {
    pl_chunk *pieces;
    const int64_t *targets;
    int64_t open_size;
    const pl_chunk *fills;
} pl_deferred;

static inline pl_tag pl_chunk_tag(const pl_chunk *chunk, int64_t row) {
    if (chunk->tags) return chunk->tags[row];
    return (pl_tag){chunk->first.id + (uint64_t)row, chunk->first.origin + (uint64_t)row};
}

/* All that return a chunk return NULL when memory runs out. */
pl_chunk *pl_chunk_new(const void *layout, int width, int64_t rows);
/* Has the layout and column types of `model`, and no data. */
pl_chunk *pl_chunk_like(const pl_chunk *model, int64_t rows);
/* Takes over the reference to `error`, which may be NULL after a failed allocation. */
pl_chunk *pl_chunk_of_error(pl_buffer *error, pl_tag tag);
/* Returns some rows as a new chunk that shares their data. */
pl_chunk *pl_chunk_slice(const pl_chunk *chunk, int64_t first, int64_t rows);
/* The same for `width` columns from `leaf` on, which have that `layout`. */
pl_chunk *pl_chunk_part(const pl_chunk *chunk, const void *layout, int leaf, int width,
                        int64_t first, int64_t rows);
/* Frees the whole list. */
void pl_chunk_free(pl_chunk *chunk);

/* Tags are set in row order. False when memory runs out. */
bool pl_chunk_set_tag(pl_chunk *chunk, int64_t capacity, int64_t row, pl_tag tag);
bool pl_chunk_copy_tags(pl_chunk *chunk, const pl_chunk *from, int64_t first);
/* Adds `offset` to every id, so that consecutive ids stay consecutive. */
void pl_chunk_shift_ids(pl_chunk *chunk, uint64_t offset);
/* Replaces each id by pl_derive(key, id). False when memory runs out. */
bool pl_chunk_derive_ids(pl_chunk *chunk, uint64_t key);
/* Sets the origin of rows that have no source of their own. Best effort if memory runs out. */
void pl_chunk_inherit_origin(pl_chunk *chunk, uint64_t origin);

/* True if the layouts and the ranks agree. */
bool pl_chunk_matches(const pl_chunk *a, const pl_chunk *b);
/* These sum over the whole list. */
int64_t pl_chunk_total_rows(const pl_chunk *chunk);
int64_t pl_chunk_total_bytes(const pl_chunk *chunk);

#endif
