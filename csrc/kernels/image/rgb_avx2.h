/* Eight pixels of three bytes, with a channel in each vector. */
#ifndef PL_RGB_AVX2_H
#define PL_RGB_AVX2_H

#include <stdint.h>

#include "base/cpu.h"

#ifdef PL_HAS_AVX2
#include <immintrin.h>

/* A load reads this many pixels, though it gives eight. */
enum { PL_PIXELS_LOADED = 10 };

#define PL_BOTH_HALVES(...) _mm256_setr_epi8(__VA_ARGS__, __VA_ARGS__)

/* Each half has four pixels, `step` bytes apart. */
PL_AVX2 PL_INLINE __m256i pl_channel_of(__m256i pixels, const char channel, const char step) {
#define LANE(i) (char)(channel + i * step), -1, -1, -1
    return _mm256_shuffle_epi8(pixels, PL_BOTH_HALVES(LANE(0), LANE(1), LANE(2), LANE(3)));
#undef LANE
}

/* Their step is 3. */
PL_AVX2 PL_INLINE __m256i pl_load_pixels(const uint8_t *from) {
    return _mm256_loadu2_m128i((const __m128i *)(from + 12), (const __m128i *)from);
}

/* Clips the levels. */
PL_AVX2 PL_INLINE void pl_store_pixels(uint8_t *into, const __m256i *channels) {
    __m256i bytes = _mm256_packus_epi16(_mm256_packs_epi32(channels[0], channels[1]),
                                        _mm256_packs_epi32(channels[2], channels[2]));
    bytes = _mm256_shuffle_epi8(bytes,
                                PL_BOTH_HALVES(0, 4, 8, 1, 5, 9, 2, 6, 10, 3, 7, 11, 0, 0, 0, 0));
    bytes = _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 1, 2, 4, 5, 6, 0, 0));
    _mm_storeu_si128((__m128i *)into, _mm256_castsi256_si128(bytes));
    _mm_storel_epi64((__m128i *)(into + 16), _mm256_extracti128_si256(bytes, 1));
}

/* The pixel at each of eight offsets, and the one after it. It reads 8 bytes at each. Their step
 * is 4. */
PL_AVX2 PL_INLINE void pl_gather_pairs(__m256i *pair, const char *image, const int32_t *offsets) {
#define TWO(i) \
    _mm_castps_si128( \
        _mm_loadh_pi(_mm_castsi128_ps(_mm_loadl_epi64((const __m128i *)(image + offsets[i]))), \
                     (const __m64 *)(image + offsets[i + 1])))
    __m256i spread = PL_BOTH_HALVES(0, 1, 2, 0, 8, 9, 10, 0, 3, 4, 5, 0, 11, 12, 13, 0);
    __m256i early = _mm256_shuffle_epi8(_mm256_set_m128i(TWO(4), TWO(0)), spread);
    __m256i late = _mm256_shuffle_epi8(_mm256_set_m128i(TWO(6), TWO(2)), spread);
#undef TWO
    pair[0] = _mm256_unpacklo_epi64(early, late), pair[1] = _mm256_unpackhi_epi64(early, late);
}

/* The 8 bytes at each of eight offsets. The gather instruction is slower on many CPUs. */
PL_AVX512 PL_INLINE __m512i pl_gather_eight(const char *image, const int32_t *offsets) {
    __m512i gathered = {0};
#pragma GCC unroll 8
    for (int i = 0; i < 8; i++)
        gathered = _mm512_mask_broadcastq_epi64(
            gathered, (__mmask8)(1 << i), _mm_loadl_epi64((const __m128i *)(image + offsets[i])));
    return gathered;
}
#endif

#endif
