#include "codecs/png/libpng.h"

#ifdef PL_WITH_PNG
#include <png.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    pl_decoding *decoding;
    size_t position;
    png_structp png;
    png_infop info;
    uint8_t *lines;
} decoder;

static void fail(png_structp png, png_const_charp reason) {
    decoder *d = png_get_error_ptr(png);
    pl_error_set(d->decoding->error, PL_DATA_ERROR, "cannot decode the PNG: %s", reason);
    png_longjmp(png, 1);
}

/* Warnings are about ancillary chunks, which do not change the pixels. */
static void on_warning(png_structp png, png_const_charp reason) {
    (void)reason;
    ((decoder *)png_get_error_ptr(png))->decoding->warning = "a PNG has a bad ancillary chunk";
}

static void read_bytes(png_structp png, png_bytep into, size_t size) {
    decoder *d = png_get_io_ptr(png);
    if (size > d->decoding->size - d->position) png_error(png, "the file is truncated");
    memcpy(into, d->decoding->data + d->position, size);
    d->position += size;
}

static int keep_indices(decoder *d) {
    int depth = png_get_bit_depth(d->png, d->info);
    if (png_get_channels(d->png, d->info) != 1)
        png_error(d->png, "raw_indices needs a palette or grey, and it has colour or alpha");
    if (depth == 16 && !d->decoding->options.sixteen_bits)
        png_error(d->png, "its raw indices have 16 bits, so they need dtype=uint16");
    png_set_packing(d->png);
    if (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && depth == 16) png_set_swap(d->png);
    return 1;
}

/* Returns the number of channels. */
static int choose_transforms(decoder *d) {
    png_structp png = d->png;
    const pl_decode_options *options = &d->decoding->options;
    int type = png_get_color_type(png, d->info), depth = png_get_bit_depth(png, d->info);
    bool colour = type & PNG_COLOR_MASK_COLOR, keyed = png_get_valid(png, d->info, PNG_INFO_tRNS);
    int channels = options->channels;
    if (!channels)
        channels = type == PNG_COLOR_TYPE_PALETTE ? 3 + keyed : png_get_channels(png, d->info);

    if (type == PNG_COLOR_TYPE_PALETTE) png_set_palette_to_rgb(png);
    if (!colour && depth < 8) png_set_expand_gray_1_2_4_to_8(png);
    if (channels % 2) png_set_strip_alpha(png);
    else if (keyed) png_set_tRNS_to_alpha(png);
    else if (!(type & PNG_COLOR_MASK_ALPHA)) png_set_add_alpha(png, 0xffff, PNG_FILLER_AFTER);
    if (colour && channels < 3) png_set_rgb_to_gray_fixed(png, PNG_ERROR_ACTION_NONE, 29900, 58700);
    if (!colour && channels >= 3) png_set_gray_to_rgb(png);
    if (!options->sixteen_bits) png_set_strip_16(png);
    else if (depth < 16) png_set_expand_16(png);
    if (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && depth == 16) png_set_swap(png);
    return channels;
}

static bool decode(decoder *d) {
    png_structp png = d->png;
    pl_decoding *decoding = d->decoding;
    png_set_read_fn(png, d, read_bytes);
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    /* Nothing reads the text chunks, which can inflate to a thousand times their size. */
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, (png_const_bytep) "zTXt\0iTXt", 2);
    png_read_info(png, d->info);
    uint32_t height = png_get_image_height(png, d->info), width = png_get_image_width(png, d->info);
    if ((int64_t)width * height > decoding->options.max_pixels)
        return pl_error_set(decoding->error, PL_DATA_ERROR,
                            "the PNG is %ux%u, more than max_pixels=%lld", width, height,
                            (long long)decoding->options.max_pixels);
    const pl_decode_options *options = &decoding->options;
    if (options->raw_indices && options->sixteen_bits && png_get_bit_depth(png, d->info) < 16)
        return pl_error_set(decoding->error, PL_UNSUPPORTED, "indices to be widened");
    int channels = options->raw_indices ? keep_indices(d) : choose_transforms(d);
    int passes = png_set_interlace_handling(png);
    uint8_t *into = decoding->accept(decoding, height, width, channels);
    if (!into) return false;

    png_read_update_info(png, d->info);
    size_t pixel = (size_t)channels << options->sixteen_bits, line = width * pixel;
    if (png_get_rowbytes(png, d->info) != line) png_error(png, "unexpected pixel format");
    /* Every line is read, since the checksums come last. Lines outside the box go to scratch. */
    pl_box box = decoding->box;
    bool in_place = box.width == width;
    d->lines = malloc(line * (size_t)(in_place ? 1 : box.height + 1));
    if (!d->lines) return pl_error_no_memory(decoding->error);
    uint8_t *kept = in_place ? into : d->lines + line;
    for (int pass = 0; pass < passes; pass++)
        for (int64_t y = -box.top; y < height - box.top; y++)
            png_read_row(png, y >= 0 && y < box.height ? kept + (size_t)y * line : d->lines, NULL);
    for (size_t y = 0, wanted = (size_t)box.width * pixel; !in_place && y < (size_t)box.height; y++)
        memcpy(into + y * wanted, kept + y * line + (size_t)box.left * pixel, wanted);
    return true;
}

void pl_decode_with_libpng(pl_decoding *decoding) {
    decoder d = {.decoding = decoding};
    d.png = png_create_read_struct(PNG_LIBPNG_VER_STRING, &d, fail, on_warning);
    d.info = d.png ? png_create_info_struct(d.png) : NULL;
    if (!d.info) pl_error_no_memory(decoding->error);
    else if (!setjmp(png_jmpbuf(d.png))) decoding->decoded = decode(&d);
    png_destroy_read_struct(&d.png, &d.info, NULL);
    free(d.lines);
}

const char *pl_png_library(void) {
#ifdef PL_WITH_DEFLATE
    return "libpng " PNG_LIBPNG_VER_STRING " and libdeflate";
#else
    return "libpng " PNG_LIBPNG_VER_STRING;
#endif
}

#else
void pl_decode_with_libpng(pl_decoding *decoding) {
    pl_error_set(decoding->error, PL_UNSUPPORTED, "built without libpng");
}
const char *pl_png_library(void) { return NULL; }
#endif

static uint8_t *stop_at_header(pl_decoding *decoding, int64_t height, int64_t width, int channels) {
    return (void)decoding, (void)height, (void)width, (void)channels, NULL;
}

const char *pl_png_warning(pl_decoding decoding) {
    pl_error ignored;
    decoding.accept = stop_at_header, decoding.error = &ignored;
    pl_decode_with_libpng(&decoding);
    return decoding.warning;
}
