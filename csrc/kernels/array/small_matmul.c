#include "kernels/array/small_matmul.h"

#include "base/cpu.h"

enum { LONGEST_SIDE = 16, FEWEST_PRODUCTS = 4, VECTOR_BYTES = 32, ROWS_IN_STEP = 4 };
/* Where the loop's steps are. */
enum { A_DOWN = 3, A_ACROSS, B_DOWN, B_ACROSS };

#ifdef PL_HAS_AVX2
#include <immintrin.h>

/* Terms are added in order by fused multiply-adds, as most kernels of BLAS add them. PL_AVX2 leaves
   those out, so that no compiler fuses what must round twice. */
#define MULTIPLY(NAME, TYPE, SUFFIX) \
    __attribute__((target("avx2,fma"))) static void NAME(char **args, const intptr_t *sizes, \
                                                         const intptr_t *steps, void *unused) { \
        (void)unused; \
        typedef TYPE vector __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias)); \
        enum { LANES = VECTOR_BYTES / sizeof(TYPE) }; \
        const intptr_t m = sizes[1], k = sizes[2], n = sizes[3], a_across = steps[A_ACROSS]; \
        const intptr_t b_down = steps[B_DOWN], b_across = steps[B_ACROSS]; \
        TYPE right[LONGEST_SIDE][LONGEST_SIDE], result[LONGEST_SIDE * LONGEST_SIDE + LANES]; \
        memset(right, 0, (size_t)k * sizeof *right); \
        for (intptr_t product = 0; product < sizes[0]; product++) { \
            const char *a = args[0] + product * steps[0], *b = args[1] + product * steps[1]; \
            for (intptr_t at = 0; at < k && (steps[1] || !product); at++) \
                for (intptr_t j = 0; j < n; j++) \
                    right[at][j] = *(const TYPE *)(b + at * b_down + j * b_across); \
            /* From the right, since a row's last vector may spill into the next row. */ \
            for (intptr_t j = (n - 1) / LANES * LANES; j >= 0; j -= LANES) \
                for (intptr_t i = 0; i < m; i += ROWS_IN_STEP) { \
                    vector sums[ROWS_IN_STEP] = {0}; \
                    const char *rows[ROWS_IN_STEP]; \
                    for (int r = 0; r < ROWS_IN_STEP; r++) \
                        rows[r] = a + PL_MIN(i + r, m - 1) * steps[A_DOWN]; \
                    for (intptr_t at = 0; at < k; at++) \
                        for (int r = 0; r < ROWS_IN_STEP; r++) \
                            sums[r] = _mm256_fmadd_##SUFFIX( \
                                _mm256_set1_##SUFFIX(*(const TYPE *)(rows[r] + at * a_across)), \
                                *(const vector *)&right[at][j], sums[r]); \
                    for (int r = 0; r < ROWS_IN_STEP; r++) \
                        if (i + r < m) *(vector *)(result + (i + r) * n + j) = sums[r]; \
                } \
            memcpy(args[2] + product * steps[2], result, (size_t)(m * n) * sizeof(TYPE)); \
        } \
    }

MULTIPLY(multiply_floats, float, ps)
MULTIPLY(multiply_doubles, double, pd)
#endif

pl_loop *pl_small_matmul_loop(int64_t itemsize, int64_t products, int64_t m, int64_t k, int64_t n) {
    bool is_small = m > 1 && n > 1 && PL_MAX(m, PL_MAX(k, n)) <= LONGEST_SIDE;
    if (!is_small || products < FEWEST_PRODUCTS || !pl_use_simd) return NULL;
#ifdef PL_HAS_AVX2
    return itemsize == sizeof(float) ? multiply_floats : multiply_doubles;
#else
    return (void)itemsize, NULL;
#endif
}
