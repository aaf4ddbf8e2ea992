#include "formats/crc32c.h"

#include <string.h>

#include "core/cpu.h"

static uint32_t table[8][256];

__attribute__((constructor)) static void fill_table(void) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int slice = 0; slice < 8; slice++) {
            for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0x82F63B78u : 0);
            table[slice][byte] = crc;
        }
    }
}

static inline uint32_t add_word(uint32_t crc, uint64_t word) {
    word ^= crc;
    crc = 0;
    for (int i = 0; i < 8; i++) crc ^= table[7 - i][word >> 8 * i & 255];
    return crc;
}

#define ADD_WORDS(name, STEP) \
    static uint32_t name(uint32_t crc, const uint8_t *bytes, size_t words) { \
        for (size_t i = 0; i < words; i++) { \
            uint64_t word; \
            memcpy(&word, bytes + 8 * i, sizeof word); \
            crc = (uint32_t)STEP(crc, word); \
        } \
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
    uint32_t crc = (pl_vectors ? add_words_natively : add_words)(~0u, bytes, size / 8);
    for (size_t i = size & ~(size_t)7; i < size; i++)
        crc = crc >> 8 ^ table[0][(crc ^ bytes[i]) & 255];
    return ~crc;
}
