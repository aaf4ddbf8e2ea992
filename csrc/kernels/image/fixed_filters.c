#include "kernels/image/fixed_filters.h"

#include <math.h>
#include <stdlib.h>

#include "base/cpu.h"
#include "data/buffer.h"

/* Weights have BITS bits after the point. The last LOW_BITS are kept apart, so each part fits in 16
   bits. Sums of products fit in 32. */
enum { BITS = 22, LOW_BITS = 11, HALF = 1 << (BITS - 1), VECTOR = 32 };

/* The weights of two neighbouring sources. */
typedef struct {
    int16_t high[2], low[2];
} weight_pair;

/* Output `i` mixes `taps` sources from first[i] on, by the weights from i * pairs on. */
typedef struct {
    int64_t taps, pairs, *first;
    weight_pair *weights;
} mixture;

static double sinc(double x) { return x == 0 ? 1 : sin(x * M_PI) / (x * M_PI); }

PL_INLINE double response(pl_fixed_filter filter, double offset) {
    double x = fabs(offset);
    switch (filter) {
    case PL_FIXED_BOX: return offset > -0.5 && offset <= 0.5;
    case PL_FIXED_BILINEAR: return x < 1 ? 1 - x : 0;
    case PL_FIXED_HAMMING:
        return x == 0 ? 1 : x < 1 ? sinc(x) * (0.54f + 0.46f * cos(x * M_PI)) : 0;
    case PL_FIXED_BICUBIC:
        return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : x < 2 ? (((x - 5) * x + 8) * x - 4) * -0.5 : 0;
    default: return offset >= -3 && offset < 3 ? sinc(offset) * sinc(offset / 3) : 0;
    }
}

static double scale_of(const pl_axis *axis) {
    return (double)(axis->high - axis->low) / (double)axis->to;
}

static double centre_of(const pl_axis *axis, double scale, int64_t output) {
    return axis->low + ((double)output + 0.5) * scale;
}

PL_INLINE pl_range sources_of(const pl_axis *axis, double scale, int64_t output) {
    /* The nearest pixel's radius allows for the rounding of its position. */
    static const double RADII[] = {1, 0.5, 1, 1, 2, 3};
    double centre = centre_of(axis, scale, output), reach = RADII[axis->filter] * PL_MAX(scale, 1);
    int64_t start = PL_MAX((int64_t)(centre - reach + 0.5), 0);
    start = PL_MIN(start, axis->from - 1);
    return (pl_range){start, PL_MIN((int64_t)(centre + reach + 0.5), axis->from) - start};
}

bool pl_axis_only_copies(const pl_axis *axis) {
    return scale_of(axis) == 1 && axis->low == floorf(axis->low);
}

pl_range pl_axis_sources(const pl_axis *axis) {
    pl_range wanted = axis->wanted;
    if (!wanted.count) return (pl_range){0, 0};
    if (pl_axis_only_copies(axis))
        return (pl_range){(int64_t)axis->low + wanted.start, wanted.count};
    pl_range first = sources_of(axis, scale_of(axis), wanted.start);
    pl_range last = sources_of(axis, scale_of(axis), wanted.start + wanted.count - 1);
    return (pl_range){first.start, last.start + last.count - first.start};
}

void pl_axis_nearest(int64_t *sources, const pl_axis *axis) {
    pl_range given = pl_axis_sources(axis);
    /* Pillow adds up the steps, and a product would round differently. */
    double scale = scale_of(axis), at = centre_of(axis, scale, 0);
    for (int64_t i = -axis->wanted.start; i < axis->wanted.count; i++, at += scale)
        if (i >= 0) sources[i] = PL_MAX(PL_MIN((int64_t)at - given.start, given.count - 1), 0);
}

