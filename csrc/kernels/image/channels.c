/* Per-channel statistics of contiguous images. */
#include "base/cpu.h"
#include "data/byte_table.h"
#include "program/kernel.h"

/* Partial sums span a whole number of pixels. They are doubles, which large images need. */
enum { SUMS = 48 };

PL_INLINE void add_up(double *restrict sums, const float *restrict from, int64_t count) {
    for (; count >= SUMS; count -= SUMS, from += SUMS)
        for (int i = 0; i < SUMS; i++) sums[i] += from[i];
    for (int i = 0; i < count; i++) sums[i] += from[i];
}
PL_DEFINE_WIDE_VARIANTS(add_up, (double *restrict sums, const float *restrict from, int64_t count),
                        (sums, from, count))

static void average(float *means, const float *from, int64_t pixels, int64_t channels) {
    double sums[SUMS] = {0};
    bool side_by_side = channels && SUMS % channels == 0;
    if (side_by_side) PL_DISPATCH_WIDE(add_up)(sums, from, pixels * channels);
    for (int64_t c = 0; c < channels; c++) {
        double total = 0;
        for (int64_t i = c; i < (side_by_side ? SUMS : pixels * channels); i += channels)
            total += side_by_side ? sums[i] : from[i];
        means[c] = (float)(total / (double)pixels);
    }
}

/* Of float32 images: the mean over the two axes before the last, which are kept with size 1. */
PL_KERNEL(channel_means) {
    int first = call->in[0]->type.rank - 3;
    call->one_shape = !call->in[0]->cells;
    PL_EACH_ROW(call, row) {
        pl_view images = pl_cell(call->in[0], row);
        int64_t pixels = pl_count(images.shape, first, first + 2),
                channels = images.shape[first + 2];
        images.shape[first] = images.shape[first + 1] = 1;
        float *means = pl_output(call, 0, row, images.shape);
        for (int64_t i = 0; means && i < pl_count(images.shape, 0, first); i++)
            average(means + i * channels, (const float *)images.data + i * pixels * channels,
                    pixels, channels);
    }
}

static void flatten(uint8_t *levels, const int64_t *counts, int64_t pixels) {
    int brightest = 255;
    while (brightest && !counts[brightest]) brightest--;
    int64_t step = (pixels - counts[brightest]) / 255, darker = step / 2;
    for (int level = 0; level < 256; darker += counts[level++])
        levels[level] = (uint8_t)(step ? PL_MIN(darker / step, 255) : level);
}

/* Does `together` channels at once, since one count must wait for the last of the same level. */
PL_INLINE void equalize(uint8_t *restrict into, const uint8_t *restrict from, int64_t pixels,
                        const int64_t channels, const int together) {
    int64_t counts[3][256] = {0};
    uint8_t levels[3][256];
    for (int64_t i = 0; i < pixels * channels; i += channels)
        for (int c = 0; c < together; c++) counts[c][from[i + c]]++;
    for (int c = 0; c < together; c++) flatten(levels[c], counts[c], pixels);
    if (together == 3) pl_map_pixels(into, from, pixels, (const uint8_t *)levels);
    for (int64_t i = 0; together == 1 && i < pixels * channels; i += channels)
        into[i] = levels[0][from[i]];
}

/* Of uint8 images: flattens each channel's histogram, by Pillow's rule. */
PL_KERNEL(equalize) {
    int first = call->in[0]->type.rank - 3;
    PL_EACH_ROW(call, row) {
        pl_view images = pl_cell(call->in[0], row);
        int64_t pixels = pl_count(images.shape, first, first + 2),
                channels = images.shape[first + 2];
        uint8_t *into = pl_output(call, 0, row, images.shape);
        for (int64_t i = 0; into && i < pl_count(images.shape, 0, first) * channels; i++) {
            int64_t start = i / channels * pixels * channels + i % channels;
            const uint8_t *from = (const uint8_t *)images.data + start;
            if (channels == 3) equalize(into + start, from, pixels, 3, 3), i += 2;
            else equalize(into + start, from, pixels, channels, 1);
        }
    }
}

/* Of one uint8 image of three channels. Input: a table of 256 levels for each. */
PL_KERNEL(map_channels) {
    call->one_shape = !call->in[0]->cells;
    PL_EACH_ROW(call, row) {
        pl_view image = pl_cell(call->in[0], row);
        uint8_t *into = pl_output(call, 0, row, image.shape);
        if (into)
            pl_map_pixels(into, (const uint8_t *)image.data, pl_count(image.shape, 0, 2),
                          (const uint8_t *)pl_cell_data(call->in[1], row));
    }
}
