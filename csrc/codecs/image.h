/* The interface that the image decoders share. */
#ifndef PL_IMAGE_H
#define PL_IMAGE_H

#include "data/error.h"

typedef struct {
    int64_t top, left, height, width;
} pl_box;

typedef struct {
    int channels; /* 0 for as many as the file has */
    bool sixteen_bits;
    int shrink; /* this and the next four are for JPEG */
    bool fancy_upsampling, fast_dct;
    double acceptable_fraction; /* of the lines, for a truncated file; above 1 to accept none */
    int64_t min_side;           /* if not 0, it shrinks as far as leaves both sides this long */
    int64_t max_pixels;
    bool raw_indices; /* a palette's indices, or grey levels as they are stored, in one channel */
} pl_decode_options;

static inline int pl_shrink_for(const pl_decode_options *options, int64_t height, int64_t width) {
    int shrink = options->shrink;
    while (options->min_side && shrink < 8 &&
           PL_MIN(height, width) / (2 * shrink) >= options->min_side)
        shrink *= 2;
    return shrink;
}

typedef struct pl_decoding {
    const uint8_t *data;
    size_t size;
    pl_decode_options options;
    pl_error *error;
    struct pl_row_index *index; /* or NULL */
    /* Called once the size is known, and again if decoding starts over. It sets `box` to the part
       that is wanted, and returns contiguous memory for it; or NULL, to stop there. */
    uint8_t *(*accept)(struct pl_decoding *decoding, int64_t height, int64_t width, int channels);
    pl_box box;
    bool decoded;        /* if not, the error is set, unless `accept` stopped it */
    const char *warning; /* the codec's warning, or NULL */
} pl_decoding;

#endif
