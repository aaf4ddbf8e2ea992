/* The inner loop of a strided copy. */
#ifndef PL_STRIDED_COPY_H
#define PL_STRIDED_COPY_H

#include <stdint.h>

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

/* Copies units to a strided destination. */
void pl_spread_line(char *restrict into, int64_t into_step, const char *restrict from, int64_t step,
                    int64_t count, int64_t unit);

pl_line_copier *pl_choose_line_copier(int64_t unit, int64_t step);
/* Returns NULL if there is no SIMD variant for this unit and step. */
pl_line_copier *pl_choose_line_copier_avx2(int64_t unit, int64_t step);

#endif
