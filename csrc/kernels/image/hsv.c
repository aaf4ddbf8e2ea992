/* Changes of saturation and hue, as in HSV, on contiguous images. */
#include <math.h>

#include "base/cpu.h"
#include "program/kernel.h"

typedef void pixel_kernel(float *into, const float *from, int64_t count, float amount);

/* At a fixed hue and value, a channel's distance from the largest scales with saturation. */
PL_INLINE void saturate(float *red, float *green, float *blue, float factor) {
    float r = *red, g = *green, b = *blue;
    float high = PL_MAX(PL_MAX(r, g), b), low = PL_MIN(PL_MIN(r, g), b);
    float most = PL_MAX(high, 0) / PL_MAX(high - low, 0x1p-126f);
    float scale = PL_MIN(most, PL_MAX(factor, 0));
    *red = high - (high - r) * scale;
    *green = high - (high - g) * scale;
    *blue = high - (high - b) * scale;
}

/* Hues are measured in sixths of the circle, times the pixel's range, so nothing is divided. */
PL_INLINE float fall_at(float distance, float range) {
    float fall = fabsf(distance);
    fall = PL_MIN(fall, 6 * range - fall) - range;
    return PL_MIN(PL_MAX(fall, 0), range);
}

PL_INLINE void rotate_hue(float *red, float *green, float *blue, float sixths) {
    float r = *red, g = *green, b = *blue;
    float high = PL_MAX(PL_MAX(r, g), b), range = high - PL_MIN(PL_MIN(r, g), b);
    float of_red = g - b, of_green = 2 * range + (b - r), of_blue = 4 * range + (r - g);
    float hue = g == high ? of_green : of_blue;
    hue = (r == high ? of_red : hue) + sixths * range;
    hue -= hue > 5 * range ? 6 * range : 0;
    *red = high - fall_at(hue, range);
    *green = high - fall_at(hue - 2 * range, range);
    *blue = high - fall_at(hue - 4 * range, range);
}

#define PORTABLE(CHANGE) \
    static void CHANGE##_portable(float *restrict into, const float *restrict from, int64_t count, \
                                  float amount) { \
        for (int64_t i = 0; i < 3 * count; i += 3) { \
            float r = from[i], g = from[i + 1], b = from[i + 2]; \
            CHANGE(&r, &g, &b, amount); \
            into[i] = r, into[i + 1] = g, into[i + 2] = b; \
        } \
    }
PORTABLE(saturate)
PORTABLE(rotate_hue)

#ifdef PL_HAS_AVX2
#include <immintrin.h>

/* BLENDED takes every third value of each vector. The pixels are permuted, and the store undoes
   that. The vectors at B and C start with blue and with green. */
#define BLENDED_8(a, b, c) _mm256_blend_ps(_mm256_blend_ps(a, b, 0x92), c, 0x24)
#define BLENDED_16(a, b, c) _mm512_mask_blend_ps(0x4924, _mm512_mask_blend_ps(0x2492, a, b), c)
#define ROTATED_8(v, by) \
    _mm256_permutevar8x32_ps(v, (__m256i)((__v8si){0, 1, 2, 3, 4, 5, 6, 7} + by))
#define ROTATED_16(v, by) (__m512) _mm512_alignr_epi32((__m512i)(v), (__m512i)(v), by & 15)

/* Compilers separate the channels with several times as many shuffles. */
#define IN_VECTORS(CHANGE, VARIANT, N, B, C) \
    PL_TARGET_##VARIANT static void CHANGE##_##VARIANT(float *into, const float *from, \
                                                       int64_t count, float amount) { \
        typedef float vector __attribute__((vector_size(4 * N), aligned(4), may_alias)); \
        for (; count >= N; count -= N, from += 3 * N, into += 3 * N) { \
            vector a = *(const vector *)from, b = *(const vector *)(from + B), \
                   c = *(const vector *)(from + C); \
            union { \
                vector whole[3]; \
                float channel[3][N]; \
            } p = {{BLENDED_##N(a, b, c), ROTATED_##N(BLENDED_##N(c, a, b), 1), \
                    ROTATED_##N(BLENDED_##N(b, c, a), 2)}}; \
            PL_NEVER_UNROLLED for (int i = 0; i < N; i++) \
                CHANGE(p.channel[0] + i, p.channel[1] + i, p.channel[2] + i, amount); \
            a = p.whole[0], b = ROTATED_##N(p.whole[1], -1), c = ROTATED_##N(p.whole[2], -2); \
            *(vector *)into = BLENDED_##N(a, b, c); \
            *(vector *)(into + B) = BLENDED_##N(c, a, b); \
            *(vector *)(into + C) = BLENDED_##N(b, c, a); \
        } \
        CHANGE##_portable(into, from, count, amount); \
    }
IN_VECTORS(saturate, avx2, 8, 8, 16)
IN_VECTORS(rotate_hue, avx2, 8, 8, 16)
IN_VECTORS(saturate, avx512, 16, 32, 16)
IN_VECTORS(rotate_hue, avx512, 16, 32, 16)
#endif

/* Inputs: float32 whose last axis is RGB, and one float32. */
static void each_pixel(pl_call *call, pixel_kernel *kernel) {
    int last = call->in[0]->type.rank - 1;
    call->one_shape = !call->in[0]->cells;
    PL_EACH_ROW(call, row) {
        const int64_t *shape = pl_cell_view(call->in[0], row)->shape;
        float *into = shape[last] == 3 ? pl_output(call, 0, row, shape) : NULL;
        if (into)
            kernel(into, (const float *)pl_cell_data(call->in[0], row), pl_count(shape, 0, last),
                   *(const float *)pl_cell_data(call->in[1], row));
        else if (call->active[row])
            PL_FAIL(call, row, PL_VALUE_ERROR, "the image must have 3 channels");
    }
}

PL_KERNEL(adjust_saturation) { each_pixel(call, PL_DISPATCH_WIDE(saturate)); }
/* The amount is in sixths of the circle, from 0 to 6. */
PL_KERNEL(adjust_hue) { each_pixel(call, PL_DISPATCH_WIDE(rotate_hue)); }
