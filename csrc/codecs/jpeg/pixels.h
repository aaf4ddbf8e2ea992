/* From coefficients to pixels, with exactly libjpeg-turbo's arithmetic. */
#ifndef PL_PIXELS_H
#define PL_PIXELS_H

#include "base/platform.h"

/* The functions below may access this many bytes past the end of a line, except in the output. */
enum { PL_LINE_SLACK = 64 };

/* Two blocks that lie side by side, each in zigzag order. */
typedef struct {
    _Alignas(32) int16_t values[2][64];
} pl_block_pair;

/* Writes 8 lines of 16 samples, and zeroes the blocks. False if a coefficient is so large that
   libjpeg-turbo's SIMD and scalar code would disagree. */
bool pl_inverse_dct_avx2(pl_block_pair *blocks, const uint16_t *quantisers, uint8_t *into,
                         int64_t stride);

/* Doubles `count` samples, reading one more on each side. With `far`, which is the neighbouring
   line, it interpolates between lines too. */
void pl_upsample_avx2(uint8_t *into, const uint8_t *near, const uint8_t *far, int64_t count);

/* Without `cb` and `cr`, the pixels are grey. */
void pl_to_rgb_avx2(uint8_t *into, const uint8_t *y, const uint8_t *cb, const uint8_t *cr,
                    int64_t count);

#endif
