/* Affine and perspective warps of contiguous images, in the arithmetic of Pillow's `transform`.

   Inputs: an image or a batch; the new height and width; a float64 matrix of two or three rows,
   which takes a point of the result to its source; and a pixel for what lies outside.
   Parameter: the method. Those that interpolate take only uint8 and float32. */
#include <math.h>
#include <stdlib.h>

#include "base/cpu.h"
#include "data/strided_copy.h"
#include "kernels/image/resize.h"
#include "kernels/image/warp_line.h"

enum { NEAREST, BILINEAR, BICUBIC };
enum { BORDER = 2, LANES = 3 };

typedef struct {
    const char *pixels, *fill;
    int64_t height, width, channels, pixel_size;
} source;

typedef struct {
    source from;
    int64_t height, width;
    const double *matrix;
    bool is_perspective, is_bytes;
    int method;
    double *xs, *ys; /* the sources of one line */
    int32_t *columns, *rows;
} job;

PL_INLINE void find_sources(const job *j, int64_t line) {
    const double *m = j->matrix, y = (double)line + 0.5;
    double *restrict xs = j->xs, *restrict ys = j->ys;
    int width = (int)j->width;
    PL_INDEPENDENT for (int i = 0; i < width; i++) {
        xs[i] = m[0] * (i + 0.5) + m[1] * y + m[2];
        ys[i] = m[3] * (i + 0.5) + m[4] * y + m[5];
    }
    if (!j->is_perspective) return;
    PL_INDEPENDENT for (int i = 0; i < width; i++) {
        double depth = m[6] * (i + 0.5) + m[7] * y + m[8];
        xs[i] /= depth, ys[i] /= depth;
    }
}

/* Negative for what is outside any image, as NaN is. */
PL_INLINE int32_t pixel_of(double at) { return (int32_t)((at >= 0) & (at < INT32_MAX) ? at : -1); }

static bool fits_fixed_point(const job *j) {
    for (int corner = 0; corner < 4; corner++)
        for (const double *m = j->matrix; m < j->matrix + 6; m += 3) {
            double x = (double)(j->width * (corner & 1)), y = (double)(j->height * (corner >> 1));
            if (!(fabs(x * m[0] + y * m[1] + m[2]) < 32768)) return false;
        }
    return true;
}

static uint32_t fixed(double value) { return (uint32_t)(int64_t)floor(value * 65536 + 0.5); }

/* These two follow one row `m` of an affine matrix along a line, as Pillow does: in fixed point
   where it can, and otherwise by adding up the steps. */
PL_INLINE void step_fixed(int32_t *into, int64_t count, const double *m, int64_t line) {
    uint32_t at = fixed(m[2] + m[0] * 0.5 + m[1] * 0.5) + fixed(m[1]) * (uint32_t)line;
    uint32_t step = fixed(m[0]);
    for (int64_t i = 0; i < count; i++, at += step) into[i] = (int32_t)at >> 16;
}

PL_INLINE void step_floating(int32_t *into, int64_t count, double at, double step) {
    int32_t first = pixel_of(at);
    if (step == 0)
        for (int64_t i = 0; i < count; i++) into[i] = first;
    else
        for (int64_t i = 0; i < count; i++, at += step) into[i] = pixel_of(at);
}

PL_INLINE void copy_pixels(char *into, const job *j, int64_t start, int64_t end) {
    const source s = j->from;
    const int32_t *columns = j->columns, *rows = j->rows;
#define COPY(UNIT) \
    for (int64_t i = start; i < end; i++) { \
        int64_t column = (uint32_t)columns[i], row = (uint32_t)rows[i]; \
        if (column < s.width && row < s.height) \
            memcpy(into + i * (UNIT), s.pixels + (row * s.width + column) * (UNIT), UNIT); \
        else memcpy(into + i * (UNIT), s.fill, UNIT); \
    }
    PL_FOR_UNIT(s.pixel_size, COPY)
}

