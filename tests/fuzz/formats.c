/* Our parsers of files and records, on small samples that it writes and then damages.

   Usage: formats SEED INPUTS SECONDS. It stops at either limit. `make fuzz` runs it under
   sanitizers. Each parser must also accept some inputs and refuse some, or the run fails. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "formats/crc32c.h"
#include "formats/delimited.h"
#include "formats/fixed.h"
#include "formats/tar.h"
#include "formats/text.h"
#include "formats/tfrecord.h"
#include "program/kernel.h"

enum { MOST_BYTES = 8192, ROWS = 3 };

typedef struct {
    uint8_t data[MOST_BYTES];
    size_t size;
} sample;

static pl_stream generator;
static size_t below(size_t bound) { return (size_t)pl_next_below(&generator, bound); }

static void expect(bool holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "%s\n", what);
    abort();
}

/* Samples */

static void put(sample *s, const void *data, size_t size) {
    size = PL_MIN(size, MOST_BYTES - s->size);
    memcpy(s->data + s->size, data, size);
    s->size += size;
}
#define PUT(s, text) put(s, text, sizeof text - 1)

static void put_varint(sample *s, uint64_t value) {
    for (; value >= 128; value >>= 7) put(s, &(uint8_t){(uint8_t)(value | 128)}, 1);
    put(s, &(uint8_t){(uint8_t)value}, 1);
}

static void put_field(sample *s, unsigned number, const void *data, size_t size) {
    put_varint(s, number << 3 | 2);
    put_varint(s, size);
    put(s, data, size);
}

static void wrap(sample *s, unsigned number) {
    sample inner = *s;
    s->size = 0;
    put_field(s, number, inner.data, inner.size);
}

static const char *const NAMES[] = {"", "text", "real", "a whole number with a long name", "n"};
static const int KINDS[] = {1, 1, 2, 3, 3};

static void put_feature(sample *s, int kind) {
    sample values = {0};
    for (size_t count = below(8) ? 1 : below(4); count--;)
        if (kind == 3) put_varint(&values, pl_next_below(&generator, UINT64_MAX) >> below(64));
        else PUT(&values, "abcd");
    wrap(&values, 1);
    put_field(s, (unsigned)kind, values.data, values.size);
}

static void write_example(sample *s) {
    for (unsigned part = 1; part <= 2; part++) {
        sample entries = {0};
        for (int i = 1; i < 5; i++) {
            sample entry = {0}, value = {0};
            put_feature(&value, KINDS[i]);
            if (part == 2) wrap(&value, 1);
            put_field(&entry, 1, NAMES[i], strlen(NAMES[i]));
            put_field(&entry, 2, value.data, value.size);
            put_field(&entries, 1, entry.data, entry.size);
        }
        put_field(s, part, entries.data, entries.size);
    }
}

static void write_feature(sample *s) { put_feature(s, 1); }

static void write_tensor(sample *s) {
    PUT(s, "\x08\x03\x12\x08\x12\x02\x08\x02\x12\x02\x08\x03");
    below(2) ? PUT(s, "\x22\x18twenty-four bytes of it.") : PUT(s, "\x3a\x03\x01\x81\x01\x38\x05");
}

static void write_string_tensor(sample *s) {
    PUT(s, "\x08\x07\x12\x04\x12\x02\x08\x03\x42\x01x\x42\0");
}

static void write_wav(sample *s) {
    static const uint8_t types[][2] = {{1, 1}, {1, 2}, {1, 3}, {1, 4},
                                       {3, 4}, {3, 8}, {6, 1}, {7, 1}};
    const uint8_t *result_type = types[below(8)];
    PUT(s, "RF64\0\0\0\0WAVEds64\x10\0\0\0\0\0\0\0\0\0\0\0\x18\0\0\0\0\0\0\0fmt \x10\0\0\0");
    put(s, (uint16_t[]){result_type[0], 2, 8000, 0, 0, 0, 2 * result_type[1], 8 * result_type[1]},
        16);
    below(2) ? PUT(s, "data\xff\xff\xff\xff") : PUT(s, "data\x18\0\0\0");
    PUT(s, "twenty-four bytes of it.");
}

static void write_exif(sample *s) {
    below(2) ? PUT(s, "\xFF\xD8\xFF\xE0\0\2\xFF\xE1\0\x1E"
                      "Exif\0\0")
             : PUT(s, "\x89PNG....\0\0\0\x16"
                      "eXIf");
    PUT(s, "MM\0*\0\0\0\x08\0\1\1\x12\0\3\0\0\0\1\0\6\0\0");
}