/* Leaves `first` NULL when memory runs out. Otherwise, free it. */
static mixture mixture_for(const pl_axis *axis) {
    double scale = scale_of(axis), shrink = 1 / PL_MAX(scale, 1);
    int64_t outputs = axis->wanted.count, taps = 1;
    for (int64_t i = 0; i < outputs; i++) {
        int64_t count = sources_of(axis, scale, axis->wanted.start + i).count;
        taps = PL_MAX(taps, count);
    }
    int64_t pairs = (taps + 1) / 2, *first = calloc((size_t)(outputs * (1 + pairs) + taps), 8);
    if (!first) return (mixture){0};
    double *exact = (double *)(first + outputs);
    weight_pair *weights = (weight_pair *)(exact + taps);
    pl_range given = pl_axis_sources(axis);
    for (int64_t i = 0; i < outputs; i++) {
        pl_range own = sources_of(axis, scale, axis->wanted.start + i);
        double centre = centre_of(axis, scale, axis->wanted.start + i), total = 0;
        for (int64_t k = 0; k < own.count; k++)
            total += exact[k] =
                response(axis->filter, ((double)(own.start + k) - centre + 0.5) * shrink);
        first[i] = PL_MIN(own.start - given.start, given.count - taps);
        for (int64_t k = 0, tap = own.start - given.start - first[i]; k < own.count; k++, tap++) {
            double scaled = (total ? exact[k] / total : exact[k]) * (1 << BITS);
            int32_t weight = (int32_t)(scaled + copysign(0.5, scaled));
            weight_pair *pair = weights + i * pairs + tap / 2;
            pair->high[tap % 2] = (int16_t)(weight >> LOW_BITS);
            pair->low[tap % 2] = (int16_t)(weight & ((1 << LOW_BITS) - 1));
        }
    }
    return (mixture){taps, pairs, first, weights};
}

static inline int32_t weight_of(const mixture *m, int64_t output, int64_t tap) {
    const weight_pair *pair = m->weights + output * m->pairs + tap / 2;
    return pair->high[tap % 2] * (1 << LOW_BITS) + pair->low[tap % 2];
}

static void mix_portable(pl_lines into, pl_lines from, const mixture *m) {
    enum { RUN = 256 };
    for (int64_t i = 0; i < into.count; i++)
        for (int64_t at = 0; at < into.length; at += RUN) {
            int32_t sums[RUN];
            int64_t count = PL_MIN(RUN, into.length - at);
            for (int64_t x = 0; x < count; x++) sums[x] = HALF;
            for (int64_t k = 0; k < m->taps; k++) {
                int32_t weight = weight_of(m, i, k);
                const uint8_t *line = from.data + (m->first[i] + k) * from.step + at;
                for (int64_t x = 0; weight && x < count; x++) sums[x] += line[x] * weight;
            }
            uint8_t *result = into.data + i * into.step + at;
            for (int64_t x = 0; x < count; x++)
                result[x] = (uint8_t)PL_MIN(PL_MAX(sums[x] >> BITS, 0), 255);
        }
}

#ifdef PL_HAS_AVX2
#include <immintrin.h>
#include <string.h>

typedef struct {
    __m256i high[4], low[4];
} partial_sums;

PL_AVX2 PL_INLINE __m256i repeated(const int16_t *two) {
    int32_t both;
    memcpy(&both, two, sizeof both);
    return _mm256_set1_epi32(both);
}

PL_AVX2 PL_INLINE void add_pair(partial_sums *sums, const uint8_t *one, const uint8_t *other,
                                const weight_pair *weights) {
    __m256i a = _mm256_loadu_si256((const __m256i *)one), zero = _mm256_setzero_si256();
    __m256i b = _mm256_loadu_si256((const __m256i *)other);
    __m256i high = repeated(weights->high), low = repeated(weights->low);
    __m256i halves[] = {_mm256_unpacklo_epi8(a, b), _mm256_unpackhi_epi8(a, b)};
    for (int i = 0; i < 4; i++) {
        __m256i pairs = i % 2 ? _mm256_unpackhi_epi8(halves[i / 2], zero)
                              : _mm256_unpacklo_epi8(halves[i / 2], zero);
        sums->high[i] = _mm256_add_epi32(sums->high[i], _mm256_madd_epi16(pairs, high));
        sums->low[i] = _mm256_add_epi32(sums->low[i], _mm256_madd_epi16(pairs, low));
    }
}

