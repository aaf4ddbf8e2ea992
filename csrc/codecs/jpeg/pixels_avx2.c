#include "base/cpu.h"
#include "codecs/jpeg/dct.h"
#include "codecs/jpeg/pixels.h"

#ifdef PL_HAS_AVX2
#include <immintrin.h>
#include <string.h>

#define INLINE PL_AVX2 PL_INLINE

/* Sixteen values, as 32 bits each or as pairs of 16. */
typedef struct {
    __m256i low, high;
} wide;

INLINE wide paired(__m256i a, __m256i b) {
    return (wide){_mm256_unpacklo_epi16(a, b), _mm256_unpackhi_epi16(a, b)};
}

INLINE wide mixed(wide pairs, int first, int second) {
    __m256i factors = _mm256_set1_epi32((int)((unsigned)second << 16 | (uint16_t)first));
    return (wide){_mm256_madd_epi16(pairs.low, factors), _mm256_madd_epi16(pairs.high, factors)};
}

INLINE wide plus(wide a, wide b) {
    return (wide){_mm256_add_epi32(a.low, b.low), _mm256_add_epi32(a.high, b.high)};
}

INLINE wide minus(wide a, wide b) {
    return (wide){_mm256_sub_epi32(a.low, b.low), _mm256_sub_epi32(a.high, b.high)};
}

INLINE __m256i narrowed(wide a, int shift) {
    return _mm256_packs_epi32(_mm256_srai_epi32(a.low, shift), _mm256_srai_epi32(a.high, shift));
}

/* A 1-D inverse DCT across the eight vectors. 16-bit sums wrap, as libjpeg-turbo's do. */
INLINE void transform(__m256i *v, int shift) {
    __m256i half = _mm256_set1_epi32(1 << (shift - 1));
    wide ends = paired(_mm256_add_epi16(v[0], v[4]), _mm256_sub_epi16(v[0], v[4]));
    wide sum = plus(mixed(ends, ONE, 0), (wide){half, half});
    wide difference = plus(mixed(ends, 0, ONE), (wide){half, half});
    wide middles = paired(v[2], v[6]);
    wide outer = mixed(middles, F_0_541 + F_0_765, F_0_541);
    wide inner = mixed(middles, F_0_541, F_0_541 - F_1_847);
    wide even[] = {plus(sum, outer), plus(difference, inner), minus(difference, inner),
                   minus(sum, outer)};

    wide crossed = paired(_mm256_add_epi16(v[7], v[3]), _mm256_add_epi16(v[5], v[1]));
    wide first = mixed(crossed, F_1_175 - F_1_961, F_1_175);
    wide second = mixed(crossed, F_1_175, F_1_175 - F_0_390);
    wide far = paired(v[7], v[1]), near = paired(v[5], v[3]);
    wide odd[] = {plus(mixed(far, -F_0_899, F_1_501 - F_0_899), second),
                  plus(mixed(near, -F_2_562, F_3_072 - F_2_562), first),
                  plus(mixed(near, F_2_053 - F_2_562, -F_2_562), second),
                  plus(mixed(far, F_0_298 - F_0_899, -F_0_899), first)};
    for (int i = 0; i < 4; i++) {
        v[i] = narrowed(plus(even[i], odd[i]), shift);
        v[7 - i] = narrowed(minus(even[i], odd[i]), shift);
    }
}

/* Transposes each block within its own half of the vectors. */
INLINE void transpose(__m256i *v) {
    for (int round = 0; round < 3; round++) {
        __m256i shuffled[8];
        for (int i = 0; i < 4; i++) {
            shuffled[2 * i] = _mm256_unpacklo_epi16(v[i], v[i + 4]);
            shuffled[2 * i + 1] = _mm256_unpackhi_epi16(v[i], v[i + 4]);
        }
        for (int i = 0; i < 8; i++) v[i] = shuffled[i];
    }
}

