#include "codecs/jpeg/scan.h"

#include "base/cpu.h"
#include "codecs/jpeg/huffman.h"
#include "codecs/jpeg/pixels.h"
#include "codecs/jpeg/row_index.h"
#include "codecs/jpeg/speculation.h"
#include "codecs/jpeg/strips.h"
#include "codecs/jpeg/stuffing.h"

#ifdef PL_HAS_FAST_JPEG
enum { MOST_MCU_BLOCKS = 6, LONGEST_SCAN = 1 << 28 };
/* The end of the data is looked for only after each burst, which one more MCU may follow. */
enum { OVERRUN = (PL_BURST_BLOCKS + 2 * MOST_MCU_BLOCKS) * PL_MOST_BYTES_PER_BLOCK + 32 };

/* Many files have the same codes, so each thread keeps the tables that it last built. */
static _Thread_local pl_tables last_built;

typedef struct {
    const pl_baseline *jpeg;
    pl_tables *tables;
    int64_t columns, rows;
    int luma_blocks, blocks; /* in an MCU */

    const uint8_t *stream; /* without stuffing or markers */
    uint32_t *bounds;      /* in bytes: where each restart interval starts, and the last one ends */
    int64_t interval;      /* in MCUs; without restarts, all of them */
    pl_entry_points points;
    int64_t points_in_row, next_point; /* the MCU of the first point that is not known, or -1 */

    pl_bits bits;
    int64_t mcu, interval_end;
    const uint32_t *bound; /* of the interval that is being read */
    uint16_t predictions[3];

    pl_strips strips;
    /* MCUs that are transformed together. One more block makes any overshoot a valid pointer. */
    _Alignas(64) int16_t kept[64 * (PL_DCT_BLOCKS * MOST_MCU_BLOCKS + 1)];
    pl_streams streams; /* which have no memory until they are first used */
} scan;

static bool same_codes(const uint8_t *a, const uint8_t *b) {
    return pl_codes_size(a) == pl_codes_size(b) && !memcmp(a, b, pl_codes_size(a));
}

static bool prepare_tables(scan *s) {
    const pl_component *own = s->jpeg->component;
    s->tables = &last_built;
    for (int i = 0; i < PL_MIN(s->jpeg->components, 2); i++) {
        if (!pl_tables_set(s->tables, PL_DC + i, own[i].dc_codes) ||
            !pl_tables_set(s->tables, PL_AC + i, own[i].ac_codes))
            return false;
        pl_tables_need_pairs(s->tables, PL_AC + i);
    }
    return s->jpeg->components < 3 || (same_codes(own[1].dc_codes, own[2].dc_codes) &&
                                       same_codes(own[1].ac_codes, own[2].ac_codes));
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
    if (pl_read_symbol(bits, s->tables->codes + PL_DC + table, &difference) < 0) return false;
    s->predictions[plane] += (uint16_t)difference;
    if (!keeps) return pl_skip_ac(bits, s->tables, PL_AC + table);
    *block = (int16_t)s->predictions[plane];
    return pl_read_ac(bits, s->tables, PL_AC + table, block);
}

PL_VECTORS __attribute__((noinline)) static bool skip_mcu(scan *s) {
    pl_bits bits = s->bits;
    for (int i = 1 - s->luma_blocks; i < s->jpeg->components; i++)
        if (!read_block(s, &bits, PL_MAX(i, 0), NULL, false)) return false;
    s->bits = bits;
    return true;
}

PL_VECTORS __attribute__((noinline)) static bool keep_mcu(scan *s, int16_t *block) {
    pl_bits bits = s->bits;
    for (int i = 1 - s->luma_blocks; i < s->jpeg->components; i++, block += 64)
        if (!read_block(s, &bits, PL_MAX(i, 0), block, true)) return false;
    s->bits = bits;
    return true;
}

static int64_t mcu_of_point(const scan *s, int64_t point) {
    return point / s->points_in_row * s->columns + point % s->points_in_row * s->points.spacing;
}

static int64_t point_before(const scan *s, int64_t row, int64_t column) {
    return row * s->points_in_row + column / s->points.spacing;
}

/* Call before each MCU. */
static inline void record_point(scan *s, int64_t position) {
    if (s->mcu != s->next_point) return;
    pl_row_start *start = s->points.starts + s->points.known++;
    start->position = (uint32_t)position;
    memcpy((char *)start + sizeof start->position, s->predictions, sizeof s->predictions);
    s->next_point = mcu_of_point(s, s->points.known);
}

