/* Separable resizing of contiguous images to floats. Parameters: a pl_filter, whether to antialias,
   and whether to clip to the image's own range. Every variant adds in the same order, and so gives
   the same bits. */
#include <math.h>
#include <stdlib.h>

#include "base/cpu.h"
#include "kernels/image/filters.h"
#include "kernels/image/resize.h"

/* A pixel of up to four channels. Lines have room for two more of these than they hold. */
typedef float floats __attribute__((vector_size(16), aligned(4)));
typedef float two_pixels __attribute__((vector_size(32), aligned(4)));
enum { LANES = 4, MOST_UNROLLED = 5 };

#define MIX_DOWN(into, source, spans, y, count) \
    memset(into, 0, (size_t)count * sizeof *into); \
    for (int64_t k = 0; k < spans.count; k++) { \
        const __typeof__(*(source)) *restrict row = (source) + (spans.first[y] + k) * count; \
        float weight = spans.weights[y * spans.count + k]; \
        for (int64_t i = 0; weight && i < count; i++) into[i] += row[i] * weight; \
    }

typedef struct {
    pl_image from;
    int64_t height, width;
    pl_spans across, down;
    void *lines[2];     /* as long as the source's, and as the result's */
    two_pixels *paired; /* the weights across, for two pixels at once; or NULL */
    bool clips;
    float low, high;
} job;

/* In these two `taps` is a constant, so the sums stay in registers. */
PL_INLINE void mix_few_lines(float *restrict into, const uint8_t *restrict rows,
                             const float *restrict weights, int64_t count, const int taps) {
    for (int64_t i = 0; i < count; i++) {
        float sum = (float)(int32_t)rows[i] * weights[0];
        for (int k = 1; k < taps; k++) sum += (float)(int32_t)rows[k * count + i] * weights[k];
        into[i] = sum;
    }
}

/* For up to four channels. An odd width has one more pixel written. */
PL_INLINE void mix_pairs(float *into, const float *line, const job *j, const int64_t taps) {
    int64_t channels = j->from.shape[2], width = j->width;
    const int64_t *first = j->across.first;
    const two_pixels *weights = j->paired;
    for (int64_t x = 0; x < width; x += 2, into += 2 * channels) {
        const float *left = line + first[x] * channels;
        const float *right = line + first[x + (x + 1 < width)] * channels;
        two_pixels sum = {0};
        for (int64_t k = 0; k < taps; k++, left += channels, right += channels) {
            floats a = *(const floats *)left, b = *(const floats *)right;
            two_pixels term =
                (two_pixels){a[0], a[1], a[2], a[3], b[0], b[1], b[2], b[3]} * *weights++;
            sum = k ? sum + term : term;
        }
        *(floats *)into = (floats){sum[0], sum[1], sum[2], sum[3]};
        *(floats *)(into + channels) = (floats){sum[4], sum[5], sum[6], sum[7]};
    }
}

PL_INLINE void mix_down(float *restrict line, const job *j, int64_t y) {
    int64_t count = j->from.shape[1] * j->from.shape[2];
    pl_spans down = j->down;
    if (j->from.type.kind != PL_U8) {
        MIX_DOWN(line, (const float *)j->from.data, down, y, count)
        return;
    }
    const float *weights = down.weights + y * down.count;
    const uint8_t *rows = (const uint8_t *)j->from.data + down.first[y] * count;
    int64_t taps = down.count;
    while (taps > 1 && !weights[taps - 1]) taps--;
    switch (taps) {
    case 2: mix_few_lines(line, rows, weights, count, 2); break;
    case 3: mix_few_lines(line, rows, weights, count, 3); break;
    case 4: mix_few_lines(line, rows, weights, count, 4); break;
    case MOST_UNROLLED: mix_few_lines(line, rows, weights, count, MOST_UNROLLED); break;
    default: MIX_DOWN(line, (const uint8_t *)j->from.data, down, y, count)
    }
}

PL_INLINE void mix_across(float *mixed, const float *line, const job *j) {
    int64_t channels = j->from.shape[2], width = j->width;
    pl_spans across = j->across;
    switch (j->paired ? across.count : 0) {
    case 0:
        for (int64_t x = 0; x < width; x++)
            for (int64_t c = 0; c < channels; c += LANES) {
                floats sum = {0};
                for (int64_t k = 0; k < across.count; k++)
                    sum += *(const floats *)(line + (across.first[x] + k) * channels + c) *
                           across.weights[x * across.count + k];
                *(floats *)(mixed + x * channels + c) = sum;
            }
        break;
    case 2: mix_pairs(mixed, line, j, 2); break;
    case 3: mix_pairs(mixed, line, j, 3); break;
    case 4: mix_pairs(mixed, line, j, 4); break;
    case MOST_UNROLLED: mix_pairs(mixed, line, j, MOST_UNROLLED); break;
    default: mix_pairs(mixed, line, j, across.count);
    }
}