/* `v` holds columns. They are transposed after packing to bytes, which halves the work. */
INLINE void store_lines(const __m256i *v, uint8_t *into, int64_t stride) {
    __m256i bytes[4], shuffled[4];
    for (int i = 0; i < 4; i++)
        bytes[i] =
            _mm256_xor_si256(_mm256_packs_epi16(v[2 * i], v[2 * i + 1]), _mm256_set1_epi8(-128));
    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < 2; i++) {
            shuffled[2 * i] = _mm256_unpacklo_epi8(bytes[i], bytes[i + 2]);
            shuffled[2 * i + 1] = _mm256_unpackhi_epi8(bytes[i], bytes[i + 2]);
        }
        for (int i = 0; i < 4; i++) bytes[i] = shuffled[i];
    }
    for (int i = 0; i < 4; i++, into += 2 * stride) {
        __m256i lines = _mm256_permute4x64_epi64(bytes[i], _MM_SHUFFLE(3, 1, 2, 0));
        _mm_storeu_si128((__m128i *)into, _mm256_castsi256_si128(lines));
        _mm_storeu_si128((__m128i *)(into + stride), _mm256_extracti128_si256(lines, 1));
    }
}

/* Returns the two shuffle-mask bytes that pick this coefficient from `part`, or -1 if absent. */
INLINE short picker(int row, int column, int part) {
    int position = pl_zigzag(row, column);
    return (short)(position / 8 == part ? position % 8 * 0x202 + 0x100 : -1);
}

/* Once it is unrolled, all the masks are constants. */
INLINE void gather_rows(__m256i *rows, const __m256i *parts) {
#pragma GCC unroll 8
    for (int row = 0; row < 8; row++) {
        rows[row] = _mm256_setzero_si256();
#pragma GCC unroll 8
        for (int part = 0; part < 8; part++) {
#define EIGHT(F, JOIN) F(0) JOIN F(1) JOIN F(2) JOIN F(3) JOIN F(4) JOIN F(5) JOIN F(6) JOIN F(7)
#define PICKER(column) picker(row, column, part)
#define PICKERS \
    PICKER(0), PICKER(1), PICKER(2), PICKER(3), PICKER(4), PICKER(5), PICKER(6), PICKER(7)
            if ((EIGHT(PICKER, &)) == -1) continue;
            rows[row] |= _mm256_shuffle_epi8(parts[part], _mm256_setr_epi16(PICKERS, PICKERS));
        }
    }
}

/* Leaves four results, or two, in the first vectors. */
INLINE void reduce(__m256i *v, const int size, int shift) {
    __m256i half = _mm256_set1_epi32(1 << (shift - 1));
    wide far = paired(v[7], v[5]), near = paired(v[3], v[1]), rounding = {half, half};
    if (size == 2) {
        wide mean = plus(mixed(paired(v[0], v[0]), 2 * ONE, 2 * ONE), rounding);
        wide odd = plus(mixed(far, -F_0_720, F_0_850), mixed(near, -F_1_272, F_3_624));
        v[0] = narrowed(plus(mean, odd), shift), v[1] = narrowed(minus(mean, odd), shift);
        return;
    }
    wide mean = plus(mixed(paired(v[0], v[0]), ONE, ONE), rounding);
    wide middle = mixed(paired(v[2], v[6]), F_1_847, -F_0_765);
    wide even[] = {plus(mean, middle), minus(mean, middle)};
    wide odd[] = {plus(mixed(far, -F_0_509, -F_0_601), mixed(near, F_0_899, F_2_562)),
                  plus(mixed(far, -F_0_211, F_1_451), mixed(near, -F_2_172, F_1_061))};
    for (int i = 0; i < 2; i++) {
        v[i] = narrowed(plus(even[i], odd[i]), shift);
        v[3 - i] = narrowed(minus(even[i], odd[i]), shift);
    }
}

/* `v` holds `size` columns, of `size` samples from each block. */
INLINE void store_reduced(const __m256i *v, const int size, uint8_t *into, int64_t stride) {
    __m256i left = _mm256_unpacklo_epi16(v[0], v[1 % size]);
    __m256i right = _mm256_unpacklo_epi16(v[2 % size], v[3 % size]);
    __m256i bytes =
        _mm256_packs_epi16(_mm256_unpacklo_epi32(left, right), _mm256_unpackhi_epi32(left, right));
    uint8_t blocks[2][4][4];
    _mm256_storeu_si256((__m256i *)blocks, _mm256_xor_si256(bytes, _mm256_set1_epi8(-128)));
    for (int line = 0; line < size; line++)
        for (int i = 0; i < 2; i++)
            memcpy(into + line * stride + i * size, blocks[i][line], (size_t)size);
}

