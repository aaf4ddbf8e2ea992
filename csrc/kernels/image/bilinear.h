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

/* How to make a line from packed bytes. Each group of values comes from one load: 4 from 16 bytes,
   or with AVX-512, 16 from 64. The arrays have room for the values, and PL_GATHER_SLACK more. */
typedef struct {
    int64_t values;
    bool is_wide;
    int32_t *loads;    /* for each group, its offset in the line */
    uint32_t *sources; /* for each value, its two offsets in the load, in the even bytes */
    float *weights;
} pl_gather_plan;
enum { PL_GATHER_SLACK = 15 };

/* Fills in the plan. False if the line is too short, or shrinks too much, for that to work. */
bool pl_plan_gathers(pl_gather_plan *plan, pl_taps taps, int64_t count, int64_t channels,
                     int64_t line_bytes);
/* It may write PL_GATHER_SLACK floats past the values. */
void pl_interpolate_planned(float *into, const uint8_t *line, const pl_gather_plan *plan);
/* The same in fixed point. Each weight holds two int16s, and each sum is shifted right by 4. */
void pl_mix_planned(int16_t *into, const uint8_t *line, const pl_gather_plan *plan);

#endif
