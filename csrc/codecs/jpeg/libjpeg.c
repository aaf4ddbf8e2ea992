#include "codecs/jpeg/libjpeg.h"

#ifdef PL_WITH_JPEG
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#include <jpeglib.h>

#include <jerror.h>

/* Encoders write about ten. A file with thousands would take minutes to decode. */
enum { MOST_SCANS = 500, LINES_AT_ONCE = 16 };

typedef struct {
    struct jpeg_decompress_struct jpeg; /* first, so that the callbacks can find the rest */
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    jmp_buf escape;
    pl_decoding *decoding;
    bool truncated;
    bool whole;      /* every line and column is decoded, whatever the box */
    JDIMENSION left; /* the first column that is decoded */
    uint8_t *into;
    int channels;
} decoder;

static void fail(j_common_ptr common) {
    decoder *d = (decoder *)common;
    char reason[JMSG_LENGTH_MAX];
    common->err->format_message(common, reason);
    pl_error_set(d->decoding->error,
                 common->err->msg_code == JERR_OUT_OF_MEMORY ? PL_MEMORY_ERROR : PL_DATA_ERROR,
                 "cannot decode the JPEG: %s", reason);
    longjmp(d->escape, 1);
}

/* The fraction of the lines that the data has reached. A progressive file's first scan has all. */
static double fraction_read(const struct jpeg_decompress_struct *jpeg) {
    if (jpeg->progressive_mode && jpeg->input_scan_number > 1) return 1;
    double lines = (double)jpeg->input_iMCU_row * jpeg->max_v_samp_factor * DCTSIZE;
    return PL_MIN(1, lines / PL_MAX(1, jpeg->image_height));
}

static void require_fraction(decoder *d, double fraction) {
    if (fraction >= d->decoding->options.acceptable_fraction) return;
    pl_error_set(d->decoding->error, PL_DATA_ERROR, "the JPEG is truncated");
    longjmp(d->escape, 1);
}

/* libjpeg only warns about missing pixel data, which we treat as an error. The rest is harmless. */
static void on_warning(j_common_ptr common, int level) {
    decoder *d = (decoder *)common;
    if (level >= 0) return;
    if (d->truncated) {
        if (common->err->msg_code != JWRN_JPEG_EOF) require_fraction(d, fraction_read(&d->jpeg));
        return;
    }
    switch (common->err->msg_code) {
    case JWRN_JPEG_EOF:
        /* The Huffman decoder reads ahead, and warns again if it needs the missing bits. */
        d->truncated = true;
        require_fraction(d, d->jpeg.arith_code ? fraction_read(&d->jpeg) : 1);
        break;
    case JWRN_HIT_MARKER:
    case JWRN_HUFF_BAD_CODE:
    case JWRN_MUST_RESYNC: fail(common); break;
    default: d->decoding->warning = "a JPEG has stray bytes or an odd marker";
    }
}

static void limit_scans(j_common_ptr common) {
    decoder *d = (decoder *)common;
    if (d->jpeg.input_scan_number <= MOST_SCANS) return;
    pl_error_set(d->decoding->error, PL_DATA_ERROR, "the JPEG has over %d scans", MOST_SCANS);
    longjmp(d->escape, 1);
}

static uint8_t scale_by(unsigned value, unsigned factor) {
    unsigned product = value * factor + 128;
    return (uint8_t)((product + (product >> 8)) >> 8);
}

/* Inks are stored inverted, as Adobe writes them. */
static void convert_cmyk(uint8_t *into, const uint8_t *from, int64_t width, int channels) {
    for (int64_t x = 0; x < width; x++, from += 4, into += channels) {
        uint8_t rgba[4] = {0, 0, 0, 255};
        for (int c = 0; c < 3; c++) rgba[c] = from[3] - scale_by(255u - from[c], from[3]);
        if (channels == 1)
            rgba[0] =
                (uint8_t)((rgba[0] * 19595 + rgba[1] * 38470 + rgba[2] * 7471 + 0x8000) >> 16);
        memcpy(into, rgba, (size_t)channels);
    }
}

/* Without an end marker in its scan the file is cut short, which a crop must not hide. */
static bool ends_properly(const struct jpeg_source_mgr *source) {
    const uint8_t *rest = source->next_input_byte;
    for (size_t at = source->bytes_in_buffer; at >= 2; at--)
        if (rest[at - 1] == JPEG_EOI && rest[at - 2] == 0xFF) return true;
    return false;
}

