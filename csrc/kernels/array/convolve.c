/* A part of the full convolution of two contiguous vectors of int64, float32 or float64.
   Further inputs: where the part starts, and its length. Parameter: whether the second vector is
   reversed already, in which case it is not the longer. */
#include "base/cpu.h"
#include "program/kernel.h"

/* A tile of results fills the vector registers. Long sums are made of blocks of taps, which keeps
   their error near that of BLAS. */
enum { VECTOR_BYTES = 32, VECTORS = 8, TILE_BYTES = VECTORS * VECTOR_BYTES, BLOCK = 256 };

/* `signal` has a tile of zeros at each end that the results come near, and `taps` are reversed.
   The result at `i` is the sum of signal[first + i + j] * taps[j]. */
typedef struct {
    const void *signal, *taps;
    int64_t samples, tap_count, first, length;
} convolution;

#define CONVOLVER(TARGET, NAME, TYPE, WIDE) \
    TARGET static void NAME(void *results, const convolution *c) { \
        typedef TYPE vector \
            __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(TYPE)), may_alias)); \
        enum { LANES = VECTOR_BYTES / sizeof(TYPE), TILE = VECTORS * LANES }; \
        const TYPE *taps = c->taps; \
        TYPE *out = results; \
        int64_t i = 0; \
        for (; c->length - i >= TILE / 4; i += TILE) { \
            const TYPE *signal = (const TYPE *)c->signal + c->first + i; \
            int64_t j = PL_MAX(0, 1 - TILE - c->first - i); \
            int64_t end = PL_MIN(c->tap_count, c->samples - c->first - i); \
            int64_t wanted = PL_MIN(c->length - i, (int64_t)TILE); \
            bool is_long = end - j > BLOCK; \
            WIDE totals[TILE]; \
            if (is_long) memset(totals, 0, sizeof totals); \
            do { \
                vector sums[VECTORS] = {0}; \
                for (int64_t stop = PL_MIN(end, j + BLOCK); j < stop; j++) \
                    for (int v = 0; v < VECTORS; v++) \
                        sums[v] += *(const vector *)(signal + j + v * LANES) * taps[j]; \
                TYPE tile[TILE]; \
                for (int v = 0; v < VECTORS; v++) *(vector *)(tile + v * LANES) = sums[v]; \
                for (int k = 0; is_long && k < TILE; k++) tile[k] = (TYPE)(totals[k] += tile[k]); \
                if (j >= end) memcpy(out + i, tile, (size_t)wanted * sizeof(TYPE)); \
            } while (j < end); \
        } \
        /* Too few results are left to fill a tile, so the vectors run along the taps. */ \
        for (; i < c->length; i++) { \
            const TYPE *signal = (const TYPE *)c->signal + c->first + i; \
            int64_t j = PL_MAX(0, -c->first - i); \
            int64_t end = PL_MIN(c->tap_count, c->samples - c->first - i); \
            vector sums[VECTORS] = {0}; \
            TYPE total = 0; \
            bool is_long = end - j >= TILE; \
            for (; end - j >= TILE; j += TILE) \
                for (int v = 0; v < VECTORS; v++) \
                    sums[v] += *(const vector *)(signal + j + v * LANES) * \
                               *(const vector *)(taps + j + v * LANES); \
            for (int v = 1; v < VECTORS; v++) sums[0] += sums[v]; \
            for (; j < end; j++) total += signal[j] * taps[j]; \
            for (int k = 0; is_long && k < LANES; k++) total += sums[0][k]; \
            out[i] = total; \
        } \
    }
CONVOLVER(, convolve_floats, float, double)
CONVOLVER(, convolve_doubles, double, double)
CONVOLVER(, convolve_integers, uint64_t, uint64_t)
#ifdef PL_HAS_AVX2
CONVOLVER(PL_AVX2, convolve_floats_avx2, float, double)
CONVOLVER(PL_AVX2, convolve_doubles_avx2, double, double)
CONVOLVER(PL_AVX2, convolve_integers_avx2, uint64_t, uint64_t)
#endif

typedef void convolver(void *results, const convolution *c);

