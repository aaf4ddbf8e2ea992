#include "codecs/jpeg/huffman.h"

#include "codecs/jpeg/baseline.h"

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
            for (int i = 1 << (bits - length); i--;)
                *entry++ = (pl_symbol){(uint8_t)length, *symbol};
    memset(entry, 0, (size_t)(end - entry) * sizeof *entry);
}

static bool has_codes(const pl_code_table *table, const uint8_t *codes) {
    size_t size = pl_codes_size(codes);
    return size > 16 && !memcmp(table->codes, codes, size);
}

bool pl_tables_set(pl_tables *tables, int which, const uint8_t *codes) {
    pl_code_table *table = tables->codes + which;
    if (has_codes(table, codes)) return true;
    if (!are_valid(codes, which < PL_DC ? 255 : 15)) return false;
    memcpy(table->codes, codes, pl_codes_size(codes));
    spread(table->symbols, PL_SYMBOL_BITS, codes);
    for (int length = 1, place = 16, code = 0; length <= 16; length++, code *= 2) {
        table->offsets[length] = place - code;
        place += codes[length - 1], code += codes[length - 1];
        table->limits[length] = (uint16_t)(code << (16 - length));
    }
    tables->has_pairs[which] = false;
    if (which < PL_DC) tables->has_skips[which] = false;
    return true;
}

/* Builds the entry for the single code at the top of `index`. The first bit of the value gives its
   sign, so that bit must be in the index too. */
static pl_pair single_at(pl_symbol code, unsigned index) {
    int size = code.symbol & 15, needed = code.length + (size > 0);
    if (!code.length || needed > PL_PAIR_BITS)
        return (pl_pair){.first_advance = PL_EOB, .needed = 255, .advance = PL_EOB};
    unsigned known = index >> (PL_PAIR_BITS - code.length) << size;
    bool negative = size && !(index >> (PL_PAIR_BITS - needed) & 1);
    return (pl_pair){.bits = (uint8_t)(code.length + size),
                     .first_advance = 1,
                     .bias = (uint16_t)((negative ? 1 - (1u << size) : 0) - known),
                     .needed = (uint8_t)needed,
                     .advance = (uint8_t)pl_advance_of(code.symbol)};
}

static void build_singles(pl_pair *singles, const uint8_t *codes, bool is_dc) {
    pl_symbol symbols[1 << PL_PAIR_BITS];
    spread(symbols, PL_PAIR_BITS, codes);
    for (unsigned i = 0, end; i < 1 << PL_PAIR_BITS;) {
        pl_pair single = single_at(symbols[i], i);
        if (is_dc && single.bits) single.advance = 1;
        for (end = i + (single.bits ? 1u << (PL_PAIR_BITS - single.needed) : 1); i < end; i++)
            singles[i] = single;
    }
}

static void build_pairs(pl_pair *pairs, const uint8_t *codes) {
    pl_pair singles[1 << PL_PAIR_BITS];
    build_singles(singles, codes, false);
    for (unsigned i = 0; i < 1 << PL_PAIR_BITS;) {
        pl_pair first = singles[i];
        int spare = PL_PAIR_BITS - first.bits;
        if (!first.bits || spare <= 0 || first.advance == PL_EOB) {
            pairs[i++] = first;
            continue;
        }
        uint64_t before = i >> spare;
        pl_pair both = {.bits = first.bits,
                        .first_advance = first.advance,
                        .first = (int16_t)(before + first.bias),
                        .advance = first.advance};
        for (unsigned rest = 0; rest < 1u << spare; rest++, i++) {
            pl_pair second = singles[rest << first.bits];
            uint64_t bias = (uint16_t)(second.bias - (before << second.bits));
            uint64_t word = both.word + (second.word & 0xFF000000000000FF) + (bias << 32);
            pairs[i].word = second.needed <= spare ? word : first.word;
        }
    }
}

/* Builds the skip table for a `width`-bit index. `narrower` holds the table for each smaller width
   w at offset 2^w. An entry with zero bits means that no code fits. */
static void build_skips(pl_skip_entry *into, int width, const pl_skip_entry *narrower,
                        const uint8_t *codes) {
    const uint8_t *symbol = codes + 16;
    pl_skip_entry *end = into + (1 << width);
    for (int length = 1; length <= width; length++)
        for (int left = codes[length - 1]; left--; symbol++) {
            int bits = length + (*symbol & 15), advance = pl_advance_of(*symbol);
            pl_skip_entry alone = {.bits = (uint8_t)bits, .advance = (uint8_t)advance},
                          leading = alone;
            leading.advance_before_last = (uint8_t)advance;
            int spare = advance == PL_EOB ? 0 : PL_MAX(0, width - bits),
                count = 1 << (width - length);
            const pl_skip_entry *rest = narrower + (1 << spare);
            for (int i = 0; i < 1 << spare; i++)
                into[i].word = rest[i].word ? rest[i].word + leading.word : alone.word;
            /* The rest is the same whatever the value's bits are. */
            for (int done = 1 << spare; done < count; done *= 2)
                memcpy(into + done, into, (size_t)done * sizeof *into);
            into += count;
        }
    pl_skip_entry none = {.advance_before_last = PL_EOB, .advance = PL_EOB};
    while (into < end) into++->word = width == PL_SKIP_BITS ? none.word : 0;
}

void pl_tables_need_pairs(pl_tables *tables, int which) {
    if (tables->has_pairs[which]) return;
    const uint8_t *codes = which == PL_NO_CODES ? (uint8_t[16]){0} : tables->codes[which].codes;
    if (which < PL_DC) build_pairs(tables->pairs[which], codes);
    else build_singles(tables->pairs[which], codes, true);
    tables->has_pairs[which] = true;
}

void pl_tables_need_skips(pl_tables *tables, int which) {
    if (tables->has_skips[which]) return;
    const uint8_t *codes = tables->codes[which].codes;
    pl_skip_entry narrower[1 << PL_SKIP_BITS];
    for (int width = 0; width < PL_SKIP_BITS; width++)
        build_skips(narrower + (1 << width), width, narrower, codes);
    build_skips(tables->skips[which], PL_SKIP_BITS, narrower, codes);
    tables->has_skips[which] = true;
}