/* Goes to the last known entry point before an MCU, unless it is already past that. */
static bool jump_towards(scan *s, int64_t row, int64_t column) {
    int64_t point = s->points.known ? PL_MIN(point_before(s, row, column), s->points.known - 1) : 0;
    if (point && mcu_of_point(s, point) > s->mcu) {
        if (s->points.starts[point].position > 8 * s->bounds[1]) return false;
        jump(s, mcu_of_point(s, point), s->points.starts[point]);
    }
    return true;
}

static bool seek(scan *s, int64_t row, int64_t column) {
    int64_t mcu = row * s->columns + column;
    if (!jump_towards(s, row, column)) return false;
    if (mcu >= s->interval_end) jump_to_interval(s, mcu / s->interval);
    for (int i = 0; s->mcu < mcu && i < PL_MIN(s->jpeg->components, 2); i++)
        pl_tables_need_skips(s->tables, PL_AC + i);
    for (; s->mcu < mcu; s->mcu++) {
        record_point(s, position_of(s));
        if (!skip_mcu(s) || !is_within_data(s)) return false;
    }
    return true;
}

/* Transforms up to PL_DCT_BLOCKS MCUs, of which the first is at `column` of the strip. */
static bool transform_mcus(const scan *s, int16_t *first, int count, int64_t column) {
    const pl_strips *strips = &s->strips;
    const pl_component *components = s->jpeg->component;
    int size = strips->image.luma_size, chroma_size = strips->image.chroma_size;
    int64_t stride = strips->stride;
    int16_t *mcus[PL_DCT_BLOCKS];
    for (int i = 0; i < PL_DCT_BLOCKS; i++) mcus[i] = first + PL_MIN(i, count - 1) * 64 * s->blocks;
    uint8_t *luma = strips->plane[0] + strips->image.mcu_width * column;
    bool usual = true;
    if (s->jpeg->across == 1)
        usual = pl_inverse_dct(mcus, count, components->quantisers, size, luma, stride);
    for (int line = 0; s->jpeg->across == 2 && line < s->jpeg->down; line++)
        for (int i = 0; i < count; i += 2) {
            int16_t *left = mcus[i] + 2 * 64 * line, *right = mcus[i + 1] + 2 * 64 * line;
            usual &= pl_inverse_dct((int16_t *[]){left, left + 64, right, right + 64},
                                    2 * PL_MIN(2, count - i), components->quantisers, size,
                                    luma + size * (line * stride + 2 * i), stride);
        }
    for (int plane = 1, at = 64 * s->luma_blocks; plane < strips->planes; plane++, at += 64)
        usual &=
            pl_inverse_dct((int16_t *[]){mcus[0] + at, mcus[1] + at, mcus[2] + at, mcus[3] + at},
                           count, components[plane].quantisers, chroma_size,
                           strips->plane[plane] + chroma_size * column, stride);
    return usual;
}

static bool keep_row(scan *s, int64_t row, uint8_t *pixels) {
    int64_t width = s->strips.right - s->strips.left;
    if (!seek(s, row, s->strips.left)) return false;
    for (int64_t column = 0; column < width; column += PL_DCT_BLOCKS) {
        int count = (int)PL_MIN(PL_DCT_BLOCKS, width - column);
        for (int i = 0; i < count; i++, s->mcu++) {
            record_point(s, position_of(s));
            if (!cross_restart(s) || !keep_mcu(s, s->kept + i * 64 * s->blocks) ||
                !is_within_data(s))
                return false;
        }
        if (!transform_mcus(s, s->kept, count, column)) return false;
    }
    pl_strips_finish_row(&s->strips, row, pixels);
    return true;
}

/* The column at which streams begin. A few more MCUs cost less than the tables for skipping. */
static int64_t first_streamed(const scan *s) {
    bool is_near = s->points.spacing == PL_FINE_SPACING;
    return s->strips.left - (is_near ? s->strips.left % PL_FINE_SPACING : 0);
}

