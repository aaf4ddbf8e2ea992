/* Elementwise steps that NumPy does not offer as ufunc loops. */
#include <math.h>
#include <string.h>

#include "base/cpu.h"
#include "kernels/array/elementwise.h"
#include "data/levels.h"

#define AT(TYPE, operand) (*(TYPE *)(args[operand] + i * steps[operand]))

#define LOOP_PARAMETERS (char **args, const intptr_t *count, const intptr_t *steps, void *unused)
#define DEFINE_VARIANTS(NAME) \
    PL_DEFINE_VARIANTS(NAME, LOOP_PARAMETERS, (args, count, steps, unused))

#define CHOOSE(CONDITION, YES, NO) \
    for (intptr_t i = 0; i < total; i++) { \
        word a = YES, b = NO; \
        into[i] = CONDITION ? a : b; \
    }
#define SELECT(BITS) \
    PL_INLINE void select_##BITS LOOP_PARAMETERS { \
        (void)unused; \
        typedef uint##BITS##_t word; \
        const uint8_t *restrict condition = (const void *)args[0]; \
        const word *restrict yes = (const void *)args[1], *restrict no = (const void *)args[2]; \
        word *restrict into = (void *)args[3]; \
        const word first_yes = *yes, first_no = *no; \
        intptr_t total = *count; \
        if (!steps[0]) CHOOSE(*condition, AT(word, 1), AT(word, 2)) \
        else if (steps[1] && steps[2]) CHOOSE(condition[i], yes[i], no[i]) \
        else if (steps[1]) CHOOSE(condition[i], yes[i], first_no) \
        else if (steps[2]) CHOOSE(condition[i], first_yes, no[i]) \
        else CHOOSE(condition[i], first_yes, first_no) \
    } \
    DEFINE_VARIANTS(select_##BITS)
SELECT(8)
SELECT(16)
SELECT(32)
SELECT(64)

pl_loop *pl_select_loop(int itemsize) {
    switch (itemsize) {
    case 1: return PL_DISPATCH(select_8);
    case 2: return PL_DISPATCH(select_16);
    case 4: return PL_DISPATCH(select_32);
    case 8: return PL_DISPATCH(select_64);
    default: return NULL;
    }
}

/* For reductions: adds narrow integers to int64s in place. PARTIAL holds the sum of 256. */
#define WIDENING_SUM(NAME, TYPE, PARTIAL, TEST) \
    PL_INLINE void NAME LOOP_PARAMETERS { \
        (void)unused; \
        const TYPE *restrict in = (const void *)args[1]; \
        int64_t *restrict out = (void *)args[0], total = *count, sum = 0; \
        const int64_t step = steps[1] / (intptr_t)sizeof *in, out_step = steps[0] / 8; \
        if (out_step) { \
            for (int64_t i = 0; i < total; i++) out[i * out_step] += in[i * step] TEST; \
            return; \
        } \
        for (int64_t first = 0; first < total; first += 256) { \
            PARTIAL partial = 0; \
            for (int64_t i = first; i < PL_MIN(total, first + 256); i++) \
                partial += in[i * step] TEST; \
            sum += partial; \
        } \
        *out += sum; \
    } \
    DEFINE_VARIANTS(NAME)
/* clang-format off */
#define WIDENING_SUMS(X) \
    X(sum_bool, uint8_t, uint16_t, != 0) X(sum_uint8, uint8_t, uint16_t, ) \
    X(sum_int8, int8_t, int16_t, ) X(sum_uint16, uint16_t, int32_t, ) \
    X(sum_int16, int16_t, int32_t, ) X(sum_int32, int32_t, int64_t, )
/* clang-format on */
WIDENING_SUMS(WIDENING_SUM)

/* For running totals of a contiguous line of int64s. The total stays in a register, where NumPy's
   loop would load each result that it has just stored. */
#define RUNNING(NAME, EXPRESSION) \
    static void loop_##NAME LOOP_PARAMETERS { \
        (void)steps, (void)unused; \
        const int64_t *in = (const void *)args[1]; \
        int64_t *out = (void *)args[2], total = *(int64_t *)args[0]; \
        for (intptr_t i = 0, end = *count; i < end; i++) out[i] = total = EXPRESSION; \
    }
RUNNING(running_add, (int64_t)((uint64_t)total + (uint64_t)in[i]))
RUNNING(running_maximum, total < in[i] ? in[i] : total)
RUNNING(running_minimum, total > in[i] ? in[i] : total)

