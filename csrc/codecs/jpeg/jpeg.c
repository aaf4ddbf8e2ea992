#include "codecs/jpeg/jpeg.h"

#include "base/cpu.h"
#include "codecs/jpeg/libjpeg.h"
#include "codecs/jpeg/scan.h"

#ifdef PL_HAS_FAST_JPEG
/* Returns false to fall back to libjpeg-turbo, which also produces every error message. */
static bool decode_ordinary(pl_decoding *decoding) {
    const pl_decode_options *options = &decoding->options;
    pl_baseline jpeg;
    pl_geometry image;
    if (!options->fancy_upsampling || options->fast_dct ||
        !pl_baseline_read(&jpeg, decoding->data, decoding->size) ||
        jpeg.height * jpeg.width > options->max_pixels ||
        !pl_geometry_of(&image, &jpeg, pl_shrink_for(options, jpeg.height, jpeg.width)))
        return false;
    int channels = options->channels ? options->channels : jpeg.components;
    if (channels != 1 && channels != 3) return false;
    uint8_t *pixels = decoding->accept(decoding, image.height, image.width, channels);
    if (!pixels) return true;
    return decoding->decoded = !decoding->box.height || !decoding->box.width ||
                               pl_scan_decode(&jpeg, &image, decoding, channels, pixels);
}
#endif

void pl_decode_jpeg(pl_decoding *decoding) {
#ifdef PL_HAS_FAST_JPEG
    if (pl_use_simd && decode_ordinary(decoding)) return;
#endif
    pl_decode_with_libjpeg(decoding);
}