/* Turns each block's difference into its DC value. */
static void predict(const scan *s, int16_t *block, int64_t mcus, uint16_t *predictions) {
    uint16_t luma = predictions[0], blue = predictions[1], red = predictions[2];
    while (mcus--) {
        for (int i = 0; i < s->luma_blocks; i++, block += 64) *block = (int16_t)(luma += *block);
        if (s->blocks == s->luma_blocks) continue;
        block[0] = (int16_t)(blue += block[0]), block[64] = (int16_t)(red += block[64]);
        block += 128;
    }
    predictions[0] = luma, predictions[1] = blue, predictions[2] = red;
}

/* For MCUs that follow one another in a row, the first of which is at `column` of the image. */
static bool transform_wanted(const scan *s, int16_t *first, int64_t count, int64_t column) {
    int64_t left = s->strips.left, end = PL_MIN(column + count, s->strips.right);
    for (int64_t at = PL_MAX(column, left); at < end; at += PL_DCT_BLOCKS)
        if (!transform_mcus(s, first + (at - column) * 64 * s->blocks,
                            (int)PL_MIN(PL_DCT_BLOCKS, end - at), at - left))
            return false;
    return true;
}

static bool start_streams(scan *s, int64_t capacity) {
    if (s->streams.capacity >= capacity) return true;
    pl_release(s->streams.memory);
    s->streams = (pl_streams){.data = s->stream,
                              .luma_blocks = s->luma_blocks,
                              .blocks = s->blocks,
                              .capacity = capacity};
    return pl_streams_start(&s->streams, s->tables);
}

/* For PL_STREAMS rows whose entry points are known. */
static bool keep_rows_in_step(scan *s, int64_t row, uint8_t *pixels) {
    int64_t first = first_streamed(s), mcus = s->strips.right - first;
    int64_t blocks = mcus * s->blocks, end = 8 * (int64_t)s->bounds[1];
    uint16_t predictions[PL_STREAMS][3];
    if (!start_streams(s, blocks)) return false;
    for (int i = 0; i < PL_STREAMS; i++) {
        if (!seek(s, row + i, first)) return false;
        pl_part_begin(s->streams.parts + i, position_of(s), blocks, end);
        memcpy(predictions[i], s->predictions, sizeof s->predictions);
    }
    pl_streams_read(&s->streams, false);
    for (int i = 0; i < PL_STREAMS; i++) {
        pl_stream_part *part = s->streams.parts + i;
        while (part->position <= end && pl_streams_read_mcu(&s->streams, part)) continue;
        if (part->blocks < blocks || part->position > end) return false;
        predict(s, part->coefficients, mcus, predictions[i]);
        if (!transform_wanted(s, part->coefficients, mcus, first)) return false;
        pl_strips_finish_row(&s->strips, row + i, pixels);
    }
    return true;
}

/* Goes on through the MCUs of a part from `block` to `end`, and keeps those from `top` on. */
static bool take_part(scan *s, const pl_stream_part *part, int64_t block, int64_t end, int64_t top,
                      uint8_t *pixels) {
    while (block < end) {
        int64_t row = s->mcu / s->columns, column = s->mcu % s->columns;
        int64_t count = PL_MIN((end - block) / s->blocks, s->columns - column);
        int16_t *first = part->coefficients + 64 * block;
        for (int64_t left = count, some; left; left -= some) {
            record_point(s, pl_part_position(&s->streams, part, block));
            some = s->next_point > s->mcu ? PL_MIN(left, s->next_point - s->mcu) : left;
            predict(s, part->coefficients + 64 * block, some, s->predictions);
            s->mcu += some, block += some * s->blocks;
        }
        if (row < top) continue;
        if (!transform_wanted(s, first, count, column)) return false;
        if (column < s->strips.right && column + count >= s->strips.right)
            pl_strips_finish_row(&s->strips, row, pixels);
    }
    return true;
}