/* The copies of the arguments cannot alias the results, and so stay in registers. */
#define LOOP(NAME, OPERANDS, RESULT, EXPRESSION) \
    static void loop_##NAME(char **given, const intptr_t *count, const intptr_t *given_steps, \
                            void *unused) { \
        (void)unused; \
        char *args[OPERANDS]; \
        intptr_t steps[OPERANDS]; \
        for (int i = 0; i < OPERANDS; i++) args[i] = given[i], steps[i] = given_steps[i]; \
        for (intptr_t i = 0, total = *count; i < total; i++) RESULT = EXPRESSION; \
    }
#define OF_ONE(NAME) LOOP(NAME, 2, AT(double, 1), NAME(AT(double, 0)))
#define OF_TWO(NAME) LOOP(NAME, 3, AT(double, 2), NAME(AT(double, 0), AT(double, 1)))
/* clang-format off */
#define LIBRARY(ONE, TWO) \
    ONE(acos) ONE(acosh) ONE(asin) ONE(asinh) ONE(atan) ONE(atanh) ONE(cbrt) ONE(cos) ONE(cosh) \
    ONE(erf) ONE(erfc) ONE(exp) ONE(exp2) ONE(expm1) ONE(log) ONE(log10) ONE(log1p) ONE(log2) \
    ONE(sin) ONE(sinh) ONE(sqrt) ONE(tan) ONE(tanh) TWO(atan2) TWO(fmod) TWO(pow) \
    TWO(remainder)
/* clang-format on */

/* Python's `round`, which goes by the exact product. That must be small enough to hold a half. */
static double round_decimal(double x, double scale) {
    double product = x * scale, whole = rint(product), error = fma(x, scale, -product);
    if (fabs(product - whole) == 0.5 && error) whole = product + copysign(0.5, error);
    return copysign(whole / scale, x);
}

/* Gives -1 if a number is negative, or a step overflows. */
static int64_t combinations(int64_t n, int64_t k) {
    if (n < 0 || k < 0) return -1;
    int64_t count = k <= n;
    for (int64_t i = 0; i < PL_MIN(k, n - k); count /= ++i)
        if (__builtin_mul_overflow(count, n - i, &count)) return -1;
    return count;
}

LIBRARY(OF_ONE, OF_TWO)
LOOP(combinations, 3, AT(int64_t, 2), combinations(AT(int64_t, 0), AT(int64_t, 1)))
OF_TWO(round_decimal)

/* A bit for each of a word's bytes that is not 0. The second operand is one bool: whether the first
   byte gives the highest bit. */
static void pack_bits_portable LOOP_PARAMETERS {
    (void)unused;
    const uint64_t low = 0x7F7F7F7F7F7F7F7F;
    const uint64_t gatherer = *args[1] ? 0x8040201008040201 : 0x0102040810204080;
    for (intptr_t i = 0, total = *count; i < total; i++) {
        uint64_t word = AT(uint64_t, 0), set = (((word & low) + low) | word) & ~low;
        args[2][i] = (char)((set >> 7) * gatherer >> 56);
    }
}

#ifdef PL_HAS_AVX2
PL_AVX2 static void pack_bits_avx2 LOOP_PARAMETERS {
    __m256i order =
        _mm256_broadcastsi128_si256(_mm_set_epi64x(0x0F0E0D0C0B0A0908, 0x0706050403020100));
    order ^= _mm256_set1_epi8(*args[1] ? 7 : 0);
    char *from = args[0], *into = args[2];
    intptr_t left = *count;
    for (; steps[0] && left >= 4; left -= 4, from += 32, into += 4) {
        __m256i bytes = _mm256_shuffle_epi8(_mm256_loadu_si256((const __m256i *)from), order);
        int bits = ~_mm256_movemask_epi8(_mm256_cmpeq_epi8(bytes, _mm256_setzero_si256()));
        memcpy(into, &bits, sizeof bits);
    }
    pack_bits_portable((char *[]){from, args[1], into}, &left, steps, unused);
}
#endif

/* The reverse: a word with a byte for each bit. */
static void unpack_bits_portable LOOP_PARAMETERS {
    (void)unused;
    const bool is_big = *args[1];
    for (intptr_t i = 0, total = *count; i < total; i++) {
        uint64_t word = AT(uint8_t, 0) * UINT64_C(0x8040201008040201) >> 7 & 0x0101010101010101;
        ((uint64_t *)args[2])[i] = is_big ? word : __builtin_bswap64(word);
    }
}

