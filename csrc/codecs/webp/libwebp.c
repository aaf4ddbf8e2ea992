#include "codecs/webp/libwebp.h"

#include "data/buffer.h"

#ifdef PL_WITH_WEBP
#include <webp/decode.h>

static bool decode(pl_decoding *decoding) {
    const pl_decode_options *options = &decoding->options;
    WebPBitstreamFeatures file;
    if (WebPGetFeatures(decoding->data, decoding->size, &file) != VP8_STATUS_OK ||
        file.has_animation)
        return false;
    int channels = options->channels ? options->channels : 3 + !!file.has_alpha;
    if (channels < 3 || options->sixteen_bits || options->raw_indices ||
        (int64_t)file.height * file.width > options->max_pixels)
        return false;
    uint8_t *into = decoding->accept(decoding, file.height, file.width, channels);
    if (!into) return true;

    /* libwebp's own cropping changes the colours at the edges. */
    pl_box box = decoding->box;
    size_t line = (size_t)(file.width * channels), size = line * (size_t)file.height;
    bool is_whole = box.height == file.height && box.width == file.width;
    pl_buffer *whole = is_whole ? NULL : pl_buffer_new(size);
    uint8_t *pixels = whole ? (uint8_t *)whole->data : into;
    decoding->decoded =
        (whole || is_whole) && (channels == 3 ? WebPDecodeRGBInto : WebPDecodeRGBAInto)(
                                   decoding->data, decoding->size, pixels, size, (int)line);
    for (int64_t y = 0, wanted = box.width * channels; whole && decoding->decoded && y < box.height;
         y++)
        memcpy(into + y * wanted, pixels + (size_t)(box.top + y) * line + box.left * channels,
               (size_t)wanted);
    pl_release(whole);
    return decoding->decoded;
}

const char *pl_webp_library(void) { return "libwebp"; }

#else
static bool decode(pl_decoding *decoding) { return (void)decoding, false; }
const char *pl_webp_library(void) { return NULL; }
#endif

void pl_decode_webp(pl_decoding *decoding) {
    if (!decode(decoding)) pl_error_set(decoding->error, PL_UNSUPPORTED, "not a plain, whole WebP");
}
