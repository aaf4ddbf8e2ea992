/* torchvision's changes of colour and sharpness, on contiguous uint8 images or batches.

   The arithmetic is that of the float32 forms in _ops/image/enhancing.py. */
#include <math.h>
#include <stdlib.h>

#include "data/levels.h"
#include "kernels/image/rgb_avx2.h"
#include "program/kernel.h"

static const float LUMA[] = {0.2989f, 0.587f, 0.114f};

PL_INLINE float grey_of(const uint8_t *rgb) {
    return (float)(int32_t)(rgb[0] * LUMA[0] + rgb[1] * LUMA[1] + rgb[2] * LUMA[2]);
}

#ifdef PL_HAS_AVX2
PL_AVX2 PL_INLINE __m256 load_with_grey(__m256 *rgb, const uint8_t *from) {
    __m256i pixels = pl_load_pixels(from);
    for (char c = 0; c < 3; c++) rgb[(int)c] = _mm256_cvtepi32_ps(pl_channel_of(pixels, c, 3));
    return _mm256_floor_ps(rgb[0] * LUMA[0] + rgb[1] * LUMA[1] + rgb[2] * LUMA[2]);
}

/* These return how many pixels they did. */
PL_AVX2 static int64_t saturate_avx2(uint8_t *into, const uint8_t *from, int64_t count,
                                     float factor) {
    int64_t at = 0;
    for (; at + PL_PIXELS_LOADED <= count; at += 8) {
        __m256 rgb[3], base = load_with_grey(rgb, from + 3 * at) * (1 - factor);
        __m256i levels[3];
        for (int c = 0; c < 3; c++)
            levels[c] =
                _mm256_cvttps_epi32(_mm256_min_ps(_mm256_set1_ps(255), rgb[c] * factor + base));
        pl_store_pixels(into + 3 * at, levels);
    }
    return at;
}

PL_AVX2 static int64_t add_greys_avx2(int64_t *total, const uint8_t *from, int64_t count) {
    __m256i sums = _mm256_setzero_si256();
    int64_t at = 0;
    for (__m256 rgb[3]; at + PL_PIXELS_LOADED <= count; at += 8)
        sums += _mm256_sad_epu8(_mm256_cvttps_epi32(load_with_grey(rgb, from + 3 * at)),
                                _mm256_setzero_si256());
    *total = sums[0] + sums[1] + sums[2] + sums[3];
    return at;
}
#endif

static void saturate(uint8_t *restrict into, const uint8_t *restrict from, int64_t count,
                     float factor) {
    int64_t at = 0;
#ifdef PL_HAS_AVX2
    if (pl_use_simd) at = saturate_avx2(into, from, count, factor);
#endif
    for (; at < count; at++) {
        float base = grey_of(from + 3 * at) * (1 - factor);
        for (int c = 0; c < 3; c++)
            into[3 * at + c] = pl_as_level(from[3 * at + c] * factor + base);
    }
}

/* Inputs: three channels, and a float32 factor. */
PL_KERNEL(enhance_color) {
    call->one_shape = !call->in[0]->cells;
    PL_EACH_ROW(call, row) {
        pl_view images = pl_cell(call->in[0], row);
        uint8_t *into = pl_output(call, 0, row, images.shape);
        if (into)
            saturate(into, (const uint8_t *)images.data,
                     pl_bytes(call->in[0]->type, images.shape) / 3,
                     *(const float *)pl_cell_data(call->in[1], row));
    }
}

static float mean_grey(const uint8_t *from, int64_t count) {
    int64_t at = 0, total = 0;
#ifdef PL_HAS_AVX2
    if (pl_use_simd) at = add_greys_avx2(&total, from, count);
#endif
    for (; at < count; at++) total += (int32_t)grey_of(from + 3 * at);
    return (float)((double)total / (double)count);
}

/* Of three channels. The last three axes are kept with size 1. */
PL_KERNEL(mean_grey) {
    int first = call->in[0]->type.rank - 3;
    PL_EACH_ROW(call, row) {
        pl_view images = pl_cell(call->in[0], row);
        int64_t count = pl_count(images.shape, first, first + 2);
        images.shape[first] = images.shape[first + 1] = images.shape[first + 2] = 1;
        float *means = pl_output(call, 0, row, images.shape);
        for (int64_t i = 0; means && i < pl_count(images.shape, 0, first); i++)
            means[i] = mean_grey((const uint8_t *)images.data + 3 * i * count, count);
    }
}

/* Changes all of a line but its first and last pixels. */
PL_INLINE void sharpen(uint8_t *restrict into, const uint8_t *restrict line,
                       uint16_t *restrict sums, int64_t length, int64_t pixel, float factor) {
    for (int64_t i = 0; i < length; i++)
        sums[i] = (uint16_t)(line[i - length] + line[i] + line[i + length]);
    for (int64_t i = pixel; i < length - pixel; i++) {
        uint16_t total = (uint16_t)(sums[i - pixel] + sums[i] + sums[i + pixel] + 4 * line[i] + 6);
        into[i] = pl_as_level(line[i] + (float)(int16_t)(total / 13 - line[i]) * (1 - factor));
    }
}
PL_DEFINE_WIDE_VARIANTS(sharpen,
                        (uint8_t *into, const uint8_t *line, uint16_t *sums, int64_t length,
                         int64_t pixel, float factor),
                        (into, line, sums, length, pixel, factor))

/* Further input: a float32 factor. The border stays as it is. */
PL_KERNEL(enhance_sharpness) {
    int first = call->in[0]->type.rank - 3;
    call->one_shape = !call->in[0]->cells;
    PL_EACH_ROW(call, row) {
        pl_view images = pl_cell(call->in[0], row);
        int64_t height = images.shape[first], pixel = images.shape[first + 2];
        int64_t length = images.shape[first + 1] * pixel,
                lines = pl_count(images.shape, 0, first + 1);
        uint8_t *into = pl_output(call, 0, row, images.shape);
        uint16_t *sums = malloc((size_t)length * sizeof *sums + 1);
        if (!sums) PL_FAIL(call, row, PL_MEMORY_ERROR, "out of memory");
        for (int64_t y = 0; into && sums && length && y < lines; y++, into += length) {
            const uint8_t *line = (const uint8_t *)images.data + y * length;
            memcpy(into, line, (size_t)length);
            if (y % height && y % height < height - 1)
                PL_DISPATCH_WIDE(sharpen)(into, line, sums, length, pixel,
                                          *(const float *)pl_cell_data(call->in[1], row));
        }
        free(sums);
    }
}