/* For all rows from `top` on, in a scan without restarts. */
static bool keep_rows_by_speculation(scan *s, int64_t top, uint8_t *pixels) {
    if (!jump_towards(s, top, s->strips.left) || !start_streams(s, PL_SPECULATED_BLOCKS))
        return false;
    int64_t last = (s->strips.bottom - 1) * s->columns + s->strips.right;
    pl_scan_rest rest = {.position = position_of(s), .end = 8 * (int64_t)s->bounds[1]};
    while (s->mcu < last) {
        rest.blocks = (s->rows * s->columns - s->mcu) * s->blocks;
        rest.wanted_blocks = (last - s->mcu) * s->blocks;
        pl_block_range ranges[PL_STREAMS];
        pl_speculate(&s->streams, &rest, ranges);
        if (!ranges->end) return false;
        for (int i = 0; i < PL_STREAMS; i++) {
            const pl_stream_part *part = s->streams.parts + i;
            int64_t first = ranges[i].first;
            int64_t end = PL_MIN(ranges[i].end, first + (last - s->mcu) * s->blocks);
            if (first == end) continue;
            rest.position = pl_part_position(&s->streams, part, end);
            if (rest.position > rest.end || !take_part(s, part, first, end, top, pixels))
                return false;
        }
    }
    return true;
}

static bool is_known(const scan *s, int64_t row) {
    return s->points.known && point_before(s, row, s->strips.left) < s->points.known;
}

static bool keep_rows(scan *s, uint8_t *pixels) {
    for (int64_t row = s->strips.top, last; row < s->strips.bottom;) {
        last = row + PL_STREAMS - 1;
        if (!s->jpeg->restart_interval && !is_known(s, PL_MIN(last, s->strips.bottom - 1)))
            return keep_rows_by_speculation(s, row, pixels);
        bool is_in_step = last < s->strips.bottom && is_known(s, last);
        if (!(is_in_step ? keep_rows_in_step : keep_row)(s, row, pixels)) return false;
        row += is_in_step ? PL_STREAMS : 1;
    }
    return true;
}

static bool decode_with_index(scan *s, const pl_decoding *decoding, uint8_t *pixels) {
    /* Restart markers do the index's job. */
    if (!decoding->index || s->jpeg->restart_interval) return keep_rows(s, pixels);
    pl_file_key key = pl_row_index_key(decoding->index, decoding->data, decoding->size);
    s->points.spacing = s->strips.right - s->strips.left < s->columns ? PL_FINE_SPACING : 0;
    pl_row_index_get(decoding->index, key, &s->points);
    int64_t before = s->points.known;
    s->points_in_row = pl_points_in_row(s->columns, s->points.spacing);
    s->next_point = mcu_of_point(s, before);
    if (!keep_rows(s, pixels)) return false;
    if (s->points.known > before) pl_row_index_put(decoding->index, key, &s->points);
    return true;
}

bool pl_scan_decode(const pl_baseline *jpeg, const pl_geometry *image, const pl_decoding *decoding,
                    int channels, uint8_t *pixels) {
    scan s = {.jpeg = jpeg, .luma_blocks = jpeg->across * jpeg->down, .next_point = -1};
    s.blocks = s.luma_blocks + jpeg->components - 1;
    s.columns = s.points.columns = (jpeg->width - 1) / (8 * jpeg->across) + 1;
    s.rows = s.points.rows = (jpeg->height - 1) / (8 * jpeg->down) + 1;
    s.interval = jpeg->restart_interval ? jpeg->restart_interval : s.rows * s.columns;
    int64_t intervals = (s.rows * s.columns - 1) / s.interval + 1, size = jpeg->end - jpeg->scan;
    if (size > LONGEST_SCAN || 2 * intervals > size || !prepare_tables(&s)) return false;

    size_t bounds_size = (size_t)(intervals + 1) * sizeof *s.bounds;
    size_t points =
        decoding->index ? (size_t)(s.rows * pl_points_in_row(s.columns, PL_FINE_SPACING)) : 0;
    size_t head_size = bounds_size + points * sizeof(pl_row_start);
    pl_buffer *memory = pl_buffer_new(head_size + (size_t)size + OVERRUN);
    if (!memory) return false;
    s.bounds = (uint32_t *)memory->data;
    s.points.starts = (pl_row_start *)(memory->data + bounds_size);
    uint8_t *stream = (uint8_t *)memory->data + head_size;
    s.stream = stream;
    bool decoded = pl_unstuff(stream, s.bounds, intervals, jpeg) &&
                   pl_strips_start(&s.strips, image, jpeg->components, decoding->box, channels);
    if (decoded) {
        memset(stream + s.bounds[intervals], 0, OVERRUN);
        jump_to_interval(&s, 0);
        decoded = decode_with_index(&s, decoding, pixels);
        pl_release(s.strips.memory), pl_release(s.streams.memory);
    }
    pl_release(memory);
    return decoded;
}
#endif
