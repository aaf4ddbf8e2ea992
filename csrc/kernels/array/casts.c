/* astype between every pair of real dtypes. Operands are contiguous, or one repeated value. */
#include "base/cpu.h"
#include "kernels/array/elementwise.h"
#include "kernels/array/half.h"

typedef uint8_t type_BOOL, type_U8;
typedef int8_t type_I8;
typedef int16_t type_I16;
typedef uint16_t type_U16, type_F16;
typedef int32_t type_I32;
typedef uint32_t type_U32;
typedef int64_t type_I64;
typedef uint64_t type_U64;
typedef float type_F32;
typedef double type_F64;

#define READ(KIND, x) READ_##KIND(x)
#define READ_BOOL(x) ((x) != 0)
#define READ_HALF(x) pl_half_to_float(x)
#define READ_PLAIN(x) (x)

/* A float that a narrow integer cannot hold goes through int32 and wraps, as it does in NumPy. */
#define WRITE_BOOL(TO, x) ((x) != 0)
#define WRITE_HALF(TO, x) pl_half_from_double((double)(x))
#define WRITE_NARROW(TO, x) \
    (type_##TO) _Generic((x), float: (int32_t)(x), double: (int32_t)(x), default: (x))
#define WRITE_PLAIN(TO, x) (type_##TO)(x)

#define SOURCES(X, ...) \
    X(BOOL, BOOL, __VA_ARGS__) \
    X(I8, PLAIN, __VA_ARGS__) \
    X(U8, PLAIN, __VA_ARGS__) \
    X(I16, PLAIN, __VA_ARGS__) \
    X(U16, PLAIN, __VA_ARGS__) \
    X(I32, PLAIN, __VA_ARGS__) \
    X(U32, PLAIN, __VA_ARGS__) \
    X(I64, PLAIN, __VA_ARGS__) \
    X(U64, PLAIN, __VA_ARGS__) \
    X(F16, HALF, __VA_ARGS__) X(F32, PLAIN, __VA_ARGS__) X(F64, PLAIN, __VA_ARGS__)
#define PAIRS(X, VARIANT) \
    SOURCES(X, BOOL, BOOL, VARIANT) \
    SOURCES(X, I8, NARROW, VARIANT) \
    SOURCES(X, U8, NARROW, VARIANT) \
    SOURCES(X, I16, NARROW, VARIANT) \
    SOURCES(X, U16, NARROW, VARIANT) \
    SOURCES(X, I32, PLAIN, VARIANT) \
    SOURCES(X, U32, PLAIN, VARIANT) \
    SOURCES(X, I64, PLAIN, VARIANT) \
    SOURCES(X, U64, PLAIN, VARIANT) \
    SOURCES(X, F16, HALF, VARIANT) SOURCES(X, F32, PLAIN, VARIANT) SOURCES(X, F64, PLAIN, VARIANT)

#define DEFINE(FROM, READER, TO, WRITER, VARIANT) \
    PL_TARGET_##VARIANT static void cast_##FROM##_##TO##_##VARIANT( \
        char **args, const intptr_t *count, const intptr_t *steps, void *unused) { \
        (void)unused; \
        const type_##FROM *restrict from = (const void *)args[0]; \
        type_##TO *restrict into = (void *)args[1]; \
        intptr_t total = *count, converted = steps[0] ? total : 1; \
        for (intptr_t i = 0; i < converted; i++) \
            into[i] = WRITE_##WRITER(TO, READ(READER, from[i])); \
        for (intptr_t i = converted; i < total; i++) into[i] = into[0]; \
    }
