#include "codecs/huffman.h"

#include <string.h>

#include "core/cpu.h"

#ifdef PL_HAS_AVX2
#define INLINE PL_AVX2 __attribute__((always_inline)) static inline

enum { BLOCK = 64, BLOCK_BYTES = 2 * BLOCK, MOST_KEPT_BYTES = 64 << 20 };
/* A block reads at most 64 codes of 16 bits, each with a value of 15. */
enum { MOST_STREAM_BYTES_PER_BLOCK = 248 };

/* Zigzag position -> how far its natural position is from it. */
static int8_t displacement[BLOCK];

__attribute__((constructor)) static void walk_zigzag(void) {
    for (int diagonal = 0, position = 0; diagonal < 15; diagonal++)
        for (int i = PL_MAX(0, diagonal - 7); i <= PL_MIN(diagonal, 7); i++, position++) {
            int row = diagonal % 2 ? i : diagonal - i;
            displacement[position] = (int8_t)(8 * row + diagonal - row - position);
        }
}

static pl_symbol symbol_for(bool is_dc, int code_bits, int value) {
    int size = value & 15, run = value >> 4;
    int advance = is_dc ? 0 : size || run == 15 ? run : BLOCK - 1;
    return (pl_symbol){(uint8_t)(code_bits + size), (uint8_t)advance, (uint16_t)((1 << size) - 1)};
}

bool pl_code_table_build(pl_code_table *table, const uint8_t *counts, const uint8_t *values,
                         bool is_dc) {
    table->counts = counts, table->values = values, table->is_dc = is_dc;
    pl_symbol *entry = table->lookup, *end = entry + (1 << PL_LOOKUP_BITS);
    for (int bits = 1, index = 0, codes = 0; bits <= 16; bits++, codes *= 2) {
        if ((codes += counts[bits]) >= 1 << bits || index + counts[bits] > 256) return false;
        for (int last = index + counts[bits]; index < last; index++) {
            if (is_dc && values[index] > 15) return false;
            pl_symbol symbol = symbol_for(is_dc, bits, values[index]);
            for (int i = bits <= PL_LOOKUP_BITS ? 1 << (PL_LOOKUP_BITS - bits) : 0; i--;)
                *entry++ = symbol;
        }
    }
    memset(entry, 0, (size_t)(end - entry) * sizeof *entry);
    return true;
}

__attribute__((noinline, cold)) static pl_symbol
long_symbol(pl_scan *scan, const pl_code_table *table, uint64_t window) {
    for (int bits = 1, index = 0, first = 0; bits <= 16; bits++) {
        unsigned offset = (unsigned)(window >> (64 - bits)) - (unsigned)first;
        if (offset < table->counts[bits])
            return symbol_for(table->is_dc, bits, table->values[index + (int)offset]);
        first = 2 * (first + table->counts[bits]);
        index += table->counts[bits];
    }
    scan->failed = true;
    return symbol_for(table->is_dc, 16, 0);
}

INLINE uint64_t window_at(uintptr_t bit) {
    uint64_t bytes;
    memcpy(&bytes, (const void *)(bit >> 3), sizeof bytes);
    return __builtin_bswap64(bytes) << (bit & 7);
}

/* `rare` is room for a symbol that is not in the lookup. */
INLINE const pl_symbol *symbol_at(pl_scan *scan, const pl_code_table *table, uint64_t window,
                                  pl_symbol *rare) {
    const pl_symbol *symbol = table->lookup + (window >> (64 - PL_LOOKUP_BITS));
    if (__builtin_expect(symbol->bits, 1)) return symbol;
    *rare = long_symbol(scan, table, window);
    return rare;
}

/* A value is kept as its raw bits under a leading one, to be extended a block at a time. */
INLINE uint16_t raw_value(const pl_symbol *symbol, uint64_t window) {
    return (uint16_t)((window >> (-symbol->bits & 63) & symbol->mask) + symbol->mask + 1);
}

INLINE int16_t extended(uint16_t raw) {
    uint16_t ones = raw | raw >> 1;
    ones |= ones >> 2;
    ones |= ones >> 4;
    ones |= ones >> 8;
    uint16_t mask = ones >> 1, bits = raw & mask;
    return (int16_t)((int16_t)bits > (int16_t)(mask >> 1) ? bits : bits - mask);
}

typedef struct {
    uintptr_t bit, at;
    const pl_phase *phase;
} lane;

