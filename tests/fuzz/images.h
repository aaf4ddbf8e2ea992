/* What the fuzzers of image decoders share. */
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "codecs/image.h"

static pl_stream generator;
static int64_t below(int64_t bound) { return (int64_t)pl_next_below(&generator, (uint64_t)bound); }

/* In memory of exactly its size, so that a sanitizer sees any read past the end. */
static uint8_t *damaged(const uint8_t *data, size_t *size) {
    size_t cut = (size_t)below((int64_t)*size), kind = (size_t)below(8);
    size_t gone = kind == 0   ? *size - cut
                  : kind == 1 ? (size_t)below(PL_MIN(40, (int64_t)(*size - cut)))
                              : 0;
    uint8_t *copy = malloc(*size - gone + (*size == gone));
    memcpy(copy, data, cut);
    memcpy(copy + cut, data + cut + gone, *size - cut - gone);
    *size -= gone;
    for (int64_t left = gone ? 0 : 1 + below(4); left--;) {
        uint8_t *at = copy + below(below(3) ? (int64_t)*size : PL_MIN(640, (int64_t)*size));
        *at = (uint8_t)(below(2) ? *at ^ 1 << below(8) : below(4) ? below(256) : 0xFF);
    }
    return copy;
}

typedef struct {
    pl_decoding decoding; /* first, so that `accept` can find the rest */
    uint8_t *pixels;
    size_t size;
} result;

static uint8_t *provide(pl_decoding *decoding, int64_t height, int64_t width, int channels) {
    (void)height, (void)width;
    result *r = (result *)decoding;
    r->size = (size_t)(decoding->box.height * decoding->box.width * channels);
    return r->pixels = malloc(r->size);
}

static pl_box some_box(int64_t height, int64_t width) {
    pl_box box = {below(height), below(width), 0, 0};
    box.height = 1 + below(height - box.top);
    box.width = 1 + below(width - box.left);
    return box;
}

static int64_t compared, refused;

static bool same_box(const result *whole, int64_t width, const result *part, int channels) {
    pl_box box = part->decoding.box;
    for (int64_t y = 0; y < box.height; y++)
        if (memcmp(part->pixels + y * box.width * channels,
                   whole->pixels + ((box.top + y) * width + box.left) * channels,
                   (size_t)(box.width * channels)))
            return false;
    return true;
}
