#include "codecs/huffman.h"

#include "codecs/baseline.h"

enum { WIDEST = PL_MAX(PL_PAIR_BITS, PL_LEAP_BITS) };

static bool are_valid(const uint8_t *codes, int largest_symbol) {
    for (int length = 1, used = 0; length <= 16; length++, used *= 2)
        if ((used += codes[length - 1]) >= 1 << length) return false;
    for (size_t i = 16, size = pl_codes_size(codes); i < size; i++)
        if (codes[i] > largest_symbol) return false;
    return true;
}

/* Each code fills the entries that start with it. */
static void spread(pl_symbol *entry, int bits, const uint8_t *codes) {
    const uint8_t *symbol = codes + 16;
    pl_symbol *end = entry + (1 << bits);
    for (int length = 1; length <= bits; length++)
        for (int left = codes[length - 1]; left--; symbol++)
            for (int i = 1 << (bits - length); i--;) *entry++ = (pl_symbol){(uint8_t)length, *symbol};
    memset(entry, 0, (size_t)(end - entry) * sizeof *entry);
}

static bool has_codes(const pl_code_table *table, const uint8_t *codes) {
    size_t size = pl_codes_size(codes);
    return size > 16 && !memcmp(table->codes, codes, size);
}

static bool build(pl_code_table *table, const uint8_t *codes, int largest_symbol) {
    if (!are_valid(codes, largest_symbol)) return false;
    memcpy(table->codes, codes, pl_codes_size(codes));
    spread(table->symbols, PL_SYMBOL_BITS, codes);
    return true;
}

bool pl_dc_table_build(pl_code_table *table, const uint8_t *codes) {
    return has_codes(table, codes) || build(table, codes, 15);
}

pl_symbol pl_long_symbol(const pl_code_table *table, uint64_t window) {
    for (int length = 1, index = 16, first = 0; length <= 16; length++) {
        unsigned offset = (unsigned)(window >> (64 - length)) - (unsigned)first;
        uint8_t count = table->codes[length - 1];
        if (offset < count) return (pl_symbol){(uint8_t)length, table->codes[index + (int)offset]};
        first = 2 * (first + count);
        index += count;
    }
    return (pl_symbol){0};
}

/* The code that starts `used` bits into an index of `bits`. */
static pl_symbol symbol_after(const pl_symbol *wide, unsigned index, int bits, int used) {
    pl_symbol found = wide[index << (WIDEST - bits + used) & ((1 << WIDEST) - 1)];
    return used + found.length <= bits ? found : (pl_symbol){0};
}

/* What to add to all the bits up to the end of a value, given those up to its first. */
static unsigned bias_of(unsigned index, int before, int size) {
    unsigned known = index >> (PL_PAIR_BITS - before) << size;
    bool negative = size && !(index >> (PL_PAIR_BITS - before - 1) & 1);
    return (negative ? 1 - (1u << size) : 0) - known;
}

static pl_pair pair_at(const pl_symbol *wide, unsigned index) {
    pl_pair pair = {.first_advance = PL_END, .advance = PL_END};
    for (int used = 0, advance = 0, turn = 0; turn < 2 && advance < PL_END; turn++) {
        pl_symbol next = symbol_after(wide, index, PL_PAIR_BITS, used);
        int size = next.symbol & 15;
        if (!next.length || used + next.length + (size > 0) > PL_PAIR_BITS) break;
        pair.first = turn ? (int16_t)((index >> (PL_PAIR_BITS - used)) + pair.bias) : 0;
        pair.first_advance = turn ? pair.advance : 1;
        pair.bias = (uint16_t)bias_of(index, used + next.length, size);
        pair.advance = (uint8_t)(advance += pl_advance_of(next.symbol));
        pair.bits = (uint8_t)(used += next.length + size);
        pair.shift = (uint8_t)(64 - used);
        if (used >= PL_PAIR_BITS) break;
    }
    return pair;
}

static pl_leap leap_at(const pl_symbol *wide, unsigned index) {
    pl_leap leap = {.advance = PL_END, .advance_before_last = PL_END};
    for (int advance = 0; leap.bits < PL_LEAP_BITS && advance < PL_LAST;) {
        pl_symbol next = symbol_after(wide, index, PL_LEAP_BITS, leap.bits);
        if (!next.length) break;
        leap.advance_before_last = (uint8_t)advance;
        leap.advance = (uint8_t)(advance += pl_advance_of(next.symbol));
        leap.bits += next.length + (next.symbol & 15);
    }
    return leap;
}

bool pl_ac_table_build(pl_ac_table *table, const uint8_t *codes) {
    if (has_codes(&table->table, codes)) return true;
    if (!build(&table->table, codes, 255)) return false;
    pl_symbol wide[1 << WIDEST];
    spread(wide, WIDEST, codes);
    for (unsigned i = 0; i < 1 << PL_PAIR_BITS; i++) table->pairs[i] = pair_at(wide, i);
    for (unsigned i = 0; i < 1 << PL_LEAP_BITS; i++) table->leaps[i] = leap_at(wide, i);
    return true;
}
