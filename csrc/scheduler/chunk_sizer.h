/* Chooses a ring's chunk size from what its chunks have cost. */
#ifndef PL_CHUNK_SIZER_H
#define PL_CHUNK_SIZER_H

#include "base/platform.h"

typedef struct {
    int64_t target; /* nanoseconds of work that a chunk aims at */
    int64_t rows;   /* to ask for next */
    bool measured;
    double row_cost, row_bytes, chunk_cost; /* moving averages */
} pl_chunk_sizer;

pl_chunk_sizer pl_chunk_sizer_start(int64_t target);
/* `columns` is the number of leaves in a row. */
void pl_chunk_sizer_record(pl_chunk_sizer *sizer, int64_t rows, int64_t nanoseconds, int64_t bytes,
                           int columns);
/* Whether rows are large, and take little longer to make than to copy. */
bool pl_chunk_sizer_is_bound_by_memory(const pl_chunk_sizer *sizer);
/* False while a chunk costs less than waking a thread for it. */
bool pl_chunk_sizer_wants_threads(const pl_chunk_sizer *sizer, bool stays_in_cache);

#endif
