#include "base/cpu.h"
#include "base/platform.h"
#include "kernels/image/bilinear.h"

#ifdef PL_HAS_AVX2
#include <immintrin.h>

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

static bool plan_groups(pl_gather_plan *plan, pl_taps taps, int64_t count, int64_t channels,
                        int64_t line_bytes) {
    const int64_t group = plan->is_wide ? 16 : 4, load = 4 * group;
    if (line_bytes < load || line_bytes > INT32_MAX) return false;
    for (int64_t i = 0, x = 0, c = 0, start = 0; i < plan->values || i % 16; i++) {
        int64_t own = PL_MIN(x, count - 1);
        if (!(i & (group - 1))) {
            /* The taps may run from right to left. */
            int64_t last = PL_MIN(x + (c + group - 1) / channels, count - 1);
            start = PL_MIN(PL_MIN(taps.low[own], taps.low[last]), line_bytes - load);
            plan->loads[i / group] = (int32_t)start;
        }
        int64_t low = taps.low[own] + c - start, high = taps.high[own] + c - start;
        if (high >= load) return false;
        plan->sources[i] = 0x80008000 | (uint32_t)(high << 16 | low); /* 0x80 gives a zero */
        plan->weights[i] = taps.weight[own];
        if (++c == channels) c = 0, x++;
    }
    return true;
}

bool pl_plan_gathers(pl_gather_plan *plan, pl_taps taps, int64_t count, int64_t channels,
                     int64_t line_bytes) {
    plan->values = count * channels, plan->is_wide = pl_use_avx512;
    if (plan->is_wide && plan_groups(plan, taps, count, channels, line_bytes)) return true;
    plan->is_wide = false;
    return plan_groups(plan, taps, count, channels, line_bytes);
}

/* These give the two sources of each value from the `i`th on, as int16s. */
PL_AVX2 PL_INLINE __m256i pairs_avx2(const uint8_t *line, pl_gather_plan plan, int64_t i) {
    const int32_t *loads = plan.loads + (uint64_t)i / 4;
    __m256i bytes =
        _mm256_loadu2_m128i((const __m128i *)(line + loads[1]), (const __m128i *)(line + loads[0]));
    return _mm256_shuffle_epi8(bytes, _mm256_loadu_si256((const __m256i *)(plan.sources + i)));
}

PL_AVX512 PL_INLINE __m512i pairs_avx512(const uint8_t *line, pl_gather_plan plan, int64_t i) {
    return _mm512_maskz_permutexvar_epi8(0x5555555555555555, _mm512_loadu_si512(plan.sources + i),
                                         _mm512_loadu_si512(line + plan.loads[(uint64_t)i / 16]));
}

/* In both, a product of each pair with (-1, 1) is its difference. */
enum { DIFFERENCE = 0x1FFFF };

PL_AVX2 static void interpolate_avx2(float *into, const uint8_t *line, pl_gather_plan plan) {
#pragma GCC unroll 2
    for (int64_t i = 0; i < plan.values; i += 8) {
        __m256i pairs = pairs_avx2(line, plan, i);
        __m256 low = _mm256_cvtepi32_ps(pairs & _mm256_set1_epi32(255));
        __m256 rise = _mm256_cvtepi32_ps(_mm256_madd_epi16(pairs, _mm256_set1_epi32(DIFFERENCE)));
        _mm256_storeu_ps(into + i, low + rise * _mm256_loadu_ps(plan.weights + i));
    }
}

PL_AVX512 static void interpolate_avx512(float *into, const uint8_t *line, pl_gather_plan plan) {
#pragma GCC unroll 2
    for (int64_t i = 0; i < plan.values; i += 16) {
        __m512i pairs = pairs_avx512(line, plan, i);
        __m512 low = _mm512_cvtepi32_ps(pairs & _mm512_set1_epi32(255));
        __m512 rise = _mm512_cvtepi32_ps(_mm512_madd_epi16(pairs, _mm512_set1_epi32(DIFFERENCE)));
        _mm512_storeu_ps(into + i, low + rise * _mm512_loadu_ps(plan.weights + i));
    }
}

void pl_interpolate_planned(float *into, const uint8_t *line, const pl_gather_plan *plan) {
    (plan->is_wide ? interpolate_avx512 : interpolate_avx2)(into, line, *plan);
}

PL_AVX2 static void mix_avx2(int16_t *into, const uint8_t *line, pl_gather_plan plan) {
    for (int64_t i = 0; i < plan.values; i += 16) {
        const __m256i *weights = (const __m256i *)(plan.weights + i);
        __m256i left = _mm256_madd_epi16(pairs_avx2(line, plan, i), _mm256_loadu_si256(weights));
        __m256i right =
            _mm256_madd_epi16(pairs_avx2(line, plan, i + 8), _mm256_loadu_si256(weights + 1));
        __m256i both = _mm256_packs_epi32(_mm256_srai_epi32(left, 4), _mm256_srai_epi32(right, 4));
        _mm256_storeu_si256((__m256i *)(into + i), _mm256_permute4x64_epi64(both, 0xD8));
    }
}

PL_AVX512 static void mix_avx512(int16_t *into, const uint8_t *line, pl_gather_plan plan) {
#pragma GCC unroll 2
    for (int64_t i = 0; i < plan.values; i += 16) {
        __m512i sums =
            _mm512_madd_epi16(pairs_avx512(line, plan, i), _mm512_loadu_si512(plan.weights + i));
        _mm256_storeu_si256((__m256i *)(into + i),
                            _mm512_cvtepi32_epi16(_mm512_srai_epi32(sums, 4)));
    }
}

void pl_mix_planned(int16_t *into, const uint8_t *line, const pl_gather_plan *plan) {
    (plan->is_wide ? mix_avx512 : mix_avx2)(into, line, *plan);
}
#endif
