/* Finding the interval that holds a number. */
#ifndef PL_BISECT_H
#define PL_BISECT_H

#include <stdint.h>

/* The last of `count` sorted points that is at most `key`, as the first one must be. */
static inline int64_t pl_last_at_most(const double *points, int64_t count, double key) {
    int64_t low = 0;
    for (int64_t half; (half = count / 2); count -= half)
        low += points[low + half] <= key ? half : 0;
    return low;
}

#endif
