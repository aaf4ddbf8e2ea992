/* Transposes a matrix by tiles that fit in vector registers. */
#ifndef PL_TRANSPOSE_H
#define PL_TRANSPOSE_H

#include <stdint.h>

/* Each of `lines` lines, `step` bytes apart, has `width` contiguous units. They become the columns
   of `into`, whose lines are `into_step` bytes apart. */
typedef void pl_transposer(char *restrict into, int64_t into_step, const char *restrict from,
                           int64_t step, int64_t lines, int64_t width);

/* NULL if there is none for that size of unit, or the matrix is smaller than a tile. */
pl_transposer *pl_choose_transposer(int64_t unit, int64_t lines, int64_t width);

#endif
