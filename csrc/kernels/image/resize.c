/* Inputs: an image or a batch of them, the new height, and the new width. */
#include "kernels/image/resize.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/cpu.h"
#include "kernels/image/bilinear.h"

enum { LARGEST_SIDE = 1 << 24 }; /* floats hold every position up to here */

bool pl_can_resize(pl_call *call, int64_t row, const int64_t *shape, int64_t height,
                   int64_t width) {
    if (PL_MIN(PL_MIN(height, width), PL_MIN(shape[0], shape[1])) > 0 &&
        PL_MAX(PL_MAX(height, width), PL_MAX(shape[0], shape[1])) <= LARGEST_SIDE)
        return true;
    PL_FAIL(call, row, PL_VALUE_ERROR,
            "cannot resize %" PRId64 "x%" PRId64 " to %" PRId64 "x%" PRId64
            ": each side must be from 1 to %d",
            shape[0], shape[1], height, width, LARGEST_SIDE);
    return false;
}

static void resize_row(pl_call *call, int64_t row, pl_resizer *resize, const pl_word *params) {
    pl_type type = call->in[0]->type;
    int first = type.rank - 3;
    pl_view source = pl_cell(call->in[0], row), result = source;
    int64_t height = result.shape[first] = pl_input_int(call, 1, row);
    int64_t width = result.shape[first + 1] = pl_input_int(call, 2, row);
    const int64_t *shape = source.shape + first;
    if (!pl_can_resize(call, row, shape, height, width)) return;
    char *into = pl_output(call, 0, row, result.shape);
    for (int64_t i = 0; into && i < (first ? source.shape[0] : 1); i++) {
        pl_image from = {source.data + i * source.strides[0], shape, source.strides + first, type};
        if (!resize(into, from, height, width, params)) {
            PL_FAIL(call, row, PL_MEMORY_ERROR, "out of memory");
            break;
        }
        into += height * width * shape[2] * call->out[0]->type.itemsize;
    }
}

void pl_resize_rows(pl_call *call, pl_resizer *resize) {
    PL_EACH_ROW(call, row) resize_row(call, row, resize, call->params);
}

static void place_taps(pl_taps taps, int64_t from, int64_t to, int64_t stride, bool flips) {
    float scale = (float)from / (float)to;
    for (int64_t i = 0; i < to; i++) {
        float centre = ((float)(flips ? to - 1 - i : i) + 0.5f) * scale - 0.5f;
        int64_t below = (int64_t)centre - (centre < 0), above = below + ((float)below < centre);
        taps.low[i] = PL_MIN(PL_MAX(below, 0), from - 1) * stride;
        taps.high[i] = PL_MIN(above, from - 1) * stride;
        taps.weight[i] = taps.low[i] == taps.high[i] ? 0 : centre - (float)below;
    }
}

#define INTERPOLATE(TYPE, END) \
    for (; x < (END); x++) \
        for (int64_t c = 0; c < channels; c++) { \
            const char *channel = line + c * from.strides[2]; \
            float low = (float)*(const TYPE *)(channel + taps.low[x]); \
            float high = (float)*(const TYPE *)(channel + taps.high[x]); \
            into[x * channels + c] = low + (high - low) * taps.weight[x]; \
        }

static void interpolate_line(float *restrict into, const char *line, pl_image from, pl_taps taps,
                             const pl_gather_plan *plan, int64_t width) {
    int64_t channels = from.shape[2], x = 0;
#ifdef PL_HAS_AVX2
    if (plan) {
        pl_interpolate_planned(into, (const uint8_t *)line, plan);
        return;
    }
#else
    (void)plan;
#endif
    if (from.type.kind == PL_F32) {
        INTERPOLATE(float, width)
        return;
    }
    if (pl_use_simd && channels == 3 && from.strides[1] == 3 && from.strides[2] == 1) {
        /* A flipped line starts where a wide load would pass the source's end. */
        int64_t size = 3 * from.shape[1], start = 0;
        while (start < width && taps.low[start] + 8 > size) start++;
        INTERPOLATE(uint8_t, start)
        pl_taps rest = {taps.low + x, taps.high + x, taps.weight + x};
#if defined(PL_HAS_AVX2)
        x += pl_interpolate_rgb_avx2(into + 3 * x, (const uint8_t *)line, size, rest, width - x);
#elif defined(PL_HAS_NEON)
        x += pl_interpolate_rgb_neon(into + 3 * x, (const uint8_t *)line, size, rest, width - x);
#else
        (void)rest;
#endif
    }
    INTERPOLATE(uint8_t, width)
}

PL_INLINE void blend(float *restrict into, const float *restrict top, const float *restrict bottom,
                     float weight, int64_t count) {
    for (int64_t i = 0; i < count; i++) into[i] = top[i] + (bottom[i] - top[i]) * weight;
}
PL_DEFINE_WIDE_VARIANTS(blend,
                        (float *restrict into, const float *restrict top,
                         const float *restrict bottom, float weight, int64_t count),
                        (into, top, bottom, weight, count))

/* Returns NULL if there is no SIMD variant for this image. */
static const pl_gather_plan *planned(pl_gather_plan *plan, pl_image from, pl_taps taps,
                                     int64_t width) {
#ifdef PL_HAS_AVX2
    int64_t channels = from.shape[2];
    bool is_packed = from.strides[1] == channels && (from.strides[2] == 1 || channels == 1);
    if (pl_use_simd && from.type.kind == PL_U8 && is_packed &&
        pl_plan_gathers(plan, taps, width, channels, channels * from.shape[1]))
        return plan;
#else
    (void)plan, (void)from, (void)taps, (void)width;
#endif
    return NULL;
}

