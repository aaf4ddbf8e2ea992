/* Input: an image file's bytes. Parameters: the fields of pl_decode_options, in order. */
#include <inttypes.h>

#include "codecs/jpeg/jpeg.h"
#include "codecs/png/libpng.h"
#include "codecs/png/plain.h"
#include "codecs/webp/libwebp.h"
#include "program/kernel.h"

typedef struct {
    pl_decoding decoding; /* first, so that `accept` can find the rest */
    pl_call *call;
    int64_t row;
    bool accepted;
    uint8_t *pixels;
} request;

static bool starts_with(const pl_decoding *decoding, const char *magic) {
    return decoding->size >= strlen(magic) && !memcmp(decoding->data, magic, strlen(magic));
}

static request request_for(pl_call *call, int64_t row) {
    const pl_word *p = call->params;
    const pl_item *file = pl_input_string(call, 0, row);
    pl_decode_options options = {.channels = (int)p[0].i,
                                 .sixteen_bits = p[1].i,
                                 .shrink = (int)p[2].i,
                                 .fancy_upsampling = p[3].i,
                                 .fast_dct = p[4].i,
                                 .acceptable_fraction = p[5].f,
                                 .min_side = p[6].i,
                                 .max_pixels = p[7].i,
                                 .raw_indices = p[8].i};
    return (request){.decoding = {.data = (const uint8_t *)file->data,
                                  .size = file->size,
                                  .options = options,
                                  .error = call->error,
                                  .index = call->row_index},
                     .call = call,
                     .row = row};
}

/* The format is detected from the contents, never from the file name. */
static bool is_jpeg(const pl_decoding *decoding) { return starts_with(decoding, "\xFF\xD8\xFF"); }

static void decode_png(pl_decoding *decoding) {
    if (!pl_decode_plain_png(decoding)) pl_decode_with_libpng(decoding);
}

static void decode(pl_decoding *decoding) {
    if (is_jpeg(decoding) && decoding->options.raw_indices)
        pl_error_set(decoding->error, PL_DATA_ERROR, "a JPEG is lossy, and has no raw_indices");
    else if (is_jpeg(decoding)) pl_decode_jpeg(decoding);
    else if (starts_with(decoding, "\x89PNG")) decode_png(decoding);
    else if (starts_with(decoding, "RIFF")) pl_decode_webp(decoding);
    else pl_error_set(decoding->error, PL_UNSUPPORTED, "not a JPEG, a PNG or a WebP");
}

/* Widens samples from 8 bits to 16, in place. */
static void widen(const request *r) {
    const pl_column *column = r->call->out[0];
    for (int64_t i = pl_bytes(column->type, pl_cell_view(column, r->row)->shape) / 2; i--;)
        r->pixels[2 * i] = r->pixels[2 * i + 1] = r->pixels[i];
}

static uint8_t *provide_pixels(pl_decoding *decoding, int64_t height, int64_t width, int channels) {
    request *r = (request *)decoding;
    pl_call *call = r->call;
    pl_box box = {0, 0, height, width};
    if (call->inputs > 1)
        box = (pl_box){pl_input_int(call, 1, r->row), pl_input_int(call, 2, r->row),
                       pl_input_int(call, 3, r->row), pl_input_int(call, 4, r->row)};
    if (box.top < 0 || box.left < 0 || box.height < 0 || box.width < 0 ||
        box.height > height - box.top || box.width > width - box.left) {
        pl_error_set(call->error, PL_VALUE_ERROR,
                     "the crop does not fit in a %" PRId64 "x%" PRId64 " image", height, width);
        return NULL;
    }
    decoding->box = box;
    return r->pixels = pl_output(call, 0, r->row, (int64_t[]){box.height, box.width, channels});
}

/* Further inputs, if only a part is wanted: top, left, height, width. */
PL_KERNEL(decode_image) {
    PL_EACH_ROW(call, row) {
        request r = request_for(call, row);
        r.decoding.accept = provide_pixels;
        decode(&r.decoding);
        if (r.decoding.decoded && r.decoding.warning)
            pl_decode_warning_set(call->warning, r.decoding.warning,
                                  pl_chunk_tag(call->chunk, call->first_row + row).origin);
        if (!r.decoding.decoded) pl_fall_back(call, row);
        else if (r.decoding.options.sixteen_bits && is_jpeg(&r.decoding)) widen(&r);
    }
}

static uint8_t *output_size(pl_decoding *decoding, int64_t height, int64_t width, int channels) {
    request *r = (request *)decoding;
    const int64_t shape[] = {height, width, channels};
    for (int i = 0; i < 3; i++) pl_output_int(r->call, i, r->row, shape[i]);
    r->accepted = true;
    return NULL;
}

/* Height, width and channels, from the header alone. */
PL_KERNEL(image_size) {
    PL_EACH_ROW(call, row) {
        request r = request_for(call, row);
        r.decoding.accept = output_size;
        decode(&r.decoding);
        if (!r.accepted) pl_fall_back(call, row);
    }
}
