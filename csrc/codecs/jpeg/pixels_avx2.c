#include "base/cpu.h"
#include "codecs/jpeg/pixels.h"

#ifdef PL_HAS_AVX2
#include <immintrin.h>

typedef __m256i vector;
typedef __m128i half_vector;
#define INLINE PL_AVX2 PL_INLINE
#define OP(name) _mm256_##name
#include "codecs/jpeg/pixels_x86.h"

INLINE void store_lines(const __m256i *lines, uint8_t *into, int64_t stride) {
    for (int i = 0; i < 4; i++, into += 2 * stride) {
        __m256i two = _mm256_permute4x64_epi64(lines[i], _MM_SHUFFLE(3, 1, 2, 0));
        _mm_storeu_si128((__m128i *)into, _mm256_castsi256_si128(two));
        _mm_storeu_si128((__m128i *)(into + stride), _mm256_extracti128_si256(two, 1));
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
        __m256i lines[4];
        transform_blocks(lines, v);
        store_lines(lines, into, stride);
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

PL_AVX2 static bool transform_pair(int16_t *left, int16_t *right, const uint16_t *quantisers,
                                   int size, uint8_t *into, int64_t stride) {
    switch (size) {
    case 8: return inverse_dct(left, right, quantisers, 8, into, stride);
    case 4: return inverse_dct(left, right, quantisers, 4, into, stride);
    case 2: return inverse_dct(left, right, quantisers, 2, into, stride);
    default: return inverse_dct(left, right, quantisers, 1, into, stride);
    }
}

bool pl_inverse_dct(int16_t *const *blocks, int count, const uint16_t *quantisers, int size,
                    uint8_t *into, int64_t stride) {
    if (pl_use_avx512 && size == 8) return pl_inverse_dct_avx512(blocks, quantisers, into, stride);
    bool usual = true;
    for (int i = 0; i < count; i += 2)
        usual &=
            transform_pair(blocks[i], blocks[i + 1], quantisers, size, into + i * size, stride);
    return usual;
}

PL_AVX2 void pl_upsample(uint8_t *into, const uint8_t *near, const uint8_t *far, int64_t count) {
    if (pl_use_avx512) pl_upsample_avx512(into, near, far, count);
    else upsample(into, near, far, count);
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
    if (pl_use_avx512 && count >= 64) {
        pl_to_rgb_avx512(into, y, cb, cr, count);
        return;
    }
    uint8_t last[3 * 32];
    for (int64_t x = 0; x < count; x += 32) {
        if (x && count - x < 32) x = count - 32;
        __m256i planes[3];
        planes_at(planes, y, cb, cr, x);
        store_pixels(count < 32 ? last : into + 3 * x, planes);
    }
    if (count < 32) memcpy(into, last, 3 * (size_t)count);
}
#endif
