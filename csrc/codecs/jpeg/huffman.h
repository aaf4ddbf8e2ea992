/* Huffman decoding of baseline JPEG blocks.

   A scan is a chain of dependent loads, so speed depends on how much each load decodes. One lookup
   gives up to two coefficients, or skips as many as fit in a block outside the crop. The only
   unpredictable branch is the end of a block. */
#ifndef PL_HUFFMAN_H
#define PL_HUFFMAN_H

#include <string.h>

#include "base/cpu.h"
#include "base/platform.h"

enum { PL_SYMBOL_BITS = 9, PL_PAIR_BITS = 10, PL_SKIP_BITS = 11 };
/* The position of a block's last coefficient, and an advance that ends any block. */
enum { PL_LAST = 63, PL_EOB = 64 };
/* 64 codes of 16 bits, each with a value of 15. */
enum { PL_MOST_BYTES_PER_BLOCK = 248 };

typedef struct {
    uint8_t length, symbol; /* the length is 0 for a code too long to look up */
} pl_symbol;

typedef struct {
    uint8_t codes[16 + 256]; /* as in the file */
    pl_symbol symbols[1 << PL_SYMBOL_BITS];
    /* By length: the next code, at the top of 16 bits; and what turns a code into its place. */
    uint16_t limits[17];
    int32_t offsets[17];
} pl_code_table;

/* A table entry for two coefficients. The first is fully decoded, or zero; the bits of the second
   may extend past the index. It is read as one word, whose low byte is the shift count. */
typedef union {
    uint64_t word;
    struct {
        uint8_t bits; /* of both; 0 if the code is too long */
        uint8_t first_advance;
        int16_t first;
        uint16_t bias;  /* added to all the bits that were read, it gives the second */
        uint8_t needed; /* while the table is built: the bits of the index that settle a single */
        uint8_t advance;
    };
} pl_pair;

typedef union {
    uint32_t word;
    struct {
        uint8_t bits, advance_before_last, unused, advance;
    };
} pl_skip_entry;

/* A file's tables. Luma's come before chroma's. */
enum { PL_AC = 0, PL_DC = 2, PL_TABLES = 4, PL_NO_CODES = PL_TABLES };
typedef struct {
    pl_pair pairs[PL_TABLES + 1][1 << PL_PAIR_BITS]; /* no code is in the last */
    pl_skip_entry skips[PL_DC][1 << PL_SKIP_BITS];
    pl_code_table codes[PL_TABLES];
    bool has_skips[PL_DC], has_pairs[PL_TABLES + 1];
} pl_tables;

/* It does nothing if the table already has these codes. False if they are not valid. */
bool pl_tables_set(pl_tables *tables, int which, const uint8_t *codes);
/* Each builds that form of a table, the first time that it is needed. */
void pl_tables_need_pairs(pl_tables *tables, int which);
void pl_tables_need_skips(pl_tables *tables, int which);

/* Decodes a code that is too long for the lookup table. The length is 0 if the code is invalid. */
PL_INLINE pl_symbol pl_long_symbol(const pl_code_table *table, uint64_t window) {
    int top = (int)(window >> 48), length = PL_SYMBOL_BITS + 1;
    if (top >= table->limits[16]) return (pl_symbol){0};
    for (int shorter = PL_SYMBOL_BITS + 1; shorter < 16; shorter++)
        length += top >= table->limits[shorter];
    return (pl_symbol){(uint8_t)length,
                       table->codes[(top >> (16 - length)) + table->offsets[length]]};
}

/* A bit reader. It reads 8 bytes ahead, from a stream without byte stuffing. */
typedef struct {
    const uint8_t *next;
    uint64_t window; /* its top `count` bits are the next ones */
    uint64_t count;
} pl_bits;

/* Refills the window: `count` becomes at least 56, and all 64 bits are valid. Two lookups use at
   most 52 bits, which leaves enough for a third lookup before the next refill. */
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

PL_INLINE pl_symbol pl_symbol_at(const pl_code_table *table, uint64_t window) {
    pl_symbol found = table->symbols[window >> (64 - PL_SYMBOL_BITS)];
    return __builtin_expect(found.length != 0, 1) ? found : pl_long_symbol(table, window);
}