static void write_text(sample *s) {
    static const char *const pieces[] = {
        "\"", "\"\"", ",", "\n", "\r\n", "007", " ", "1.5e3", "-", "\xc3\xa9", "\xf0\x9f\x98\x80"};
    for (size_t count = below(2) ? 1 : below(40); count--;) {
        const char *piece = pieces[below(sizeof pieces / sizeof *pieces)];
        put(s, piece, strlen(piece));
    }
}

static void damage(sample *s) {
    static const uint8_t edges[] = {0, 1, 0x7F, 0x80, 0xFF, '0', '9', '\n'};
    for (size_t count = below(4); count-- && s->size;) {
        size_t at = below(s->size), kind = below(6);
        if (kind == 0) s->size = at;
        else if (kind == 1) memmove(s->data + at, s->data + at + 1, --s->size - at);
        else if (kind == 2) s->data[at] = (uint8_t)(s->data[at] + below(5) - 2);
        else if (kind == 3) s->data[at] = edges[below(sizeof edges)];
        else if (kind == 4) s->data[at] ^= (uint8_t)(1 << below(8));
        else memset(s->data + at, 0xFF, PL_MIN(s->size - at, 9));
    }
}

/* A checksum is made after the damage, or nothing behind it would be reached. */
static void write_tfrecords(sample *s) {
    for (size_t count = below(4); count--;) {
        sample length = {.size = 8}, record = {0};
        write_text(&record);
        memcpy(length.data, &(uint64_t){record.size}, 8);
        if (!below(4)) damage(&length);
        put(s, length.data, 8), put(s, &(uint32_t){pl_masked_crc(length.data, 8)}, 4);
        put(s, record.data, record.size),
            put(s, &(uint32_t){pl_masked_crc(record.data, record.size)}, 4);
    }
}

static void write_tar(sample *s) {
    for (size_t count = below(7); count--;) {
        sample header = {.size = 160}, body = {0};
        char type = "0000xL5g"[below(8)];
        type == 'x' ? PUT(&body, "14 path=d/c.x\n10 size=9\n") : PUT(&body, "long/a.y");
        damage(&body);
        snprintf((char *)header.data, 100, "%c.%c", "abc"[below(3)], "xyZ"[below(3)]);
        snprintf((char *)header.data + 124, 12, "%011o", (unsigned)body.size % 512);
        header.data[156] = (uint8_t)type;
        if (!below(4)) damage(&header);
        if (!below(4)) memcpy(header.data + 257, "ustar", 6), memset(header.data + 345, 'p', 167);
        unsigned sum = 0;
        memset(header.data + 148, ' ', 8);
        for (int i = 0; i < 512; i++) sum += header.data[i];
        snprintf((char *)header.data + 148, 8, "%06o", sum % 01000000);
        put(s, header.data, 512), put(s, body.data, 512);
    }
    put(s, (uint8_t[1024]){0}, 1024);
}

/* Parsers. Each says whether it accepted its input, which has no memory to spare at its end. */

typedef struct {
    uint8_t kind, rank;
    int32_t itemsize;
    int64_t shape[2];
} result_type;
#define STRINGS(rank, ...) \
    { \
        PL_BYTES, rank, sizeof(pl_item), { __VA_ARGS__ } \
    }
#define NAME(at) \
    {.p = NAMES[at]}, { (int64_t)strlen(NAMES[at]) }

/* Every row is the same text, so what a kernel learns from one must give the same in the next. */
static bool run(const char *name, pl_item *text, int rank, const pl_word *params,
                const result_type *types, int count) {
    pl_item texts[] = {*text, *text};
    int64_t zero = 0;
    pl_column input = {.type = {PL_BYTES, (uint8_t)rank, sizeof *text},
                       .dense = {.data = (char *)texts, .shape = {2}, .strides = {sizeof *text}}};
    pl_column padding = {.type = {PL_I64, 0, 8}, .dense.data = (char *)&zero}, results[3] = {0};
    for (int i = 0; i < count; i++)
        results[i] = (pl_column){.type = {types[i].kind, types[i].rank, types[i].itemsize},
                                 .dense.shape = {types[i].shape[0], types[i].shape[1]}};
    uint8_t active[ROWS] = {1, 1, 1}, failed[ROWS] = {0};
    pl_error error;
    pl_kernel *kernel = pl_find_kernel(name);
    expect(kernel, "a kernel is not linked in");
    kernel(&(pl_call){.rows = ROWS,
                      .active = active,
                      .failed = failed,
                      .inputs = 2,
                      .outputs = count,
                      .in = (const pl_column *[]){&input, &padding},
                      .out = (pl_column *[]){results, results + 1, results + 2},
                      .params = params,
                      .error = &error});
    expect(failed[0] == failed[ROWS - 1], "one record was both accepted and refused");
    for (pl_column *result = results; result < results + count; result++) {
        size_t size =
            failed[0] ? 0 : (size_t)pl_bytes(result->type, pl_cell_view(result, 0)->shape);
        expect(!size || pl_holds_items(result->type) ||
                   !memcmp(pl_cell_data(result, 0), pl_cell_data(result, ROWS - 1), size),
               "one record gave two results");
        pl_column_clear(result);
    }
    return !failed[0];
}

