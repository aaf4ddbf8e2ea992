#include "core/cpu.h"
#include "kernels/resize.h"

#ifdef PL_HAS_AVX2
#include <immintrin.h>

PL_AVX2 static inline __m256 two_pixels(const uint8_t *line, const int64_t *offsets) {
    __m128i first = _mm_loadu_si32(line + offsets[0]), second = _mm_loadu_si32(line + offsets[1]);
    return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_unpacklo_epi32(first, second)));
}

PL_AVX2 int64_t pl_stretch_rgb_avx2(float *into, const uint8_t *line, int64_t line_bytes,
                                    pl_taps taps, int64_t count) {
    while (count && taps.high[count - 1] + 4 > line_bytes) count--;
    const __m256i spread = _mm256_setr_epi32(0, 0, 0, 0, 1, 1, 1, 1);
    int64_t x = 0;
    for (; x + 2 <= count; x += 2) {
        __m256 low = two_pixels(line, taps.low + x), high = two_pixels(line, taps.high + x);
        __m256 weights = _mm256_permutevar8x32_ps(
            _mm256_castps128_ps256(_mm_castsi128_ps(_mm_loadu_si64(taps.weight + x))), spread);
        __m256 mixed = _mm256_add_ps(low, _mm256_mul_ps(_mm256_sub_ps(high, low), weights));
        _mm_storeu_ps(into + 3 * x, _mm256_castps256_ps128(mixed));
        _mm_storeu_ps(into + 3 * x + 3, _mm256_extractf128_ps(mixed, 1));
    }
    return x;
}

PL_AVX2 void pl_blend_lines_avx2(float *restrict into, const float *restrict top,
                                 const float *restrict bottom, float weight, int64_t count) {
    for (int64_t i = 0; i < count; i++) into[i] = top[i] + (bottom[i] - top[i]) * weight;
}
#endif
