/* Computes a crop of a padded array without building the padded array.

   Inputs: an array of the padded shape that is all padding, the array to pad, and the integers of
   each slice. Parameters: the number of crops, then the slice codes of the assignment and of each
   crop. No slice has a step. */
#ifndef PL_CROP_PADDED_H
#define PL_CROP_PADDED_H

#include "base/cpu.h"
#include "kernels/array/index.h"

typedef struct {
    pl_view value;                               /* broadcast to the place that it is assigned to */
    int64_t shape[PL_MAX_RANK], at[PL_MAX_RANK]; /* of the crop, and where the value is in that */
} padded_crop;

PL_INLINE bool read_crop(pl_call *call, int64_t row, const int rank, padded_crop *crop) {
    const int64_t *padded = pl_cell_view(call->in[0], row)->shape;
    const pl_word *code = call->params + 1;
    int64_t placed[PL_MAX_RANK];
    int input = 2;
    for (int axis = 0; axis < rank; axis++) {
        pl_range range = pl_read_slice(call, code++->i, &input, row, padded[axis]);
        crop->at[axis] = range.start, placed[axis] = range.count;
        crop->shape[axis] = padded[axis];
    }
    for (int64_t left = call->params[0].i; left--;)
        for (int axis = 0; axis < rank; axis++) {
            pl_range range = pl_read_slice(call, code++->i, &input, row, crop->shape[axis]);
            crop->at[axis] -= range.start, crop->shape[axis] = range.count;
        }
    crop->value = pl_cell(call->in[1], row);
    return pl_view_broadcast(&crop->value, call->in[1]->type.rank, rank, placed);
}

PL_INLINE void write_crop(char *into, const pl_type type, padded_crop *crop, const char *padding) {
    pl_view part = {.data = into}, *value = &crop->value;
    int64_t count = pl_count(crop->shape, 0, type.rank);
    if (!count) return;
    if (type.itemsize == 1) memset(into, *padding, (size_t)count);
    else pl_pack(into, padding, 1, &count, &(int64_t){0}, type.itemsize);
    pl_view_set_shape(&part, type, crop->shape);
    for (int axis = 0; axis < type.rank; axis++) {
        int64_t at = crop->at[axis], low = PL_MAX(0, at);
        int64_t high = PL_MIN(crop->shape[axis], at + value->shape[axis]);
        if (high <= low) return;
        pl_narrow(value, axis, low - at, high - low, 1);
        pl_narrow(&part, axis, low, high - low, 1);
    }
    pl_view_write(&part, 0, type, value, 1, 0);
}

#endif
