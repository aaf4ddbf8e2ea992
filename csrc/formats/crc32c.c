#include "formats/crc32c.h"

#include "base/cpu.h"

/* Each CRC step depends on the last, so three lanes run in parallel and are then combined. */
enum { LANE_WORDS = 16 };

static uint32_t table[8][256];
static uint32_t past_lane[4][256]; /* what a lane of zeros does to each byte of a CRC */

/* For each distance, in 128 bits: the factors that carry the two halves of 128 bits that far. */
static _Alignas(16) uint64_t carriers[9][2];

/* Polynomials are reflected: 1 is the top bit. */
static uint32_t times_x(uint32_t crc, int times) {
    while (times--) crc = crc >> 1 ^ (crc & 1 ? 0x82F63B78u : 0);
    return crc;
}

static inline uint32_t add_word(uint32_t crc, uint64_t word) {
    word ^= crc;
    crc = 0;
    for (int i = 0; i < 8; i++) crc ^= table[7 - i][word >> 8 * i & 255];
    return crc;
}

__attribute__((constructor)) static void fill_tables(void) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int slice = 0; slice < 8; slice++) table[slice][byte] = crc = times_x(crc, 8);
    }
    for (int i = 1; i < 9; i++) /* a carry-less product of these adds 33 to the power */
        for (int half = 0; half < 2; half++)
            carriers[i][half] = times_x(1u << 31, 128 * i + 64 * !half - 33);
    for (uint32_t i = 0; i < 4 * 256; i++) {
        uint32_t crc = i % 256 << i / 256 * 8;
        for (int word = 0; word < LANE_WORDS; word++) crc = add_word(crc, 0);
        past_lane[i / 256][i % 256] = crc;
    }
}

static inline uint32_t joined(uint32_t before, uint32_t lane) {
    for (int i = 0; i < 4; i++) lane ^= past_lane[i][before >> 8 * i & 255];
    return lane;
}

static inline uint64_t word_at(const uint8_t *bytes, size_t index) {
    uint64_t word;
    memcpy(&word, bytes + 8 * index, sizeof word);
    return word;
}

#define ADD_WORDS(name, STEP) \
    static uint32_t name(uint32_t crc, const uint8_t *bytes, size_t words) { \
        for (; words >= 3 * LANE_WORDS; words -= 3 * LANE_WORDS, bytes += 8 * 3 * LANE_WORDS) { \
            uint32_t second = 0, third = 0; \
            for (size_t i = 0; i < LANE_WORDS; i++) { \
                crc = (uint32_t)STEP(crc, word_at(bytes, i)); \
                second = (uint32_t)STEP(second, word_at(bytes, LANE_WORDS + i)); \
                third = (uint32_t)STEP(third, word_at(bytes, 2 * LANE_WORDS + i)); \
            } \
            crc = joined(joined(crc, second), third); \
        } \
        for (size_t i = 0; i < words; i++) crc = (uint32_t)STEP(crc, word_at(bytes, i)); \
        return crc; \
    }

ADD_WORDS(add_words, add_word)

#if defined(PL_HAS_AVX2)
#include <immintrin.h>
PL_AVX2 ADD_WORDS(add_words_natively, _mm_crc32_u64)

PL_AVX512 PL_INLINE __m512i carried(__m512i bits, __m512i factors) {
    return _mm512_clmulepi64_epi128(bits, factors, 0) ^ _mm512_clmulepi64_epi128(bits, factors, 17);
}

/* Folds over 64 bytes into 16 with the same CRC. Zeros before the data make it whole vectors. */
PL_AVX512 static uint32_t by_folding(const uint8_t *bytes, size_t size) {
    const __m128i *carrier = (const __m128i *)carriers;
    const __m512i ones = _mm512_set1_epi8(-1), by_one = _mm512_broadcast_i32x4(carrier[4]);
    size_t head = (size - 1) % 64 + 1, zeros = 64 - head;
    const uint8_t *at = bytes + head, *end = bytes + size;
    __m512i sum = _mm512_maskz_loadu_epi8(~UINT64_C(0) << zeros, (void *)((uintptr_t)at - 64));
    /* The first four bytes are inverted. */
    sum ^= _mm512_maskz_mov_epi8(UINT64_C(15) << zeros, ones);
    sum = carried(sum, by_one) ^ _mm512_loadu_si512(at) ^
          _mm512_maskz_mov_epi8(15u >> (head < 4 ? head : 4), ones);
    for (at += 64; end - at >= 128; at += 128)
        sum = carried(sum, _mm512_broadcast_i32x4(carrier[8])) ^
              (carried(_mm512_loadu_si512(at), by_one) ^ _mm512_loadu_si512(at + 64));
    if (at < end) sum = carried(sum, by_one) ^ _mm512_loadu_si512(at);
    sum = _mm512_shuffle_i64x2(sum, sum, _MM_SHUFFLE(0, 1, 2, 3));
    sum = _mm512_mask_mov_epi64(carried(sum, _mm512_loadu_si512(carriers)), 3, sum);
    __m256i half = _mm512_castsi512_si256(sum) ^ _mm512_extracti64x4_epi64(sum, 1);
    __m128i last = _mm256_castsi256_si128(half) ^ _mm256_extracti128_si256(half, 1);
    return ~(uint32_t)_mm_crc32_u64(_mm_crc32_u64(0, (uint64_t)last[0]), (uint64_t)last[1]);
}
#elif defined(__ARM_FEATURE_CRC32)
#include <arm_acle.h>
ADD_WORDS(add_words_natively, __crc32cd)
#else
#define add_words_natively add_words
#endif

uint32_t pl_crc32c(const void *data, size_t size) {
    const uint8_t *bytes = data;
#ifdef PL_HAS_AVX2
    if (pl_use_avx512 && size > 64) return by_folding(bytes, size);
#endif
    uint32_t crc = (pl_use_simd ? add_words_natively : add_words)(~0u, bytes, size / 8);
    for (size_t i = size & ~(size_t)7; i < size; i++)
        crc = crc >> 8 ^ table[0][(crc ^ bytes[i]) & 255];
    return ~crc;
}
