#include "base/cpu.h"
#include "base/platform.h"
#include "kernels/image/bilinear.h"

#ifdef PL_HAS_AVX2
#include <immintrin.h>
#include <string.h>

/* Both sources of a pixel come in one load, as the second is the next pixel or has no weight. */
PL_AVX2 int64_t pl_interpolate_rgb_avx2(float *into, const uint8_t *line, int64_t line_bytes,
                                        pl_taps taps, int64_t count) {
    while (count && taps.low[count - 1] + 8 > line_bytes) count--;
    enum { ZEROS = ~0x7f7f7fff };
    const __m256i first_pixel =
        _mm256_or_si256(_mm256_set1_epi32(ZEROS), _mm256_setr_epi32(0, 1, 2, 2, 0, 1, 2, 2));
    const __m256i second_pixel = _mm256_add_epi32(first_pixel, _mm256_set1_epi32(3));
    int64_t x = 0;
    for (; x + 2 <= count; x += 2) {
        __m256i bytes = _mm256_blend_epi32(
            _mm256_broadcastq_epi64(_mm_loadl_epi64((const __m128i *)(line + taps.low[x]))),
            _mm256_broadcastq_epi64(_mm_loadl_epi64((const __m128i *)(line + taps.low[x + 1]))),
            0xf0);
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

bool pl_plan_gathers(pl_gather_plan *plan, pl_taps taps, int64_t count, int64_t channels,
                     int64_t line_bytes) {
    enum { LOAD = 16, ZEROS = ~0x7f7f7fff };
    if (line_bytes < LOAD || line_bytes > INT32_MAX) return false;
    for (int64_t x = 0, c = 0; x < count; plan++)
        for (int64_t i = 0, start = 0; i < 8; i++) {
            int64_t own = x < count ? x : count - 1;
            if (i % 4 == 0) {
                /* The taps may run from right to left. */
                int64_t last = PL_MIN(x + (c + 3) / channels, count - 1);
                start = PL_MIN(PL_MIN(taps.low[own], taps.low[last]), line_bytes - LOAD);
                plan->loads[i / 4] = (int32_t)start;
            }
            if (taps.high[own] + c - start >= LOAD) return false;
            int32_t low = ZEROS | (int32_t)(taps.low[own] + c - start);
            int32_t high = ZEROS | (int32_t)(taps.high[own] + c - start);
            memcpy(plan->low + 4 * i, &low, sizeof low);
            memcpy(plan->high + 4 * i, &high, sizeof high);
            plan->weights[i] = taps.weight[own];
            if (++c == channels) c = 0, x++;
        }
    return true;
}

PL_AVX2 void pl_interpolate_planned_avx2(float *into, const uint8_t *line,
                                         const pl_gather_plan *plan, int64_t values) {
#pragma GCC unroll 2
    for (int64_t i = 0; i < values; i += 8, plan++) {
        __m256i bytes = _mm256_inserti128_si256(
            _mm256_castsi128_si256(_mm_loadu_si128((const __m128i *)(line + plan->loads[0]))),
            _mm_loadu_si128((const __m128i *)(line + plan->loads[1])), 1);
        __m256 low = _mm256_cvtepi32_ps(
            _mm256_shuffle_epi8(bytes, _mm256_loadu_si256((const __m256i *)plan->low)));
        __m256 high = _mm256_cvtepi32_ps(
            _mm256_shuffle_epi8(bytes, _mm256_loadu_si256((const __m256i *)plan->high)));
        __m256 rise = _mm256_mul_ps(_mm256_sub_ps(high, low), _mm256_loadu_ps(plan->weights));
        _mm256_storeu_ps(into + i, _mm256_add_ps(low, rise));
    }
}

PL_AVX2 void pl_blend_lines_avx2(float *restrict into, const float *restrict top,
                                 const float *restrict bottom, float weight, int64_t count) {
    for (int64_t i = 0; i < count; i++) into[i] = top[i] + (bottom[i] - top[i]) * weight;
}
#endif
