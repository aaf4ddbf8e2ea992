#include "codecs/png/filters.h"

#include <string.h>

#include "base/cpu.h"

enum { NONE, SUB, UP, AVERAGE, PAETH };

/* Each pixel depends on the one before, so a vector holds the samples of one. */
typedef int16_t pixel __attribute__((vector_size(16)));
typedef uint8_t bytes __attribute__((vector_size(16)));
typedef uint32_t words __attribute__((vector_size(16)));

PL_INLINE pixel load(const uint8_t *at) {
    uint32_t word;
    memcpy(&word, at, sizeof word);
    return (pixel)__builtin_shufflevector((bytes)(words){word}, (bytes){0}, 0, 16, 1, 17, 2, 18, 3,
                                          19, 4, 20, 5, 21, 6, 22, 7, 23);
}

PL_INLINE void store(uint8_t *at, pixel value, const int samples) {
    bytes all = (bytes)value;
    uint32_t word = ((words)__builtin_shufflevector(all, all, 0, 2, 4, 6, 0, 2, 4, 6, 0, 2, 4, 6, 0,
                                                    2, 4, 6))[0];
    memcpy(at, &word, (size_t)samples);
}

#define EACH_LANE(name, EXPRESSION) \
    PL_INLINE pixel name(pixel a, pixel b) { \
        pixel result; \
        for (int i = 0; i < 8; i++) result[i] = (int16_t)(EXPRESSION); \
        return result; \
    }
EACH_LANE(least, a[i] < b[i] ? a[i] : b[i])
EACH_LANE(greatest, a[i] > b[i] ? a[i] : b[i])

/* The neighbour that is nearest to `left + up - corner`. Once the first two are in order, that
   comes to two comparisons with one threshold. */
PL_INLINE pixel paeth(pixel left, pixel up, pixel corner) {
    pixel low = least(left, up), high = greatest(left, up), threshold = (3 * corner - up) - left;
    pixel is_high = threshold <= low, is_low = (high <= threshold) & ~is_high;
    return corner ^ ((high ^ corner) & is_high) ^ ((low ^ corner) & is_low);
}

PL_INLINE void predict(uint8_t *line, const uint8_t *above, int64_t count, const int samples,
                       const int filter) {
    pixel left = {0}, corner = {0};
    for (int64_t at = 0; at < count * samples; at += samples) {
        pixel up = load(above + at);
        pixel guess = filter == SUB       ? left
                      : filter == AVERAGE ? (left + up) >> 1
                                          : paeth(left, up, corner);
        left = (pixel)((bytes)load(line + at) + (bytes)guess), corner = up;
        store(line + at, left, samples);
    }
}

PL_INLINE void predict_by(uint8_t *line, const uint8_t *above, int64_t count, const int samples,
                          int filter) {
    if (filter == SUB) predict(line, above, count, samples, SUB);
    else if (filter == AVERAGE) predict(line, above, count, samples, AVERAGE);
    else predict(line, above, count, samples, PAETH);
}

PL_INLINE void unfilter(uint8_t *line, const uint8_t *above, int64_t count, int samples,
                        int filter) {
    if (filter == UP) {
        PL_INDEPENDENT for (int64_t i = 0; i < count * samples; i++) line[i] += above[i];
    } else if (samples == 3) {
        predict_by(line, above, count, 3, filter);
    } else if (samples == 4) {
        predict_by(line, above, count, 4, filter);
    } else {
        predict_by(line, above, count, 1, filter);
    }
}
PL_DEFINE_VARIANTS(unfilter,
                   (uint8_t *line, const uint8_t *above, int64_t count, int samples, int filter),
                   (line, above, count, samples, filter))

void pl_unfilter(uint8_t *line, const uint8_t *above, int64_t count, int samples, int filter) {
    if (filter != NONE) PL_DISPATCH(unfilter)(line, above, count, samples, filter);
}
