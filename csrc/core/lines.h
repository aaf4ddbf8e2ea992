/* The inner loop of a strided copy. */
#ifndef PL_LINES_H
#define PL_LINES_H

#include <stdint.h>

/* Packs `count` units of `unit` bytes that lie `step` bytes apart. */
typedef void pl_line_copier(char *restrict into, const char *restrict from, int64_t count,
                            int64_t step, int64_t unit);

pl_line_copier *pl_choose_line_copier(int64_t unit, int64_t step);
/* NULL where there is no vector form for this unit and step. */
pl_line_copier *pl_choose_line_copier_avx2(int64_t unit, int64_t step);

#endif
