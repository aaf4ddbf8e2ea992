/* Pillow's stand-in for a Gaussian blur: three box blurs along each axis, which repeat the edges.

   Inputs: a contiguous uint8 image or a batch; and the deviations along x and y, as float32. */
#include <math.h>

#include "base/cpu.h"
#include "kernels/image/strips.h"
#include "program/kernel.h"

enum { PASSES = 3, BITS = 24, MOST_DEVIATION = 1 << 20 };

/* Pixels up to `radius` away have the inner weight, and the next on each side the outer. */
typedef struct {
    int64_t radius;
    uint32_t inner, outer;
} box;

/* The extended box of Gwosdek and others (2011), in Pillow's precision. */
static box box_for(float deviation) {
    float variance = deviation * deviation / PASSES;
    float whole = (float)floor(((float)sqrt(12.0 * variance + 1) - 1.0) / 2), next = whole + 1;
    float radius =
        whole + (2 * whole + 1) * (whole * next - 3 * variance) / (6 * (variance - next * next));
    uint32_t inner = (uint32_t)((float)(1 << BITS) / (2 * radius + 1)), reach = (uint32_t)radius;
    return (box){reach, inner, ((1u << BITS) - (2 * reach + 1) * inner) / 2};
}

/* Blurs down the lines, with a running sum for each of their bytes. */
PL_INLINE void blur_once(uint8_t *into, const uint8_t *from, uint32_t *restrict sums, int64_t lines,
                         int64_t length, box b) {
    int64_t last = lines - 1;
    uint32_t beyond = (uint32_t)PL_MAX(b.radius - lines, 0);
    for (int64_t i = 0; i < length; i++)
        sums[i] = from[i] * (uint32_t)b.radius + from[last * length + i] * beyond;
    for (int64_t y = 0; y < PL_MIN(b.radius, lines); y++)
        for (int64_t i = 0; i < length; i++) sums[i] += from[y * length + i];
    for (int64_t i = 0; i < length; i++) sums[i] += from[PL_MIN(b.radius, last) * length + i];
    for (int64_t y = 0; y <= last; y++, into += length) {
        const uint8_t *before = from + PL_MAX(y - b.radius - 1, 0) * length;
        const uint8_t *leaving = from + PL_MAX(y - b.radius, 0) * length;
        const uint8_t *after = from + PL_MIN(y + b.radius + 1, last) * length;
        PL_INDEPENDENT for (int64_t i = 0; i < length; i++) {
            uint32_t total = sums[i] * b.inner + (uint32_t)(before[i] + after[i]) * b.outer;
            into[i] = (uint8_t)((total + (1 << (BITS - 1))) >> BITS);
            sums[i] += (uint32_t)(after[i] - leaving[i]);
        }
    }
}

/* Overwrites `from`. */
PL_INLINE void blur_down(uint8_t *into, uint8_t *from, uint32_t *sums, int64_t lines,
                         int64_t length, box b) {
    PL_NEVER_UNROLLED for (int pass = 0; pass < PASSES; pass++)
        blur_once(pass % 2 ? from : into, pass % 2 ? into : from, sums, lines, length, b);
}
PL_DEFINE_VARIANTS(blur_down,
                   (uint8_t *into, uint8_t *from, uint32_t *sums, int64_t lines, int64_t length,
                    box b),
                   (into, from, sums, lines, length, b))

static bool blur(uint8_t *into, const char *image, const int64_t *shape, box across, box down) {
    int64_t length = shape[1] * shape[2], column = shape[2] * PL_STRIP_LINES;
    int64_t strip = length * PL_STRIP_LINES, sums_size = 4 * PL_MAX(length, column);
    pl_buffer *memory = pl_buffer_new((size_t)(2 * strip + sums_size + shape[0] * length));
    if (!memory) return false;
    uint8_t *before = (uint8_t *)memory->data, *after = before + strip;
    uint32_t *sums = (uint32_t *)(after + strip);
    pl_lines from = {(uint8_t *)image, shape[0], length, length}, between = from;
    between.data = (uint8_t *)sums + sums_size;
    for (int64_t y = 0; y < shape[0]; y += PL_STRIP_LINES) {
        pl_load_strip(before, pl_strip_at(from, y));
        PL_DISPATCH(blur_down)(after, before, sums, shape[1], column, across);
        pl_store_strip(pl_strip_at(between, y), after);
    }
    PL_DISPATCH(blur_down)(into, between.data, sums, shape[0], length, down);
    pl_release(memory);
    return true;
}

PL_KERNEL(box_blur) {
    int first = call->in[0]->type.rank - 3;
    call->one_shape = !call->in[0]->cells;
    PL_EACH_ROW(call, row) {
        pl_view images = pl_cell(call->in[0], row);
        float x = *(const float *)pl_cell_data(call->in[1], row);
        float y = *(const float *)pl_cell_data(call->in[2], row);
        if (!(fabsf(x) <= MOST_DEVIATION && fabsf(y) <= MOST_DEVIATION)) {
            PL_FAIL(call, row, PL_VALUE_ERROR, "radius must be at most %d", MOST_DEVIATION);
            continue;
        }
        uint8_t *into = pl_output(call, 0, row, images.shape);
        int64_t size = pl_count(images.shape, first, first + 3);
        for (int64_t at = 0; call->active[row] && at < pl_count(images.shape, 0, first + 3);
             at += size)
            if (!blur(into + at, images.data + at, images.shape + first, box_for(x), box_for(y)))
                PL_FAIL(call, row, PL_MEMORY_ERROR, "out of memory");
    }
}
