/* Colour ops on contiguous images. */
#include <math.h>

#include "kernels/picture.h"

#define LARGER(a, b) ((a) > (b) ? (a) : (b))
#define SMALLER(a, b) ((a) < (b) ? (a) : (b))

typedef void pixel_kernel(float *restrict into, const float *restrict from, int64_t count,
                          float amount);

/* At one hue and value, each channel's distance from the largest goes with the saturation. */
PL_INLINE void saturate(float *restrict into, const float *restrict from, int64_t count,
                        float factor) {
    factor = LARGER(factor, 0);
    for (int64_t i = 0; i < 3 * count; i += 3) {
        float r = from[i], g = from[i + 1], b = from[i + 2];
        float high = LARGER(LARGER(r, g), b), low = SMALLER(SMALLER(r, g), b);
        float most = LARGER(high, 0) / LARGER(high - low, 0x1p-126f), scale = SMALLER(most, factor);
        into[i] = high - (high - r) * scale;
        into[i + 1] = high - (high - g) * scale;
        into[i + 2] = high - (high - b) * scale;
    }
}
PL_TWO_FORMS(saturate,
             (float *restrict into, const float *restrict from, int64_t count, float factor),
             (into, from, count, factor))

/* Hues are measured in sixths of the circle, times the pixel's range, so nothing is divided. */
PL_INLINE float channel_at(float distance, float range) {
    float rise = fabsf(distance);
    rise = SMALLER(rise, 6 * range - rise) - range;
    return SMALLER(LARGER(rise, 0), range);
}

PL_INLINE void turn_hue(float *restrict into, const float *restrict from, int64_t count,
                        float turns) {
    float sixths = 6 * (turns - floorf(turns));
    for (int64_t i = 0; i < 3 * count; i += 3) {
        float r = from[i], g = from[i + 1], b = from[i + 2];
        float high = LARGER(LARGER(r, g), b), range = high - SMALLER(SMALLER(r, g), b);
        float of_red = g - b, of_green = 2 * range + (b - r), of_blue = 4 * range + (r - g);
        float hue = (r == high ? of_red : g == high ? of_green : of_blue) + sixths * range;
        float wrapped = hue - 6 * range;
        hue = hue > 5 * range ? wrapped : hue;
        into[i] = high - channel_at(hue, range);
        into[i + 1] = high - channel_at(hue - 2 * range, range);
        into[i + 2] = high - channel_at(hue - 4 * range, range);
    }
}
PL_TWO_FORMS(turn_hue,
             (float *restrict into, const float *restrict from, int64_t count, float turns),
             (into, from, count, turns))

/* Inputs: float32 whose last axis is RGB, and one float32. */
static void each_pixel(pl_call *call, pixel_kernel *kernel) {
    int last = call->in[0]->type.rank - 1;
    call->one_shape = !call->in[0]->cells;
    PL_EACH_ROW(call, row) {
        const int64_t *shape = pl_cell_form(call->in[0], row)->shape;
        float *into = shape[last] == 3 ? pl_output(call, 0, row, shape) : NULL;
        if (into)
            kernel(into, (const float *)pl_cell_data(call->in[0], row), pl_count(shape, 0, last),
                   *(const float *)pl_cell_data(call->in[1], row));
        else if (call->active[row])
            PL_FAIL(call, row, PL_VALUE_ERROR, "the image must have 3 channels");
    }
}

void pl_kernel_adjust_saturation(pl_call *call) { each_pixel(call, PL_BEST_FORM(saturate)); }
void pl_kernel_adjust_hue(pl_call *call) { each_pixel(call, PL_BEST_FORM(turn_hue)); }

/* Sums run side by side in a whole number of pixels, and in doubles, which large images need. */
enum { SUMS = 48 };

PL_INLINE void add_up(double *restrict sums, const float *restrict from, int64_t count) {
    for (; count >= SUMS; count -= SUMS, from += SUMS)
        for (int i = 0; i < SUMS; i++) sums[i] += from[i];
    for (int i = 0; i < count; i++) sums[i] += from[i];
}
PL_TWO_FORMS(add_up, (double *restrict sums, const float *restrict from, int64_t count),
             (sums, from, count))

static void average(float *means, const float *from, int64_t pixels, int64_t channels) {
    double sums[SUMS] = {0};
    bool side_by_side = channels && SUMS % channels == 0;
    if (side_by_side) PL_BEST_FORM(add_up)(sums, from, pixels * channels);
    for (int64_t c = 0; c < channels; c++) {
        double total = 0;
        for (int64_t i = c; i < (side_by_side ? SUMS : pixels * channels); i += channels)
            total += side_by_side ? sums[i] : from[i];
        means[c] = (float)(total / (double)pixels);
    }
}

/* Of float32 images: the mean over the two axes before the last, which are kept with size 1. */
void pl_kernel_channel_means(pl_call *call) {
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

static void equalize(uint8_t *into, const uint8_t *from, int64_t pixels, int64_t channels) {
    int64_t counts[256] = {0}, brightest = 255;
    for (int64_t i = 0; i < pixels; i++) counts[from[i * channels]]++;
    while (brightest && !counts[brightest]) brightest--;
    int64_t step = (pixels - counts[brightest]) / 255, darker = step / 2;
    uint8_t levels[256];
    for (int level = 0; level < 256; darker += counts[level++])
        levels[level] = (uint8_t)(step ? PL_MIN(darker / step, 255) : level);
    for (int64_t i = 0; i < pixels; i++) into[i * channels] = levels[from[i * channels]];
}

/* Of uint8 images: flattens each channel's histogram, by Pillow's rule. */
void pl_kernel_equalize(pl_call *call) {
    int first = call->in[0]->type.rank - 3;
    PL_EACH_ROW(call, row) {
        pl_view images = pl_cell(call->in[0], row);
        int64_t pixels = pl_count(images.shape, first, first + 2),
                channels = images.shape[first + 2];
        uint8_t *into = pl_output(call, 0, row, images.shape);
        for (int64_t i = 0; into && i < pl_count(images.shape, 0, first) * channels; i++) {
            int64_t start = i / channels * pixels * channels + i % channels;
            equalize(into + start, (const uint8_t *)images.data + start, pixels, channels);
        }
    }
}