/* Finds the first run of neighbouring columns in the image. After a shift, that is all of them. */
static void find_run(int64_t *start, int64_t *end, const job *j) {
    int64_t i = 0;
    while (i < j->width && (uint32_t)j->columns[i] >= j->from.width) i++;
    for (*start = i; i < j->width && j->columns[i] < j->from.width; i++)
        if (j->columns[i] - i != j->columns[*start] - *start) break;
    *end = i;
}

PL_INLINE void copy_nearest(char *into, const job *j) {
    const source s = j->from;
    const double *m = j->matrix;
    int32_t *columns = j->columns, *rows = j->rows;
    int64_t width = j->width, start = 0, end = 0;
    bool only_scales = m[1] == 0 && m[3] == 0, is_fixed = !only_scales && fits_fixed_point(j);
    if (m[3] != 0 && 4 * j->height * width >= s.height * s.width)
        pl_warm_cache(s.pixels, s.height * s.width * s.pixel_size);
    double x = m[2] + m[1] * 0.5 + m[0] * 0.5, y = m[5] + m[4] * 0.5 + m[3] * 0.5;
    for (int64_t line = 0; line < j->height; line++, x += m[1], y += m[4]) {
        if (j->is_perspective) {
            find_sources(j, line);
            for (int64_t i = 0; i < width; i++)
                columns[i] = pixel_of(j->xs[i]), rows[i] = pixel_of(j->ys[i]);
        } else if (is_fixed) {
            step_fixed(columns, width, m, line), step_fixed(rows, width, m + 3, line);
        } else {
            if (!line || !only_scales) step_floating(columns, width, x, m[0]);
            if (!line && only_scales) find_run(&start, &end, j);
            step_floating(rows, width, y, m[3]);
        }
        bool has_run = start < end && (uint32_t)rows[0] < s.height;
        if (has_run) {
            copy_pixels(into, j, 0, start);
            memcpy(into + start * s.pixel_size,
                   s.pixels + (rows[0] * s.width + columns[start]) * s.pixel_size,
                   (size_t)((end - start) * s.pixel_size));
        }
        copy_pixels(into, j, has_run ? end : 0, width);
        into += width * s.pixel_size;
    }
}

/* Up to LANES channels of a pixel. Bytes stay at their place in a word, and so are scaled by powers
   of two, which changes no rounding. */
typedef int32_t integers __attribute__((vector_size(16)));
typedef float floats __attribute__((vector_size(16)));
typedef double doubles __attribute__((vector_size(32)));

PL_INLINE integers load_integers(const char *pixel) {
    float word; /* which AVX can repeat as it loads */
    memcpy(&word, pixel, sizeof word);
    return (integers)(floats){word, word, word, word} & (integers){0xff, 0xff00, 0xff0000, 0};
}

PL_INLINE floats load_floats(const char *pixel) {
    floats lanes;
    memcpy(&lanes, pixel, sizeof lanes);
    return lanes;
}

#define WIDE(v) ((doubles){(v)[0], (v)[1], (v)[2], (v)[3]})
#define LINEAR(v, t) (WIDE(v[0]) + WIDE(v[1] - v[0]) * (t))
#define CUBIC(v, t) \
    (WIDE(v[1]) + (t) * (WIDE(v[2] - v[0]) + (t) * (WIDE(2 * (v[0] - v[1]) + v[2] - v[3]) + \
                                                    (t) * WIDE(v[1] - v[0] - v[2] + v[3]))))
#define MIX(v, t) (taps == 2 ? LINEAR(v, t) : CUBIC(v, t))
#define MIX_LINE(TYPE, into, start, step, t) \
    do { \
        TYPE v[4]; \
        for (int k = 0; k < taps; k++) v[k] = load_##TYPE((start) + k * (step)); \
        into = MIX(v, t); \
    } while (0)

