#include "codecs/jpeg/scan.h"

#include "base/cpu.h"
#include "codecs/jpeg/huffman.h"
#include "codecs/jpeg/pixels.h"
#include "codecs/jpeg/row_index.h"
#include "codecs/jpeg/strips.h"

#ifdef PL_HAS_AVX2
enum { RST0 = 0xD0, EOI = 0xD9, MOST_MCU_BLOCKS = 6, LONGEST_SCAN = 1 << 28 };
/* The end of the data is looked for only after each pair of MCUs. */
enum { OVERRUN = 2 * MOST_MCU_BLOCKS * PL_MOST_BYTES_PER_BLOCK + 32 };

/* Many files have the same codes, so each thread keeps the tables that it last built. */
typedef struct {
    pl_ac_table ac[2];
    pl_code_table dc[2];
} tables;
static _Thread_local tables last_built;

typedef struct {
    const pl_baseline *jpeg;
    const tables *tables;
    int64_t columns, rows;
    int luma_blocks, blocks; /* in an MCU */

    const uint8_t *stream; /* without stuffing or markers */
    uint32_t *bounds;      /* in bytes: where each restart interval starts, and the last one ends */
    int64_t interval;      /* in MCUs; without restarts, all of them */
    pl_row_start *starts;
    int64_t known; /* the number of valid entries in `starts` */

    pl_bits bits;
    int64_t mcu, interval_end;
    const uint32_t *bound; /* of the interval that is being read */
    uint16_t predictions[3];

    pl_strips strips;
    pl_block_pair
        pairs[MOST_MCU_BLOCKS]; /* for two MCUs: the first plane's, then one for each other */
    pl_block_pair beyond; /* never touched: only so that a block's overshoot is a valid pointer */
} scan;

static bool same_codes(const uint8_t *a, const uint8_t *b) {
    return pl_codes_size(a) == pl_codes_size(b) && !memcmp(a, b, pl_codes_size(a));
}

static bool prepare_tables(scan *s) {
    const pl_component *own = s->jpeg->component;
    tables *built = &last_built;
    s->tables = built;
    for (int i = 0; i < s->jpeg->components; i++) {
        if (i < 2 ? !pl_dc_table_build(built->dc + i, own[i].dc_codes) ||
                        !pl_ac_table_build(built->ac + i, own[i].ac_codes)
                  : !same_codes(own[1].dc_codes, own[2].dc_codes) ||
                        !same_codes(own[1].ac_codes, own[2].ac_codes))
            return false;
    }
    return true;
}

/* Drops the zero after each 0xFF. False unless the markers are those of a whole file, in order. */
static bool unstuff(scan *s, uint8_t *stream, int64_t intervals) {
    const uint8_t *from = s->jpeg->scan, *end = s->jpeg->end;
    uint8_t *into = stream;
    s->bounds[0] = 0;
    for (int64_t done = 0; done < intervals;) {
        const uint8_t *escape = memchr(from, 0xFF, (size_t)(end - from));
        if (!escape || escape + 1 == end) return false;
        memcpy(into, from, (size_t)(escape - from) + 1);
        into += escape - from + !escape[1];
        from = escape + 2;
        if (!escape[1]) continue;
        if (escape[1] != (done == intervals - 1 ? EOI : RST0 + done % 8)) return false;
        s->bounds[++done] = (uint32_t)(into - stream);
    }
    memset(into, 0, OVERRUN);
    return true;
}

static int64_t position_of(const scan *s) { return pl_bits_position(&s->bits, s->stream); }
static bool is_within_data(const scan *s) { return position_of(s) <= 8 * (int64_t)s->bound[1]; }

static void jump(scan *s, int64_t mcu, pl_row_start start) {
    s->mcu = mcu;
    s->bound = s->bounds + mcu / s->interval;
    s->interval_end = (mcu / s->interval + 1) * s->interval;
    s->bits = pl_bits_at(s->stream, start.position);
    memcpy(s->predictions, (char *)&start + sizeof start.position, sizeof s->predictions);
}

static void jump_to_interval(scan *s, int64_t number) {
    jump(s, number * s->interval, (pl_row_start){.position = 8 * s->bounds[number]});
}

/* Call before each MCU. False if the previous MCU ran past its data. */
static inline bool cross_restart(scan *s) {
    if (s->mcu < s->interval_end) return true;
    if (!is_within_data(s)) return false;
    jump_to_interval(s, s->mcu / s->interval);
    return true;
}

PL_INLINE bool read_block(scan *s, pl_bits *bits, int plane, int16_t *block, bool keeps) {
    int difference, table = plane > 0;
    if (pl_read_symbol(bits, s->tables->dc + table, &difference) < 0) return false;
    s->predictions[plane] += (uint16_t)difference;
    if (!keeps) return pl_skip_ac(bits, s->tables->ac + table);
    *block = (int16_t)s->predictions[plane];
    return pl_read_ac(bits, s->tables->ac + table, block);
}

PL_AVX2 __attribute__((noinline)) static bool skip_mcu(scan *s) {
    pl_bits bits = s->bits;
    for (int i = 1 - s->luma_blocks; i < s->jpeg->components; i++)
        if (!read_block(s, &bits, PL_MAX(i, 0), NULL, false)) return false;
    s->bits = bits;
    return true;
}