/* One symbol. A block that is stepped over leaves only the low bits of where it starts. */
INLINE void step(pl_scan *scan, lane *l, bool keeping) {
    pl_symbol rare;
    uint64_t window = window_at(l->bit);
    const pl_symbol *symbol = symbol_at(scan, l->phase->table, window, &rare);
    uintptr_t last = l->at | (BLOCK - 1), at = l->at + symbol->advance, over = at >= last;
    at = over ? last : at;
    if (keeping) ((uint16_t *)(2 * at))[displacement[at % BLOCK]] = raw_value(symbol, window);
    else *(uint16_t *)(2 * l->at) = (uint16_t)l->bit;
    l->bit += symbol->bits;
    l->phase = l->phase->next[over];
    l->at = at + 1;
}

/* Until some lane's stretch ends. With constant arguments, it all stays in registers. */
INLINE void run(pl_scan *const *scans, int count, bool keep_a, bool keep_b, bool keep_c) {
    pl_scan *a = scans[0], *b = scans[count > 1], *c = scans[count > 2 ? 2 : 0];
    lane x = {a->bit, a->at, a->phase}, y = {b->bit, b->at, b->phase},
         z = {c->bit, c->at, c->phase};
    const volatile uintptr_t ends[] = {a->end, b->end, c->end};
    do {
        step(a, &x, keep_a);
        if (count > 1) step(b, &y, keep_b);
        if (count > 2) step(c, &z, keep_c);
    } while (x.at != ends[0] && (count < 2 || y.at != ends[1]) && (count < 3 || z.at != ends[2]));
    a->bit = x.bit, a->at = x.at, a->phase = x.phase;
    if (count > 1) b->bit = y.bit, b->at = y.at, b->phase = y.phase;
    if (count > 2) c->bit = z.bit, c->at = z.at, c->phase = z.phase;
}

/* The scans that are keeping come first. */
PL_AVX2 __attribute__((noinline)) static void run_sorted(pl_scan *const *scans, int count,
                                                         int keeping) {
#define FORM(COUNT, KEEPING) \
    case 4 * COUNT + KEEPING: run(scans, COUNT, KEEPING > 0, KEEPING > 1, KEEPING > 2); break;
    switch (4 * count + keeping) {
        FORM(1, 0)
        FORM(1, 1) FORM(2, 0) FORM(2, 1) FORM(2, 2) FORM(3, 0) FORM(3, 1) FORM(3, 2) FORM(3, 3)
    }
}

/* `step` finds a block's end from its address. */
static uint16_t *blocks_in(const pl_buffer *buffer) {
    return (uint16_t *)(((uintptr_t)buffer->data + BLOCK_BYTES - 1) & -(uintptr_t)BLOCK_BYTES);
}

static uint16_t *kept_mcu(const pl_scan *scan, int64_t row, int64_t column) {
    int64_t number = (row - scan->top) * (scan->right - scan->left) + column - scan->left;
    return blocks_in(scan->kept) + number * scan->blocks_per_mcu * BLOCK;
}

/* Stepping over goes a few MCUs at a time, so that what it writes stays in the nearest cache. */
enum { MOST_STEPPED_BLOCKS = 60 };

static void begin_stretch(pl_scan *scan) {
    int64_t row = scan->mcu / scan->columns, column = scan->mcu % scan->columns;
    scan->keeping = row >= scan->top && column == scan->left;
    int64_t next_row = PL_MAX(scan->top, row + (column > scan->left));
    scan->stretch = scan->keeping ? scan->right - scan->left
                                  : PL_MIN(next_row * scan->columns + scan->left - scan->mcu,
                                           MOST_STEPPED_BLOCKS / scan->blocks_per_mcu);
    uint16_t *blocks = scan->keeping ? kept_mcu(scan, row, column) : blocks_in(scan->starts);
    size_t count = (size_t)(scan->stretch * scan->blocks_per_mcu);
    if (scan->keeping) memset(blocks, 0, count * BLOCK_BYTES);
    scan->at = (uintptr_t)blocks / 2;
    scan->end = scan->at + count * BLOCK;
}

