#include "data/transpose.h"

#include <stddef.h>

#include "base/cpu.h"
#include "base/platform.h"

#ifdef PL_HAS_AVX2
#include <immintrin.h>

enum { TILE_BYTES = 16, CACHE_LINE = 64 };

/* A tile is two squares, one in each half of the registers. Zipping the first half of its lines
   with the second, once for each bit of their number, transposes it. Tiles at an edge overlap. */
#define TRANSPOSER(BITS) \
    PL_AVX2 PL_INLINE void tile_##BITS(char *into, int64_t into_step, const char *from, \
                                       int64_t step) { \
        enum { SIDE = 8 * TILE_BYTES / BITS }; \
        __m256i lines[SIDE], zipped[SIDE]; \
        for (int i = 0; i < SIDE; i++) \
            lines[i] = _mm256_loadu2_m128i((const __m128i *)(from + (i + SIDE) * step), \
                                           (const __m128i *)(from + i * step)); \
        _Pragma("GCC unroll 4") for (int done = 1; done < SIDE; done *= 2) { \
            for (int i = 0; i < SIDE / 2; i++) { \
                zipped[2 * i] = _mm256_unpacklo_epi##BITS(lines[i], lines[i + SIDE / 2]); \
                zipped[2 * i + 1] = _mm256_unpackhi_epi##BITS(lines[i], lines[i + SIDE / 2]); \
            } \
            for (int i = 0; i < SIDE; i++) lines[i] = zipped[i]; \
        } \
        for (int i = 0; i < SIDE; i++) \
            _mm256_storeu_si256((__m256i *)(into + i * into_step), lines[i]); \
    } \
    PL_AVX2 static void transpose_##BITS(char *restrict into, int64_t into_step, \
                                         const char *restrict from, int64_t step, int64_t lines, \
                                         int64_t width) { \
        enum { UNIT = BITS / 8, SIDE = TILE_BYTES / UNIT, STRIP = CACHE_LINE / UNIT }; \
        for (int64_t strip = 0; strip < lines; strip += STRIP) \
            for (int64_t left = 0; left < width; left += SIDE) \
                for (int64_t top = strip; top < PL_MIN(lines, strip + STRIP); top += 2 * SIDE) { \
                    int64_t x = PL_MIN(left, width - SIDE), y = PL_MIN(top, lines - 2 * SIDE); \
                    tile_##BITS(into + x * into_step + y * UNIT, into_step, \
                                from + y * step + x * UNIT, step); \
                } \
    }
TRANSPOSER(8)
TRANSPOSER(16)
TRANSPOSER(32)
TRANSPOSER(64)

pl_transposer *pl_choose_transposer(int64_t unit, int64_t lines, int64_t width) {
    static pl_transposer *const transposers[] = {
        [1] = transpose_8, [2] = transpose_16, [4] = transpose_32, [8] = transpose_64};
    bool fits = unit <= 8 && lines * unit >= 2 * TILE_BYTES && width * unit >= TILE_BYTES;
    return pl_use_simd && fits ? transposers[unit] : NULL;
}
#else
pl_transposer *pl_choose_transposer(int64_t unit, int64_t lines, int64_t width) {
    (void)unit, (void)lines, (void)width;
    return NULL;
}
#endif