static bool parse_example(pl_item *text) {
    pl_word params[] = {NAME(2), {-1}, {2}, {0}, NAME(3), {1}, {3}, {0}, NAME(4), {1}, {3}, {0}};
    return run("parse_example", text, 0, params,
               (result_type[]){{PL_F32, 0, 4, {0}}, {PL_I64, 0, 8, {0}}, {PL_I64, 0, 8, {0}}}, 3);
}

static bool parse_examples(pl_item *text) {
    pl_word params[] = {NAME(1), {-1}, {1}, {0}, NAME(3), {1}, {3}, {1}, NAME(4), {-1}, {3}, {2}};
    return run("parse_example", text, 1, params,
               (result_type[]){STRINGS(1, -1), {PL_I64, 2, 8, {-1, -1}}, {PL_I64, 1, 8, {-1}}}, 3);
}

static bool parse_steps(pl_item *text) {
    return run("parse_feature", text, 1, (pl_word[]){NAME(1), {-1}, {1}, {0}},
               (result_type[]){STRINGS(1, -1)}, 1);
}

static bool find_list(pl_item *text) {
    return run("feature_list", text, 0, (pl_word[]){NAME(2), {0}}, (result_type[]){STRINGS(1, -1)},
               1);
}

static bool parse_tensor(pl_item *text) {
    run("tensor_shape", text, 0, NULL, (result_type[]){{PL_I64, 1, 8, {-1}}}, 1);
    return run("parse_tensor", text, 0, (pl_word[]){{3}, {7}, {1 << 16}, {-1}, {-1}},
               (result_type[]){{PL_I32, 2, 4, {-1, -1}}}, 1);
}

static bool parse_string_tensor(pl_item *text) {
    return run("parse_tensor", text, 0, (pl_word[]){{7}, {8}, {1 << 16}, {-1}},
               (result_type[]){STRINGS(1, -1)}, 1);
}

static bool decode_wav(pl_item *text) {
    pl_word wanted[] = {{(int64_t)below(4) - 1}, {(int64_t)below(9) - 1}};
    return run("decode_wav", text, 0, wanted,
               (result_type[]){{PL_F32, 2, 4, {-1, -1}}, {PL_I32, 0, 4, {0}}}, 2);
}

static bool find_orientation(pl_item *text) {
    return run("exif_orientation", text, 0, NULL, (result_type[]){{PL_I64, 0, 8, {0}}}, 1);
}

static bool use_strings(pl_item *text) {
    pl_word split[] = {{.p = "\"\""}, {(int64_t)below(3)}, {(int64_t)below(4) - 1}, {-1}};
    run("string_split", text, 0, split, (result_type[]){STRINGS(1, -1)}, 1);
    run("string_hash", text, 0, (pl_word[]){{99}}, (result_type[]){{PL_I64, 0, 8, {0}}}, 1);
    run("plain_text", text, 0, (pl_word[]){{1}}, (result_type[]){STRINGS(0, 0)}, 1);
    run("string_to_number", text, 0, NULL, (result_type[]){{PL_I32, 0, 4, {0}}}, 1);
    return run("string_to_number", text, 0, NULL, (result_type[]){{PL_F64, 0, 8, {0}}}, 1);
}

static bool find_records(pl_item *text) {
    pl_dialect dialect = {'\n', ',', below(4) ? '"' : 0};
    size_t room = (size_t)pl_count_newlines(text->data, text->size, '\n');
    int64_t *ends = malloc(8 * room), *lines = malloc(8 * room);
    uint8_t *blank = malloc(room), *misquoted = calloc(room + 1, 1), padded[2] = {0};
    int64_t count = pl_find_records(text->data, text->size, dialect, ends, lines, misquoted);
    pl_flag_blank_records(text->data, dialect, ends, count, blank);
    pl_flag_zero_padded(text->data, text->size, dialect, padded, 2);
    free(ends), free(lines), free(blank), free(misquoted);
    return count;
}