PL_AVX2 PL_INLINE __m256i rounded(const partial_sums *sums) {
    __m256i parts[4];
    for (int i = 0; i < 4; i++) {
        __m256i sum = _mm256_add_epi32(sums->high[i], _mm256_srli_epi32(sums->low[i], LOW_BITS));
        parts[i] = _mm256_srai_epi32(sum, BITS - LOW_BITS - 1);
    }
    /* One bit after the point is left, which this product rounds away. */
    __m256i half = _mm256_set1_epi16(1 << 14);
    return _mm256_packus_epi16(_mm256_mulhrs_epi16(_mm256_packs_epi32(parts[0], parts[1]), half),
                               _mm256_mulhrs_epi16(_mm256_packs_epi32(parts[2], parts[3]), half));
}

/* The last vector of a line overlaps the one before it. */
PL_AVX2 PL_INLINE void mix_pairs(pl_lines into, pl_lines from, const mixture *m, int64_t pairs) {
    int64_t last_step = m->taps % 2 ? 0 : from.step; /* an odd tap is paired with itself */
    for (int64_t i = 0; i < into.count; i++) {
        const weight_pair *weights = m->weights + i * pairs;
        const uint8_t *top = from.data + m->first[i] * from.step;
        for (int64_t next = 0; next < into.length; next += VECTOR) {
            int64_t at = PL_MIN(next, into.length - VECTOR);
            const uint8_t *line = top + at, *last = line + 2 * (pairs - 1) * from.step;
            partial_sums sums = {0};
            add_pair(&sums, last, last + last_step, weights + pairs - 1);
            for (int64_t k = 0; k < pairs - 1; k++, line += 2 * from.step)
                add_pair(&sums, line, line + from.step, weights + k);
            _mm256_storeu_si256((__m256i *)(into.data + i * into.step + at), rounded(&sums));
        }
    }
}

/* The same for 64 bytes at a time. A mask ends each line. */
PL_AVX512 PL_INLINE void mix_wide_pairs(pl_lines into, pl_lines from, const mixture *m,
                                        int64_t pairs) {
    const __m512i zero = {0}, half = _mm512_set1_epi16(1 << 14);
    for (int64_t i = 0; i < into.count; i++)
        for (int64_t at = 0; at < into.length; at += 64) {
            uint64_t lanes = _bzhi_u64(~UINT64_C(0), (unsigned)PL_MIN(64, into.length - at));
            const uint8_t *line = from.data + m->first[i] * from.step + at;
            __m512i high[4] = {0}, low[4] = {0};
            for (int64_t k = 0; k < pairs; k++) {
                const uint8_t *one = line + 2 * k * from.step;
                __m512i a = _mm512_maskz_loadu_epi8(lanes, one);
                __m512i b =
                    _mm512_maskz_loadu_epi8(lanes, 2 * k + 1 < m->taps ? one + from.step : one);
                __m512i halves[] = {_mm512_unpacklo_epi8(a, b), _mm512_unpackhi_epi8(a, b)};
                int32_t weights[2];
                memcpy(weights, m->weights + i * pairs + k, sizeof weights);
                for (int q = 0; q < 4; q++) {
                    __m512i both = q % 2 ? _mm512_unpackhi_epi8(halves[q / 2], zero)
                                         : _mm512_unpacklo_epi8(halves[q / 2], zero);
                    high[q] = _mm512_dpwssd_epi32(high[q], both, _mm512_set1_epi32(weights[0]));
                    low[q] = _mm512_dpwssd_epi32(low[q], both, _mm512_set1_epi32(weights[1]));
                }
            }
            for (int q = 0; q < 4; q++)
                high[q] = _mm512_srai_epi32(
                    _mm512_add_epi32(high[q], _mm512_srli_epi32(low[q], LOW_BITS)),
                    BITS - LOW_BITS - 1);
            __m512i early = _mm512_mulhrs_epi16(_mm512_packs_epi32(high[0], high[1]), half);
            __m512i late = _mm512_mulhrs_epi16(_mm512_packs_epi32(high[2], high[3]), half);
            _mm512_mask_storeu_epi8(into.data + i * into.step + at, lanes,
                                    _mm512_packus_epi16(early, late));
        }
}

