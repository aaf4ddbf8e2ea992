/* Small matrix products. A row's result does not depend on its chunk.

   Inputs: contiguous int64, float32 or float64. The second is one matrix, or is stacked as the
   first is. Parameters: NumPy's loop for floats, or 0; its data; and whether NumPy would work out
   each value by itself, as `np.dot` does for more than two axes. */
#include "base/cpu.h"
#include "program/kernel.h"

typedef void multiplier(void *out, const void *a, const void *b, int64_t m, int64_t k, int64_t n);

/* Long sums are made of blocks, which keeps their error near that of BLAS. */
enum { SHORTEST_VECTOR = 8, BLOCK = 128, COLUMNS = 256 };
/* Short sums are colours and coordinates, where the last bit can change a level after a cast. They
   use NumPy's BLAS, in pieces too small for it to start threads. */
enum { LONGEST_SHORT_SUM = 16, MOST_PRODUCTS = 8192, ROW_MULTIPLE = 16 };

#define MULTIPLIER(TARGET, NAME, TYPE, WIDE) \
    TARGET static void NAME##_row(TYPE *restrict into, const TYPE *restrict left, \
                                  const TYPE *restrict right, int64_t k, int64_t n, \
                                  int64_t columns) { \
        WIDE totals[COLUMNS]; \
        for (int64_t j = 0; j < columns; j++) totals[j] = 0; \
        for (int64_t first = 0, end; first < k; first = end) { \
            end = PL_MIN(k, first + BLOCK); \
            for (int64_t j = 0; j < columns; j++) { \
                TYPE sum = 0; \
                for (int64_t i = first; columns < SHORTEST_VECTOR && i < end; i++) \
                    sum += left[i] * right[i * n + j]; \
                into[j] = sum; \
            } \
            for (int64_t i = first; columns >= SHORTEST_VECTOR && i < end; i++) \
                for (int64_t j = 0; j < columns; j++) into[j] += left[i] * right[i * n + j]; \
            for (int64_t j = 0; j < columns; j++) totals[j] += into[j]; \
        } \
        for (int64_t j = 0; j < columns; j++) into[j] = (TYPE)totals[j]; \
    } \
    TARGET static void NAME(void *out, const void *a, const void *b, int64_t m, int64_t k, \
                            int64_t n) { \
        for (int64_t row = 0; row < m; row++) \
            for (int64_t j = 0; j < n; j += COLUMNS) \
                NAME##_row((TYPE *)out + row * n + j, (const TYPE *)a + row * k, \
                           (const TYPE *)b + j, k, n, PL_MIN(COLUMNS, n - j)); \
    }
MULTIPLIER(, multiply_floats, float, double)
MULTIPLIER(, multiply_doubles, double, double)
MULTIPLIER(, multiply_integers, uint64_t, uint64_t)
#ifdef PL_HAS_AVX2
MULTIPLIER(PL_AVX2, multiply_floats_avx2, float, double)
MULTIPLIER(PL_AVX2, multiply_doubles_avx2, double, double)
#endif

static multiplier *multiplier_for(int kind) {
    if (kind == PL_I64) return multiply_integers;
#ifdef PL_HAS_AVX2
    if (pl_use_simd) return kind == PL_F32 ? multiply_floats_avx2 : multiply_doubles_avx2;
#endif
    return kind == PL_F32 ? multiply_floats : multiply_doubles;
}

/* `count` matrices of `m` rows lie one after another in `a`, and each is multiplied by `b`. */
static void multiply_by_numpy(const pl_call *call, char *out, char *a, char *b, int64_t count,
                              int64_t m, int64_t k, int64_t n) {
    pl_loop *loop = (pl_loop *)(uintptr_t)call->params[0].i;
    void *data = (void *)(uintptr_t)call->params[1].i;
    intptr_t item = call->in[0]->type.itemsize, left = k * item, right = n * item;
    if (call->params[2].i) {
        for (int64_t j = 0; j < n; j++)
            loop((char *[]){a, b + j * item, out + j * item}, (intptr_t[]){count * m, 1, k, 1},
                 (intptr_t[]){left, 0, right, left, item, right, item, right, item}, data);
        return;
    }
    int64_t most = (MOST_PRODUCTS / (k * n) / ROW_MULTIPLE + 1) * ROW_MULTIPLE;
    for (int64_t first = 0, rows; first < m; first += rows) {
        rows = m - first < most + ROW_MULTIPLE ? m - first : most;
        loop((char *[]){a + first * left, b, out + first * right}, (intptr_t[]){count, rows, k, n},
             (intptr_t[]){m * left, 0, m * right, left, item, right, item, right, item}, data);
    }
}

PL_KERNEL(matmul) {
    pl_type type = call->in[0]->type;
    int stacked = call->in[1]->type.rank - 2;
    multiplier *multiply = multiplier_for(type.kind);
    call->one_shape = !call->in[0]->cells && !call->in[1]->cells;
    PL_EACH_ROW(call, row) {
        pl_view a = pl_cell(call->in[0], row), b = pl_cell(call->in[1], row);
        int64_t count = pl_count(a.shape, stacked, type.rank - 2), m = a.shape[type.rank - 2];
        int64_t k = a.shape[type.rank - 1], n = b.shape[stacked + 1], item = type.itemsize;
        if (k != b.shape[stacked] || !pl_same_shape(stacked, a.shape, b.shape)) {
            PL_FAIL(call, row, PL_VALUE_ERROR, "the matrices' sizes do not match");
            continue;
        }
        bool is_short = call->params[0].i && k && k <= LONGEST_SHORT_SUM && n && n <= COLUMNS;
        a.shape[type.rank - 1] = n;
        char *out = pl_output(call, 0, row, a.shape);
        for (int64_t i = 0; out && i < pl_count(a.shape, 0, stacked); i++) {
            char *into = out + i * count * m * n * item, *left = a.data + i * count * m * k * item;
            char *right = b.data + i * k * n * item;
            if (is_short) multiply_by_numpy(call, into, left, right, count, m, k, n);
            else multiply(into, left, right, count * m, k, n);
        }
    }
}
