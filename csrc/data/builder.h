/* Gathers rows, one by one or in runs, into a list of chunks. */
#ifndef PL_BUILDER_H
#define PL_BUILDER_H

#include "data/chunk.h"

typedef struct {
    pl_chunk *head, *tail;
    int64_t capacity; /* of the tail; 0 once it takes no more rows */
    int64_t expected; /* how many more rows may come: a hint for allocation */
    int64_t rows;
    bool failed; /* memory ran out; later calls do nothing */
} pl_builder;

void pl_builder_start(pl_builder *builder, int64_t expected_rows);
/* Copies small cells and shares large ones. Takes error rows too. */
void pl_builder_add(pl_builder *builder, const pl_chunk *from, int64_t first, int64_t rows);
/* Adds a row that is one 8-byte scalar, typed as the one column of `model`. */
void pl_builder_add_word(pl_builder *builder, pl_chunk *model, int64_t word, pl_tag tag);
/* Takes ownership of a list of chunks, without copying. NULL means a failed allocation. */
void pl_builder_append(pl_builder *builder, pl_chunk *chunks);
/* Returns the list, or NULL if it is empty or the builder has `failed`. */
pl_chunk *pl_builder_finish(pl_builder *builder);

#endif