#ifdef PL_HAS_AVX2
PL_AVX2 static void unpack_bits_avx2 LOOP_PARAMETERS {
    const int64_t ones = 0x0101010101010101;
    const __m256i spread = _mm256_set_epi64x(3 * ones, 2 * ones, ones, 0);
    const __m256i bits =
        _mm256_set1_epi64x((int64_t)(*args[1] ? 0x0102040810204080 : 0x8040201008040201));
    char *from = args[0], *into = args[2];
    intptr_t left = *count;
    for (int four; steps[0] && left >= 4; left -= 4, from += 4, into += 32) {
        memcpy(&four, from, sizeof four);
        __m256i set = _mm256_shuffle_epi8(_mm256_set1_epi32(four), spread) & bits;
        _mm256_storeu_si256((__m256i *)into, _mm256_min_epu8(set, _mm256_set1_epi8(1)));
    }
    unpack_bits_portable((char *[]){from, args[1], into}, &left, steps, unused);
}
#endif

/* Operands are contiguous, or one repeated value. */
#define UNARY(NAME, FROM, TO, EXPRESSION) \
    PL_INLINE void NAME LOOP_PARAMETERS { \
        (void)unused; \
        const FROM *restrict from = (const void *)args[0]; \
        TO *restrict into = (void *)args[1]; \
        intptr_t total = *count, converted = steps[0] ? total : 1; \
        for (intptr_t i = 0; i < converted; i++) { \
            FROM x = from[i]; \
            into[i] = (TO)(EXPRESSION); \
        } \
        for (intptr_t i = converted; i < total; i++) into[i] = into[0]; \
    } \
    PL_DEFINE_WIDE_VARIANTS(NAME, LOOP_PARAMETERS, (args, count, steps, unused))

/* False for an exponent that NumPy's power has a shortcut for. */
#define IS_USUAL ((x != -1) & (x != 0.5f) & (x != 1) & (x != 2))
UNARY(usual_exponent_float32, float, uint8_t, IS_USUAL)
UNARY(usual_exponent_float64, double, uint8_t, IS_USUAL)
/* To the nearest, and ties to even. Any NaN becomes the usual quiet one. */
UNARY(bfloat16, uint32_t, uint16_t,
      (int32_t)(x & 0x7FFFFFFF) > 0x7F800000 ? 0x7FC0 : (x + 0x7FFF + (x >> 16 & 1)) >> 16)

LOOP(powf, 3, AT(float, 2), powf(AT(float, 0), AT(float, 1)))
/* Between the complex types, as a cast of twice as many parts. */
#define COMPLEX_CAST(NAME, FROM, TO) \
    static void loop_##NAME LOOP_PARAMETERS { \
        intptr_t each = steps[0] ? *count : 1, parts = 2 * each; \
        for (intptr_t i = 0; i < *count; i += each) \
            pl_cast_loop(FROM, TO)((char *[]){args[0], args[1] + i * steps[1]}, &parts, \
                                   (intptr_t[]){1, 1}, unused); \
    }
COMPLEX_CAST(complex64, PL_F64, PL_F32)
COMPLEX_CAST(complex128, PL_F32, PL_F64)
#define PAIR_UP(REAL, IMAGINARY) \
    for (intptr_t i = 0; i < total; i++) into[2 * i] = REAL, into[2 * i + 1] = IMAGINARY
