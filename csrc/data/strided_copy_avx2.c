/* The strided copies that images make: taking a channel, and mirroring.
   No load reaches outside the span of the units copied, since the memory may be borrowed. */
#include "base/cpu.h"
#include "data/buffer.h"
#include "data/strided_copy.h"

#ifdef PL_HAS_AVX2
#include <immintrin.h>
#include <string.h>

/* Floats 0, 3, ... 21 of the 22 at `from`, placed by `order`. */
PL_AVX2 static inline __m256 every_third(const float *from, __m256i order) {
    __m256 low = _mm256_loadu_ps(from), middle = _mm256_loadu_ps(from + 8);
    __m256 high = _mm256_permute_ps(_mm256_loadu_ps(from + 14), _MM_SHUFFLE(0, 0, 3, 0));
    high = _mm256_permute2f128_ps(high, high, 0x11);
    return _mm256_permutevar8x32_ps(_mm256_blend_ps(_mm256_blend_ps(low, middle, 0x92), high, 0x24),
                                    order);
}

PL_AVX2 static void copy_float_channel(char *restrict into, const char *restrict from,
                                       int64_t count, int64_t step, int64_t unit) {
    (void)unit;
    __m256i order = step > 0 ? _mm256_setr_epi32(0, 3, 6, 1, 4, 7, 2, 5)
                             : _mm256_setr_epi32(5, 2, 7, 4, 1, 6, 3, 0);
    int64_t lowest = step > 0 ? 0 : 7, i = 0;
    for (; i + 8 <= count; i += 8)
        _mm256_storeu_ps((float *)(into + 4 * i),
                         every_third((const float *)(from + (i + lowest) * step), order));
    for (; i < count; i++) memcpy(into + 4 * i, from + i * step, 4);
}

PL_AVX2 static void mirror_byte_pixels(char *restrict into, const char *restrict from,
                                       int64_t count, int64_t step, int64_t unit) {
    (void)step, (void)unit;
    const __m256i mirror = _mm256_setr_epi8(0, 12, 13, 14, 9, 10, 11, 6, 7, 8, 3, 4, 5, 0, 1, 2, 13,
                                            14, 15, 10, 11, 12, 7, 8, 9, 4, 5, 6, 1, 2, 3, 0);
    const __m256i first_byte = _mm256_setr_epi64x(0xFF, 0, 0, 0);
    /* The source is the one that is out of cache, and is fetched ahead only if read forwards. */
    while (count > 5) {
        __m128i five = _mm_loadu_si128((const __m128i *)(from - 3 * (count - 1)));
        five = _mm_shuffle_epi8(five, _mm256_castsi256_si128(mirror));
        _mm_storeu_si128((__m128i *)(into + 3 * count - 16), five);
        /* Ten pixels lie in the middle of a vector. Its last byte repeats what is stored there. */
#pragma GCC unroll 2
        for (count -= 5; count > 10; count -= 10) {
            const char *start = from - 3 * (count - 1);
            pl_prefetch_input(start);
            __m256i ten =
                _mm256_blendv_epi8(_mm256_loadu_si256((const __m256i *)(start - 1)),
                                   _mm256_loadu_si256((const __m256i *)(start - 3)), first_byte);
            ten = _mm256_shuffle_epi8(_mm256_permute4x64_epi64(ten, 0x4E), mirror);
            _mm256_storeu_si256((__m256i *)(into + 3 * count - 31), ten);
        }
    }
    for (int64_t i = 0; i < count; i++) memcpy(into + 3 * i, from - 3 * i, 3);
}

