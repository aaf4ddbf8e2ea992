#include "formats/crc32c.h"

#include "base/cpu.h"

/* Each CRC step depends on the last, so three lanes run in parallel and are then combined. */
enum { LANE_WORDS = 16 };

static uint32_t table[8][256];
static uint32_t past_lane[4][256]; /* what a lane of zeros does to each byte of a CRC */

static inline uint32_t add_word(uint32_t crc, uint64_t word) {
    word ^= crc;
    crc = 0;
    for (int i = 0; i < 8; i++) crc ^= table[7 - i][word >> 8 * i & 255];
    return crc;
}

__attribute__((constructor)) static void fill_tables(void) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int slice = 0; slice < 8; slice++) {
            for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0x82F63B78u : 0);
            table[slice][byte] = crc;
        }
    }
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
#elif defined(__ARM_FEATURE_CRC32)
#include <arm_acle.h>
ADD_WORDS(add_words_natively, __crc32cd)
#else
#define add_words_natively add_words
#endif

uint32_t pl_crc32c(const void *data, size_t size) {
    const uint8_t *bytes = data;
    uint32_t crc = (pl_use_simd ? add_words_natively : add_words)(~0u, bytes, size / 8);
    for (size_t i = size & ~(size_t)7; i < size; i++)
        crc = crc >> 8 ^ table[0][(crc ^ bytes[i]) & 255];
    return ~crc;
}
