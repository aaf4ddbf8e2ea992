/* Resizing of contiguous images by a filter, one axis after the other. Parameters: a pl_filter, and
   for floats whether to antialias. Every form adds in the same order, and so gives the same bits.
 */
#include <stdlib.h>

#include "kernels/filters.h"
#include "kernels/picture.h"

/* A pixel of up to four channels. Lines have room for one more of these than they hold. */
typedef float floats __attribute__((vector_size(16), aligned(4)));
typedef int32_t integers __attribute__((vector_size(16), aligned(4)));
enum { LANES = 4 };

#define MIX_ACROSS(VECTOR, into, line, spans, WEIGHTS, width, channels) \
    for (int64_t x = 0; x < width; x++) \
        for (int64_t c = 0; c < channels; c += LANES) { \
            VECTOR sum = {0}; \
            for (int64_t k = 0; k < spans.count; k++) \
                sum += *(const VECTOR *)(line + (spans.first[x] + k) * channels + c) * \
                       spans.WEIGHTS[x * spans.count + k]; \
            *(VECTOR *)(into + x * channels + c) = sum; \
        }

#define MIX_DOWN(into, source, spans, WEIGHTS, y, count) \
    memset(into, 0, (size_t)count * sizeof *into); \
    for (int64_t k = 0; k < spans.count; k++) { \
        const __typeof__(*(source)) *restrict row = (source) + (spans.first[y] + k) * count; \
        __typeof__(*into) weight = spans.WEIGHTS[y * spans.count + k]; \
        for (int64_t i = 0; weight && i < count; i++) into[i] += row[i] * weight; \
    }

typedef struct {
    pl_picture from;
    int64_t height, width;
    pl_spans across, down;
    void *lines[2]; /* as long as the source's, and as the result's */
    uint8_t *narrowed;
} job;

PL_INLINE void mix_floats(const job *j, char *result) {
    int64_t channels = j->from.shape[2], count = j->from.shape[1] * channels, width = j->width;
    float *restrict line = j->lines[0], *restrict mixed = j->lines[1];
    pl_spans across = j->across, down = j->down;
    for (int64_t y = 0; y < j->height; y++) {
        if (j->from.type.kind == PL_U8) {
            MIX_DOWN(line, (const uint8_t *)j->from.data, down, weights, y, count)
        } else {
            MIX_DOWN(line, (const float *)j->from.data, down, weights, y, count)
        }
        MIX_ACROSS(floats, mixed, line, across, weights, width, channels)
        memcpy((float *)result + y * width * channels, mixed,
               (size_t)(width * channels) * sizeof(float));
    }
}
PL_TWO_FORMS(mix_floats, (const job *j, char *result), (j, result))

PL_INLINE void round_to_bytes(uint8_t *restrict into, const int32_t *restrict sums, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        int32_t value = (sums[i] + (1 << (PL_FIXED_BITS - 1))) >> PL_FIXED_BITS;
        into[i] = (uint8_t)PL_MIN(PL_MAX(value, 0), 255);
    }
}

/* Across first, with bytes in between, as Pillow does it. */
PL_INLINE void mix_bytes(const job *j, char *result) {
    int64_t channels = j->from.shape[2], before = j->from.shape[1] * channels, width = j->width;
    int64_t count = width * channels;
    int32_t *restrict line = j->lines[0], *restrict mixed = j->lines[1];
    pl_spans across = j->across, down = j->down;
    for (int64_t y = 0; y < j->from.shape[0]; y++) {
        const uint8_t *restrict source = (const uint8_t *)j->from.data + y * before;
        for (int64_t i = 0; i < before; i++) line[i] = source[i];
        MIX_ACROSS(integers, mixed, line, across, fixed, width, channels)
        round_to_bytes(j->narrowed + y * count, mixed, count);
    }
    for (int64_t y = 0; y < j->height; y++) {
        MIX_DOWN(mixed, j->narrowed, down, fixed, y, count)
        round_to_bytes((uint8_t *)result + y * count, mixed, count);
    }
}
PL_TWO_FORMS(mix_bytes, (const job *j, char *result), (j, result))

static bool run(job *j, char *into, bool as_bytes) {
    size_t channels = (size_t)j->from.shape[2],
           longest = (size_t)PL_MAX(j->width, j->from.shape[1]);
    size_t line_size = (longest * channels + LANES) * sizeof(float);
    char *lines = calloc(2, line_size);
    pl_buffer *narrowed =
        pl_buffer_new(as_bytes ? (size_t)(j->from.shape[0] * j->width) * channels : 0);
    bool ready = lines && narrowed && j->across.first && j->down.first;
    if (ready) {
        j->lines[0] = lines, j->lines[1] = lines + line_size;
        j->narrowed = (uint8_t *)narrowed->data;
        (as_bytes ? PL_BEST_FORM(mix_bytes) : PL_BEST_FORM(mix_floats))(j, into);
    }
    free(j->across.first), free(j->down.first), free(lines), pl_release(narrowed);
    return ready;
}

static bool to_floats(char *into, pl_picture from, int64_t height, int64_t width,
                      const pl_word *params) {
    job j = {.from = from, .height = height, .width = width};
    j.across = pl_spans_as_tensorflow((pl_filter)params[0].i, params[1].i, from.shape[1], width);
    j.down = pl_spans_as_tensorflow((pl_filter)params[0].i, params[1].i, from.shape[0], height);
    return run(&j, into, false);
}

static bool to_bytes(char *into, pl_picture from, int64_t height, int64_t width,
                     const pl_word *params) {
    job j = {.from = from, .height = height, .width = width};
    j.across = pl_spans_as_pillow((pl_filter)params[0].i, from.shape[1], width);
    j.down = pl_spans_as_pillow((pl_filter)params[0].i, from.shape[0], height);
    return run(&j, into, true);
}

/* Takes uint8 or float32, and gives float32, as TensorFlow does. */
void pl_kernel_resample(pl_call *call) { pl_resize_rows(call, to_floats); }
/* Takes and gives uint8, as Pillow does. */
void pl_kernel_resample_bytes(pl_call *call) { pl_resize_rows(call, to_bytes); }
