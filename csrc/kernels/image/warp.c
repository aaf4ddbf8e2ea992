/* An affine warp of one contiguous image, of uint8 or float32.

   Inputs: the image; six float64, which take an output pixel to its source, both measured from the
   centre; and a pixel for what lies outside. Parameter: whether to interpolate. */
#include <math.h>

#include "data/strided_copy.h"
#include "kernels/image/rgb_avx2.h"
#include "program/kernel.h"

enum { RUN = 256 };

typedef struct {
    const char *pixels, *fill;
    int64_t height, width, channels, pixel_size;
    bool is_bytes;
} source;

PL_INLINE const char *pixel_at(const source *s, int64_t y, int64_t x) {
    bool inside = (uint64_t)y < (uint64_t)s->height && (uint64_t)x < (uint64_t)s->width;
    return inside ? s->pixels + (y * s->width + x) * s->pixel_size : s->fill;
}

/* Computes the source coordinates of a run of pixels on one axis, as integer and fraction. */
PL_INLINE void source_coordinates(int32_t *restrict wholes, float *restrict rests, double start,
                                  double step, int first, int count, double size,
                                  bool interpolates) {
    for (int i = 0; i < count; i++) {
        double at = start + step * (first + i);
        at = at > -2 ? at : -2; /* also for a NaN */
        at = at < size + 1 ? at : size + 1;
        int32_t below = (int32_t)(at + 2) - 2;
        wholes[i] = interpolates ? below : (int32_t)((at + 0x1.8p52) - 0x1.8p52); /* ties to even */
        rests[i] = (float)(at - below);
    }
}

#define BLEND(TYPE, ROUNDING) \
    for (int64_t c = 0; c < s->channels; c++) { \
        float sum = 0; \
        for (int k = 0; k < 4; k++) sum += ((const TYPE *)corners[k])[c] * weights[k]; \
        ((TYPE *)into)[c] = (TYPE)(ROUNDING); \
    }

#ifdef PL_HAS_AVX2
/* Interpolates eight pixels of three bytes. False if some, but not all, of their sources are
 * outside. */
PL_AVX2 __attribute__((noinline)) static bool blend_eight(char *into, const source *s,
                                                          const int32_t *xs, const int32_t *ys,
                                                          const float *rights, const float *downs) {
    typedef int32_t integers __attribute__((vector_size(32), aligned(4)));
    integers x = *(const integers *)xs, y = *(const integers *)ys;
    int32_t width = (int32_t)s->width, height = (int32_t)s->height;
    if (_mm256_movemask_epi8((__m256i)((x < 0) | (x > width - 3) | (y < 0) | (y > height - 2)))) {
        if (~_mm256_movemask_epi8((__m256i)((x < -1) | (x >= width) | (y < -1) | (y >= height))))
            return false;
        for (int i = 0; i < 8; i++) memcpy(into + 3 * i, s->fill, 3);
        return true;
    }
    integers offsets = 3 * (y * width + x);
    __m256i corners[4], levels[3];
    pl_gather_pairs(corners, s->pixels, (const int32_t *)&offsets);
    pl_gather_pairs(corners + 2, s->pixels + 3 * width, (const int32_t *)&offsets);
    __m256 right = _mm256_loadu_ps(rights), down = _mm256_loadu_ps(downs), left = 1 - right,
           up = 1 - down;
    __m256 weights[] = {up * left, up * right, down * left, down * right};
    for (char c = 0; c < 3; c++) {
        __m256 sum = _mm256_cvtepi32_ps(pl_channel_of(corners[0], c, 4)) * weights[0];
        for (int k = 1; k < 4; k++)
            sum += _mm256_cvtepi32_ps(pl_channel_of(corners[k], c, 4)) * weights[k];
        levels[(int)c] = _mm256_cvtps_epi32(sum);
    }
    pl_store_pixels((uint8_t *)into, levels);
    return true;
}
#else
#define blend_eight(...) false
#endif

PL_INLINE void warp_by(char *into, const source *given, const double *m, const bool interpolates) {
    const source copy = *given, *s = &copy;
    double middle_x = (double)(s->width - 1) / 2, middle_y = (double)(s->height - 1) / 2;
    bool by_eights =
        pl_use_simd && s->is_bytes && s->channels == 3 && s->height * s->width < INT32_MAX / 3;
    int32_t xs[RUN], ys[RUN];
    if (m[3] != 0) pl_warm_cache(s->pixels, s->height * s->width * s->pixel_size);
    float right[RUN], down[RUN];
    for (int64_t y = 0; y < s->height; y++)
        for (int first = 0, count; first < s->width; first += count) {
            count = (int)PL_MIN(RUN, s->width - first);
            double dy = (double)y - middle_y;
            source_coordinates(xs, right, m[1] * dy + m[2] + middle_x - m[0] * middle_x, m[0],
                               first, count, (double)s->width, interpolates);
            source_coordinates(ys, down, m[4] * dy + m[5] + middle_y - m[3] * middle_x, m[3], first,
                               count, (double)s->height, interpolates);
#define NEAREST(UNIT) \
    for (int i = 0; i < count; i++, into += (UNIT)) memcpy(into, pixel_at(s, ys[i], xs[i]), UNIT)
            if (!interpolates) PL_FOR_UNIT(s->pixel_size, NEAREST)
            for (int i = 0; interpolates && i < count; i++, into += s->pixel_size) {
                if (by_eights && i % 8 == 0 && i + 8 <= count &&
                    blend_eight(into, s, xs + i, ys + i, right + i, down + i)) {
                    i += 7, into += 7 * 3;
                    continue;
                }
                const char *corners[] = {pixel_at(s, ys[i], xs[i]), pixel_at(s, ys[i], xs[i] + 1),
                                         pixel_at(s, ys[i] + 1, xs[i]),
                                         pixel_at(s, ys[i] + 1, xs[i] + 1)};
                float left = 1 - right[i], up = 1 - down[i];
                float weights[] = {up * left, up * right[i], down[i] * left, down[i] * right[i]};
                if (s->is_bytes) {
                    BLEND(uint8_t, (sum + 0x1p23f) - 0x1p23f)
                } else {
                    BLEND(float, sum)
                }
            }
        }
}

PL_INLINE void warp(char *into, const source *s, const double *m, bool interpolates) {
    if (interpolates) warp_by(into, s, m, true);
    else warp_by(into, s, m, false);
}
PL_DEFINE_WIDE_VARIANTS(warp, (char *into, const source *s, const double *m, bool interpolates),
                        (into, s, m, interpolates))

PL_KERNEL(warp) {
    pl_type type = call->in[0]->type;
    PL_EACH_ROW(call, row) {
        const int64_t *shape = pl_cell_view(call->in[0], row)->shape;
        if (pl_cell_view(call->in[2], row)->shape[0] != shape[2] ||
            PL_MAX(shape[0], shape[1]) > 1 << 30) {
            PL_FAIL(call, row, PL_VALUE_ERROR, "fill must have one value, or one for each channel");
            continue;
        }
        source s = {pl_cell_data(call->in[0], row),
                    pl_cell_data(call->in[2], row),
                    shape[0],
                    shape[1],
                    shape[2],
                    shape[2] * type.itemsize,
                    type.kind == PL_U8};
        char *into = pl_output(call, 0, row, shape);
        if (into)
            PL_DISPATCH_WIDE(warp)(into, &s, (const double *)pl_cell_data(call->in[1], row),
                                   call->params[0].i);
    }
}
