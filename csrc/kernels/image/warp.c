/* An affine warp of one contiguous image, of uint8 or float32.

   Inputs: the image; six float64, which take an output pixel to its source, both measured from the
   centre; and a pixel for what lies outside. Parameter: whether to interpolate. */
#include <math.h>

#include "base/cpu.h"
#include "data/strided_copy.h"
#include "program/kernel.h"

enum { RUN = 256 };

typedef struct {
    const char *pixels, *fill;
    int64_t height, width, channels, pixel_size;
    bool is_bytes;
} source;

PL_INLINE const char *pixel_at(const source *s, int64_t y, int64_t x) {
    bool inside = (uint64_t)y < (uint64_t)s->height && (uint64_t)x < (uint64_t)s->width;
    return inside ? s->pixels + (y * s->width + x) * s->pixel_size : s->fill;
}

/* Computes the source coordinates of a run of pixels on one axis, as integer and fraction. */
PL_INLINE void source_coordinates(int32_t *restrict wholes, float *restrict rests, double start,
                                  double step, int first, int count, double size,
                                  bool interpolates) {
    for (int i = 0; i < count; i++) {
        double at = start + step * (first + i);
        at = at > -2 ? at : -2; /* also for a NaN */
        at = at < size + 1 ? at : size + 1;
        int32_t below = (int32_t)(at + 2) - 2;
        double rest = at - below;
        wholes[i] = below + (((rest > 0.5) | ((rest == 0.5) & below)) & (interpolates ? 0 : 1));
        rests[i] = (float)rest;
    }
}

#define BLEND(TYPE, ROUNDING) \
    for (int64_t c = 0; c < s->channels; c++) { \
        float sum = 0; \
        for (int k = 0; k < 4; k++) sum += ((const TYPE *)corners[k])[c] * weights[k]; \
        ((TYPE *)into)[c] = (TYPE)(ROUNDING); \
    }

PL_INLINE void warp(char *into, const source *given, const double *m, bool interpolates) {
    const source copy = *given, *s = &copy;
    double middle_x = (double)(s->width - 1) / 2, middle_y = (double)(s->height - 1) / 2;
    int32_t xs[RUN], ys[RUN];
    float right[RUN], down[RUN];
    for (int64_t y = 0; y < s->height; y++)
        for (int first = 0, count; first < s->width; first += count) {
            count = (int)PL_MIN(RUN, s->width - first);
            double dy = (double)y - middle_y;
            source_coordinates(xs, right, m[1] * dy + m[2] + middle_x - m[0] * middle_x, m[0],
                               first, count, (double)s->width, interpolates);
            source_coordinates(ys, down, m[4] * dy + m[5] + middle_y - m[3] * middle_x, m[3], first,
                               count, (double)s->height, interpolates);
#define NEAREST(UNIT) \
    for (int i = 0; i < count; i++, into += (UNIT)) memcpy(into, pixel_at(s, ys[i], xs[i]), UNIT)
            if (!interpolates) PL_FOR_UNIT(s->pixel_size, NEAREST)
            for (int i = 0; interpolates && i < count; i++, into += s->pixel_size) {
                const char *corners[] = {pixel_at(s, ys[i], xs[i]), pixel_at(s, ys[i], xs[i] + 1),
                                         pixel_at(s, ys[i] + 1, xs[i]),
                                         pixel_at(s, ys[i] + 1, xs[i] + 1)};
                float left = 1 - right[i], up = 1 - down[i];
                float weights[] = {up * left, up * right[i], down[i] * left, down[i] * right[i]};
                if (s->is_bytes) {
                    BLEND(uint8_t, (sum + 0x1p23f) - 0x1p23f)
                } else {
                    BLEND(float, sum)
                }
            }
        }
}
PL_DEFINE_VARIANTS(warp, (char *into, const source *s, const double *m, bool interpolates),
                   (into, s, m, interpolates))

PL_KERNEL(warp) {
    pl_type type = call->in[0]->type;
    PL_EACH_ROW(call, row) {
        const int64_t *shape = pl_cell_view(call->in[0], row)->shape;
        if (pl_cell_view(call->in[2], row)->shape[0] != shape[2] ||
            PL_MAX(shape[0], shape[1]) > 1 << 30) {
            PL_FAIL(call, row, PL_VALUE_ERROR, "fill must have one value, or one for each channel");
            continue;
        }
        source s = {pl_cell_data(call->in[0], row),
                    pl_cell_data(call->in[2], row),
                    shape[0],
                    shape[1],
                    shape[2],
                    shape[2] * type.itemsize,
                    type.kind == PL_U8};
        char *into = pl_output(call, 0, row, shape);
        if (into)
            PL_DISPATCH(warp)(into, &s, (const double *)pl_cell_data(call->in[1], row),
                              call->params[0].i);
    }
}
