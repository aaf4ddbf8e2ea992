/* Stacks rows of different shapes into one batch, padding each at its end. */
#ifndef PL_PAD_H
#define PL_PAD_H

#include "data/chunk.h"

/* For each leaf, `targets` holds its rank (or -1 for any) and PL_MAX_RANK sizes. A size of -1 is
   `open_size`, or where that is -1 too, the longest in the batch. */
enum { PL_TARGET_WORDS = 1 + PL_MAX_RANK };

/* False if layouts differ, a leaf is a Python object, or a row does not fit its target. */
bool pl_can_pad(const pl_chunk *pieces, const int64_t *targets, int64_t open_size);
/* `fills` has one scalar for each leaf. NULL when memory runs out. */
pl_chunk *pl_pad(const pl_chunk *pieces, const int64_t *targets, int64_t open_size,
                 const pl_chunk *fills);

/* Writes `count` copies of a scalar, retaining it if it is an item. */
void pl_fill(char *into, const pl_column *scalar, int64_t count);

#endif
