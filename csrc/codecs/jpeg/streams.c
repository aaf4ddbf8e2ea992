#include "codecs/jpeg/streams.h"

#ifdef PL_HAS_FAST_JPEG
enum { BLOCK_BYTES = 64 * sizeof(int16_t), BURST = 64 * PL_BURST_BLOCKS };

bool pl_streams_start(pl_streams *s, pl_tables *tables) {
    /* The inverse DCT may point at one block more. */
    size_t length = (size_t)s->capacity + 1, count = PL_STREAMS * length;
    s->memory = pl_buffer_new((count + 1) * (BLOCK_BYTES + sizeof(uint32_t)) + BURST + 1);
    if (!s->memory) return false;
    char *aligned = s->memory->data + BLOCK_BYTES - (uintptr_t)s->memory->data % BLOCK_BYTES;
    uint32_t *ends = (uint32_t *)(aligned + count * BLOCK_BYTES);
    for (size_t i = 0; i < PL_STREAMS; i++) {
        s->parts[i].coefficients = (int16_t *)(aligned + i * length * BLOCK_BYTES);
        s->parts[i].ends = ends + i * length;
    }
    uint8_t *table = s->table_of = (uint8_t *)(ends + count);
    for (int block = 0; block < PL_BURST_BLOCKS; block++, table += 64) {
        bool is_chroma = block % s->blocks >= s->luma_blocks;
        memset(table, PL_AC + is_chroma, 64);
        *table = (uint8_t)(PL_DC + is_chroma);
    }
    *table = PL_NO_CODES; /* which ends the burst */
    for (int i = 0; i <= (s->blocks > s->luma_blocks); i++) pl_tables_need_pairs(tables, PL_DC + i);
    pl_tables_need_pairs(tables, PL_NO_CODES);
    s->tables = tables;
    return true;
}

/* These are addresses, counted in bits and in coefficients, so that they need no register for a
   base. `read` is the last coefficient that has been. */
typedef struct {
    uintptr_t position, read;
} cursor;

typedef struct {
    cursor cursors[PL_STREAMS];
    uintptr_t table_of[PL_STREAMS];
    /* What to add to the number of a block, as `read` has it, for the place of its end. */
    uintptr_t ends;
} readers;

PL_INLINE void set_end(cursor c, uintptr_t ends) {
    *(uint32_t *)(ends + (c.read >> 6) * sizeof(uint32_t)) = (uint32_t)c.position;
}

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

/* Reads one symbol. False at the end of the burst, and for an invalid code. */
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

PL_INLINE bool advance(cursor *c, const pl_tables *tables, uintptr_t table_of, uintptr_t ends,
                       bool sets_ends) {
    if (!step(c, tables, table_of) && !step_slowly(c, tables, table_of)) return false;
    if (sets_ends) set_end(*c, ends);
    return true;
}

/* Until one of them ends its burst, or meets an invalid code. Returns its number. */
PL_INLINE int read_in_step(readers *r, const pl_tables *tables, bool sets_ends) {
    cursor a = r->cursors[0], b = r->cursors[1], c = r->cursors[2];
    const uintptr_t of_a = r->table_of[0], of_b = r->table_of[1], of_c = r->table_of[2];
    const uintptr_t ends = r->ends;
    int stopped;
    for (;;) {
        if (stopped = 0, !advance(&a, tables, of_a, ends, sets_ends)) break;
        if (stopped = 1, !advance(&b, tables, of_b, ends, sets_ends)) break;
        if (stopped = 2, !advance(&c, tables, of_c, ends, sets_ends)) break;
    }
    /* Or the compiler may keep the cursors in vectors. */
    __asm__("" : "+r"(a.position), "+r"(b.position), "+r"(c.position));
    r->cursors[0] = a, r->cursors[1] = b, r->cursors[2] = c;
    return stopped;
}

PL_VECTORS __attribute__((noinline)) static int read_values(readers *r, const pl_tables *tables) {
    return read_in_step(r, tables, false);
}

