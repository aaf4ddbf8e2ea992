/* Huffman decoding of baseline JPEG blocks.

   A scan is one chain of dependent loads, so what counts is how much each load settles. Here one
   lookup gives up to two coefficients; and in a block that is only stepped over, as many as fit.
   The only branch that cannot be predicted is a block's end. */
#ifndef PL_HUFFMAN_H
#define PL_HUFFMAN_H

#include <string.h>

#include "core/platform.h"

#ifndef KB
#define KB 10
#endif
#ifndef SB
#define SB 11
#endif
enum { PL_SYMBOL_BITS = 9, PL_PAIR_BITS = KB, PL_LEAP_BITS = SB };
/* The position of a block's last coefficient, and an advance that ends any block. */
enum { PL_LAST = 63, PL_END = 64 };
/* 64 codes of 16 bits, each with a value of 15. */
enum { PL_MOST_BYTES_PER_BLOCK = 248 };

typedef struct {
    uint8_t length, symbol; /* the length is 0 for a code too long to look up */
} pl_symbol;

typedef struct {
    uint8_t codes[16 + 256]; /* as in the file */
    pl_symbol symbols[1 << PL_SYMBOL_BITS];
} pl_code_table;

/* A coefficient that the lookup holds whole, or else a zero, and then one that may run past it. */
typedef struct {
    uint8_t bits, shift; /* of both; and 64 less that. No bits means that it is too long. */
    uint8_t first_advance, advance;
    int16_t first;
    uint16_t bias; /* added to all the bits that were read, it gives the second */
} pl_pair;

typedef struct {
    uint8_t bits, advance, advance_before_last, unused;
} pl_leap;

typedef struct {
    pl_pair pairs[1 << PL_PAIR_BITS];
    pl_leap leaps[1 << PL_LEAP_BITS];
    pl_code_table table;
} pl_ac_table;

/* These do nothing if the table already has these codes. False if they are not valid. */
bool pl_dc_table_build(pl_code_table *table, const uint8_t *codes);
bool pl_ac_table_build(pl_ac_table *table, const uint8_t *codes);

/* For a code that is not in the lookup. The length is 0 if there is no such code. */
pl_symbol pl_long_symbol(const pl_code_table *table, uint64_t window);

/* Reads 8 bytes ahead, from a stream with no stuffing. */
typedef struct {
    const uint8_t *next;
    uint64_t window; /* its top `count` bits are the next ones */
    uint64_t count;
} pl_bits;

#define PL_INLINE __attribute__((always_inline)) static inline

/* Afterwards there are at least 56 bits: enough for two lookups. */
PL_INLINE void pl_bits_fill(pl_bits *bits) {
    uint64_t bytes;
    memcpy(&bytes, bits->next, sizeof bytes);
    bits->window |= __builtin_bswap64(bytes) >> bits->count;
    bits->next += (63 ^ bits->count) >> 3;
    bits->count |= 56;
}

PL_INLINE void pl_bits_drop(pl_bits *bits, uint64_t count) {
    bits->window <<= count;
    bits->count -= count;
}

PL_INLINE pl_bits pl_bits_at(const uint8_t *stream, int64_t position) {
    pl_bits bits = {stream + (position >> 3), 0, 0};
    pl_bits_fill(&bits);
    pl_bits_drop(&bits, position & 7);
    return bits;
}

PL_INLINE int64_t pl_bits_position(const pl_bits *bits, const uint8_t *stream) {
    return 8 * (bits->next - stream) - (int64_t)bits->count;
}

/* Reads one code and its value. Returns the symbol, or -1 for a code that does not exist. */
PL_INLINE int pl_read_symbol(pl_bits *bits, const pl_code_table *table, int *value) {
    pl_bits_fill(bits);
    pl_symbol found = table->symbols[bits->window >> (64 - PL_SYMBOL_BITS)];
    if (__builtin_expect(!found.length, 0)) {
        found = pl_long_symbol(table, bits->window);
        if (!found.length) return *value = 0, -1;
    }
    int size = found.symbol & 15;
    uint64_t rest = bits->window << found.length;
    int negative = (int)((int64_t)~rest >> 63);
    *value = (int)(rest >> 1 >> (63 - size)) + (negative & (1 - (1 << size)));
    pl_bits_drop(bits, (uint64_t)(found.length + size));
    return found.symbol;
}

PL_INLINE int pl_advance_of(int symbol) {
    return symbol & 15 || symbol == 0xF0 ? (symbol >> 4) + 1 : PL_END;
}

/* `places` says where each zigzag position goes in `block`, and gives the last one's place for the
   128 after it. The block starts as zeros. False for a code that does not exist. */
PL_INLINE bool pl_read_ac(pl_bits *bits, const pl_ac_table *table, const uint8_t *places,
                          int16_t *block) {
    const uint8_t *at = places, *last = places + PL_LAST;
    for (;;) {
        const pl_pair *pair;
        pl_bits_fill(bits);
#define TAKE_PAIR \
    block[at[pair->first_advance]] = pair->first; \
    at += pair->advance; \
    block[*at] = (int16_t)((bits->window >> pair->shift) + pair->bias); \
    pl_bits_drop(bits, pair->bits)

        pair = table->pairs + (bits->window >> (64 - PL_PAIR_BITS));
        if (__builtin_expect(at + pair->advance < last, 1)) {
            TAKE_PAIR;
            pair = table->pairs + (bits->window >> (64 - PL_PAIR_BITS));
            if (__builtin_expect(at + pair->advance < last, 1)) {
                TAKE_PAIR;
                continue;
            }
        }
        if (at + pair->first_advance < last) {
            TAKE_PAIR;
            return true;
        }
#undef TAKE_PAIR
        int value, symbol = pl_read_symbol(bits, &table->table, &value);
        at += pl_advance_of(symbol);
        block[*at] = (int16_t)value;
        if (at >= last || symbol < 0) return symbol >= 0;
    }
}

PL_INLINE bool pl_skip_ac(pl_bits *bits, const pl_ac_table *table) {
    for (uint64_t at = 0;;) {
        const pl_leap *leap;
        pl_bits_fill(bits);
        leap = table->leaps + (bits->window >> (64 - PL_LEAP_BITS));
        if (__builtin_expect(at + leap->advance < PL_LAST, 1)) {
            at += leap->advance;
            pl_bits_drop(bits, leap->bits);
            leap = table->leaps + (bits->window >> (64 - PL_LEAP_BITS));
            if (__builtin_expect(at + leap->advance < PL_LAST, 1)) {
                at += leap->advance;
                pl_bits_drop(bits, leap->bits);
                continue;
            }
        }
        if (at + leap->advance_before_last < PL_LAST) {
            pl_bits_drop(bits, leap->bits);
            return true;
        }
        int value, symbol = pl_read_symbol(bits, &table->table, &value);
        at += (uint64_t)pl_advance_of(symbol);
        if (at >= PL_LAST || symbol < 0) return symbol >= 0;
    }
}

#endif