PL_AVX512 static void mirror_byte_pixels_avx512(char *restrict into, const char *restrict from,
                                                int64_t count, int64_t step, int64_t unit) {
    (void)step, (void)unit;
    enum { PIXELS = 21 };
#define PIXEL(i) 3 * (i), 3 * (i) + 1, 3 * (i) + 2
#define SEVEN(i) \
    PIXEL(i), PIXEL(i - 1), PIXEL(i - 2), PIXEL(i - 3), PIXEL(i - 4), PIXEL(i - 5), PIXEL(i - 6)
    static const uint8_t sources[65] = {0, SEVEN(20), SEVEN(13), SEVEN(6)};
    const __m512i shifted = _mm512_loadu_si512(sources), mirror = _mm512_loadu_si512(sources + 1);
    /* What lies well beyond a short line is seldom part of the same image. */
    const bool prefetches = count > 2 * PIXELS;
    /* It reads forwards, as above. A vector's first byte is spare, and the next step covers it. */
    for (; count > PIXELS; count -= PIXELS) {
        const char *start = from - 3 * (count - 1);
        char *place = into + 3 * count - 64;
        if (prefetches) pl_prefetch_input(start), pl_prefetch_output(place, 1);
        _mm512_storeu_si512(place, _mm512_permutexvar_epi8(shifted, _mm512_loadu_si512(start)));
    }
    uint64_t bytes = _bzhi_u64(~UINT64_C(0), 3 * (unsigned)count);
    __m512i order = _mm512_sub_epi8(mirror, _mm512_set1_epi8((char)(3 * (PIXELS - count))));
    __m512i pixels = _mm512_maskz_loadu_epi8(bytes, from - 3 * (count - 1));
    _mm512_mask_storeu_epi8(into, bytes, _mm512_permutexvar_epi8(order, pixels));
}

PL_AVX2 static void mirror_float_pixels(char *restrict into, const char *restrict from,
                                        int64_t count, int64_t step, int64_t unit) {
    (void)step, (void)unit;
    const __m256i mirror = _mm256_setr_epi32(5, 6, 7, 2, 3, 4, 0, 0);
    int64_t i = 0;
    for (; i + 3 <= count; i += 2) {
        __m256 two = _mm256_loadu_ps((const float *)(from - 12 * i - 20));
        _mm256_storeu_ps((float *)(into + 12 * i), _mm256_permutevar8x32_ps(two, mirror));
    }
    for (; i < count; i++) memcpy(into + 12 * i, from - 12 * i, 12);
}

/* The compiler vectorises these, since the strides are constants. */
#define COPIER(NAME, BITS, SOURCE) \
    PL_AVX2 static void NAME##_##BITS(char *restrict into, const char *restrict from, \
                                      int64_t count, int64_t step, int64_t unit) { \
        (void)step, (void)unit; \
        typedef uint##BITS##_t __attribute__((aligned(1), may_alias)) word; \
        for (int64_t i = 0; i < count; i++) ((word *)into)[i] = ((const word *)from)[SOURCE]; \
    }
#define COPIERS(NAME, SOURCE) \
    COPIER(NAME, 8, SOURCE) \
    COPIER(NAME, 16, SOURCE) \
    COPIER(NAME, 32, SOURCE) \
    COPIER(NAME, 64, SOURCE) \
    static pl_line_copier *const NAME[] = { \
        [1] = NAME##_8, [2] = NAME##_16, [4] = NAME##_32, [8] = NAME##_64};
COPIERS(fill, 0)
COPIERS(reverse, -i)
COPIERS(every_2, 2 * i)
COPIERS(every_3, 3 * i)
COPIERS(every_4, 4 * i)

/* One channel of a mirrored image. Each part is taken forwards, and then reversed. */
static void every_3_backwards(char *restrict into, const char *restrict from, int64_t count,
                              int64_t step, int64_t unit) {
    char part[2048];
    for (int64_t size; count; count -= size, into += size * unit, from += size * step) {
        size = PL_MIN(count, (int64_t)sizeof part / unit);
        every_3[unit](part, from + (size - 1) * step, size, -step, unit);
        reverse[unit](into, part + (size - 1) * unit, size, -unit, unit);
    }
}

pl_line_copier *pl_choose_line_copier_avx2(int64_t unit, int64_t step) {
    if (unit == 4 && (step == 12 || step == -12)) return copy_float_channel;
    if (unit == 3 && step == -3)
        return pl_use_avx512 ? mirror_byte_pixels_avx512 : mirror_byte_pixels;
    if (unit == 12 && step == -12) return mirror_float_pixels;
    if (unit > 8) return NULL;
    if (step == 0) return fill[unit];
    if (step == -unit) return reverse[unit];
    if (step == 2 * unit) return every_2[unit];
    if (step == 3 * unit) return every_3[unit];
    if (step == -3 && unit == 1) return every_3_backwards;
    return step == 4 * unit ? every_4[unit] : NULL;
}
#endif
