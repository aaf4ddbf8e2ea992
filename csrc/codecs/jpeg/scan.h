/* Our own decoder for ordinary JPEGs. It stops at the box's last row, and outside the box it only
   steps over blocks, or jumps by restart markers and the row index. */
#ifndef PL_SCAN_H
#define PL_SCAN_H

#include "codecs/image.h"
#include "codecs/jpeg/baseline.h"
#include "codecs/jpeg/strips.h"

/* For 1 or 3 channels, a box that is not empty, and a CPU with AVX2 or NEON. False if anything is
   damaged or unusual, or memory runs out; then libjpeg-turbo must start again. */
bool pl_scan_decode(const pl_baseline *jpeg, const pl_geometry *image, const pl_decoding *decoding,
                    int channels, uint8_t *pixels);

#endif
