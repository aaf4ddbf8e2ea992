#include "core/cpu.h"
#include "kernels/resize.h"

#ifdef PL_HAS_AVX2
#include <immintrin.h>

/* Both sources of a pixel come in one load, as the second is the next pixel or has no weight. */
PL_AVX2 int64_t pl_stretch_rgb_avx2(float *into, const uint8_t *line, int64_t line_bytes,
                                    pl_taps taps, int64_t count) {
    while (count && taps.low[count - 1] + 8 > line_bytes) count--;
    enum { ZEROS = ~0x7f7f7fff };
    const __m256i first_pixel =
        _mm256_or_si256(_mm256_set1_epi32(ZEROS), _mm256_setr_epi32(0, 1, 2, 2, 0, 1, 2, 2));
    const __m256i second_pixel = _mm256_add_epi32(first_pixel, _mm256_set1_epi32(3));
    int64_t x = 0;
    for (; x + 2 <= count; x += 2) {
        __m256i bytes = _mm256_blend_epi32(
            _mm256_broadcastq_epi64(_mm_loadu_si64(line + taps.low[x])),
            _mm256_broadcastq_epi64(_mm_loadu_si64(line + taps.low[x + 1])), 0xf0);
        __m256 low = _mm256_cvtepi32_ps(_mm256_shuffle_epi8(bytes, first_pixel));
        __m256 high = _mm256_cvtepi32_ps(_mm256_shuffle_epi8(bytes, second_pixel));
        __m256 weights = _mm256_blend_ps(_mm256_broadcast_ss(taps.weight + x),
                                         _mm256_broadcast_ss(taps.weight + x + 1), 0xf0);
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
