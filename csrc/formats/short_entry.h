/* A fast path for the usual entry of an Example: under 128 bytes, with its name first and one
   packed list of numbers. The bytes before the values then depend only on the values' size. */
#ifndef PL_SHORT_ENTRY_H
#define PL_SHORT_ENTRY_H

#include <string.h>

#include "base/cpu.h"
#include "formats/wire.h"

enum { PL_ENTRY_FRAMING = 10, PL_SHORT_ENTRY_BYTES = 2 + 127 };

/* The expected prefix of an entry, up to its values. */
typedef struct {
    size_t size;
    size_t most_bytes;           /* of values; 0 if no entry can match */
    uint64_t words[2], masks[2]; /* its first 16 bytes, but for the lengths among them */
    uint64_t last;               /* its last 8, as they are for no values */
    const char *name;
    /* For vectors: its first 32 bytes, with each length less the entry's own; a bit for each of
       those lengths; and a bit for each byte to compare, or none if there are more. */
    uint8_t bytes[32];
    uint32_t lengths, compared;
} pl_short_entry;

static inline uint64_t pl_load_word(const uint8_t *at) {
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return word;
}

/* `list` is the number of the Feature's field. */
static inline pl_short_entry pl_short_entry_for(const char *name, size_t name_size, int list) {
    size_t size = name_size + PL_ENTRY_FRAMING;
    if (size >= PL_SHORT_ENTRY_BYTES) return (pl_short_entry){0};
    uint8_t bytes[PL_SHORT_ENTRY_BYTES] = {0x0A, 0, 0x0A, (uint8_t)name_size};
    memcpy(bytes + 4, name, name_size);
    memcpy(bytes + 4 + name_size, (uint8_t[]){0x12, 4, (uint8_t)(list << 3 | 2), 2, 0x0A, 0}, 6);
    uint8_t mask[16] = {0};
    memset(mask, 0xFF, size - 8 < sizeof mask ? size - 8 : sizeof mask);
    mask[1] = 0;
    pl_short_entry entry = {size, PL_SHORT_ENTRY_BYTES - size,
                            .last = pl_load_word(bytes + size - 8), .name = name};
    memcpy(entry.words, bytes, sizeof entry.words);
    memcpy(entry.masks, mask, sizeof entry.masks);
    if (size > sizeof entry.bytes) return entry;
    entry.lengths = 2 | 0x15u << (size - 5), entry.compared = ~0u >> (32 - size);
    for (size_t i = 0; i < size; i++)
        entry.bytes[i] = (uint8_t)(bytes[i] - (entry.lengths >> i & 1 && i > 1 ? size - 2 : 0));
    return entry;
}

/* Returns the size of the values if `message`, of 16 bytes or more, starts with such an entry; or
   else 0. */
static inline size_t pl_match_short_entry(const pl_short_entry *entry, pl_span message) {
    const uint64_t inner_lengths = 0x0100010001000000u;
    const uint8_t *at = message.at;
    size_t whole = 2 + (size_t)at[1], size = whole - entry->size;
    if (size - 1 >= entry->most_bytes || whole > pl_span_size(message)) return 0;
    if (((pl_load_word(at) ^ entry->words[0]) & entry->masks[0]) |
        ((pl_load_word(at + 8) ^ entry->words[1]) & entry->masks[1]) |
        (pl_load_word(at + entry->size - 8) ^ (entry->last + size * inner_lengths)))
        return 0;
    return entry->size <= 24 || !memcmp(at + 16, entry->name + 12, entry->size - 24) ? size : 0;
}

/* False unless the `size` bytes before `end` are one varint of up to 8. It reads 8. */
static inline bool pl_read_short_varint(const uint8_t *end, size_t size, uint64_t *value) {
    if (size > 8) return false;
    size_t unused = 64 - 8 * size;
    /* This clears the top bit of each byte but the last, which should have none. */
    uint64_t word = (pl_load_word(end - 8) ^ 0x0080808080808080u) >> unused;
    if (word & 0x8080808080808080u) return false;
    word -= word >> 1 & 0x3F803F803F803F80u;
    word -= 3 * (word >> 2 & 0x0FFFC0000FFFC000u);
    *value = (uint32_t)word | word >> 32 << 28;
    return true;
}

#ifdef PL_HAS_AVX2
#include <immintrin.h>

PL_AVX512 static inline size_t pl_match_short_entry_avx512(const pl_short_entry *entry,
                                                           pl_span message) {
    if (__builtin_expect(!entry->compared, 0)) return pl_match_short_entry(entry, message);
    size_t whole = 2 + (size_t)message.at[1], size = whole - entry->size;
    if (size - 1 >= entry->most_bytes || whole > pl_span_size(message)) return 0;
    __m256i found = _mm256_maskz_loadu_epi8(entry->compared, message.at);
    found =
        _mm256_mask_sub_epi8(found, entry->lengths, found, _mm256_set1_epi8((char)message.at[1]));
    found ^= _mm256_loadu_si256((const __m256i *)entry->bytes);
    return _mm256_testz_si256(found, found) ? size : 0;
}

/* Some CPUs that have only AVX2 take hundreds of cycles for `pext`. */
PL_AVX512 static inline bool pl_read_short_varint_avx512(const uint8_t *end, size_t size,
                                                         uint64_t *value) {
    if (size > 8) return false;
    uint64_t word = (pl_load_word(end - 8) ^ 0x0080808080808080u) >> (64 - 8 * size);
    *value = _pext_u64(word, 0x7F7F7F7F7F7F7F7Fu);
    return !(word & 0x8080808080808080u);
}
#endif

#endif
