/* From coefficients to pixels, with exactly libjpeg-turbo's arithmetic. */
#ifndef PL_PIXELS_H
#define PL_PIXELS_H

#include "base/platform.h"

/* The functions below may access this many bytes past the end of a line, except in the output. */
enum { PL_LINE_SLACK = 64 };

/* Transforms two blocks that lie side by side, each in zigzag order and aligned to 32 bytes, and
   zeroes them. It writes `size` lines of twice `size` samples; that is 8, or for a reduced image 4,
   2 or 1. False if a coefficient is so large that libjpeg-turbo's SIMD and scalar code would
   disagree. */
bool pl_inverse_dct(int16_t *left, int16_t *right, const uint16_t *quantisers, int size,
                    uint8_t *into, int64_t stride);

/* Doubles `count` samples, reading one more on each side. With `far`, which is the neighbouring
   line, it interpolates between lines too. */
void pl_upsample(uint8_t *into, const uint8_t *near, const uint8_t *far, int64_t count);

/* Without `cb` and `cr`, the pixels are grey. */
void pl_to_rgb(uint8_t *into, const uint8_t *y, const uint8_t *cb, const uint8_t *cr,
               int64_t count);

#endif
