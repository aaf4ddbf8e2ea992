/* Interleaves separate planes as the channels of one image. */
#ifndef PL_MERGE_H
#define PL_MERGE_H

#include <stdint.h>

enum { PL_MOST_MERGED = 4 };

/* Each plane has `count` contiguous values. */
typedef void pl_merger(char *into, const char *const *planes, int64_t count);

/* NULL if there is none for that size of value, or that many planes. */
pl_merger *pl_choose_merger(int64_t unit, int planes);

#endif
