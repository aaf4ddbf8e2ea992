#include "codecs/png/plain.h"

#ifdef PL_WITH_DEFLATE
#include <libdeflate.h>
#include <string.h>

#include "codecs/png/filters.h"
#include "codecs/png/libpng.h"
#include "data/buffer.h"
#include "data/view.h"

enum { SIGNATURE = 8, CHUNK_OVERHEAD = 12, HEADER_SIZE = 13 };
enum { GREY = 0, RGB = 2, PALETTE = 3, RGBA = 6 };
/* Deflate cannot shrink data more than this, so a short file cannot ask for much memory. */
enum { MOST_EXPANSION = 1032 };

typedef struct {
    int64_t height, width;
    int type, samples;
    uint8_t palette[256][4];   /* an index past its end is black */
    const uint8_t *first_data; /* the first IDAT chunk */
    size_t data_size;          /* of them all */
    int64_t data_chunks, ancillary_chunks;
} image;

static size_t big_endian(const uint8_t *at) {
    return (size_t)at[0] << 24 | (size_t)at[1] << 16 | (size_t)at[2] << 8 | at[3];
}

static bool is_named(const uint8_t *chunk, const char *name) { return !memcmp(chunk + 4, name, 4); }
static const uint8_t *after(const uint8_t *chunk) {
    return chunk + CHUNK_OVERHEAD + big_endian(chunk);
}

static bool is_whole(const uint8_t *chunk, const uint8_t *end) {
    return end - chunk >= CHUNK_OVERHEAD &&
           big_endian(chunk) <= (size_t)(end - chunk) - CHUNK_OVERHEAD;
}

static bool passes_checksum(const uint8_t *chunk) {
    return libdeflate_crc32(0, chunk + 4, big_endian(chunk) + 4) == big_endian(after(chunk) - 4);
}

static bool read_header(image *png, const uint8_t *chunk) {
    const uint8_t *fields = chunk + 8;
    if (!is_named(chunk, "IHDR") || big_endian(chunk) != HEADER_SIZE) return false;
    png->width = (int64_t)big_endian(fields), png->height = (int64_t)big_endian(fields + 4);
    png->type = fields[9];
    png->samples = png->type == RGB    ? 3
                   : png->type == RGBA ? 4
                                       : png->type == GREY || png->type == PALETTE;
    return png->samples && fields[8] == 8 && !memcmp(fields + 10, "\0\0\0", 3) &&
           PL_MIN(png->height, png->width) > 0 && PL_MAX(png->height, png->width) <= INT32_MAX;
}

/* A name that starts with a small letter is of a chunk that the pixels do not need. */
static bool is_ancillary(const uint8_t *chunk) {
    for (int i = 4; i < 8; i++)
        if ((uint8_t)((chunk[i] | 32) - 'a') >= 26) return false;
    return chunk[4] & 32 && !is_named(chunk, "tRNS");
}

/* Checks all but the checksums of the pixels' data. */
static bool read_chunks(image *png, const uint8_t *data, size_t size) {
    const uint8_t *end = data + size, *chunk = data + SIGNATURE;
    if (size < SIGNATURE || memcmp(data, "\x89PNG\r\n\x1a\n", SIGNATURE) || !is_whole(chunk, end) ||
        !passes_checksum(chunk) || !read_header(png, chunk))
        return false;
    size_t colours = 0;
    for (chunk = after(chunk); is_whole(chunk, end) && !is_named(chunk, "IDAT");
         chunk = after(chunk)) {
        if (!passes_checksum(chunk)) return false;
        if (is_ancillary(chunk)) {
            png->ancillary_chunks++;
            continue;
        }
        if (!is_named(chunk, "PLTE") || png->type != PALETTE || colours || big_endian(chunk) % 3 ||
            !(colours = big_endian(chunk) / 3) || colours > 256)
            return false;
        for (size_t i = 0; i < colours; i++) memcpy(png->palette[i], chunk + 8 + 3 * i, 3);
    }
    for (png->first_data = chunk; is_whole(chunk, end) && is_named(chunk, "IDAT");
         chunk = after(chunk))
        png->data_size += big_endian(chunk), png->data_chunks++;
    return png->data_chunks && (png->type != PALETTE || colours);
}