static int64_t read_callback(void *self, void *into, size_t size, pl_error *error) {
    pl_item *rest = self;
    size_t most = 1 + below(999);
    size = PL_MIN(PL_MIN(size, rest->size), most);
    if (size) memcpy(into, rest->data, size);
    rest->data += size, rest->size -= size;
    return (void)error, (int64_t)size;
}

static bool skip_callback(void *self, int64_t bytes, pl_error *error) {
    pl_item *rest = self;
    if ((size_t)bytes > rest->size) return pl_error_set(error, PL_DATA_ERROR, "it is truncated");
    return rest->data += bytes, rest->size -= (size_t)bytes, true;
}

static bool read_all(pl_item *text, pl_framing framing) {
    pl_compression_of((const uint8_t *)text->data, text->size, framing.contents);
    pl_item rest = *text, items[3];
    pl_error error;
    pl_reader reader;
    pl_source *source =
        pl_source_of_callbacks((pl_read_callbacks){&rest, read_callback, skip_callback}, &error);
    int status = pl_reader_open(&reader, source, &framing, 0, &error) ? PL_RECORD : PL_BROKEN;
    while (status == PL_RECORD || status == PL_BAD_RECORD) {
        int64_t before = reader.offset;
        status = framing.next(&reader, items, &error);
        expect(status == PL_END || status == PL_BROKEN || reader.offset > before, "no progress");
        for (int i = 0; status == PL_RECORD && i < framing.width; i++) {
            expect(items[i].data + items[i].size <= items[i].owner->data + items[i].owner->size,
                   "a record lies outside its block");
            pl_release(items[i].owner);
        }
    }
    pl_reader_close(&reader);
    return status == PL_END;
}

static bool read_tfrecords(pl_item *text) { return read_all(text, pl_tfrecord_framing(1 << 16)); }
static bool read_lines(pl_item *text) {
    return read_all(text, pl_line_framing((int64_t)below(30), true));
}
static bool read_fixed(pl_item *text) {
    return read_all(text, pl_fixed_framing(3, (int64_t)below(3), (int64_t)below(3)));
}

static bool read_tar(pl_item *text) {
    const pl_item suffixes[] = {{"x", 1, NULL}, {"y", 1, NULL}}, defaults[2] = {0};
    return read_all(text, pl_tar_framing(1 << 16, 1 + (int)below(2), suffixes, defaults, below(2)));
}

#define TARGET(write, parse) {#parse, write, parse, 0, 0}
static struct {
    const char *name;
    void (*write)(sample *);
    bool (*parse)(pl_item *);
    int64_t accepted, refused;
} targets[] = {
    TARGET(write_example, parse_example),    TARGET(write_example, parse_examples),
    TARGET(write_example, find_list),        TARGET(write_feature, parse_steps),
    TARGET(write_tensor, parse_tensor),      TARGET(write_string_tensor, parse_string_tensor),
    TARGET(write_wav, decode_wav),           TARGET(write_exif, find_orientation),
    TARGET(write_text, use_strings),         TARGET(write_text, find_records),
    TARGET(write_text, read_lines),          TARGET(write_text, read_fixed),
    TARGET(write_tfrecords, read_tfrecords), TARGET(write_tar, read_tar),
};
enum { TARGETS = sizeof targets / sizeof *targets };

int main(int count, char **arguments) {
    if (count != 4) return fputs("usage: formats SEED INPUTS SECONDS\n", stderr), 2;
    int64_t first = atoll(arguments[1]), inputs = atoll(arguments[2]);
    int64_t deadline = pl_now() + atoll(arguments[3]) * 1000 * PL_MILLISECOND;
    for (int64_t seed = first; seed - first < inputs && pl_now() < deadline; seed++)
        for (int i = 0; i < TARGETS; i++) {
            sample s = {0};
            generator = (pl_stream){pl_derive((uint64_t)seed, (uint64_t)i)};
            targets[i].write(&s);
            damage(&s);
            char *exact = memcpy(malloc(s.size), s.data, s.size);
            ++*(targets[i].parse(&(pl_item){exact, s.size, NULL}) ? &targets[i].accepted
                                                                  : &targets[i].refused);
            free(exact);
            expect(!pl_buffer_live(), "a buffer leaked");
        }
    for (int i = 0; i < TARGETS; i++) {
        printf("%s: %" PRId64 " accepted, %" PRId64 " refused\n", targets[i].name,
               targets[i].accepted, targets[i].refused);
        expect(targets[i].accepted && targets[i].refused, "the samples do not test that parser");
    }
    return 0;
}
