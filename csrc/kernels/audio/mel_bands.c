/* Takes each frame of a signal to its mel bands: window, Fourier transform, power and filters. That
   needs no spectrogram in memory. Each lane of a vector has its own frame, in float64.

   Inputs: float32 or float64 frames, of an even length whose prime factors are at most 7. Then, as
   contiguous constants: the window; that length's roots of unity, as pairs; the filters, as
   (bands, bins); and the start and end of each filter's weights that are not 0, as int64.
   Parameter: whether to take magnitudes, and not their squares. */
#include <math.h>

#include "base/cpu.h"
#include "program/kernel.h"

enum { LANES = 4, LARGEST_RADIX = 7 };
typedef double lanes __attribute__((vector_size(8 * LANES)));
typedef struct {
    lanes re, im;
} complex_lanes;
typedef struct {
    double re, im;
} root;

typedef struct {
    pl_view frames;
    pl_type type;
    int64_t length, bands;
    const double *window, *filters;
    const root *roots;
    const int64_t *spans;
    bool takes_magnitudes;
    complex_lanes *values; /* half as many as the length: a frame's samples, in pairs */
    lanes *powers;
    int64_t *places; /* where the transform leaves each frequency */
} job;

#define SUM(a, b) ((complex_lanes){(a).re + (b).re, (a).im + (b).im})
#define DIFFERENCE(a, b) ((complex_lanes){(a).re - (b).re, (a).im - (b).im})
#define PRODUCT(a, b) \
    ((complex_lanes){(a).re * (b).re - (a).im * (b).im, (a).re * (b).im + (a).im * (b).re})
#define TIMES_MINUS_I(a) ((complex_lanes){(a).im, -(a).re})

static int radix_for(int64_t size) {
    return size % 4 == 0 ? 4 : size % 2 == 0 ? 2 : size % 3 == 0 ? 3 : size % 5 == 0 ? 5 : 7;
}

/* The transform of `radix` values. */
PL_INLINE void butterfly(complex_lanes *y, const complex_lanes *x, const root *own,
                         const int radix) {
    if (radix == 2) {
        y[0] = SUM(x[0], x[1]), y[1] = DIFFERENCE(x[0], x[1]);
    } else if (radix == 4) {
        complex_lanes a = SUM(x[0], x[2]), b = DIFFERENCE(x[0], x[2]), c = SUM(x[1], x[3]);
        complex_lanes d = TIMES_MINUS_I(DIFFERENCE(x[1], x[3]));
        y[0] = SUM(a, c), y[1] = SUM(b, d), y[2] = DIFFERENCE(a, c), y[3] = DIFFERENCE(b, d);
    } else {
        y[0] = x[0];
#pragma GCC unroll 3
        for (int k = 1; k <= radix / 2; k++) {
            complex_lanes even = x[0], odd = {0};
#pragma GCC unroll 3
            for (int n = 1; n <= radix / 2; n++) {
                root w = own[k * n % radix];
                complex_lanes sum = SUM(x[n], x[radix - n]), rest = DIFFERENCE(x[n], x[radix - n]);
                even.re += sum.re * w.re, even.im += sum.im * w.re;
                odd.re -= rest.im * w.im, odd.im += rest.re * w.im;
                if (k == 1) y[0] = SUM(y[0], sum);
            }
            y[k] = SUM(even, odd), y[radix - k] = DIFFERENCE(even, odd);
        }
    }
}

/* One step of decimation in frequency: splits each block of `size` values into `radix` blocks. */
PL_INLINE void split_blocks(const job *j, int64_t size, const int radix) {
    const int64_t part = size / radix, step = j->length / size;
    const root *roots = j->roots;
    root own[LARGEST_RADIX];
    for (int k = 0; k < radix; k++) own[k] = roots[k * part * step];
    for (complex_lanes *block = j->values, *end = block + j->length / 2; block < end; block += size)
        for (int64_t i = 0; i < part; i++) {
            complex_lanes x[LARGEST_RADIX], y[LARGEST_RADIX];
#pragma GCC unroll 7
            for (int k = 0; k < radix; k++) x[k] = block[i + k * part];
            butterfly(y, x, own, radix);
#pragma GCC unroll 7
            for (int k = 0; k < radix; k++)
                block[i + k * part] = k && i ? PRODUCT(y[k], roots[k * i * step]) : y[k];
        }
}

