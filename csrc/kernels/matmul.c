/* Small matrix products. Each sum runs in order, so a row's result does not depend on its chunk,
   as it would with BLAS. */
#include "core/cpu.h"
#include "program/kernel.h"

typedef void multiplier(void *out, const void *a, const void *b, int64_t m, int64_t k, int64_t n);

enum { SHORTEST_VECTOR = 8 };

#define MULTIPLIER(TARGET, NAME, TYPE) \
    TARGET static void NAME(void *out, const void *a, const void *b, int64_t m, int64_t k, \
                            int64_t n) { \
        TYPE *restrict into = out; \
        const TYPE *restrict left = a, *restrict right = b; \
        for (; m--; into += n, left += k) { \
            for (int64_t j = 0; j < n; j++) { \
                TYPE sum = 0; \
                for (int64_t i = 0; n < SHORTEST_VECTOR && i < k; i++) \
                    sum += left[i] * right[i * n + j]; \
                into[j] = sum; \
            } \
            for (int64_t i = 0; n >= SHORTEST_VECTOR && i < k; i++) \
                for (int64_t j = 0; j < n; j++) into[j] += left[i] * right[i * n + j]; \
        } \
    }
MULTIPLIER(, multiply_floats, float)
MULTIPLIER(, multiply_doubles, double)
MULTIPLIER(, multiply_integers, uint64_t)
#ifdef PL_HAS_AVX2
MULTIPLIER(PL_AVX2, multiply_floats_avx2, float)
MULTIPLIER(PL_AVX2, multiply_doubles_avx2, double)
#endif

static multiplier *multiplier_for(int kind) {
    if (kind == PL_I64) return multiply_integers;
#ifdef PL_HAS_AVX2
    if (pl_vectors) return kind == PL_F32 ? multiply_floats_avx2 : multiply_doubles_avx2;
#endif
    return kind == PL_F32 ? multiply_floats : multiply_doubles;
}

/* Inputs: contiguous int64, float32 or float64. The second is one matrix, or is stacked as the
   first is. */
void pl_kernel_matmul(pl_call *call) {
    pl_type type = call->in[0]->type;
    int stacked = call->in[1]->type.rank - 2;
    multiplier *multiply = multiplier_for(type.kind);
    call->one_shape = !call->in[0]->cells && !call->in[1]->cells;
    PL_EACH_ROW(call, row) {
        pl_view a = pl_cell(call->in[0], row), b = pl_cell(call->in[1], row);
        int64_t m = pl_count(a.shape, stacked, type.rank - 1), k = a.shape[type.rank - 1];
        int64_t n = b.shape[stacked + 1], item = type.itemsize;
        if (k != b.shape[stacked] || !pl_same_shape(stacked, a.shape, b.shape)) {
            PL_FAIL(call, row, PL_VALUE_ERROR, "the matrices' sizes do not match");
            continue;
        }
        a.shape[type.rank - 1] = n;
        char *out = pl_output(call, 0, row, a.shape);
        for (int64_t i = 0; out && i < pl_count(a.shape, 0, stacked); i++)
            multiply(out + i * m * n * item, a.data + i * m * k * item, b.data + i * k * n * item,
                     m, k, n);
    }
}
