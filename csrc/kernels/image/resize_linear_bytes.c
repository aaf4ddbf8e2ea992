/* Bilinear resizing of uint8 in fixed point, with the rounding of OpenCV's INTER_LINEAR. */
#include <math.h>

#include "base/cpu.h"
#include "kernels/image/bilinear.h"
#include "kernels/image/resize.h"

enum { ONE = 2048 };

/* A tap's weights take the place of a float, so that a gather plan carries them. */
typedef union {
    float packed;
    int16_t of[2];
} weight_pair;

/* Past an edge, OpenCV keeps both weights down the image, and only one across it. */
static void place_taps(pl_taps taps, int64_t from, int64_t to, int64_t stride, bool is_across) {
    double scale = 1 / ((double)to / (double)from);
    for (int64_t i = 0; i < to; i++) {
        float centre = (float)(((double)i + 0.5) * scale - 0.5);
        int64_t below = (int64_t)centre - (centre < 0);
        float share = is_across && (below < 0 || below >= from - 1) ? 0 : centre - (float)below;
        taps.low[i] = PL_MIN(PL_MAX(below, 0), from - 1) * stride;
        taps.high[i] = PL_MIN(below + 1, from - 1) * stride;
        weight_pair weights = {
            .of = {(int16_t)rintf((1 - share) * ONE), (int16_t)rintf(share * ONE)}};
        taps.weight[i] = weights.packed;
    }
}

PL_INLINE void mix_pixels(int16_t *restrict into, const uint8_t *restrict line, pl_taps taps,
                          int64_t width, int64_t channels) {
    for (int64_t x = 0; x < width; x++) {
        const uint8_t *low = line + taps.low[x], *high = line + taps.high[x];
        weight_pair weights = {taps.weight[x]};
        for (int64_t c = 0; c < channels; c++)
            *into++ = (int16_t)((low[c] * weights.of[0] + high[c] * weights.of[1]) >> 4);
    }
}

static void mix_across(int16_t *into, const uint8_t *line, pl_taps taps, int64_t width,
                       int64_t channels, const pl_gather_plan *plan) {
#ifdef PL_HAS_AVX2
    if (plan->values) {
        pl_mix_planned(into, line, plan);
        return;
    }
#else
    (void)plan;
#endif
    if (channels == 1) mix_pixels(into, line, taps, width, 1);
    else if (channels == 3) mix_pixels(into, line, taps, width, 3);
    else mix_pixels(into, line, taps, width, channels);
}

PL_INLINE void mix_down(uint8_t *restrict into, const int16_t *top, const int16_t *bottom,
                        weight_pair weights, int64_t count) {
    const int16_t first = weights.of[0], second = weights.of[1];
    for (int64_t i = 0; i < count; i++) {
        int16_t upper = (int16_t)((top[i] * first) >> 16);
        int16_t lower = (int16_t)((bottom[i] * second) >> 16);
        into[i] = (uint8_t)((uint16_t)(upper + lower + 2) >> 2);
    }
}
PL_DEFINE_WIDE_VARIANTS(mix_down,
                        (uint8_t *restrict into, const int16_t *top, const int16_t *bottom,
                         weight_pair weights, int64_t count),
                        (into, top, bottom, weights, count))

static bool resize(char *into, pl_image from, int64_t height, int64_t width,
                   const pl_word *unused) {
    (void)unused;
    int64_t channels = from.shape[2], line = width * channels, sides = height + width;
    int64_t padded = (line + PL_GATHER_SLACK + 1) & -16, source_line = from.shape[1] * channels;
    pl_buffer *memory = pl_buffer_new((size_t)(4 * padded * 4 + sides * (2 * 8 + 4) + source_line));
    if (!memory) return false;
    uint32_t *words = (uint32_t *)memory->data;
    pl_gather_plan plan = {.loads = (int32_t *)words,
                           .sources = words + padded,
                           .weights = (float *)words + 2 * padded};
    /* An output line needs two neighbouring source lines, so parity picks where each is kept. */
    int16_t *mixed[] = {(int16_t *)(words + 3 * padded), (int16_t *)(words + 3 * padded) + padded};
    int64_t holds[] = {-1, -1}, *offsets = (int64_t *)(words + 4 * padded);
    float *weights = (float *)(offsets + 2 * sides);
    char *packed = (char *)(weights + sides);
    pl_taps across = {offsets, offsets + width, weights};
    pl_taps down = {offsets + 2 * width, offsets + 2 * width + height, weights + width};
    place_taps(across, from.shape[1], width, channels, true);
    place_taps(down, from.shape[0], height, 1, false);
#ifdef PL_HAS_AVX2
    if (!pl_use_simd || !pl_plan_gathers(&plan, across, width, channels, source_line))
        plan.values = 0;
#endif
    bool is_packed = from.strides[1] == channels && (from.strides[2] == 1 || channels == 1);

    for (int64_t y = 0; y < height; y++) {
        for (int64_t source = down.low[y]; source <= down.high[y]; source++) {
            if (holds[source & 1] == source) continue;
            const char *pixels = from.data + source * from.strides[0];
            if (!is_packed) pl_pack(packed, pixels, 2, from.shape + 1, from.strides + 1, 1);
            mix_across(mixed[source & 1], (const uint8_t *)(is_packed ? pixels : packed), across,
                       width, channels, &plan);
            holds[source & 1] = source;
        }
        PL_DISPATCH_WIDE(mix_down)((uint8_t *)into + y * line, mixed[down.low[y] & 1],
                                   mixed[down.high[y] & 1], (weight_pair){down.weight[y]}, line);
    }
    pl_release(memory);
    return true;
}

PL_KERNEL(resize_linear_bytes) { pl_resize_rows(call, resize); }
