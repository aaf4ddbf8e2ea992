#include "data/byte_table.h"

#include <string.h>

#include "base/cpu.h"
#include "data/buffer.h"

#ifdef PL_HAS_AVX2
#include <immintrin.h>

/* A shuffle looks up the low four bits, or gives 0 for a negative index. So, as the index falls by
   16 at a time, a byte collects the parts of its half of the table up to its own. Each part is
   stored as its XOR with the one before, and they cancel. */
PL_AVX2 static int64_t map_vectors(uint8_t *into, const uint8_t *from, int64_t count,
                                   const uint8_t *table) {
    __m256i parts[16], sixteen = _mm256_set1_epi8(16);
    for (int i = 0; i < 16; i++) {
        const __m128i *part = (const __m128i *)table + i;
        __m128i before = i % 8 ? _mm_loadu_si128(part - 1) : _mm_setzero_si128();
        parts[i] = _mm256_broadcastsi128_si256(_mm_xor_si128(_mm_loadu_si128(part), before));
    }
    int64_t done = 0;
    for (; done + 32 <= count; done += 32) {
        __m256i bytes = _mm256_loadu_si256((const __m256i *)(from + done));
        __m256i index = _mm256_and_si256(bytes, _mm256_set1_epi8(127));
        __m256i low = _mm256_setzero_si256(), high = low;
        for (int i = 0; i < 8; i++, index = _mm256_sub_epi8(index, sixteen)) {
            low = _mm256_xor_si256(low, _mm256_shuffle_epi8(parts[i], index));
            high = _mm256_xor_si256(high, _mm256_shuffle_epi8(parts[8 + i], index));
        }
        _mm256_storeu_si256((__m256i *)(into + done), _mm256_blendv_epi8(low, high, bytes));
    }
    return done;
}

PL_AVX512 static int64_t map_wide_vectors(uint8_t *into, const uint8_t *from, int64_t count,
                                          const uint8_t *table) {
    __m512i parts[4];
    for (int i = 0; i < 4; i++) parts[i] = _mm512_loadu_si512(table + 64 * i);
    int64_t done = 0;
    for (; done + 64 <= count; done += 64) {
        pl_prefetch_input(from + done);
        __m512i bytes = _mm512_loadu_si512(from + done);
        __m512i low = _mm512_permutex2var_epi8(parts[0], bytes, parts[1]);
        __m512i high = _mm512_permutex2var_epi8(parts[2], bytes, parts[3]);
        _mm512_storeu_si512(into + done,
                            _mm512_mask_blend_epi8(_mm512_movepi8_mask(bytes), low, high));
    }
    return done;
}

PL_AVX512 static int64_t map_wide_pixels(uint8_t *into, const uint8_t *from, int64_t count,
                                         const uint8_t *tables) {
    const uint64_t every_third = 0x9249249249249249;
    __m512i parts[3][4];
    for (int i = 0; i < 12; i++) parts[i / 4][i % 4] = _mm512_loadu_si512(tables + 64 * i);
    int64_t done = 0;
    for (; done + 192 <= count; done += 192)
        _Pragma("GCC unroll 3") for (int vector = 0; vector < 3; vector++) {
            __m512i bytes = _mm512_loadu_si512(from + done + 64 * vector), low = bytes,
                    high = bytes;
            _Pragma("GCC unroll 3") for (int c = 0; c < 3; c++) {
                __mmask64 own = every_third << (c + 3 - vector) % 3;
                low = _mm512_mask2_permutex2var_epi8(parts[c][0], low, own, parts[c][1]);
                high = _mm512_mask2_permutex2var_epi8(parts[c][2], high, own, parts[c][3]);
            }
            _mm512_storeu_si512(into + done + 64 * vector,
                                _mm512_mask_blend_epi8(_mm512_movepi8_mask(bytes), low, high));
        }
    return done;
}

