/* Removes the byte stuffing and the markers from a JPEG's scan. */
#ifndef PL_STUFFING_H
#define PL_STUFFING_H

#include "codecs/jpeg/baseline.h"

/* `stream` has room for the whole scan. `bounds` gets where each restart interval starts in it, and
   where the last one ends. False unless the markers are those of a whole file, in order. */
bool pl_unstuff(uint8_t *stream, uint32_t *bounds, int64_t intervals, const pl_baseline *jpeg);

#endif