PL_INLINE void mix_floats(const job *j, char *result) {
    int64_t count = j->width * j->from.shape[2];
    float low = j->low, high = j->high;
    for (int64_t y = 0; y < j->height; y++) {
        float *into = (float *)result + y * count;
        /* What is written past a line's end must fall in a later line. */
        float *mixed = (j->height - 1 - y) * count >= 2 * LANES ? into : j->lines[1];
        mix_down(j->lines[0], j, y);
        mix_across(mixed, j->lines[0], j);
        if (mixed != into) memcpy(into, mixed, (size_t)count * sizeof(float));
        for (int64_t i = 0; j->clips && i < count; i++)
            into[i] = into[i] < low ? low : into[i] > high ? high : into[i];
    }
}
PL_DEFINE_WIDE_VARIANTS(mix_floats, (const job *j, char *result), (j, result))

static bool run(job *j, char *into) {
    size_t channels = (size_t)j->from.shape[2],
           longest = (size_t)PL_MAX(j->width, j->from.shape[1]);
    size_t line_size = (longest * channels + 2 * LANES) * sizeof(float);
    char *lines = calloc(2, line_size);
    bool ready = lines && j->across.first && j->down.first;
    if (ready) {
        j->lines[0] = lines, j->lines[1] = lines + line_size;
        PL_DISPATCH_WIDE(mix_floats)(j, into);
    }
    free(j->across.first), free(j->down.first), free(lines);
    return ready;
}

/* Rounds weights to multiples of 2^-15 that sum to 1. Sums of products with bytes are then exact,
   so a flat region keeps its level, and non-negative weights cannot leave the range. */
static void round_weights(pl_spans spans, int64_t outputs) {
    enum { STEPS = 1 << 15 };
    for (float *weights = spans.weights; spans.first && outputs--; weights += spans.count) {
        double total = 0, given = 0;
        for (int64_t k = 0; k < spans.count; k++) {
            total += weights[k];
            double rounded = nearbyint(total * STEPS);
            weights[k] = (float)((rounded - given) / STEPS);
            given = rounded;
        }
    }
}

#define FIND_RANGE(TYPE, START_LOW, START_HIGH) \
    { \
        TYPE low = START_LOW, high = START_HIGH; \
        for (const TYPE *at = (const TYPE *)j->from.data, *end = at + count; at < end; at++) \
            low = *at < low ? *at : low, high = *at > high ? *at : high; \
        j->low = low, j->high = high; \
    }

static void clip_to_range(job *j) {
    int64_t count = pl_count(j->from.shape, 0, 3);
    j->clips = true;
    if (j->from.type.kind == PL_U8) FIND_RANGE(uint8_t, 255, 0)
    else FIND_RANGE(float, INFINITY, -INFINITY)
}

/* NULL if memory is short, or there are more channels than lanes. */
static two_pixels *paired_weights(const job *j) {
    int64_t taps = j->across.count, pairs = (j->width + 1) / 2;
    if (!j->across.first || j->from.shape[2] > LANES) return NULL;
    two_pixels *paired = malloc((size_t)(pairs * taps) * sizeof *paired);
    for (int64_t x = 0, i = 0; paired && x < j->width; x += 2)
        for (int64_t k = 0; k < taps; k++) {
            float a = j->across.weights[x * taps + k];
            float b = x + 1 < j->width ? j->across.weights[(x + 1) * taps + k] : 0;
            paired[i++] = (two_pixels){a, a, a, a, b, b, b, b};
        }
    return paired;
}

static bool to_floats(char *into, pl_image from, int64_t height, int64_t width,
                      const pl_word *params) {
    pl_filter filter = (pl_filter)params[0].i;
    bool antialias = params[1].i, keeps_range = params[2].i, is_bytes = from.type.kind == PL_U8;
    bool shrinks = from.shape[0] > height || from.shape[1] > width;
    if (!from.shape[2]) return true;
    if (keeps_range && is_bytes && filter == PL_TRIANGLE && !shrinks)
        return pl_resize_bilinear(into, from, height, width, NULL);
    job j = {.from = from, .height = height, .width = width};
    j.across = pl_spans_as_tensorflow(filter, antialias, from.shape[1], width);
    j.down = pl_spans_as_tensorflow(filter, antialias, from.shape[0], height);
    if (keeps_range && is_bytes) round_weights(j.across, width), round_weights(j.down, height);
    if (keeps_range && !(is_bytes && filter == PL_TRIANGLE)) clip_to_range(&j);
    j.paired = paired_weights(&j);
    bool done = run(&j, into);
    free(j.paired);
    return done;
}

/* Takes uint8 or float32, and gives float32, as TensorFlow does. */
PL_KERNEL(resample) { pl_resize_rows(call, to_floats); }