#define COMPLEX(NAME, TYPE) \
    LOOP(real_##NAME, 2, AT(TYPE, 1), AT(TYPE, 0)) \
    LOOP(imag_##NAME, 2, AT(TYPE, 1), (&AT(TYPE, 0))[1]) \
    PL_INLINE void make_##NAME LOOP_PARAMETERS { \
        (void)unused; \
        const TYPE *restrict real = (const void *)args[0], *restrict imag = (const void *)args[1]; \
        TYPE *restrict into = (void *)args[2]; \
        const intptr_t total = *count, imag_step = steps[1] != 0; \
        if (!steps[0]) PAIR_UP(*real, imag[i * imag_step]); \
        else if (imag_step) PAIR_UP(real[i], imag[i]); \
        else PAIR_UP(real[i], *imag); \
    } \
    DEFINE_VARIANTS(make_##NAME)
COMPLEX(complex64, float)
COMPLEX(complex128, double)
LOOP(same_string, 3, AT(uint8_t, 2), pl_same_text(&AT(pl_item, 0), &AT(pl_item, 1)))

/* Sums and differences of times, in which NaT, the least int64, wins. They cannot overflow if both
   operands pass `times_are_moderate`. */
#define ON_TIMES(NAME, RESULT, EXPRESSION) \
    PL_INLINE void NAME##_each(RESULT *restrict into, const int64_t *x, int64_t x_step, \
                               const int64_t *y, int64_t y_step, intptr_t total) { \
        for (intptr_t i = 0; i < total; i++) { \
            int64_t a = x[i * x_step], b = y[i * y_step]; \
            into[i] = EXPRESSION; \
        } \
    } \
    PL_INLINE void NAME LOOP_PARAMETERS { \
        (void)unused; \
        const int64_t *x = (const void *)args[0], *y = (const void *)args[1]; \
        if (steps[0] && steps[1]) NAME##_each((void *)args[2], x, 1, y, 1, *count); \
        else if (steps[0]) NAME##_each((void *)args[2], x, 1, y, 0, *count); \
        else NAME##_each((void *)args[2], x, 0, y, steps[1] != 0, *count); \
    } \
    DEFINE_VARIANTS(NAME)
#define IS_MODERATE(time) \
    ((time == INT64_MIN) | ((time > -(INT64_C(1) << 62)) & (time < INT64_C(1) << 62)))
#define UNLESS_MISSING(OPERATOR) \
    (a == INT64_MIN) | (b == INT64_MIN) ? INT64_MIN : (int64_t)((uint64_t)a OPERATOR(uint64_t) b)
ON_TIMES(times_are_moderate, uint8_t, IS_MODERATE(a) & IS_MODERATE(b))
ON_TIMES(add_times, int64_t, UNLESS_MISSING(+))
ON_TIMES(subtract_times, int64_t, UNLESS_MISSING(-))

static void loop_as_levels LOOP_PARAMETERS {
    (void)unused;
    for (intptr_t i = 0, total = *count; i < total; i++)
        ((uint8_t *)args[1])[i] = pl_as_level(AT(float, 0));
}

#ifdef PL_HAS_AVX2
PL_AVX2 static void loop_as_levels_avx2 LOOP_PARAMETERS {
    const float *from = (const float *)args[0];
    char *into = args[1];
    intptr_t left = *count, block = PL_LEVELS_BLOCK;
    for (; steps[0] && left >= block; left -= block, from += block, into += block)
        pl_store_levels_avx2((uint8_t *)into, from);
    loop_as_levels((char *[]){(char *)from, into}, &left, steps, unused);
}
#endif

pl_loop *pl_named_loop(const char *name) {
#define MATCH(NAME) \
    if (!strcmp(name, #NAME)) return loop_##NAME;
    LIBRARY(MATCH, MATCH)
#define MATCH_VARIANT(NAME, ...) \
    if (!strcmp(name, #NAME)) return PL_DISPATCH(NAME);
    WIDENING_SUMS(MATCH_VARIANT)
    MATCH_VARIANT(times_are_moderate, )
    MATCH_VARIANT(add_times, )
    MATCH_VARIANT(subtract_times, )
    MATCH(running_add)
    MATCH(running_maximum)
    MATCH(running_minimum)
    MATCH(powf)
    MATCH(combinations)
    MATCH(round_decimal)
    MATCH_VARIANT(pack_bits, )
    MATCH_VARIANT(unpack_bits, )
#define MATCH_UNARY(NAME) \
    if (!strcmp(name, #NAME)) return PL_DISPATCH_WIDE(NAME);
    MATCH_UNARY(usual_exponent_float32)
    MATCH_UNARY(usual_exponent_float64)
    MATCH_UNARY(bfloat16)
#define MATCH_COMPLEX(NAME) \
    MATCH(NAME) MATCH(real_##NAME) MATCH(imag_##NAME) MATCH_VARIANT(make_##NAME, )
    MATCH_COMPLEX(complex64)
    MATCH_COMPLEX(complex128)
    MATCH(same_string)
#ifdef PL_HAS_AVX2
    if (pl_use_simd && !strcmp(name, "as_levels")) return loop_as_levels_avx2;
#endif
    MATCH(as_levels)
    return NULL;
}
