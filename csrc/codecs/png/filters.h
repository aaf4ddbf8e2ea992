/* Undoes the filters of PNG, for samples of 8 bits. */
#ifndef PL_PNG_FILTERS_H
#define PL_PNG_FILTERS_H

#include <stdint.h>

/* Bytes this far past a line's end may be read. */
enum { PL_PNG_FILTERS = 5, PL_UNFILTER_SLACK = 4 };

/* In place, for `count` pixels of 1, 3 or 4 samples. */
void pl_unfilter(uint8_t *line, const uint8_t *above, int64_t count, int samples, int filter);

#endif