PL_VECTORS __attribute__((noinline)) static int read_with_ends(readers *r,
                                                               const pl_tables *tables) {
    return read_in_step(r, tables, true);
}

static uintptr_t address_of(const int16_t *coefficient) {
    return (uintptr_t)coefficient / sizeof *coefficient;
}

/* For a part whose cursor is between bursts. False if it has reached a limit. */
static bool begin_burst(pl_streams *s, readers *r, int number) {
    pl_stream_part *part = s->parts + number;
    cursor c = r->cursors[number];
    part->blocks = (int64_t)(c.read + 1 - address_of(part->coefficients)) / 64;
    part->position = (int64_t)(c.position - 8 * (uintptr_t)s->data);
    int64_t blocks = PL_MIN(PL_BURST_BLOCKS, part->most_blocks - part->blocks);
    if (!blocks || part->position >= part->last_position) return false;
    memset(coefficient_at(c.read + 1), 0, (size_t)blocks * BLOCK_BYTES);
    r->table_of[number] = (uintptr_t)(s->table_of + BURST - 64 * blocks) - c.read;
    return true;
}

/* Reads on to the end of the MCU. After an invalid code, the part ends where its burst began. */
PL_VECTORS static void finish_mcu(pl_streams *s, readers *r, int number) {
    pl_stream_part *part = s->parts + number;
    cursor *c = r->cursors + number;
    uintptr_t first = address_of(part->coefficients), size = 64 * (uintptr_t)s->blocks;
    for (uintptr_t last = first + (c->read + size - first) / size * size - 1; c->read != last;)
        if (!advance(c, s->tables, r->table_of[number], r->ends, true)) return;
    part->blocks = (int64_t)(c->read + 1 - first) / 64;
    part->position = (int64_t)(c->position - 8 * (uintptr_t)s->data);
}

static bool begin_part(pl_streams *s, readers *r, int number) {
    const pl_stream_part *part = s->parts + number;
    r->cursors[number] = (cursor){8 * (uintptr_t)s->data + (uintptr_t)part->start,
                                  address_of(part->coefficients) - 1};
    return begin_burst(s, r, number);
}

void pl_streams_read(pl_streams *s, bool is_speculative) {
    readers r = {.ends = (uintptr_t)s->parts->ends -
                         (address_of(s->parts->coefficients) >> 6) * sizeof(uint32_t)};
    bool goes_on = true;
    for (int i = 0; i < PL_STREAMS; i++) goes_on &= begin_part(s, &r, i);
    while (goes_on) {
        int i = (is_speculative ? read_with_ends : read_values)(&r, s->tables);
        if (table_after(r.cursors[i], r.table_of[i]) == PL_NO_CODES) {
            goes_on = begin_burst(s, &r, i);
        } else if ((goes_on = is_speculative && i)) { /* it guessed wrong, so it guesses again */
            s->parts[i].start = (int64_t)(r.cursors[i].position + 1 - 8 * (uintptr_t)s->data);
            goes_on = begin_part(s, &r, i);
        }
    }
    for (int i = 0; i < PL_STREAMS; i++) finish_mcu(s, &r, i);
}

PL_VECTORS bool pl_streams_read_mcu(const pl_streams *s, pl_stream_part *part) {
    if (part->blocks == part->most_blocks) return false;
    pl_bits bits = pl_bits_at(s->data, part->position);
    int16_t *block = part->coefficients + 64 * part->blocks;
    for (int i = 0; i < s->blocks; i++, block += 64) {
        int difference, table = i >= s->luma_blocks;
        memset(block, 0, BLOCK_BYTES);
        if (pl_read_symbol(&bits, s->tables->codes + PL_DC + table, &difference) < 0) return false;
        *block = (int16_t)difference;
        if (!pl_read_ac(&bits, s->tables, PL_AC + table, block)) return false;
    }
    part->blocks += s->blocks;
    part->position = pl_bits_position(&bits, s->data);
    part->ends[part->blocks - 1] = (uint32_t)(8 * (uintptr_t)s->data + (uintptr_t)part->position);
    return true;
}
#endif
