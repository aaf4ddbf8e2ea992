/* Chooses a ring's chunk size from what its chunks have cost. */
#ifndef PL_CHUNK_SIZER_H
#define PL_CHUNK_SIZER_H

#include "base/platform.h"

typedef struct {
    int64_t target; /* nanoseconds of work that a chunk aims at */
    int64_t rows;   /* to ask for next */
    bool measured;
    double row_cost, row_bytes, chunk_cost; /* moving averages */
} pl_pace;

pl_pace pl_pace_start(int64_t target);
/* `width` is the number of leaves in a row. */
void pl_pace_record(pl_pace *pace, int64_t rows, int64_t nanoseconds, int64_t bytes, int width);
/* False while a chunk costs less than waking a thread for it. */
bool pl_pace_wants_help(const pl_pace *pace);

#endif