/* The value that follows the code at the top of `window`. */
PL_INLINE int pl_value_of(pl_symbol code, uint64_t window) {
    int size = code.symbol & 15;
    uint64_t rest = window << code.length;
    int negative = (int)((int64_t)~rest >> 63);
    return (int)(rest >> 1 >> (63 - size)) + (negative & (1 - (1 << size)));
}

/* Reads one code and its value. Returns the symbol, or -1 for a code that does not exist. */
PL_INLINE int pl_read_symbol(pl_bits *bits, const pl_code_table *table, int *value) {
    pl_bits_fill(bits);
    pl_symbol found = pl_symbol_at(table, bits->window);
    if (__builtin_expect(!found.length, 0)) return *value = 0, -1;
    *value = pl_value_of(found, bits->window);
    pl_bits_drop(bits, (uint64_t)(found.length + (found.symbol & 15)));
    return found.symbol;
}

PL_INLINE int pl_advance_of(int symbol) {
    return symbol & 15 || symbol == 0xF0 ? (symbol >> 4) + 1 : PL_EOB;
}

/* Returns the next pair. That is loaded before this one is stored, since where store bypass is
   turned off, as on many virtual machines, a load waits for the addresses of all earlier stores. */
PL_INLINE uint64_t pl_take_pair(pl_bits *bits, const pl_pair *table, uint64_t pair, int16_t *first,
                                int16_t *second, bool fill) {
    uint64_t value = (bits->window >> (-pair & 63)) + (pair >> 32);
    bits->window <<= pair & 63;
    bits->count -= (uint8_t)pair;
    uint64_t next = table[bits->window >> (64 - PL_PAIR_BITS)].word;
    if (fill) pl_bits_fill(bits);
    __asm__ volatile("" : "+r"(next) : : "memory");
    first[(uint8_t)(pair >> 8)] = (int16_t)(pair >> 16);
    *second = (int16_t)value;
    return next;
}

/* Reads the AC coefficients into a zeroed block, in zigzag order. False for an invalid code. */
PL_INLINE bool pl_read_ac(pl_bits *bits, const pl_tables *tables, int which, int16_t *block) {
    const pl_pair *table = tables->pairs[which];
    int16_t *at = block, *last = block + PL_LAST, *next;
    for (;;) {
        pl_bits_fill(bits);
        uint64_t pair = table[bits->window >> (64 - PL_PAIR_BITS)].word;
        while (__builtin_expect((next = at + (pair >> 56)) < last, 1)) {
            pair = pl_take_pair(bits, table, pair, at, next, false);
            if (__builtin_expect((next = (at = next) + (pair >> 56)) >= last, 0)) break;
            pair = pl_take_pair(bits, table, pair, at, next, true);
            at = next;
        }
        if (at + (uint8_t)(pair >> 8) < last)
            return pl_take_pair(bits, table, pair, at, last, false), true;
        int value, symbol = pl_read_symbol(bits, tables->codes + which, &value);
        at = PL_MIN(at + pl_advance_of(symbol), last);
        *at = (int16_t)value;
        if (at == last || symbol < 0) return symbol >= 0;
    }
}

PL_INLINE bool pl_skip_ac(pl_bits *bits, const pl_tables *tables, int which) {
    const pl_skip_entry *table = tables->skips[which];
    for (uint64_t at = 0;;) {
        uint64_t skip;
#define LOOK_UP (skip = table[bits->window >> (64 - PL_SKIP_BITS)].word)
#define TAKE (bits->window <<= skip & 63, bits->count -= (uint8_t)skip)
        for (pl_bits_fill(bits), LOOK_UP; __builtin_expect(at + (skip >> 24) < PL_LAST, 1);) {
            at += skip >> 24, TAKE;
            if (__builtin_expect(at + (LOOK_UP >> 24) >= PL_LAST, 0)) break;
            at += skip >> 24, TAKE, LOOK_UP;
            pl_bits_fill(bits);
        }
        if (at + (uint8_t)(skip >> 8) < PL_LAST) return TAKE, true;
#undef LOOK_UP
#undef TAKE
        int value, symbol = pl_read_symbol(bits, tables->codes + which, &value);
        at += (uint64_t)pl_advance_of(symbol);
        if (at >= PL_LAST || symbol < 0) return symbol >= 0;
    }
}

#endif