static void set_crop(decoder *d) {
    struct jpeg_decompress_struct *jpeg = &d->jpeg;
    pl_box box = d->decoding->box;
    d->whole = !ends_properly(jpeg->src) || jpeg->scale_denom > 1 ||
               !d->decoding->options.fancy_upsampling;
    jpeg_start_decompress(jpeg);
    if (d->whole) return;
    /* Upsampling reads neighbours, and changes method on very narrow lines. */
    int64_t margin = jpeg->max_h_samp_factor > 1 ? 4 * jpeg->max_h_samp_factor : 0;
    d->left = (JDIMENSION)PL_MAX(0, box.left - margin);
    JDIMENSION width =
        (JDIMENSION)PL_MIN(box.left + box.width + margin, jpeg->output_width) - d->left;
    jpeg_crop_scanline(jpeg, &d->left, &width);
}

static void read_box(decoder *d) {
    struct jpeg_decompress_struct *jpeg = &d->jpeg;
    pl_box box = d->decoding->box;
    JDIMENSION bottom = (JDIMENSION)(box.top + box.height);
    if (!d->whole) jpeg_skip_scanlines(jpeg, (JDIMENSION)box.top);
    size_t pixel = (size_t)jpeg->output_components, line = (size_t)box.width * (size_t)d->channels;
    JSAMPARRAY lines = jpeg->mem->alloc_sarray(
        (j_common_ptr)jpeg, JPOOL_IMAGE, jpeg->output_width * (JDIMENSION)pixel, LINES_AT_ONCE);
    for (JDIMENSION end = d->whole ? jpeg->output_height : bottom, y;
         (y = jpeg->output_scanline) < end;) {
        JDIMENSION count = jpeg_read_scanlines(jpeg, lines, PL_MIN(LINES_AT_ONCE, end - y));
        for (JDIMENSION i = 0; i < count; i++) {
            if (y + i < box.top || y + i >= bottom) continue;
            const uint8_t *from = lines[i] + (size_t)(box.left - d->left) * pixel;
            uint8_t *target = d->into + (size_t)(y + i - box.top) * line;
            if (jpeg->out_color_space == JCS_CMYK)
                convert_cmyk(target, from, box.width, d->channels);
            else memcpy(target, from, line);
        }
    }
    d->decoding->decoded = true;
}

/* Returns whether there are pixels to read. */
static bool begin(decoder *d) {
    struct jpeg_decompress_struct *jpeg = &d->jpeg;
    pl_decoding *decoding = d->decoding;
    const pl_decode_options *options = &decoding->options;
    jpeg_create_decompress(jpeg);
    jpeg->progress = &d->progress;
    jpeg_mem_src(jpeg, decoding->data, decoding->size);
    jpeg_read_header(jpeg, TRUE);
    if ((int64_t)jpeg->image_width * jpeg->image_height > options->max_pixels)
        return pl_error_set(decoding->error, PL_DATA_ERROR,
                            "the JPEG is %ux%u, more than max_pixels=%lld", jpeg->image_width,
                            jpeg->image_height, (long long)options->max_pixels);

    int channels = options->channels ? options->channels : jpeg->num_components == 1 ? 1 : 3;
    if (channels == 2)
        return pl_error_set(decoding->error, PL_VALUE_ERROR, "a JPEG has no 2-channel form");
    if (jpeg->out_color_space != JCS_CMYK)
        jpeg->out_color_space = channels == 1   ? JCS_GRAYSCALE
                                : channels == 3 ? JCS_RGB
                                                : JCS_EXT_RGBA;
    jpeg->scale_denom = (unsigned)pl_shrink_for(options, jpeg->image_height, jpeg->image_width);
    jpeg->do_fancy_upsampling = options->fancy_upsampling;
    jpeg->dct_method = options->fast_dct ? JDCT_IFAST : JDCT_ISLOW;
    jpeg_calc_output_dimensions(jpeg);

    d->channels = channels;
    d->into = decoding->accept(decoding, jpeg->output_height, jpeg->output_width, channels);
    if (!d->into || (decoding->decoded = !decoding->box.height || !decoding->box.width))
        return false;
    set_crop(d);
    return true;
}

static void attempt(decoder *d) {
    if (setjmp(d->escape)) return;
    if (begin(d)) read_box(d);
}

void pl_decode_with_libjpeg(pl_decoding *decoding) {
    decoder d = {.decoding = decoding, .progress = {.progress_monitor = limit_scans}};
    d.jpeg.err = jpeg_std_error(&d.errors);
    d.errors.error_exit = fail;
    d.errors.emit_message = on_warning;
    attempt(&d);
    jpeg_destroy_decompress(&d.jpeg);
}

#define TEXT(token) #token
#define VERSION_TEXT(version) TEXT(version)
const char *pl_jpeg_library(void) { return "libjpeg-turbo " VERSION_TEXT(LIBJPEG_TURBO_VERSION); }

#else
void pl_decode_with_libjpeg(pl_decoding *decoding) {
    pl_error_set(decoding->error, PL_UNSUPPORTED, "built without libjpeg-turbo");
}
const char *pl_jpeg_library(void) { return NULL; }
#endif