/* Each line is its filter's number, and then its bytes. */
static bool inflate_lines(uint8_t *into, size_t size, const image *png) {
    const uint8_t *chunk = png->first_data;
    pl_buffer *joined = png->data_chunks > 1 ? pl_buffer_new(png->data_size) : NULL;
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    bool is_fine = inflater && (joined || png->data_chunks == 1);
    for (size_t left = (size_t)png->data_chunks, at = 0; is_fine && left--; chunk = after(chunk)) {
        is_fine = passes_checksum(chunk);
        if (joined) memcpy(joined->data + at, chunk + 8, big_endian(chunk));
        at += big_endian(chunk);
    }
    const void *data = joined ? (const void *)joined->data : png->first_data + 8;
    is_fine = is_fine && libdeflate_zlib_decompress(inflater, data, png->data_size, into, size,
                                                    NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    pl_release(joined);
    return is_fine;
}

/* 0 if that takes a conversion which is left to libpng. */
static int channels_for(const image *png, const pl_decode_options *options) {
    if (options->raw_indices) return png->samples == 1;
    int own = png->type == PALETTE ? 3 : png->samples;
    return !options->channels || options->channels == own ? own : options->channels == 3 ? 3 : 0;
}

static void convert(uint8_t *restrict into, const uint8_t *restrict from, int64_t count,
                    int channels, const image *png) {
    if (channels == png->samples) memcpy(into, from, (size_t)(count * channels));
    else if (png->type == PALETTE)
        for (int64_t i = 0; i < count; i++) memcpy(into + 3 * i, png->palette[from[i]], 3);
    else if (png->type == GREY)
        for (int64_t i = 0; i < count; i++) memset(into + 3 * i, from[i], 3);
    else
        for (int64_t i = 0; i < count; i++) memcpy(into + 3 * i, from + 4 * i, 3);
}

static bool read_box(uint8_t *into, pl_box box, int channels, const image *png, uint8_t *memory) {
    size_t step = (size_t)(1 + png->width * png->samples);
    uint8_t *first = memory + step;
    memset(memory, 0, step);
    if (!inflate_lines(first, step * (size_t)png->height, png)) return false;
    for (int64_t y = 0; y < png->height; y++)
        if (first[(size_t)y * step] >= PL_PNG_FILTERS) return false;
    /* A pixel depends on none to its right, or below it. */
    for (int64_t y = 0; y < box.top + box.height; y++) {
        uint8_t *line = first + (size_t)y * step + 1;
        pl_unfilter(line, line - step, box.left + box.width, png->samples, line[-1]);
        if (y >= box.top)
            convert(into + (y - box.top) * box.width * channels, line + box.left * png->samples,
                    box.width, channels, png);
    }
    return true;
}

bool pl_decode_plain_png(pl_decoding *decoding) {
    image png = {0};
    if (decoding->options.sixteen_bits || !read_chunks(&png, decoding->data, decoding->size) ||
        png.height * png.width > decoding->options.max_pixels)
        return false;
    int channels = channels_for(&png, &decoding->options);
    int64_t size = pl_product(png.height + 1, 1 + png.width * png.samples);
    if (!channels || (size_t)size / 2 / MOST_EXPANSION > png.data_size) return false;
    uint8_t *into = decoding->accept(decoding, png.height, png.width, channels);
    if (!into) return true;
    pl_buffer *memory = pl_buffer_new((size_t)size + PL_UNFILTER_SLACK);
    decoding->decoded =
        memory && read_box(into, decoding->box, channels, &png, (uint8_t *)memory->data);
    pl_release(memory);
    if (decoding->decoded && png.ancillary_chunks) decoding->warning = pl_png_warning(*decoding);
    return decoding->decoded;
}

#else
bool pl_decode_plain_png(pl_decoding *decoding) { return (void)decoding, false; }
#endif
