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

enum { PL_SEARCH_BATCH = 32 };

/* The same for a batch of keys, which move in step so that their loads overlap. */
static inline void pl_last_at_most_each(const double *points, int64_t count, const double *keys,
                                        int64_t key_count, int64_t *restrict found) {
    for (int64_t i = 0; i < key_count; i++) found[i] = 0;
    for (int64_t half; (half = count / 2); count -= half)
        for (int64_t i = 0; i < key_count; i++)
            found[i] += -(int64_t)(points[found[i] + half] <= keys[i]) & half;
}

#endif