static convolver *convolver_for(int kind) {
#ifdef PL_HAS_AVX2
    if (pl_use_simd && kind == PL_I64) return convolve_integers_avx2;
    if (pl_use_simd) return kind == PL_F32 ? convolve_floats_avx2 : convolve_doubles_avx2;
#endif
    return kind == PL_I64 ? convolve_integers : kind == PL_F32 ? convolve_floats : convolve_doubles;
}

static bool are_finite(const void *taps, int64_t count, int kind) {
    int32_t all = 1;
    for (int64_t i = 0; kind == PL_F32 && i < count; i++) all &= ((const float *)taps)[i] * 0 == 0;
    for (int64_t i = 0; kind == PL_F64 && i < count; i++) all &= ((const double *)taps)[i] * 0 == 0;
    return all;
}

/* Computes the results from `start` to `end`, from a padded copy of the samples that they read. */
static bool convolve_edge(pl_type type, char *out, convolution c, int64_t start, int64_t end) {
    if (start == end) return true;
    int64_t low = PL_MAX(0, c.first + start), item = type.itemsize;
    c.samples = PL_MIN(c.samples, c.first + end - 1 + c.tap_count) - low;
    c.first += start - low, c.length = end - start;
    size_t bytes = (size_t)(c.samples * item);
    pl_buffer *padded = pl_buffer_new(2 * TILE_BYTES + bytes);
    if (!padded) return false;
    memset(padded->data, 0, TILE_BYTES);
    c.signal = memcpy(padded->data + TILE_BYTES, (const char *)c.signal + low * item, bytes);
    memset(padded->data + TILE_BYTES + bytes, 0, TILE_BYTES);
    convolver_for(type.kind)(out + start * item, &c);
    pl_release(padded);
    return true;
}

static bool convolve_parts(pl_call *call, char *out, const convolution *c) {
    pl_type type = call->in[0]->type;
    int64_t tile = TILE_BYTES / type.itemsize;
    if (c->length < tile / 4) return convolver_for(type.kind)(out, c), true; /* it fills no tile */
    if (!are_finite(c->taps, c->tap_count, type.kind)) /* as they multiply the zeros */
        return pl_error_set(call->error, PL_VALUE_ERROR, "a tap is not finite");
    /* These tiles read only the signal's own samples. */
    int64_t start = (PL_MAX(0, -c->first) + tile - 1) / tile * tile;
    int64_t end = PL_MIN(c->length, c->samples - c->first - c->tap_count + 1) / tile * tile;
    if (end <= start) start = end = 0;
    convolution inner = *c;
    inner.first += start, inner.length = end - start;
    convolver_for(type.kind)(out + start * type.itemsize, &inner);
    if (convolve_edge(type, out, *c, 0, start) && convolve_edge(type, out, *c, end, c->length))
        return true;
    return pl_error_no_memory(call->error), false;
}

static bool convolve_row(pl_call *call, int64_t row) {
    pl_type type = call->in[0]->type;
    bool swaps =
        pl_cell_view(call->in[0], row)->shape[0] < pl_cell_view(call->in[1], row)->shape[0];
    pl_view signal = pl_cell(call->in[swaps], row), taps = pl_cell(call->in[!swaps], row);
    convolution c = {.signal = signal.data,
                     .taps = taps.data,
                     .samples = signal.shape[0],
                     .tap_count = taps.shape[0],
                     .first = pl_input_int(call, 2, row) - taps.shape[0] + 1,
                     .length = pl_input_int(call, 3, row)};
    if (!c.tap_count) return pl_error_set(call->error, PL_VALUE_ERROR, "an array is empty");
    char *out = pl_output(call, 0, row, &c.length);
    if (!out || call->params[0].i) return out && convolve_parts(call, out, &c);
    pl_view reversed;
    taps.data += (c.tap_count - 1) * type.itemsize, taps.strides[0] = -type.itemsize;
    if (!pl_view_copy(&reversed, type, &taps)) return pl_error_no_memory(call->error), false;
    c.taps = reversed.data;
    bool done = convolve_parts(call, out, &c);
    pl_release(reversed.owner);
    return done;
}

PL_KERNEL(convolve) {
    call->one_shape = !call->in[0]->cells && !call->in[1]->cells;
    PL_EACH_ROW(call, row)
        if (!convolve_row(call, row)) pl_fall_back(call, row);
}
