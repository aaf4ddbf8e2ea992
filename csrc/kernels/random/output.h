/* The result of a random kernel, whose last inputs are its sizes. */
#ifndef PL_RANDOM_OUTPUT_H
#define PL_RANDOM_OUTPUT_H

#include "program/kernel.h"

/* Allocates the row's result, and sets `count` to its size. NULL if the row has fallen back. */
static inline void *pl_sized_output(pl_call *call, int64_t row, int64_t *count) {
    int rank = call->out[0]->type.rank;
    int64_t shape[PL_MAX_RANK];
    *count = 1;
    for (int axis = 0; axis < rank; axis++) {
        shape[axis] = pl_input_int(call, call->inputs - rank + axis, row);
        if (shape[axis] < 0)
            return PL_FAIL(call, row, PL_VALUE_ERROR, "negative dimensions are not allowed"), NULL;
        *count = pl_product(*count, shape[axis]);
    }
    return pl_output(call, 0, row, shape);
}

#define PL_BAD_PARAMETER(call, row) PL_FAIL(call, row, PL_VALUE_ERROR, "a parameter is not valid")

#endif
