/* Turns rows into batches. */
#ifndef PL_STACK_H
#define PL_STACK_H

#include "data/chunk.h"

/* False if layouts or shapes differ, or a leaf is a Python object or has no axis to spare. */
bool pl_can_stack(const pl_chunk *pieces);

/* One chunk in which each row is `batch_size` rows of the list, whose total is a multiple of it.
   Pieces that already lie end to end are not copied. NULL when memory runs out. */
pl_chunk *pl_stack(const pl_chunk *pieces, int64_t batch_size);

/* A stand-in for one batch, which takes over the pieces. It lets a ring's workers do the copying,
   and must go nowhere but into that ring. NULL when memory runs out. */
pl_chunk *pl_defer(pl_deferred work);
/* Uses up `chunk`. Gives the batch that it stands for, or itself. NULL when memory runs out. */
pl_chunk *pl_complete(pl_chunk *chunk);

/* Unlinks the first `rows` rows of `*list` and returns them. NULL when memory runs out. */
pl_chunk *pl_take_front(pl_chunk **list, int64_t rows);

#endif
