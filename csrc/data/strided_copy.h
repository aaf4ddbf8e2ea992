/* The two inner loops of a strided copy. */
#ifndef PL_STRIDED_COPY_H
#define PL_STRIDED_COPY_H

#include "data/merge.h"
#include "data/transpose.h"

/* Runs STATEMENT(size), with the size as a constant where it is a common one. */
#define PL_FOR_UNIT(unit, STATEMENT) \
    switch (unit) { \
    case 1: STATEMENT(1); break; \
    case 2: STATEMENT(2); break; \
    case 3: STATEMENT(3); break; \
    case 4: STATEMENT(4); break; \
    case 8: STATEMENT(8); break; \
    case 12: STATEMENT(12); break; \
    default: STATEMENT((size_t)(unit)); \
    }

/* Packs `count` units of `unit` bytes that lie `step` bytes apart. */
typedef void pl_line_copier(char *restrict into, const char *restrict from, int64_t count,
                            int64_t step, int64_t unit);

typedef struct {
    int64_t size, step, into_step;
} pl_copy_axis;

/* Copies a `line` at each position `across`, in strips of at most `strip` units of that line. */
typedef struct {
    pl_copy_axis line, across;
    int64_t unit, strip;
    pl_line_copier *pack_line; /* NULL if the line's destination is strided */
    /* If either is set, it copies the whole plane. */
    pl_merger *merge;
    pl_transposer *transpose;
} pl_plane_copy;

pl_plane_copy pl_plan_plane_copy(pl_copy_axis inner, pl_copy_axis outer, int64_t unit);
void pl_copy_plane(const pl_plane_copy *plane, char *into, const char *from);

pl_line_copier *pl_choose_line_copier(int64_t unit, int64_t step);
/* NULL if there is no SIMD variant. */
pl_line_copier *pl_choose_line_copier_avx2(int64_t unit, int64_t step);

#endif
