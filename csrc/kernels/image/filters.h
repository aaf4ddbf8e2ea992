/* The weights of resizing by a filter, along one axis. */
#ifndef PL_FILTERS_H
#define PL_FILTERS_H

#include "base/platform.h"

/* pipeline/_ops/image/resizing.py lists them in this order. */
typedef enum {
    PL_TRIANGLE,
    PL_KEYS,
    PL_LANCZOS3,
    PL_LANCZOS5,
    PL_GAUSSIAN,
    PL_MITCHELL,
    PL_AREA
} pl_filter;

/* Output `i` mixes `count` sources from first[i] on, by the weights from i * count on. */
typedef struct {
    int64_t count, *first;
    float *weights;
} pl_spans;

/* Leaves `first` NULL when memory runs out. Otherwise, free it. */
pl_spans pl_spans_as_tensorflow(pl_filter filter, bool antialias, int64_t from, int64_t to);

#endif
