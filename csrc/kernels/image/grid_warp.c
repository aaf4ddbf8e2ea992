/* torchvision's warps of tensors: a grid of float32 sources, and torch's `grid_sample` of it.

   Inputs: a contiguous uint8 or float32 image, or a batch; the new height and width; a float32
   matrix of two or three rows, which takes a point of the result to a source from -1 to 1, or with
   three rows from 0 to 2; and a float32 pixel for what lies outside, which may be empty.
   Parameter: whether to interpolate. */
#include <math.h>
#include <stdlib.h>

#include "base/cpu.h"
#include "kernels/image/resize.h"

typedef struct {
    const char *pixels;
    int64_t source_height, source_width, channels, height, width;
    const float *matrix, *fill;
    bool is_perspective, is_bytes, interpolates;
    float *xs, *ys; /* the sources of one line, in pixels */
} job;

/* As a fused multiply-add, but for a rare second rounding. */
PL_INLINE float multiply_add(float a, float b, float c) { return (float)((double)a * b + c); }
PL_INLINE float along(const float *m, float x, float y) {
    return multiply_add(y, m[1], x * m[0]) + m[2];
}

/* Anything far outside the image, as NaN is, comes to lie just outside it. */
PL_INLINE float in_pixels(float at, float size) {
    at = multiply_add(at + 1, size / 2, -0.5f);
    return (at > -2) & (at < size + 1) ? at : -2;
}

PL_INLINE void find_sources(const job *j, int64_t line) {
    const float *m = j->matrix, width = (float)j->source_width, height = (float)j->source_height;
    float *restrict xs = j->xs, *restrict ys = j->ys;
    float first = j->is_perspective ? 0.5f : (float)(1 - j->width) / 2;
    float y = (float)line + (j->is_perspective ? 0.5f : (float)(1 - j->height) / 2);
    int count = (int)j->width;
    PL_INDEPENDENT for (int i = 0; i < count; i++) xs[i] = along(m, first + (float)i, y),
                                                   ys[i] = along(m + 3, first + (float)i, y);
    for (int i = 0; j->is_perspective && i < count; i++) {
        float depth = along(m + 6, first + (float)i, y);
        xs[i] = xs[i] / depth - 1, ys[i] = ys[i] / depth - 1;
    }
    PL_INDEPENDENT for (int i = 0; i < count; i++) xs[i] = in_pixels(xs[i], width),
                                                   ys[i] = in_pixels(ys[i], height);
}

PL_INLINE void warp_pixel(char *into, const job *j, float x, float y, const int taps,
                          const bool is_bytes, const int64_t channels) {
    float left = taps == 1 ? rintf(x) : floorf(x), top = taps == 1 ? rintf(y) : floorf(y);
    float across[] = {left + 1 - x, x - left}, down[] = {top + 1 - y, y - top};
    float weights[4], covered = 0;
    int64_t offsets[4];
    for (int k = 0; k < taps * taps; k++) {
        int64_t column = (int64_t)left + k % 2, row = (int64_t)top + k / 2;
        bool is_inside = ((uint64_t)column < (uint64_t)j->source_width) &
                         ((uint64_t)row < (uint64_t)j->source_height);
        offsets[k] = is_inside ? (row * j->source_width + column) * channels : -1;
        covered += weights[k] = !is_inside ? 0 : taps == 1 ? 1 : across[k % 2] * down[k / 2];
    }
    for (int64_t c = 0; c < channels; c++) {
        float value = 0;
        for (int k = 0; k < taps * taps; k++)
            if (offsets[k] >= 0)
                value += weights[k] * (is_bytes ? ((const uint8_t *)j->pixels)[offsets[k] + c]
                                                : ((const float *)j->pixels)[offsets[k] + c]);
        if (j->fill && covered != 1) value = value * covered + (1 - covered) * j->fill[c];
        if (is_bytes) ((uint8_t *)into)[c] = (uint8_t)(int32_t)rintf(value);
        else ((float *)into)[c] = value;
    }
}

PL_INLINE void warp_lines(char *into, const job *j, const bool is_bytes, const int64_t channels) {
    int64_t pixel_size = channels * (is_bytes ? 1 : 4);
    for (int64_t line = 0; line < j->height; line++) {
        find_sources(j, line);
        for (int64_t i = 0; i < j->width; i++, into += pixel_size)
            if (j->interpolates) warp_pixel(into, j, j->xs[i], j->ys[i], 2, is_bytes, channels);
            else warp_pixel(into, j, j->xs[i], j->ys[i], 1, is_bytes, channels);
    }
}

PL_INLINE void warp(char *restrict into, job j) {
    if (j.is_bytes && j.channels == 3) warp_lines(into, &j, true, 3);
    else if (j.is_bytes) warp_lines(into, &j, true, j.channels);
    else warp_lines(into, &j, false, j.channels);
}
PL_DEFINE_VARIANTS(warp, (char *into, job j), (into, j))

PL_KERNEL(grid_warp) {
    pl_type type = call->in[0]->type;
    int first = type.rank - 3;
    PL_EACH_ROW(call, row) {
        pl_view images = pl_cell(call->in[0], row), result = images;
        pl_view matrix = pl_cell(call->in[3], row), fill = pl_cell(call->in[4], row);
        const int64_t *shape = images.shape + first, pixel_size = shape[2] * type.itemsize;
        job j = {.source_height = shape[0],
                 .source_width = shape[1],
                 .channels = shape[2],
                 .height = result.shape[first] = pl_input_int(call, 1, row),
                 .width = result.shape[first + 1] = pl_input_int(call, 2, row),
                 .matrix = (const float *)matrix.data,
                 .fill = fill.shape[0] ? (const float *)fill.data : NULL,
                 .is_perspective = matrix.shape[0] == 3,
                 .is_bytes = type.kind == PL_U8,
                 .interpolates = call->params[0].i};
        if (!pl_can_resize(call, row, shape, j.height, j.width)) continue;
        char *into = pl_output(call, 0, row, result.shape);
        if (!(j.xs = malloc((size_t)j.width * 2 * sizeof *j.xs))) {
            PL_FAIL(call, row, PL_MEMORY_ERROR, "out of memory");
            continue;
        }
        j.ys = j.xs + j.width;
        for (int64_t i = 0; into && i < pl_count(images.shape, 0, first); i++) {
            j.pixels = images.data + i * shape[0] * shape[1] * pixel_size;
            PL_DISPATCH(warp)(into + i * j.height * j.width * pixel_size, j);
        }
        free(j.xs);
    }
}