/* Looks up each byte of a word in a table of its own, which is far quicker than to gather. */
PL_AVX512 static void map_to_wide_words(char *into, const uint8_t *from, int64_t count,
                                        const char *table) {
    const __m512i every_fourth = _mm512_add_epi32(
        _mm512_set1_epi32(0x0C080400),
        _mm512_mullo_epi32(_mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 0, 1, 2, 3, 4, 5, 6, 7),
                           _mm512_set1_epi32(0x10101010)));
    __m512i parts[4][4], found[4];
    for (int quarter = 0; quarter < 4; quarter++)
        for (int i = 0; i < 4; i++) {
            const __m512i picked = _mm512_add_epi8(every_fourth, _mm512_set1_epi8((char)i));
#define HALF(at) \
    _mm512_permutex2var_epi8(_mm512_loadu_si512(table + 256 * quarter + at), picked, \
                             _mm512_loadu_si512(table + 256 * quarter + at + 64))
            parts[i][quarter] = _mm512_mask_blend_epi64(0xF0, HALF(0), HALF(128));
#undef HALF
        }
    /* The unpacking below undoes this order. */
    const __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    for (int64_t at = 0; at < count; at += 64) {
        uint64_t wanted = _bzhi_u64(UINT64_MAX, (unsigned)PL_MIN(count - at, 64));
        __m512i levels =
            _mm512_permutexvar_epi32(order, _mm512_maskz_loadu_epi8(wanted, from + at));
        for (int i = 0; i < 4; i++)
            found[i] =
                _mm512_mask_blend_epi8(_mm512_movepi8_mask(levels),
                                       _mm512_permutex2var_epi8(parts[i][0], levels, parts[i][1]),
                                       _mm512_permutex2var_epi8(parts[i][2], levels, parts[i][3]));
        __m512i low[] = {_mm512_unpacklo_epi8(found[0], found[1]),
                         _mm512_unpackhi_epi8(found[0], found[1])};
        __m512i high[] = {_mm512_unpacklo_epi8(found[2], found[3]),
                          _mm512_unpackhi_epi8(found[2], found[3])};
        pl_prefetch_output(into + 4 * at, 256);
        for (int i = 0; i < 4; i++)
            _mm512_mask_storeu_epi32((void *)((uintptr_t)(into + 4 * at) + 64 * (uintptr_t)i),
                                     (__mmask16)(wanted >> 16 * i),
                                     i % 2 ? _mm512_unpackhi_epi16(low[i / 2], high[i / 2])
                                           : _mm512_unpacklo_epi16(low[i / 2], high[i / 2]));
    }
}
#elif defined(PL_HAS_NEON)
#include <arm_neon.h>

static int64_t map_vectors(uint8_t *into, const uint8_t *from, int64_t count,
                           const uint8_t *table) {
    uint8x16x4_t parts[4];
    for (int i = 0; i < 4; i++) parts[i] = vld1q_u8_x4(table + 64 * i);
    int64_t done = 0;
    for (; done + 16 <= count; done += 16) {
        uint8x16_t index = vld1q_u8(from + done), found = vqtbl4q_u8(parts[0], index);
        for (int i = 1; i < 4; i++)
            found = vqtbx4q_u8(found, parts[i], index = vsubq_u8(index, vdupq_n_u8(64)));
        vst1q_u8(into + done, found);
    }
    return done;
}
#endif

void pl_map_bytes(uint8_t *into, const uint8_t *from, int64_t count, const uint8_t *table) {
    int64_t done = 0;
#if defined(PL_HAS_AVX2)
    if (pl_use_simd && count >= 64)
        done = (pl_use_avx512 ? map_wide_vectors : map_vectors)(into, from, count, table);
#elif defined(PL_HAS_NEON)
    if (pl_use_simd && count >= 64) done = map_vectors(into, from, count, table);
#endif
    for (; done < count; done++) into[done] = table[from[done]];
}

void pl_map_bytes_to_words(void *restrict into, const uint8_t *restrict from, int64_t count,
                           const void *restrict table) {
#if defined(PL_HAS_AVX2)
    if (pl_use_avx512 && count >= 64) {
        map_to_wide_words(into, from, count, table);
        return;
    }
#endif
    _Pragma("GCC unroll 8") for (int64_t k = 0; k < count; k++)
        memcpy((char *)into + 4 * k, (const char *)table + 4 * from[k], 4);
}

void pl_map_pixels(uint8_t *restrict into, const uint8_t *restrict from, int64_t pixels,
                   const uint8_t *restrict tables) {
    int64_t done = 0;
#if defined(PL_HAS_AVX2)
    if (pl_use_avx512) done = map_wide_pixels(into, from, 3 * pixels, tables);
#endif
    for (; done < 3 * pixels; done += 3)
        for (int c = 0; c < 3; c++) into[done + c] = tables[256 * c + from[done + c]];
}