/* `blocks` has one destination for each block of the MCU. */
PL_AVX2 __attribute__((noinline)) static bool keep_mcu(scan *s, int16_t *const *blocks) {
    pl_bits bits = s->bits;
    for (int i = 1 - s->luma_blocks; i < s->jpeg->components; i++)
        if (!read_block(s, &bits, PL_MAX(i, 0), *blocks++, true)) return false;
    s->bits = bits;
    return true;
}

static void record_row_start(scan *s) {
    if (!s->starts || s->mcu != s->known * s->columns || s->known == s->rows) return;
    pl_row_start *start = s->starts + s->known++;
    start->position = (uint32_t)position_of(s);
    memcpy((char *)start + sizeof start->position, s->predictions, sizeof s->predictions);
}

static bool seek(scan *s, int64_t mcu) {
    int64_t row = PL_MIN(mcu / s->columns, s->known - 1);
    if (row * s->columns > s->mcu) {
        if (s->starts[row].position > 8 * s->bounds[1]) return false;
        jump(s, row * s->columns, s->starts[row]);
    }
    if (mcu >= s->interval_end) jump_to_interval(s, mcu / s->interval);
    for (;; s->mcu++) {
        record_row_start(s);
        if (s->mcu == mcu) return true;
        if (!skip_mcu(s) || !is_within_data(s)) return false;
    }
}

static bool transform_pairs(scan *s, int64_t column) {
    const pl_strips *strips = &s->strips;
    int across = s->jpeg->across;
    bool usual = true;
    for (int i = 0; i < s->luma_blocks; i++) {
        uint8_t *into = strips->plane[0] + 8 * across * column;
        into += 8 * (i >> (across - 1)) * strips->stride + 16 * (i & (across - 1));
        usual &= pl_inverse_dct_avx2(s->pairs + i, s->jpeg->component[0].quantisers, into,
                                     strips->stride);
    }
    for (int plane = 1; plane < strips->planes; plane++)
        usual &= pl_inverse_dct_avx2(s->pairs + s->luma_blocks + plane - 1,
                                     s->jpeg->component[plane].quantisers,
                                     strips->plane[plane] + 8 * column, strips->stride);
    return usual;
}

static bool keep_rows(scan *s, uint8_t *pixels) {
    int16_t *blocks[2][MOST_MCU_BLOCKS];
    for (int second = 0, across = s->jpeg->across; second < 2; second++)
        for (int i = 0; i < s->blocks; i++)
            blocks[second][i] = i < s->luma_blocks && across == 2
                                    ? s->pairs[i / 2 * 2 + second].values[i % 2]
                                    : s->pairs[i].values[second];

    pl_strips *strips = &s->strips;
    int64_t width = strips->right - strips->left;
    for (int64_t row = strips->top; row < strips->bottom; row++) {
        if (!seek(s, row * s->columns + strips->left)) return false;
        for (int64_t column = 0; column < width; column++, s->mcu++) {
            if (!cross_restart(s) || !keep_mcu(s, blocks[column & 1]) || !is_within_data(s))
                return false;
            if ((column & 1 || column == width - 1) && !transform_pairs(s, column & ~1))
                return false;
        }
        pl_strips_finish_row(strips, row, pixels);
    }
    return true;
}

static bool decode_with_index(scan *s, const pl_decoding *decoding, uint8_t *pixels) {
    bool is_whole = s->strips.right - s->strips.left == s->columns && !s->strips.top;
    /* Restart markers do the index's job. */
    if (!decoding->index || is_whole || s->jpeg->restart_interval) {
        s->starts = NULL;
        return keep_rows(s, pixels);
    }
    pl_file_key key = pl_row_index_key(decoding->index, decoding->data, decoding->size);
    int64_t before = s->known = pl_row_index_get(decoding->index, key, s->starts, s->rows);
    if (!keep_rows(s, pixels)) return false;
    if (s->known > before) pl_row_index_put(decoding->index, key, s->starts, s->known, s->rows);
    return true;
}

bool pl_scan_decode(const pl_baseline *jpeg, const pl_decoding *decoding, int channels,
                    uint8_t *pixels) {
    scan s = {.jpeg = jpeg, .luma_blocks = jpeg->across * jpeg->down};
    s.blocks = s.luma_blocks + jpeg->components - 1;
    s.columns = (jpeg->width - 1) / (8 * jpeg->across) + 1;
    s.rows = (jpeg->height - 1) / (8 * jpeg->down) + 1;
    s.interval = jpeg->restart_interval ? jpeg->restart_interval : s.rows * s.columns;
    int64_t intervals = (s.rows * s.columns - 1) / s.interval + 1, size = jpeg->end - jpeg->scan;
    if (size > LONGEST_SCAN || 2 * intervals > size || !prepare_tables(&s)) return false;

    size_t bounds_size = (size_t)(intervals + 1) * sizeof *s.bounds;
    size_t starts_size = (size_t)s.rows * sizeof *s.starts;
    pl_buffer *memory = pl_buffer_new(bounds_size + starts_size + (size_t)size + OVERRUN);
    if (!memory) return false;
    s.bounds = (uint32_t *)memory->data;
    s.starts = (pl_row_start *)(memory->data + bounds_size);
    uint8_t *stream = (uint8_t *)memory->data + bounds_size + starts_size;
    s.stream = stream;
    bool decoded =
        unstuff(&s, stream, intervals) && pl_strips_start(&s.strips, jpeg, decoding->box, channels);
    if (decoded) {
        jump_to_interval(&s, 0);
        decoded = decode_with_index(&s, decoding, pixels);
        pl_release(s.strips.memory);
    }
    pl_release(memory);
    return decoded;
}
#endif