INLINE bool inverse_dct(int16_t *left, int16_t *right, const uint16_t *quantisers, const int size,
                        uint8_t *into, int64_t stride) {
    __m256i parts[8], v[8], zero = _mm256_setzero_si256(), largest = zero;
    for (int i = 0; i < (size > 1 ? 8 : 1); i++) {
        __m256i factors =
            _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)quantisers + i));
        __m256i values = _mm256_set_m128i(((__m128i *)right)[i], ((__m128i *)left)[i]);
        parts[i] = _mm256_mullo_epi16(values, factors);
        if (size < 8) largest = _mm256_max_epu16(largest, _mm256_abs_epi16(parts[i]));
        if (size == 1) /* libjpeg-turbo's product does not wrap here */
            largest |= _mm256_mulhi_epi16(values, factors) != _mm256_srai_epi16(parts[i], 15);
    }
    __asm__("" : "+x"(zero)); /* or the stores become a slow string instruction */
    for (int i = 0; i < 4; i++) ((__m256i *)left)[i] = ((__m256i *)right)[i] = zero;
    if (size == 1) v[0] = _mm256_mulhrs_epi16(parts[0], _mm256_set1_epi16(1 << 12));
    else gather_rows(v, parts);
    if (size == 8) {
        bool usual = _mm256_testz_si256(_mm256_abs_epi16(v[0]), _mm256_set1_epi16(-ONE));
        transform(v, 11);
        transpose(v);
        transform(v, 18);
        store_lines(v, into, stride);
        return usual;
    }
    if (size > 1) {
        reduce(v, size, size == 4 ? 12 : 13);
        for (int i = size; i < 8; i++) v[i] = _mm256_setzero_si256();
        transpose(v);
        reduce(v, size, size == 4 ? 19 : 20);
    }
    store_reduced(v, size, into, stride);
    largest = _mm256_subs_epu16(largest, _mm256_set1_epi16(PL_LARGEST_REDUCED));
    return _mm256_testz_si256(largest, largest);
}

PL_AVX2 bool pl_inverse_dct(int16_t *left, int16_t *right, const uint16_t *quantisers, int size,
                            uint8_t *into, int64_t stride) {
    switch (size) {
    case 8: return inverse_dct(left, right, quantisers, 8, into, stride);
    case 4: return inverse_dct(left, right, quantisers, 4, into, stride);
    case 2: return inverse_dct(left, right, quantisers, 2, into, stride);
    default: return inverse_dct(left, right, quantisers, 1, into, stride);
    }
}

INLINE __m256i samples_at(const uint8_t *at) {
    return _mm256_cvtepu8_epi16(_mm_loadu_si128((const __m128i *)at));
}

INLINE __m256i thrice_plus(__m256i near, __m256i far) {
    return _mm256_add_epi16(_mm256_add_epi16(near, far), _mm256_add_epi16(near, near));
}

PL_AVX2 void pl_upsample(uint8_t *into, const uint8_t *near, const uint8_t *far, int64_t count) {
    __m256i left_bias = _mm256_set1_epi16(far ? 8 : 4), right_bias = _mm256_set1_epi16(far ? 7 : 8);
    far = far ? far : near;
    for (int64_t x = 0; x < count; x += 16) {
        __m256i sums[3];
        for (int i = 0; i < 3; i++)
            sums[i] = thrice_plus(samples_at(near + x + i - 1), samples_at(far + x + i - 1));
        __m256i left = thrice_plus(sums[1], _mm256_add_epi16(sums[0], left_bias));
        __m256i right = thrice_plus(sums[1], _mm256_add_epi16(sums[2], right_bias));
        right = _mm256_slli_epi16(_mm256_srli_epi16(right, 4), 8);
        _mm256_storeu_si256((__m256i *)(into + 2 * x),
                            _mm256_or_si256(_mm256_srli_epi16(left, 4), right));
    }
}