/* Turns the stretch's DC differences into values. Returns whether the scan is over. */
PL_AVX2 static bool end_stretch(pl_scan *scan) {
    if ((scan->failed |= scan->bit > scan->last_bit)) return true;
    uint16_t *block = (uint16_t *)(2 * scan->end);
    uintptr_t bit = scan->bit;
    for (int64_t mcu = 0; !scan->keeping && mcu < scan->stretch; mcu++)
        for (int i = scan->blocks_per_mcu; i--;) {
            pl_symbol rare;
            block -= BLOCK;
            bit -= (uint16_t)(bit - *block);
            uint64_t window = window_at(bit);
            const pl_symbol *symbol = symbol_at(scan, scan->tables[i][0], window, &rare);
            unsigned raw = raw_value(symbol, window) & symbol->mask;
            scan->predictions[scan->component_of[i]] +=
                raw > symbol->mask / 2u ? raw : raw - symbol->mask;
        }
    block -= scan->keeping ? scan->stretch * scan->blocks_per_mcu * BLOCK : 0;
    for (int64_t mcu = 0; scan->keeping && mcu < scan->stretch; mcu++)
        for (int i = 0; i < scan->blocks_per_mcu; i++, block += BLOCK)
            *block =
                (uint16_t)(scan->predictions[scan->component_of[i]] += (unsigned)extended(*block));
    scan->mcu += scan->stretch;
    if (scan->mcu == (scan->bottom - 1) * scan->columns + scan->right) return true;
    begin_stretch(scan);
    return false;
}

int pl_scans_run(pl_scan *const *scans, int count) {
    for (;;) {
        pl_scan *sorted[PL_LANES] = {0};
        int keeping = 0, stepping = count;
        for (int i = 0; i < count; i++) {
            if (scans[i]->at == scans[i]->end && end_stretch(scans[i])) return i;
            sorted[scans[i]->keeping ? keeping++ : --stepping] = scans[i];
        }
        run_sorted(sorted, count, keeping);
    }
}

/* Drops the zero that follows each 0xFF, up to the first marker. Returns where the copy ends. */
static uint8_t *unstuff(uint8_t *into, const uint8_t *from, const uint8_t *end) {
    for (const uint8_t *escape; (escape = memchr(from, 0xFF, (size_t)(end - from)));
         from = escape + 2) {
        bool stuffed = escape + 1 < end && !escape[1];
        memcpy(into, from, (size_t)(escape - from) + stuffed);
        into += escape - from + stuffed;
        if (!stuffed) break;
    }
    return into;
}

bool pl_scan_start(pl_scan *scan, const uint8_t *data, size_t size) {
    int64_t row_blocks = (scan->right - scan->left) * scan->blocks_per_mcu;
    int64_t kept_bytes = (scan->bottom - scan->top) * row_blocks * BLOCK_BYTES;
    if (kept_bytes > MOST_KEPT_BYTES) return false;
    /* The end of the data is looked for only between stretches, so one may run this far past it. */
    size_t overrun = (size_t)PL_MAX(row_blocks, MOST_STEPPED_BLOCKS) * MOST_STREAM_BYTES_PER_BLOCK;
    scan->stream = pl_buffer_new(size + overrun);
    scan->kept = pl_buffer_new((size_t)kept_bytes + BLOCK_BYTES);
    scan->starts = pl_buffer_new((MOST_STEPPED_BLOCKS + 1) * BLOCK_BYTES);
    if (!scan->stream || !scan->kept || !scan->starts) return false;
    scan->bit = 8 * (uintptr_t)scan->stream->data;
    scan->last_bit = 8 * (uintptr_t)unstuff((uint8_t *)scan->stream->data, data, data + size);

    for (int i = 0; i < scan->blocks_per_mcu; i++) {
        pl_phase *dc = scan->phases + 2 * i,
                 *after = scan->phases + 2 * ((i + 1) % scan->blocks_per_mcu);
        dc[0] = (pl_phase){scan->tables[i][0], {dc + 1, after}};
        dc[1] = (pl_phase){scan->tables[i][1], {dc + 1, after}};
    }
    scan->phase = scan->phases;
    begin_stretch(scan);
    return true;
}

PL_AVX2 void pl_scan_block(const pl_scan *scan, int64_t row, int64_t column, int block,
                           int16_t *restrict into) {
    const uint16_t *restrict raw = kept_mcu(scan, row, column) + block * BLOCK;
    for (int i = 0; i < BLOCK; i++) into[i] = extended(raw[i]);
    into[0] = (int16_t)raw[0];
}

void pl_scan_free(pl_scan *scan) {
    pl_release(scan->stream);
    pl_release(scan->kept);
    pl_release(scan->starts);
    scan->stream = scan->kept = scan->starts = NULL;
}
#endif
