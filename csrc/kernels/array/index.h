/* NumPy's basic indexing: integers, slices and new axes.

   The parameters are the number of entries and a code for each. The integers that the entries need
   are inputs, in order. */
#ifndef PL_INDEX_H
#define PL_INDEX_H

#include "program/kernel.h"

/* A slice's code is the sum of the parts that it has. */
enum { PL_HAS_START = 1, PL_HAS_STOP = 2, PL_HAS_STEP = 4, PL_INTEGER = 8, PL_NEW_AXIS = 16 };

typedef struct {
    int64_t start, count, step;
} pl_range;

/* Applies one slice to an axis of `size`, and moves `input` on. The step is 0 if it is invalid. */
pl_range pl_read_slice(const pl_call *call, int64_t code, int *input, int64_t row, int64_t size);

/* Indexes `view`, and moves `input` on. `codes` starts with their number. False, with the reason,
   if NumPy would raise. */
bool pl_apply_index(pl_call *call, const pl_word *codes, int *input, int64_t row, pl_view *view);

/* `axes` gives the old axis for each new one. */
static inline void pl_transpose(pl_view *view, int rank, const pl_word *axes) {
    const pl_view before = *view;
    for (int axis = 0; axis < rank; axis++) {
        view->shape[axis] = before.shape[axes[axis].i];
        view->strides[axis] = before.strides[axes[axis].i];
    }
}

/* Counts a negative index from the end. False, with the reason, if it is out of bounds. */
bool pl_wrap_index(int64_t *index, int64_t size, pl_error *error);

static inline void pl_narrow(pl_view *view, int64_t axis, int64_t start, int64_t size,
                             int64_t step) {
    if (size) view->data += start * view->strides[axis];
    view->shape[axis] = size;
    if (size > 1) view->strides[axis] *= step;
}

#endif
