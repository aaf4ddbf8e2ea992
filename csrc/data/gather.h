/* Copies chosen rows out of columns that are laid out as Arrow has them. */
#ifndef PL_GATHER_H
#define PL_GATHER_H

#include "data/column.h"

/* Ascending numbers of 32 or 64 bits. */
typedef struct {
    const void *data;
    bool is_wide;
} pl_offsets;

static inline int64_t pl_offset_at(pl_offsets offsets, int64_t i) {
    return offsets.is_wide ? ((const int64_t *)offsets.data)[i]
                           : ((const uint32_t *)offsets.data)[i];
}

typedef struct {
    const char *values;    /* numbers, or the bytes of strings */
    pl_offsets strings;    /* where each string starts in `values` */
    pl_offsets starts;     /* if rows differ in shape: each row's first value, plus starts[0] */
    const int64_t *shapes; /* the rows' sizes, if they also have several axes */
} pl_stored_column;

typedef struct {
    const pl_stored_column *columns;
    int64_t row;
} pl_stored_row;

/* Fills a column whose type is set. `shape` is NULL if rows differ in theirs. Returns false when
   memory runs out. */
bool pl_gather(pl_column *column, int leaf, const int64_t *shape, const pl_stored_row *rows,
               int64_t count);

#endif
