#include "codecs/jpeg/streams.h"

#ifdef PL_HAS_FAST_JPEG
enum { BLOCK_BYTES = 64 * sizeof(int16_t) };

bool pl_streams_start(pl_streams *s, pl_tables *tables, int64_t mcus, int luma_blocks, int blocks) {
    /* A block that cannot be read follows each part, and so ends it. */
    size_t length = 64 * (size_t)(mcus * blocks + 1), count = PL_STREAMS * length;
    if (!(s->memory = pl_buffer_new(3 * count + 2 * BLOCK_BYTES))) return false;
    char *aligned = s->memory->data + 2 * BLOCK_BYTES - (uintptr_t)s->memory->data % BLOCK_BYTES;
    int16_t *coefficients = memset(aligned, 0, count * sizeof *coefficients);
    uint8_t *table_of = (uint8_t *)(coefficients + count);
    s->blocks = mcus * blocks;
    for (int i = 0; i < PL_STREAMS; i++, table_of += 64) {
        s->coefficients[i] = coefficients + (size_t)i * length, s->table_of[i] = table_of;
        for (int64_t mcu = 0; mcu < mcus; mcu++)
            for (int block = 0; block < blocks; block++, table_of += 64) {
                memset(table_of, PL_AC + (block >= luma_blocks), 64);
                *table_of = (uint8_t)(PL_DC + (block >= luma_blocks));
            }
        *table_of = PL_NO_CODES;
    }
    for (int i = 0; i <= (blocks > luma_blocks); i++) pl_tables_need_pairs(tables, PL_DC + i);
    pl_tables_need_pairs(tables, PL_NO_CODES);
    return true;
}

/* These are addresses, counted in bits and in coefficients, so that they need no register for a
   base. `read` is the last coefficient that has been. */
typedef struct {
    uintptr_t position, read;
} cursor;

PL_INLINE int16_t *coefficient_at(uintptr_t address) {
    return (int16_t *)(address * sizeof(int16_t));
}

PL_INLINE uint64_t window_at(uintptr_t position) {
    uint64_t bytes;
    memcpy(&bytes, (const void *)(position >> 3), sizeof bytes);
    return __builtin_bswap64(bytes) << (position & 7);
}

/* `table_of` is what to add to the address of a coefficient, to find the next one's table. */
PL_INLINE int table_after(cursor c, uintptr_t table_of) {
    return *(const uint8_t *)(table_of + c.read);
}

/* Reads one symbol. False at the end of the part, and for an invalid code. */
PL_INLINE bool step_slowly(cursor *c, const pl_tables *tables, uintptr_t table_of) {
    uint64_t window = window_at(c->position);
    int which = table_after(*c, table_of);
    pl_symbol found =
        which == PL_NO_CODES ? (pl_symbol){0} : pl_symbol_at(tables->codes + which, window);
    if (!found.length) return false;
    uintptr_t advance = which >= PL_DC ? 1 : (uintptr_t)pl_advance_of(found.symbol);
    c->read = PL_MIN(c->read + advance, (c->read + 1) | PL_LAST);
    *coefficient_at(c->read) = (int16_t)pl_value_of(found, window);
    c->position += found.length + (found.symbol & 15u);
    return true;
}

/* Reads up to two coefficients, if one table entry has them. */
PL_INLINE bool step(cursor *c, const pl_tables *tables, uintptr_t table_of) {
    uint64_t window = window_at(c->position);
    uint64_t index =
        ((uint64_t)table_after(*c, table_of) << PL_PAIR_BITS) + (window >> (64 - PL_PAIR_BITS));
    const pl_pair *pair = (const pl_pair *)tables->pairs + index;
    uintptr_t first = c->read + pair->first_advance, last = (c->read + 1) | PL_LAST;
    if (__builtin_expect(first >= last, 0)) return false;
    uint64_t bits = pair->bits;
    int16_t second = (int16_t)((window >> (-bits & 63)) + pair->bias);
    c->position += bits;
    c->read = PL_MIN(c->read + pair->advance, last);
    *coefficient_at(first) = pair->first;
    *coefficient_at(c->read) = second;
    return true;
}

/* Until a table has no entry for one of them. Returns that one. */
PL_VECTORS __attribute__((noinline)) static cursor *
read_in_step(cursor *cursors, const pl_tables *tables, uintptr_t table_of) {
    cursor a = cursors[0], b = cursors[1], c = cursors[2];
    int stopped;
    for (;;) {
        if (stopped = 0, !step(&a, tables, table_of)) break;
        if (stopped = 1, !step(&b, tables, table_of)) break;
        if (stopped = 2, !step(&c, tables, table_of)) break;
    }
    /* Or the compiler may keep the cursors in vectors. */
    __asm__("" : "+r"(a.position), "+r"(b.position), "+r"(c.position));
    cursors[0] = a, cursors[1] = b, cursors[2] = c;
    return cursors + stopped;
}

PL_VECTORS bool pl_streams_decode(const pl_streams *s, const pl_tables *tables, const uint8_t *data,
                                  int64_t *positions) {
    uintptr_t origin = 8 * (uintptr_t)data, firsts[PL_STREAMS];
    cursor cursors[PL_STREAMS];
    for (int i = 0; i < PL_STREAMS; i++) {
        firsts[i] = (uintptr_t)s->coefficients[i] / sizeof(int16_t);
        cursors[i] = (cursor){origin + (uintptr_t)positions[i], firsts[i] - 1};
    }
    uintptr_t table_of = (uintptr_t)s->table_of[0] - cursors[0].read;
    while (step_slowly(read_in_step(cursors, tables, table_of), tables, table_of)) continue;
    for (int i = 0; i < PL_STREAMS; i++) {
        while ((cursors[i].read + 1) % 64)
            if (!step_slowly(cursors + i, tables, table_of)) return false;
        pl_bits bits = pl_bits_at(data, (int64_t)(cursors[i].position - origin));
        for (int64_t at = (int64_t)(cursors[i].read + 1 - firsts[i]); at < 64 * s->blocks;
             at += 64) {
            int difference, which = s->table_of[i][at];
            if (pl_read_symbol(&bits, tables->codes + which, &difference) < 0) return false;
            s->coefficients[i][at] = (int16_t)difference;
            if (!pl_read_ac(&bits, tables, which - PL_DC, s->coefficients[i] + at)) return false;
        }
        positions[i] = pl_bits_position(&bits, data);
    }
    return true;
}
#endif