PL_INLINE void find_powers(const job *j) {
    const int64_t half = j->length / 2;
    for (int64_t size = half; size > 1; size /= radix_for(size)) switch (radix_for(size)) {
        case 2: split_blocks(j, size, 2); break;
        case 3: split_blocks(j, size, 3); break;
        case 4: split_blocks(j, size, 4); break;
        case 5: split_blocks(j, size, 5); break;
        default: split_blocks(j, size, 7);
        }
    /* Separates the transforms of the even samples and the odd ones, and joins them. */
    for (int64_t k = 0; 2 * k <= half; k++) {
        complex_lanes a = j->values[j->places[k]], b = j->values[j->places[half - k]];
        b.im = -b.im;
        complex_lanes even = SUM(a, b), odd = PRODUCT(TIMES_MINUS_I(DIFFERENCE(a, b)), j->roots[k]);
        complex_lanes low = SUM(even, odd), high = DIFFERENCE(even, odd);
        j->powers[k] = (low.re * low.re + low.im * low.im) * 0.25;
        j->powers[half - k] = (high.re * high.re + high.im * high.im) * 0.25;
    }
    for (int64_t k = 0; j->takes_magnitudes && k <= half; k++)
        for (int i = 0; i < LANES; i++) j->powers[k][i] = sqrt(j->powers[k][i]);
}

static const char *frame_at(const job *j, int64_t number) {
    const char *frame = j->frames.data;
    for (int axis = j->type.rank - 1; axis--; number /= j->frames.shape[axis])
        frame += number % j->frames.shape[axis] * j->frames.strides[axis];
    return frame;
}

#define SAMPLE(TYPE, lane) *(const TYPE *)(frames[lane] + i * stride)
#define LOAD(TYPE) \
    for (int64_t i = 0; i < length; i++) \
    samples[i] = \
        (lanes){SAMPLE(TYPE, 0), SAMPLE(TYPE, 1), SAMPLE(TYPE, 2), SAMPLE(TYPE, 3)} * window[i]

/* Writes the bands of `count` frames, which is at most LANES. */
PL_INLINE void write_bands(char *into, const job *j, int64_t first, int count) {
    const char *frames[LANES];
    for (int i = 0; i < LANES; i++) frames[i] = frame_at(j, first + PL_MIN(i, count - 1));
    const int64_t stride = j->frames.strides[j->type.rank - 1], length = j->length;
    const double *window = j->window;
    lanes *samples = (lanes *)j->values;
    if (j->type.kind == PL_F32) LOAD(float);
    else LOAD(double);
    find_powers(j);
    for (int64_t band = 0; band < j->bands; band++) {
        const double *weights = j->filters + band * (length / 2 + 1);
        lanes sum = {0};
        for (int64_t k = j->spans[2 * band]; k < j->spans[2 * band + 1]; k++)
            sum += j->powers[k] * weights[k];
        for (int64_t i = 0, at = first * j->bands + band; i < count; i++, at += j->bands)
            if (j->type.kind == PL_F32) ((float *)into)[at] = (float)sum[i];
            else ((double *)into)[at] = sum[i];
    }
}
PL_DEFINE_VARIANTS(write_bands, (char *into, const job *j, int64_t first, int count),
                   (into, j, first, count))

static void find_places(int64_t *places, int64_t half) {
    for (int64_t k = 0; k <= half; k++) {
        places[k] = 0;
        for (int64_t size = half, rest = k; size > 1;) {
            int radix = radix_for(size);
            size /= radix, places[k] += rest % radix * size, rest /= radix;
        }
    }
}

PL_KERNEL(mel_bands) {
    job j = {.type = call->in[0]->type,
             .length = call->in[1]->dense.shape[0],
             .bands = call->in[3]->dense.shape[0],
             .window = (const double *)call->in[1]->dense.data,
             .roots = (const root *)call->in[2]->dense.data,
             .filters = (const double *)call->in[3]->dense.data,
             .spans = (const int64_t *)call->in[4]->dense.data,
             .takes_magnitudes = call->params[0].i};
    size_t bins = (size_t)j.length / 2 + 1;
    pl_buffer *memory = pl_buffer_new(bins * (3 * sizeof(lanes) + sizeof *j.places));
    if (!memory) {
        pl_fall_back_all_for_memory(call);
        return;
    }
    j.values = (complex_lanes *)memory->data;
    j.powers = (lanes *)(j.values + bins), j.places = (int64_t *)(j.powers + bins);
    find_places(j.places, j.length / 2);
    call->one_shape = !call->in[0]->cells;
    PL_EACH_ROW(call, row) {
        pl_view result = j.frames = pl_cell(call->in[0], row);
        result.shape[j.type.rank - 1] = j.bands;
        char *into = pl_output(call, 0, row, result.shape);
        int64_t count = into ? pl_count(result.shape, 0, j.type.rank - 1) : 0;
        for (int64_t first = 0; first < count; first += LANES)
            PL_DISPATCH(write_bands)(into, &j, first, (int)PL_MIN(LANES, count - first));
    }
    pl_release(memory);
}
