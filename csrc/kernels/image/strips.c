#include "kernels/image/strips.h"

#include <string.h>

#include "base/cpu.h"

#ifdef PL_HAS_NEON
#include <arm_neon.h>
#endif

enum { BLOCK = 16 };

static void find_lines(uint8_t **starts, pl_lines lines) {
    for (int i = 0; i < PL_STRIP_LINES; i++)
        starts[i] = lines.data + PL_MIN(i, lines.count - 1) * lines.step;
}

/* Four perfect shuffles transpose 16 by 16 bytes. */
PL_INLINE void transpose_block(uint8_t *restrict block) {
#ifdef PL_HAS_NEON
    if (pl_use_simd) {
        uint8x16_t lines[BLOCK], next[BLOCK];
        memcpy(lines, block, sizeof lines);
#pragma GCC unroll 4
        for (int round = 0; round < 4; round++) {
            for (int i = 0; i < BLOCK / 2; i++) {
                next[2 * i] = vzip1q_u8(lines[i], lines[i + BLOCK / 2]);
                next[2 * i + 1] = vzip2q_u8(lines[i], lines[i + BLOCK / 2]);
            }
            for (int i = 0; i < BLOCK; i++) lines[i] = next[i];
        }
        memcpy(block, lines, sizeof lines);
        return;
    }
#endif
    enum { HALF = BLOCK * BLOCK / 2 };
    uint8_t other[2 * HALF];
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < HALF; i++) other[2 * i] = block[i], other[2 * i + 1] = block[HALF + i];
        for (int i = 0; i < HALF; i++) block[2 * i] = other[i], block[2 * i + 1] = other[HALF + i];
    }
}

/* In each of these, the last block of a line overlaps the one before it. */
static void load_portable(uint8_t *strip, uint8_t *const *starts, int64_t length) {
    uint8_t block[BLOCK * BLOCK];
    for (int64_t next = 0; next < length; next += BLOCK)
        for (int64_t line = 0, at = PL_MIN(next, length - BLOCK); line < PL_STRIP_LINES;
             line += BLOCK) {
            for (int i = 0; i < BLOCK; i++) memcpy(block + i * BLOCK, starts[line + i] + at, BLOCK);
            transpose_block(block);
            for (int i = 0; i < BLOCK; i++)
                memcpy(strip + (at + i) * PL_STRIP_LINES + line, block + i * BLOCK, BLOCK);
        }
}

static void store_portable(uint8_t *const *starts, const uint8_t *strip, int64_t length) {
    uint8_t block[BLOCK * BLOCK];
    for (int64_t next = 0; next < length; next += BLOCK)
        for (int64_t line = 0, at = PL_MIN(next, length - BLOCK); line < PL_STRIP_LINES;
             line += BLOCK) {
            for (int i = 0; i < BLOCK; i++)
                memcpy(block + i * BLOCK, strip + (at + i) * PL_STRIP_LINES + line, BLOCK);
            transpose_block(block);
            for (int i = 0; i < BLOCK; i++) memcpy(starts[line + i] + at, block + i * BLOCK, BLOCK);
        }
}

#ifdef PL_HAS_AVX2
#include <immintrin.h>

/* Each half of the vectors is a block. */
PL_AVX2 PL_INLINE void transpose(__m256i *block) {
#pragma GCC unroll 4
    for (int round = 0; round < 4; round++) {
        __m256i next[BLOCK];
        for (int i = 0; i < BLOCK / 2; i++) {
            next[2 * i] = _mm256_unpacklo_epi8(block[i], block[i + BLOCK / 2]);
            next[2 * i + 1] = _mm256_unpackhi_epi8(block[i], block[i + BLOCK / 2]);
        }
        for (int i = 0; i < BLOCK; i++) block[i] = next[i];
    }
}

/* The hardware cannot follow this many lines at once. Each block fetches a cache line for a quarter
   of the next strip's. */
PL_INLINE void prefetch_next_strip(uint8_t *const *starts, int64_t at) {
    enum { QUARTER = PL_STRIP_LINES / 4 };
    uintptr_t step = (uintptr_t)(starts[1] - starts[0]);
    uintptr_t first = (uintptr_t)starts[at / BLOCK % 4 * QUARTER] + (uintptr_t)at;
    for (uintptr_t i = 0; i < QUARTER; i++)
        __builtin_prefetch((const void *)(first + (PL_STRIP_LINES + i) * step), 0, 2);
}

PL_AVX2 static void load_avx2(uint8_t *strip, uint8_t *const *starts, int64_t length) {
    for (int64_t next = 0; next < length; next += BLOCK) {
        int64_t at = PL_MIN(next, length - BLOCK);
        __m256i block[BLOCK], *into = (__m256i *)(strip + at * PL_STRIP_LINES);
        prefetch_next_strip(starts, next);
        for (int i = 0; i < BLOCK; i++)
            block[i] = _mm256_loadu2_m128i((const __m128i *)(starts[i + BLOCK] + at),
                                           (const __m128i *)(starts[i] + at));
        transpose(block);
#pragma GCC unroll 16
        for (int i = 0; i < BLOCK; i++) _mm256_storeu_si256(into + i, block[i]);
    }
}

PL_AVX2 static void store_avx2(uint8_t *const *starts, const uint8_t *strip, int64_t length) {
    for (int64_t next = 0; next < length; next += BLOCK) {
        int64_t at = PL_MIN(next, length - BLOCK);
        const __m256i *from = (const __m256i *)(strip + at * PL_STRIP_LINES);
        __m256i block[BLOCK];
#pragma GCC unroll 16
        for (int i = 0; i < BLOCK; i++) block[i] = _mm256_loadu_si256(from + i);
        transpose(block);
        for (int i = 0; i < BLOCK; i++)
            _mm256_storeu2_m128i((__m128i *)(starts[i + BLOCK] + at), (__m128i *)(starts[i] + at),
                                 block[i]);
    }
}
#endif

void pl_load_strip(uint8_t *strip, pl_lines from) {
    uint8_t *starts[PL_STRIP_LINES];
    find_lines(starts, from);
    if (from.length >= BLOCK) PL_DISPATCH(load)(strip, starts, from.length);
    else
        for (int64_t at = 0; at < from.length; at++)
            for (int i = 0; i < PL_STRIP_LINES; i++) *strip++ = starts[i][at];
}

void pl_store_strip(pl_lines into, const uint8_t *strip) {
    uint8_t *starts[PL_STRIP_LINES];
    find_lines(starts, into);
    if (into.length >= BLOCK) PL_DISPATCH(store)(starts, strip, into.length);
    else
        for (int64_t i = 0; i < into.count; i++)
            for (int64_t at = 0; at < into.length; at++)
                starts[i][at] = strip[at * PL_STRIP_LINES + i];
}