PL_AVX512 static void mix_avx512(pl_lines into, pl_lines from, const mixture *m) {
    switch (m->pairs) {
    case 1: mix_wide_pairs(into, from, m, 1); break;
    case 2: mix_wide_pairs(into, from, m, 2); break;
    default: mix_wide_pairs(into, from, m, m->pairs);
    }
}

PL_AVX2 static void mix_avx2(pl_lines into, pl_lines from, const mixture *m) {
    switch (m->pairs) {
    case 1: mix_pairs(into, from, m, 1); break;
    case 2: mix_pairs(into, from, m, 2); break;
    default: mix_pairs(into, from, m, m->pairs);
    }
}
#elif defined(PL_HAS_NEON)
#include <arm_neon.h>

/* The last vector of a line overlaps the one before it. */
static void mix_neon(pl_lines into, pl_lines from, const mixture *m) {
    for (int64_t i = 0; i < into.count; i++)
        for (int64_t next = 0; next < into.length; next += VECTOR) {
            int64_t at = PL_MIN(next, into.length - VECTOR);
            const uint8_t *line = from.data + m->first[i] * from.step + at;
            int32x4_t sums[VECTOR / 4];
            for (int q = 0; q < VECTOR / 4; q++) sums[q] = vdupq_n_s32(HALF);
            for (int64_t k = 0; k < m->taps; k++, line += from.step) {
                int32_t weight = weight_of(m, i, k);
                for (int q = 0; q < VECTOR / 8; q++) {
                    int16x8_t eight = vreinterpretq_s16_u16(vmovl_u8(vld1_u8(line + 8 * q)));
                    sums[2 * q] = vmlaq_n_s32(sums[2 * q], vmovl_s16(vget_low_s16(eight)), weight);
                    sums[2 * q + 1] = vmlaq_n_s32(sums[2 * q + 1], vmovl_high_s16(eight), weight);
                }
            }
            for (int q = 0; q < VECTOR / 8; q++) {
                int16x8_t eight =
                    vshrn_high_n_s32(vshrn_n_s32(sums[2 * q], 16), sums[2 * q + 1], 16);
                vst1_u8(into.data + i * into.step + at + 8 * q, vqshrun_n_s16(eight, BITS - 16));
            }
        }
}
#endif

static void mix(pl_lines into, pl_lines from, const mixture *m) {
#ifdef PL_HAS_AVX2
    enum { MOST_TAPS = 1 << (32 - 8 - LOW_BITS) }; /* or the sums of the low parts overflow */
    if (pl_use_simd && into.length >= VECTOR && m->taps <= MOST_TAPS) {
        (pl_use_avx512 ? mix_avx512 : mix_avx2)(into, from, m);
        return;
    }
#elif defined(PL_HAS_NEON)
    if (pl_use_simd && into.length >= VECTOR) {
        mix_neon(into, from, m);
        return;
    }
#endif
    mix_portable(into, from, m);
}

bool pl_resample_down(pl_lines into, pl_lines from, const pl_axis *axis) {
    mixture m = mixture_for(axis);
    if (!m.first) return false;
    mix(into, from, &m);
    free(m.first);
    return true;
}

/* In a strip, each column of pixels is a line, so the same loop mixes them. */
bool pl_resample_across(pl_lines into, pl_lines from, const pl_axis *axis) {
    mixture m = mixture_for(axis);
    pl_buffer *strips = pl_buffer_new((size_t)(from.length + into.length) * PL_STRIP_LINES);
    bool is_ready = m.first && strips;
    int64_t width = axis->wanted.count, column = into.length / width * PL_STRIP_LINES;
    for (int64_t y = 0; is_ready && y < from.count; y += PL_STRIP_LINES) {
        pl_lines before = {(uint8_t *)strips->data, pl_axis_sources(axis).count, column, column};
        pl_lines after = {before.data + from.length * PL_STRIP_LINES, width, column, column};
        pl_load_strip(before.data, pl_strip_at(from, y));
        mix(after, before, &m);
        pl_store_strip(pl_strip_at(into, y), after.data);
    }
    free(m.first), pl_release(strips);
    return is_ready;
}
