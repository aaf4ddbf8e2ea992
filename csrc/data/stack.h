/* Turns rows into batches. */
#ifndef PL_STACK_H
#define PL_STACK_H

#include "data/chunk.h"

/* False if layouts or shapes differ, or a leaf is a Python object or has the maximum rank. */
bool pl_can_stack(const pl_chunk *pieces);

/* Stacks every `batch_size` rows of the list into one row. The total must be a multiple of it.
   Pieces that are already adjacent in memory are not copied. NULL when memory runs out. */
pl_chunk *pl_stack(const pl_chunk *pieces, int64_t batch_size);

/* Returns a placeholder for one batch, which owns the pieces, so that a ring's workers can do the
   copying. It must go straight into that ring. NULL when memory runs out. */
pl_chunk *pl_defer(pl_deferred work);
/* Consumes a placeholder and returns its batch, or NULL. Returns other chunks as they are. */
pl_chunk *pl_complete(pl_chunk *chunk);

/* Unlinks the first `rows` rows of `*list` and returns them. NULL when memory runs out. */
pl_chunk *pl_take_front(pl_chunk **list, int64_t rows);

#endif
