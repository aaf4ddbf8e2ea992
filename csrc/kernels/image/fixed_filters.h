/* Pillow's resampling filters along one axis, in its fixed-point arithmetic. */
#ifndef PL_FIXED_FILTERS_H
#define PL_FIXED_FILTERS_H

#include "kernels/image/strips.h"

/* pipeline/_ops/image/resampling.py lists them in this order. */
typedef enum {
    PL_FIXED_NEAREST,
    PL_FIXED_BOX,
    PL_FIXED_BILINEAR,
    PL_FIXED_HAMMING,
    PL_FIXED_BICUBIC,
    PL_FIXED_LANCZOS
} pl_fixed_filter;

typedef struct {
    int64_t start, count;
} pl_range;

/* The part from `low` to `high` of `from` pixels becomes `to` pixels, of which some are wanted. */
typedef struct {
    pl_fixed_filter filter;
    int64_t from, to;
    float low, high;
    pl_range wanted;
} pl_axis;

/* The pixels that the wanted ones depend on. The functions below are given only those. */
pl_range pl_axis_sources(const pl_axis *axis);
/* True if each wanted pixel is just its source. */
bool pl_axis_only_copies(const pl_axis *axis);
/* For the nearest filter, or an axis that only copies: the source of each wanted pixel. */
void pl_axis_nearest(int64_t *sources, const pl_axis *axis);

/* For any other axis. These return false when memory runs out. */
bool pl_resample_down(pl_lines into, pl_lines from, const pl_axis *axis);
bool pl_resample_across(pl_lines into, pl_lines from, const pl_axis *axis);

#endif
