/* The inner loops of bilinear resizing, in TensorFlow's order of operations. */
#ifndef PL_BILINEAR_H
#define PL_BILINEAR_H

#include <stdbool.h>
#include <stdint.h>

/* For each output position: the two sources, as byte offsets, and the weight of the second. */
typedef struct {
    int64_t *low, *high;
    float *weight;
} pl_taps;

/* Resizes a line of packed 3-byte pixels, as far as it can without reading past `line_bytes`, and
   returns how many it did. It may write one float past them. */
int64_t pl_interpolate_rgb_avx2(float *into, const uint8_t *line, int64_t line_bytes, pl_taps taps,
                                int64_t count);
int64_t pl_interpolate_rgb_neon(float *into, const uint8_t *line, int64_t line_bytes, pl_taps taps,
                                int64_t count);

/* How to make eight values of a line of bytes: each four come from one load of 16. */
typedef struct {
    uint8_t low[32], high[32];
    float weights[8];
    int32_t loads[2], padding[6];
} pl_gather_plan;

/* For packed pixels. False if the line is too short, or shrinks too much, for that to work. */
bool pl_plan_gathers(pl_gather_plan *plan, pl_taps taps, int64_t count, int64_t channels,
                     int64_t line_bytes);
/* It may write up to seven floats past `values`. */
void pl_interpolate_planned_avx2(float *into, const uint8_t *line, const pl_gather_plan *plan,
                                 int64_t values);
void pl_blend_lines_avx2(float *restrict into, const float *restrict top,
                         const float *restrict bottom, float weight, int64_t count);

#endif