/* What is done to the result as it is written. */
typedef struct {
    bool flips[2];
    pl_loop *arithmetic; /* or NULL */
    struct {
        const char *data;
        int64_t stride; /* from one channel to the next */
    } operands[2];
} epilogue;

static void fill_operands(float *lines, int64_t width, int64_t channels, const epilogue *after) {
    for (int i = 0; i < 2; i++)
        for (int64_t x = 0; x < width; x++)
            for (int64_t c = 0; c < channels; c++)
                memcpy(lines++, after->operands[i].data + c * after->operands[i].stride,
                       sizeof *lines);
}

static bool resize_fused(char *into, pl_image from, int64_t height, int64_t width,
                         const pl_word *params) {
    const epilogue *after = params->p;
    int64_t line = width * from.shape[2], sides = height + width;
    int64_t padded = (line + PL_GATHER_SLACK + 1) & -16;
    pl_buffer *memory = pl_buffer_new(8 * (size_t)padded * sizeof(float) +
                                      (size_t)sides * (2 * sizeof(int64_t) + sizeof(float)));
    if (!memory) return false;
    float *lines = (float *)memory->data;
    pl_gather_plan gathers = {.loads = (int32_t *)lines,
                              .sources = (uint32_t *)lines + padded,
                              .weights = lines + 2 * padded};
    /* An output line needs two neighbouring source lines, so parity picks where each is kept. */
    float *interpolated[] = {lines + 3 * padded, lines + 4 * padded};
    float *blended = interpolated[1] + padded, *operands = blended + padded;
    int64_t holds[] = {-1, -1}, *offsets = (int64_t *)(operands + 2 * padded);
    float *weights = (float *)(offsets + 2 * sides);
    pl_taps across = {offsets, offsets + width, weights};
    pl_taps down = {offsets + 2 * width, offsets + 2 * width + height, weights + width};
    place_taps(across, from.shape[1], width, from.strides[1], after->flips[1]);
    place_taps(down, from.shape[0], height, 1, after->flips[0]);
    if (after->arithmetic) fill_operands(operands, width, from.shape[2], after);
    const pl_gather_plan *plan = planned(&gathers, from, across, width);

    for (int64_t y = 0; y < height; y++) {
        for (int64_t source = down.low[y]; source <= down.high[y]; source++) {
            if (holds[source & 1] == source) continue;
            interpolate_line(interpolated[source & 1], from.data + source * from.strides[0], from,
                             across, plan, width);
            holds[source & 1] = source;
        }
        float *result = (float *)into + y * line;
        PL_DISPATCH_WIDE(blend)(after->arithmetic ? blended : result, interpolated[down.low[y] & 1],
                                interpolated[down.high[y] & 1], down.weight[y], line);
        char *args[] = {(char *)blended, (char *)operands, (char *)(operands + line),
                        (char *)result};
        if (after->arithmetic && line)
            after->arithmetic(args, &(intptr_t){line}, (intptr_t[]){4, 4, 4, 4}, NULL);
    }
    pl_release(memory);
    return true;
}

bool pl_resize_bilinear(char *into, pl_image from, int64_t height, int64_t width,
                        const pl_word *unused) {
    (void)unused;
    return resize_fused(into, from, height, width,
                        &(pl_word){.p = &(epilogue){.arithmetic = NULL}});
}

/* Takes uint8 or float32, and gives float32. */
PL_KERNEL(resize_bilinear) { pl_resize_rows(call, pl_resize_bilinear); }

/* Further inputs: whether to flip the height, and the width; and two float32 operands, each with
   one value or one for each channel. Parameter: a loop from pl_arithmetic_loop, or 0. */
PL_KERNEL(resize_bilinear_fused) {
    epilogue after = {.arithmetic = (pl_loop *)(intptr_t)call->params[0].i};
    PL_EACH_ROW(call, row) {
        for (int i = 0; i < 2; i++) {
            pl_view operand = pl_cell(call->in[5 + i], row);
            int last = call->in[5 + i]->type.rank - 1;
            after.flips[i] = *pl_cell_data(call->in[3 + i], row);
            after.operands[i].data = operand.data;
            after.operands[i].stride =
                last >= 0 && operand.shape[last] > 1 ? operand.strides[last] : 0;
        }
        resize_row(call, row, resize_fused, &(pl_word){.p = &after});
    }
}

static int64_t nearest_source(int64_t position, int64_t from, int64_t to) {
    return PL_MIN((int64_t)(((float)position + 0.5f) * ((float)from / (float)to)), from - 1);
}

static bool nearest(char *into, pl_image from, int64_t height, int64_t width,
                    const pl_word *unused) {
    (void)unused;
    int64_t *offsets = malloc((size_t)width * sizeof *offsets);
    if (!offsets) return false;
    for (int64_t x = 0; x < width; x++)
        offsets[x] = nearest_source(x, from.shape[1], width) * from.strides[1];
    int64_t itemsize = from.type.itemsize, pixel = from.shape[2] * itemsize;
    for (int64_t y = 0; y < height; y++) {
        const char *line = from.data + nearest_source(y, from.shape[0], height) * from.strides[0];
        for (int64_t x = 0; x < width; x++, into += pixel) {
            if (pixel == 1) *into = line[offsets[x]];
            else if (from.strides[2] == itemsize) memcpy(into, line + offsets[x], (size_t)pixel);
            else pl_pack(into, line + offsets[x], 1, from.shape + 2, from.strides + 2, itemsize);
        }
    }
    free(offsets);
    return true;
}

PL_KERNEL(resize_nearest) { pl_resize_rows(call, nearest); }
