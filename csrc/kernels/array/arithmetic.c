/* Up to two steps of float32 arithmetic in one loop, on float32 or straight from uint8. That is how
   images are normalised. Each step rounds as IEEE 754 says, and so as NumPy's own loop does. */
#include "base/cpu.h"
#include "kernels/array/elementwise.h"
#include "data/levels.h"

enum { BLOCK = PL_LEVELS_BLOCK, AHEAD = 4096 };

/* The batch is seldom in cache, and one store that waits for it holds up all the later ones. */
static inline void prefetch_output(const float *into) {
    for (size_t line = 0; line < BLOCK * sizeof *into; line += PL_ALIGNMENT)
        __builtin_prefetch((const void *)((uintptr_t)into + AHEAD + line), 1, 2);
}

#define ADD(x, y) ((x) + (y))
#define SUBTRACT(x, y) ((x) - (y))
#define MULTIPLY(x, y) ((x) * (y))
#define DIVIDE(x, y) ((x) / (y))
#define NOTHING(x, y) (x)

/* One repeated value is spread over a block, so that every operand is read in the same way. */
#define OPERAND(TYPE, name, at) \
    TYPE spread_##name[BLOCK]; \
    const TYPE *name = (const TYPE *)args[at]; \
    for (int i = 0; !steps[at] && i < BLOCK; i++) spread_##name[i] = *name; \
    if (!steps[at]) name = spread_##name; \
    const intptr_t name##_step = steps[at] ? BLOCK : 0;

#define DEFINE(VARIANT, TYPE, FIRST, SECOND) \
    PL_TARGET_##VARIANT static void VARIANT##_##TYPE##_##FIRST##_##SECOND( \
        char **args, const intptr_t *count, const intptr_t *steps, void *unused) { \
        (void)unused; \
        OPERAND(TYPE, x, 0) \
        OPERAND(float, a, 1) OPERAND(float, b, 2) float *into = (float *)args[3]; \
        intptr_t left = *count; \
        for (; left >= BLOCK; \
             left -= BLOCK, into += BLOCK, x += x_step, a += a_step, b += b_step) { \
            prefetch_output(into); \
            PL_INDEPENDENT for (int i = 0; i < BLOCK; i++) into[i] = \
                SECOND(FIRST((float)x[i], a[i]), b[i]); \
        } \
        PL_NEVER_UNROLLED for (; left; left--, into++, x++, a++, b++) *into = \
            SECOND(FIRST((float)*x, *a), *b); \
    }
#define DEFINE_TO_LEVELS(VARIANT, NAME, FIRST, SECOND) \
    PL_TARGET_##VARIANT static void VARIANT##_##NAME##_##FIRST##_##SECOND( \
        char **args, const intptr_t *count, const intptr_t *steps, void *unused) { \
        (void)unused; \
        OPERAND(uint8_t, x, 0) \
        OPERAND(float, a, 1) OPERAND(float, b, 2) uint8_t *into = (uint8_t *)args[3]; \
        intptr_t left = *count; \
        for (float block[BLOCK]; left >= BLOCK; \
             left -= BLOCK, into += BLOCK, x += x_step, a += a_step, b += b_step) { \
            for (int i = 0; i < BLOCK; i++) block[i] = SECOND(FIRST((float)x[i], a[i]), b[i]); \
            pl_store_levels_##VARIANT(into, block); \
        } \
        PL_NEVER_UNROLLED for (; left; left--, into++, x++, a++, b++) *into = \
            pl_as_level(SECOND(FIRST((float)*x, *a), *b)); \
    }
#define ENTRY(VARIANT, TYPE, FIRST, SECOND) VARIANT##_##TYPE##_##FIRST##_##SECOND,

/* clang-format off */
#define SECONDS(X, ...) \
    X(__VA_ARGS__, ADD) X(__VA_ARGS__, SUBTRACT) X(__VA_ARGS__, MULTIPLY) X(__VA_ARGS__, DIVIDE) \
    X(__VA_ARGS__, NOTHING)
#define FIRSTS(X, ...) \
    SECONDS(X, __VA_ARGS__, ADD) SECONDS(X, __VA_ARGS__, SUBTRACT) \
    SECONDS(X, __VA_ARGS__, MULTIPLY) SECONDS(X, __VA_ARGS__, DIVIDE)
#define ALL(X, VARIANT) FIRSTS(X, VARIANT, float) FIRSTS(X, VARIANT, uint8_t)
/* clang-format on */

ALL(DEFINE, portable)
FIRSTS(DEFINE_TO_LEVELS, portable, levels)
static pl_loop *const portable[] = {ALL(ENTRY, portable) FIRSTS(ENTRY, portable, levels)};
#ifdef PL_HAS_AVX2
ALL(DEFINE, avx2)
FIRSTS(DEFINE_TO_LEVELS, avx2, levels)
static pl_loop *const avx2[] = {ALL(ENTRY, avx2) FIRSTS(ENTRY, avx2, levels)};
#endif

pl_loop *pl_arithmetic_loop(int types, int first, int second) {
    int index = (types * 4 + first) * 5 + second;
#ifdef PL_HAS_AVX2
    if (pl_use_simd) return avx2[index];
#endif
    return portable[index];
}
