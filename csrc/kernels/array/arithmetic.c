/* Up to two steps of float32 arithmetic in one loop, on float32 or straight from uint8. That is how
   images are normalised. Each step rounds as IEEE 754 says, and so as NumPy's own loop does. */
#include "base/cpu.h"
#include "kernels/array/elementwise.h"
#include "data/levels.h"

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

/* For each pl_arithmetic_types: the types of x and of the result, and how a result is stored. */
#define FLOATS float, float, floats
#define FROM_BYTES uint8_t, float, floats
#define BYTES uint8_t, uint8_t, levels
#define STORE_floats(VARIANT, VALUE) PL_INDEPENDENT for (int i = 0; i < BLOCK; i++) into[i] = VALUE;
#define STORE_levels(VARIANT, VALUE) \
    float block[BLOCK]; \
    for (int i = 0; i < BLOCK; i++) block[i] = VALUE; \
    pl_store_levels_##VARIANT(into, block);
#define AS_floats(value) (value)
#define AS_levels(value) pl_as_level(value)

#define NAME(VARIANT, FROM, TO, FIRST, SECOND) VARIANT##_##FROM##_##TO##_##FIRST##_##SECOND
#define DEFINE(VARIANT, FROM, TO, KIND, FIRST, SECOND) \
    PL_TARGET_##VARIANT static void NAME(VARIANT, FROM, TO, FIRST, SECOND)( \
        char **args, const intptr_t *count, const intptr_t *steps, void *unused) { \
        (void)unused; \
        enum { BLOCK = PL_LEVELS_BLOCK }; \
        OPERAND(FROM, x, 0) \
        OPERAND(float, a, 1) OPERAND(float, b, 2) TO *into = (TO *)args[3]; \
        intptr_t left = *count; \
        for (; left >= BLOCK; \
             left -= BLOCK, into += BLOCK, x += x_step, a += a_step, b += b_step) { \
            pl_prefetch_output(into, BLOCK * sizeof *into); \
            STORE_##KIND(VARIANT, SECOND(FIRST((float)x[i], a[i]), b[i])) \
        } \
        PL_NEVER_UNROLLED for (; left; left--, into++, x++, a++, b++) *into = \
            AS_##KIND(SECOND(FIRST((float)*x, *a), *b)); \
    }

#ifdef PL_HAS_AVX2
/* With AVX-512, a mask takes the place of the last loop. Compilers do not write that themselves. */
#define LOAD_float(x) _mm512_maskz_loadu_ps(lanes, x)
#define LOAD_uint8_t(x) _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8(lanes, x)))
#define PUT_floats(value) _mm512_mask_storeu_ps(into, lanes, value)
#define PUT_levels(value) \
    _mm_mask_storeu_epi8( \
        into, lanes, \
        _mm512_cvtusepi32_epi8(_mm512_cvttps_epu32(_mm512_max_ps(value, _mm512_setzero_ps()))))
#define WIDE_STEP(LANES, FROM, KIND, FIRST, SECOND) \
    { \
        const __mmask16 lanes = LANES; \
        PUT_##KIND(SECOND(FIRST(LOAD_##FROM(x), LOAD_float(a)), LOAD_float(b))); \
    }
#define DEFINE_WIDE(VARIANT, FROM, TO, KIND, FIRST, SECOND) \
    PL_AVX512 static void NAME(VARIANT, FROM, TO, FIRST, SECOND)( \
        char **args, const intptr_t *count, const intptr_t *steps, void *unused) { \
        (void)unused; \
        enum { BLOCK = 16 }; \
        OPERAND(FROM, x, 0) \
        OPERAND(float, a, 1) OPERAND(float, b, 2) TO *into = (TO *)args[3]; \
        intptr_t left = *count; \
        for (; left >= BLOCK; \
             left -= BLOCK, into += BLOCK, x += x_step, a += a_step, b += b_step) { \
            pl_prefetch_output(into, 1); \
            WIDE_STEP(0xFFFF, FROM, KIND, FIRST, SECOND) \
        } \
        if (left) WIDE_STEP((__mmask16)((1 << left) - 1), FROM, KIND, FIRST, SECOND) \
    }
#endif

#define ENTRY(VARIANT, FROM, TO, KIND, FIRST, SECOND) NAME(VARIANT, FROM, TO, FIRST, SECOND),

/* clang-format off */
#define SECONDS(X, ...) \
    X(__VA_ARGS__, ADD) X(__VA_ARGS__, SUBTRACT) X(__VA_ARGS__, MULTIPLY) X(__VA_ARGS__, DIVIDE) \
    X(__VA_ARGS__, NOTHING)
#define FIRSTS(X, ...) \
    SECONDS(X, __VA_ARGS__, ADD) SECONDS(X, __VA_ARGS__, SUBTRACT) \
    SECONDS(X, __VA_ARGS__, MULTIPLY) SECONDS(X, __VA_ARGS__, DIVIDE)
#define ALL(X, VARIANT) \
    FIRSTS(X, VARIANT, FLOATS) FIRSTS(X, VARIANT, FROM_BYTES) FIRSTS(X, VARIANT, BYTES)
#define TABLE(VARIANT, DEFINITION) \
    ALL(DEFINITION, VARIANT) static pl_loop *const VARIANT[] = {ALL(ENTRY, VARIANT)};
/* clang-format on */

TABLE(portable, DEFINE)
#ifdef PL_HAS_AVX2
TABLE(avx2, DEFINE)
TABLE(avx512, DEFINE_WIDE)
#endif

pl_loop *pl_arithmetic_loop(pl_arithmetic_types types, int first, int second) {
    int index = ((int)types * 4 + first) * 5 + second;
#ifdef PL_HAS_AVX2
    if (pl_use_simd) return (pl_use_avx512 ? avx512 : avx2)[index];
#endif
    return portable[index];
}
