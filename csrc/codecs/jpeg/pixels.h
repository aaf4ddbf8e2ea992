/* From coefficients to pixels, with exactly libjpeg-turbo's arithmetic. */
#ifndef PL_PIXELS_H
#define PL_PIXELS_H

#include "base/platform.h"

/* The functions below may access this many bytes past the end of a line, except in the output. */
enum { PL_LINE_SLACK = 64 };

enum { PL_DCT_BLOCKS = 4 };

/* Transforms `count` blocks that lie side by side, each in zigzag order and aligned to 64 bytes,
   and zeroes them. `blocks` has PL_DCT_BLOCKS entries, of which any after those repeat one; and
   there is room for the samples of that many. A block gives `size` lines of `size` samples; that is
   8, or for a reduced image 4, 2 or 1. False if a coefficient is so large that libjpeg-turbo's SIMD
   and scalar code would disagree. */
bool pl_inverse_dct(int16_t *const *blocks, int count, const uint16_t *quantisers, int size,
                    uint8_t *into, int64_t stride);

/* Doubles `count` samples, reading one more on each side. With `far`, which is the neighbouring
   line, it interpolates between lines too. */
void pl_upsample(uint8_t *into, const uint8_t *near, const uint8_t *far, int64_t count);

/* Without `cb` and `cr`, the pixels are grey. */
void pl_to_rgb(uint8_t *into, const uint8_t *y, const uint8_t *cb, const uint8_t *cr,
               int64_t count);

/* The AVX2 forms call these where they can. The first gives blocks of full size, and the last needs
   at least 64 pixels. */
bool pl_inverse_dct_avx512(int16_t *const *blocks, const uint16_t *quantisers, uint8_t *into,
                           int64_t stride);
void pl_upsample_avx512(uint8_t *into, const uint8_t *near, const uint8_t *far, int64_t count);
void pl_to_rgb_avx512(uint8_t *into, const uint8_t *y, const uint8_t *cb, const uint8_t *cr,
                      int64_t count);

#endif
