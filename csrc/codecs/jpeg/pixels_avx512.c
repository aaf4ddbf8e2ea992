#include "base/cpu.h"
#include "codecs/jpeg/pixels.h"

#ifdef PL_HAS_AVX2
#include <immintrin.h>

typedef __m512i vector;
typedef __m256i half_vector;
#define INLINE PL_AVX512 PL_INLINE
#define OP(name) _mm512_##name
#include "codecs/jpeg/pixels_x86.h"

#define EIGHT(F, i) F(i, 0), F(i, 1), F(i, 2), F(i, 3), F(i, 4), F(i, 5), F(i, 6), F(i, 7)
typedef int16_t words __attribute__((vector_size(64)));
typedef uint8_t bytes __attribute__((vector_size(64)));

/* The zigzag positions of four rows of a block. */
INLINE vector rows_from(const int row) {
#define AT(i, column) (int16_t)pl_zigzag(row + i, column)
    return (vector)(words){EIGHT(AT, 0), EIGHT(AT, 1), EIGHT(AT, 2), EIGHT(AT, 3)};
#undef AT
}

/* From four rows of one block in each vector, to one row of four blocks. */
INLINE void transpose_lanes(vector *v) {
    for (int round = 0; round < 2; round++) {
        vector shuffled[4];
        for (int i = 0; i < 2; i++) {
            shuffled[i] = _mm512_shuffle_i32x4(v[2 * i], v[2 * i + 1], _MM_SHUFFLE(2, 0, 2, 0));
            shuffled[2 + i] = _mm512_shuffle_i32x4(v[2 * i], v[2 * i + 1], _MM_SHUFFLE(3, 1, 3, 1));
        }
        for (int i = 0; i < 4; i++) v[i] = shuffled[i];
    }
}

PL_AVX512 bool pl_inverse_dct_avx512(int16_t *const *blocks, const uint16_t *quantisers,
                                     uint8_t *into, int64_t stride) {
    vector v[8], lines[4], zero = {0}, *block[PL_DCT_BLOCKS];
    for (int i = 0; i < PL_DCT_BLOCKS; i++) {
        block[i] = (vector *)blocks[i];
        vector early = _mm512_mullo_epi16(block[i][0], _mm512_loadu_si512(quantisers));
        vector late = _mm512_mullo_epi16(block[i][1], _mm512_loadu_si512(quantisers + 32));
        v[i] = _mm512_permutex2var_epi16(early, rows_from(0), late);
        v[4 + i] = _mm512_permutex2var_epi16(early, rows_from(4), late);
    }
    for (int i = 0; i < PL_DCT_BLOCKS; i++) block[i][0] = block[i][1] = zero;
    transpose_lanes(v), transpose_lanes(v + 4);
    bool usual = !_mm512_test_epi16_mask(_mm512_abs_epi16(v[0]), _mm512_set1_epi16(-ONE));
    transform_blocks(lines, v);
    for (int i = 0; i < 4; i++, into += 2 * stride) {
        vector two = _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), lines[i]);
        _mm256_storeu_si256((__m256i *)into, _mm512_castsi512_si256(two));
        _mm256_storeu_si256((__m256i *)(into + stride), _mm512_extracti64x4_epi64(two, 1));
    }
    return usual;
}

PL_AVX512 void pl_upsample_avx512(uint8_t *into, const uint8_t *near, const uint8_t *far,
                                  int64_t count) {
    upsample(into, near, far, count);
}

/* Moves value i to byte (3i + channel) % 64, which is its place in one of the three results. */
INLINE vector placed(vector plane, const int channel) {
#define AT(i, j) (uint8_t)((8 * i + j - channel) * 43) /* 43 * 3 = 1, modulo 64 */
    bytes sources = {EIGHT(AT, 0), EIGHT(AT, 1), EIGHT(AT, 2), EIGHT(AT, 3),
                     EIGHT(AT, 4), EIGHT(AT, 5), EIGHT(AT, 6), EIGHT(AT, 7)};
#undef AT
    return _mm512_permutexvar_epi8((vector)sources, plane);
}

PL_AVX512 void pl_to_rgb_avx512(uint8_t *into, const uint8_t *y, const uint8_t *cb,
                                const uint8_t *cr, int64_t count) {
    const uint64_t thirds = 0x9249249249249249;
    for (int64_t next = 0; next < count; next += 64) {
        int64_t x = PL_MIN(next, count - 64);
        vector planes[3];
        planes_at(planes, y, cb, cr, x);
        vector rgb[] = {placed(planes[0], 0), placed(planes[1], 1), placed(planes[2], 2)};
        for (int i = 0; i < 3; i++) {
            vector two = _mm512_mask_blend_epi8(thirds << 1, rgb[i], rgb[(i + 1) % 3]);
            _mm512_storeu_si512(into + 3 * x + 64 * i,
                                _mm512_mask_blend_epi8(thirds << 2, two, rgb[(i + 2) % 3]));
        }
    }
}
#endif