#define ENTRY(FROM, READER, TO, WRITER, VARIANT) \
    [PL_##FROM][PL_##TO] = cast_##FROM##_##TO##_##VARIANT,

PAIRS(DEFINE, portable)
static pl_loop *const portable[PL_RAW][PL_RAW] = {PAIRS(ENTRY, portable)};
#ifdef PL_HAS_AVX2
#include <immintrin.h>

PAIRS(DEFINE, avx2)
static pl_loop *const avx2[PL_RAW][PL_RAW] = {PAIRS(ENTRY, avx2)};

/* AVX2 converts only int32s, which most int64s fit in. */
#define FROM_INT64(TO) \
    PL_AVX2 static void narrow_then_##TO(char **args, const intptr_t *count, \
                                         const intptr_t *steps, void *unused) { \
        const int64_t *restrict from = (const void *)args[0]; \
        type_##TO *restrict into = (void *)args[1]; \
        intptr_t left = *count; \
        for (uint64_t beyond = 0; steps[0] && left >= 64; from += 64, into += 64, left -= 64) { \
            for (int i = 0; i < 64; i++) { \
                beyond |= (uint64_t)from[i] + (UINT64_C(1) << 31); \
                into[i] = (type_##TO)(int32_t)from[i]; \
            } \
            if (beyond >> 32) break; \
        } \
        cast_I64_##TO##_avx2((char *[]){(char *)from, (char *)into}, &left, steps, unused); \
    }
FROM_INT64(F32)
FROM_INT64(F64)

/* An image is seldom in cache, and the stores would leave no room for the hardware's prefetches. */
PL_AVX2 static void pixels_as_floats(char **args, const intptr_t *count, const intptr_t *steps,
                                     void *unused) {
    const uint8_t *restrict from = (const void *)args[0];
    float *restrict into = (void *)args[1];
    intptr_t left = *count;
    for (; steps[0] && left >= 64; from += 64, into += 64, left -= 64) {
        pl_prefetch_input(from);
        for (int i = 0; i < 64; i++) into[i] = from[i];
    }
    cast_U8_F32_avx2((char *[]){(char *)from, (char *)into}, &left, steps, unused);
}

#define BY_EIGHTS(NAME, FROM, TO, CONVERT) \
    PL_AVX2 static void NAME(char **args, const intptr_t *count, const intptr_t *steps, \
                             void *unused) { \
        const type_##FROM *from = (const void *)args[0]; \
        type_##TO *into = (void *)args[1]; \
        intptr_t left = *count; \
        for (; steps[0] && left >= 8; from += 8, into += 8, left -= 8) CONVERT; \
        cast_##FROM##_##TO##_avx2((char *[]){(char *)from, (char *)into}, &left, steps, unused); \
    }
BY_EIGHTS(halves_as_floats, F16, F32,
          _mm256_storeu_ps(into, _mm256_cvtph_ps(_mm_loadu_si128((const void *)from))))
BY_EIGHTS(floats_as_halves, F32, F16,
          _mm_storeu_si128((void *)into,
                           _mm256_cvtps_ph(_mm256_loadu_ps(from), _MM_FROUND_TO_NEAREST_INT)))

DEFINE(I64, PLAIN, F32, PLAIN, avx512)
DEFINE(I64, PLAIN, F64, PLAIN, avx512)
#endif

pl_loop *pl_cast_loop(int from_kind, int to_kind) {
    if (from_kind >= PL_RAW || to_kind >= PL_RAW) return NULL;
#ifdef PL_HAS_AVX2
    if (pl_use_simd && from_kind == PL_I64 && to_kind == PL_F32)
        return pl_use_avx512 ? cast_I64_F32_avx512 : narrow_then_F32;
    if (pl_use_simd && from_kind == PL_I64 && to_kind == PL_F64)
        return pl_use_avx512 ? cast_I64_F64_avx512 : narrow_then_F64;
    if (pl_use_simd && from_kind == PL_U8 && to_kind == PL_F32) return pixels_as_floats;
    if (pl_use_simd && from_kind == PL_F16 && to_kind == PL_F32) return halves_as_floats;
    if (pl_use_simd && from_kind == PL_F32 && to_kind == PL_F16) return floats_as_halves;
    if (pl_use_simd) return avx2[from_kind][to_kind];
#endif
    return portable[from_kind][to_kind];
}