/* Writes the first `count` lanes. */
PL_INLINE void mix(char *into, const char *corner, int64_t step, int64_t pixel_size, double dx,
                   double dy, int64_t count, const int taps, const bool is_bytes) {
    doubles mixed[4], result;
    /* A shear or a shift along one axis needs only one line of pixels. */
    if (is_bytes && dy == 0)
        MIX_LINE(integers, result, corner + (taps / 2 - 1) * step, pixel_size, dx);
    else if (is_bytes && dx == 0)
        MIX_LINE(integers, result, corner + (taps / 2 - 1) * pixel_size, step, dy);
    else {
#pragma GCC unroll 4
        for (int row = 0; row < taps; row++)
            if (is_bytes) MIX_LINE(integers, mixed[row], corner + row * step, pixel_size, dx);
            else MIX_LINE(floats, mixed[row], corner + row * step, pixel_size, dx);
        result = MIX(mixed, dy);
    }
    if (!is_bytes) {
        for (int64_t c = 0; c < count; c++) ((float *)into)[c] = (float)result[c];
        return;
    }
    integers levels = __builtin_convertvector(result, integers);
    if (taps == 4) {
        integers most = {0xff, 0xff00, 0xff0000, 0};
        levels = (levels & (levels > 0)) | (levels > most);
    }
    for (int c = 0; c < LANES && c < count; c++) into[c] = (char)(levels[c] >> 8 * c);
}

/* The source has a border. */
PL_INLINE void interpolate(char *into, const job *j, const int taps, const bool is_bytes,
                           const int64_t channels) {
    const source s = j->from;
    int64_t itemsize = is_bytes ? 1 : 4, pixel_size = channels * itemsize, width = j->width;
    int64_t step = (s.width + 2 * BORDER) * pixel_size;
    const char *origin = s.pixels + (BORDER + 1 - taps / 2) * (step + pixel_size);
    double right = (double)s.width, bottom = (double)s.height;
    double *restrict xs = j->xs, *restrict ys = j->ys;
    int32_t *restrict columns = j->columns, *restrict rows = j->rows;
#ifdef PL_HAS_AVX2
    bool in_runs = pl_use_simd && taps == 2 && is_bytes && channels == 3 &&
                   (s.height + 2 * BORDER) * step < INT32_MAX;
    const pl_warp_line sources = {origin, s.fill, (int32_t)step, width, xs, ys, columns, rows};
#endif
    for (int64_t line = 0; line < j->height; line++) {
        find_sources(j, line);
        PL_INDEPENDENT for (int64_t i = 0; i < width; i++) {
            double x = xs[i], y = ys[i];
            bool inside = (x >= 0) & (x < right) & (y >= 0) & (y < bottom);
            x = inside ? x - 0.5 : -2, y = inside ? y - 0.5 : -2;
            double left = floor(x), top = floor(y);
            columns[i] = (int32_t)left, rows[i] = (int32_t)top;
            xs[i] = x - left, ys[i] = y - top;
        }
#ifdef PL_HAS_AVX2
        if (in_runs && pl_use_avx512) {
            pl_warp_line_avx512(into, &sources);
            into += 3 * width;
            continue;
        }
#endif
        for (int64_t i = 0; i < width; i++, into += pixel_size) {
#ifdef PL_HAS_AVX2
            if (in_runs && columns[i] >= -1) {
                int64_t end = pl_warp_run_avx2(into, &sources, i);
                into += 3 * (end - i), i = end;
            }
#endif
            if (columns[i] < -1) {
                memcpy(into, s.fill, (size_t)pixel_size);
                continue;
            }
            const char *corner = origin + rows[i] * step + columns[i] * pixel_size;
            for (int64_t c = 0; c < channels; c += LANES)
                mix(into + c * itemsize, corner + c * itemsize, step, pixel_size, xs[i], ys[i],
                    PL_MIN(LANES, channels - c), taps, is_bytes);
        }
    }
}

