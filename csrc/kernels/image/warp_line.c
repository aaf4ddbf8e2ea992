#include "kernels/image/warp_line.h"

#include <string.h>

#include "base/platform.h"
#include "kernels/image/rgb_avx2.h"

#ifdef PL_HAS_AVX2
/* Eight bytes from each of four places. The last two become the top of the double 2^52. */
PL_AVX2 PL_INLINE __m256i load_pairs(const char *image, __m128i offsets) {
    int32_t at[4];
    int64_t bytes[4];
    memcpy(at, &offsets, sizeof at);
    __m256i lanes[4];
    for (int i = 0; i < 4; i++)
        memcpy(bytes + i, image + at[i], 8), lanes[i] = _mm256_set1_epi64x(bytes[i]);
    __m256i pairs = _mm256_blend_epi32(_mm256_blend_epi32(lanes[0], lanes[1], 0x0c),
                                       _mm256_blend_epi32(lanes[2], lanes[3], 0xc0), 0xf0);
    return _mm256_blend_epi16(pairs, (__m256i)_mm256_set1_pd(0x1p52), 0x88);
}

/* 2^52 plus one byte of each pair, which is quicker to make than the byte alone. */
PL_AVX2 PL_INLINE __m256d biased(__m256i pairs, const char byte) {
    return (__m256d)_mm256_shuffle_epi8(pairs, PL_BOTH_HALVES(byte, -1, -1, -1, -1, -1, 6, 7,
                                                              (char)(8 + byte), -1, -1, -1, -1, -1,
                                                              14, 15));
}

PL_AVX2 int64_t pl_warp_run_avx2(char *into, const pl_warp_line *line, int64_t at) {
    const pl_warp_line own = *line;
    typedef int32_t places __attribute__((vector_size(16), aligned(4)));
    /* A store reaches into two more pixels. */
    for (; at + 6 <= own.width; at += 4, into += 4 * 3) {
        places columns = *(const places *)(own.columns + at);
        if (_mm_movemask_epi8((__m128i)(columns < -1))) break;
        __m128i offsets = (__m128i)(*(const places *)(own.rows + at) * own.step + 3 * columns),
                levels[3];
        __m256i lines[] = {load_pairs(own.origin, offsets),
                           load_pairs(own.origin + own.step, offsets)};
        __m256d dx = _mm256_loadu_pd(own.xs + at), dy = _mm256_loadu_pd(own.ys + at);
        for (char c = 0; c < 3; c++) {
            __m256d mixed[2];
            for (int i = 0; i < 2; i++) {
                __m256d left = biased(lines[i], c), right = biased(lines[i], (char)(c + 3));
                mixed[i] = (left - 0x1p52) + (right - left) * dx;
            }
            levels[(int)c] = _mm256_cvttpd_epi32(mixed[0] + (mixed[1] - mixed[0]) * dy);
        }
        __m128i pixels = levels[0] | _mm_slli_epi32(levels[1], 8) | _mm_slli_epi32(levels[2], 16);
        __m128i packing = _mm_setr_epi8(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, 0, 0, 0, 0);
        _mm_storeu_si128((__m128i *)into, _mm_shuffle_epi8(pixels, packing));
    }
    return at;
}

PL_AVX512 void pl_warp_line_avx512(char *into, const pl_warp_line *line) {
    const pl_warp_line own = *line;
    int32_t *offsets = own.rows;
    PL_INDEPENDENT for (int64_t i = 0; i < own.width; i++) offsets[i] =
        own.columns[i] < -1 ? 0 : offsets[i] * own.step + 3 * own.columns[i];
    memset(offsets + own.width, 0, PL_WARP_SLACK * sizeof *offsets);
    uint32_t outside = 0;
    memcpy(&outside, own.fill, 3);
    const __m512i bias = (__m512i)_mm512_set1_pd(0x1p52);
    const __m512i starts = _mm512_setr_epi64(0, 8, 16, 24, 32, 40, 48, 56);
    for (int64_t at = 0; at < own.width; at += 8, into += 8 * 3) {
        __mmask8 wanted = (__mmask8)_bzhi_u32(255, (unsigned)PL_MIN(8, own.width - at));
        __m256i columns = _mm256_maskz_loadu_epi32(wanted, own.columns + at);
        __mmask8 inside = _mm256_mask_cmpge_epi32_mask(wanted, columns, _mm256_set1_epi32(-1));
        __m256i pixels = _mm256_set1_epi32((int)outside), levels = {0};
        if (inside) {
            const int32_t *places = offsets + at;
            __m512i lines[] = {pl_gather_eight(own.origin, places),
                               pl_gather_eight(own.origin + own.step, places)};
            __m512d dx = _mm512_maskz_loadu_pd(wanted, own.xs + at);
            __m512d dy = _mm512_maskz_loadu_pd(wanted, own.ys + at);
#pragma GCC unroll 3
            for (int c = 0; c < 3; c++) {
                __m512d mixed[2];
                for (int i = 0; i < 2; i++) {
#define BIASED(byte) \
    (__m512d) _mm512_mask_shuffle_epi8(bias, 0x0101010101010101, lines[i], starts + (byte))
                    mixed[i] = (BIASED(c) - 0x1p52) + (BIASED(c + 3) - BIASED(c)) * dx;
#undef BIASED
                }
                levels |= _mm256_slli_epi32(
                    _mm512_cvttpd_epi32(mixed[0] + (mixed[1] - mixed[0]) * dy), 8 * c);
            }
        }
        pixels =
            _mm256_maskz_compress_epi8(0x77777777, _mm256_mask_mov_epi32(pixels, inside, levels));
        _mm256_mask_storeu_epi8(into, _bzhi_u32(~0u, 3 * (unsigned)PL_MIN(8, own.width - at)),
                                pixels);
    }
}
#endif
