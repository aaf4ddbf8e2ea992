/* `np.clip(x, 0, 255).astype(np.uint8)` of float32. A NaN gives 0. */
#ifndef PL_LEVELS_H
#define PL_LEVELS_H

#include <stdint.h>

#include "base/cpu.h"

enum { PL_LEVELS_BLOCK = 32 };

PL_INLINE uint8_t pl_as_level(float value) {
    value = value > 0 ? value : 0;
    return (uint8_t)(int32_t)(value < 255 ? value : 255);
}

PL_INLINE void pl_store_levels_portable(uint8_t *into, const float *block) {
    for (int i = 0; i < PL_LEVELS_BLOCK; i++) into[i] = pl_as_level(block[i]);
}

#ifdef PL_HAS_AVX2
#include <immintrin.h>

/* Stores 32 integers, clipped. */
PL_AVX2 PL_INLINE void pl_store_integer_levels(uint8_t *into, const __m256i *v) {
    __m256i bytes =
        _mm256_packus_epi16(_mm256_packs_epi32(v[0], v[1]), _mm256_packs_epi32(v[2], v[3]));
    bytes = _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
    _mm256_storeu_si256((__m256i *)into, bytes);
}

PL_AVX2 PL_INLINE void pl_store_levels_avx2(uint8_t *into, const float *block) {
    __m256i v[4];
    for (int i = 0; i < 4; i++)
        v[i] =
            _mm256_cvttps_epi32(_mm256_min_ps(_mm256_set1_ps(255), _mm256_loadu_ps(block + 8 * i)));
    pl_store_integer_levels(into, v);
}
#endif

#endif