PL_INLINE void interpolate_by(char *into, const job *j, const int taps) {
    if (!j->is_bytes) interpolate(into, j, taps, false, j->from.channels);
    else if (j->from.channels == 3) interpolate(into, j, taps, true, 3);
    else interpolate(into, j, taps, true, j->from.channels);
}

PL_INLINE void transform(char *into, const job *j) {
    if (j->method == NEAREST) copy_nearest(into, j);
    else if (j->method == BILINEAR) interpolate_by(into, j, 2);
    else interpolate_by(into, j, 4);
}
PL_DEFINE_WIDE_VARIANTS(transform, (char *into, const job *j), (into, j))

/* Repeats the edges. Zeros follow the last pixel, for the lanes that it does not fill. */
static pl_buffer *with_border(source s) {
    size_t pixel = (size_t)s.pixel_size, length = (size_t)s.width * pixel;
    size_t size = (size_t)(s.height + 2 * BORDER) * (length + 2 * BORDER * pixel);
    pl_buffer *copy = pl_buffer_new(size + sizeof(floats));
    if (!copy) return NULL;
    char *into = copy->data;
    for (int64_t y = -BORDER; y < s.height + BORDER; y++) {
        const char *line = s.pixels + (size_t)PL_MIN(PL_MAX(y, 0), s.height - 1) * length;
        for (int i = 0; i < BORDER; i++, into += pixel) memcpy(into, line, pixel);
        memcpy(into, line, length), into += length;
        for (int i = 0; i < BORDER; i++, into += pixel) memcpy(into, line + length - pixel, pixel);
    }
    memset(into, 0, sizeof(floats));
    return copy;
}

static bool transform_image(char *into, job j) {
    pl_buffer *bordered = j.method == NEAREST ? NULL : with_border(j.from);
    j.xs = malloc((size_t)(j.width + PL_WARP_SLACK) * 2 * (sizeof(double) + sizeof(int32_t)));
    bool is_ready = j.xs && (bordered || j.method == NEAREST);
    if (is_ready) {
        j.ys = j.xs + j.width;
        j.columns = (int32_t *)(j.ys + j.width), j.rows = j.columns + j.width;
        if (bordered) j.from.pixels = bordered->data;
        PL_DISPATCH_WIDE(transform)(into, &j);
    }
    free(j.xs), pl_release(bordered);
    return is_ready;
}

PL_KERNEL(transform) {
    pl_type type = call->in[0]->type;
    int first = type.rank - 3;
    PL_EACH_ROW(call, row) {
        pl_view images = pl_cell(call->in[0], row), result = images;
        pl_view matrix = pl_cell(call->in[3], row), fill = pl_cell(call->in[4], row);
        const int64_t *shape = images.shape + first;
        job j = {.from = {images.data, fill.data, shape[0], shape[1], shape[2],
                          shape[2] * type.itemsize},
                 .height = result.shape[first] = pl_input_int(call, 1, row),
                 .width = result.shape[first + 1] = pl_input_int(call, 2, row),
                 .matrix = (const double *)matrix.data,
                 .is_perspective = matrix.shape[0] == 3,
                 .is_bytes = type.kind == PL_U8,
                 .method = (int)call->params[0].i};
        if (!pl_can_resize(call, row, shape, j.height, j.width)) continue;
        if (fill.shape[0] != shape[2]) {
            PL_FAIL(call, row, PL_VALUE_ERROR, "fill must have one value, or one for each channel");
            continue;
        }
        char *into = pl_output(call, 0, row, result.shape);
        for (int64_t i = 0; call->active[row] && i < pl_count(images.shape, 0, first); i++) {
            j.from.pixels = images.data + i * shape[0] * shape[1] * j.from.pixel_size;
            if (!transform_image(into + i * j.height * j.width * j.from.pixel_size, j))
                PL_FAIL(call, row, PL_MEMORY_ERROR, "out of memory");
        }
    }
}