INLINE void colours_of(__m256i y, __m256i cb, __m256i cr, __m256i *rgb) {
    cb = _mm256_sub_epi16(cb, _mm256_set1_epi16(128));
    cr = _mm256_sub_epi16(cr, _mm256_set1_epi16(128));
    __m256i half = _mm256_set1_epi32(1 << 15);
    __m256i green =
        narrowed(plus(mixed(paired(cb, cr), GREEN_BY_BLUE, GREEN_BY_RED), (wide){half, half}), 16);
    rgb[0] = _mm256_add_epi16(_mm256_add_epi16(y, cr),
                              _mm256_mulhrs_epi16(cr, _mm256_set1_epi16(RED_BY_RED)));
    rgb[1] = _mm256_add_epi16(_mm256_sub_epi16(y, cr), green);
    rgb[2] = _mm256_add_epi16(_mm256_add_epi16(y, _mm256_add_epi16(cb, cb)),
                              _mm256_mulhrs_epi16(cb, _mm256_set1_epi16(BLUE_BY_BLUE)));
}

/* Once each plane is shuffled, every byte of the three results is already in its place in one. */
INLINE void store_pixels(uint8_t *into, const __m256i *planes) {
#define TWICE(...) _mm256_setr_epi8(__VA_ARGS__, __VA_ARGS__)
    __m256i r =
        _mm256_shuffle_epi8(planes[0], TWICE(0, 11, 6, 1, 12, 7, 2, 13, 8, 3, 14, 9, 4, 15, 10, 5));
    __m256i g =
        _mm256_shuffle_epi8(planes[1], TWICE(5, 0, 11, 6, 1, 12, 7, 2, 13, 8, 3, 14, 9, 4, 15, 10));
    __m256i b =
        _mm256_shuffle_epi8(planes[2], TWICE(10, 5, 0, 11, 6, 1, 12, 7, 2, 13, 8, 3, 14, 9, 4, 15));
    __m256i second = TWICE(0, -1, 0, 0, -1, 0, 0, -1, 0, 0, -1, 0, 0, -1, 0, 0);
    __m256i third = TWICE(0, 0, -1, 0, 0, -1, 0, 0, -1, 0, 0, -1, 0, 0, -1, 0);
    __m256i parts[] = {_mm256_blendv_epi8(_mm256_blendv_epi8(r, g, second), b, third),
                       _mm256_blendv_epi8(_mm256_blendv_epi8(g, b, second), r, third),
                       _mm256_blendv_epi8(_mm256_blendv_epi8(b, r, second), g, third)};
    for (int i = 0; i < 3; i++) {
        _mm_storeu_si128((__m128i *)into + i, _mm256_castsi256_si128(parts[i]));
        _mm_storeu_si128((__m128i *)into + 3 + i, _mm256_extracti128_si256(parts[i], 1));
    }
}

PL_AVX2 void pl_to_rgb(uint8_t *into, const uint8_t *y, const uint8_t *cb, const uint8_t *cr,
                       int64_t count) {
    uint8_t last[3 * 32];
    for (int64_t x = 0; x < count; x += 32) {
        if (x && count - x < 32) x = count - 32;
        __m256i luma = _mm256_loadu_si256((const __m256i *)(y + x)), planes[] = {luma, luma, luma};
        if (cb) {
            __m256i zero = _mm256_setzero_si256(), low[3], high[3];
            __m256i blue = _mm256_loadu_si256((const __m256i *)(cb + x));
            __m256i red = _mm256_loadu_si256((const __m256i *)(cr + x));
            colours_of(_mm256_unpacklo_epi8(luma, zero), _mm256_unpacklo_epi8(blue, zero),
                       _mm256_unpacklo_epi8(red, zero), low);
            colours_of(_mm256_unpackhi_epi8(luma, zero), _mm256_unpackhi_epi8(blue, zero),
                       _mm256_unpackhi_epi8(red, zero), high);
            for (int i = 0; i < 3; i++) planes[i] = _mm256_packus_epi16(low[i], high[i]);
        }
        store_pixels(count < 32 ? last : into + 3 * x, planes);
    }
    if (count < 32) memcpy(into, last, 3 * (size_t)count);
}
#endif
