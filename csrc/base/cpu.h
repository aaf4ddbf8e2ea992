/* Selects the SIMD variant of each kernel at run time. All variants give the same bits. */
#ifndef PL_CPU_H
#define PL_CPU_H

#include <stdbool.h>

#if defined(__x86_64__)
#define PL_HAS_AVX2 1
#define PL_AVX2 __attribute__((target("avx2,bmi2,f16c,sse4.2")))
#define PL_AVX512 \
    __attribute__((target("avx2,bmi2,f16c,pclmul,popcnt,vpclmulqdq,avx512bw,avx512dq,avx512vl," \
                          "avx512vbmi,avx512vbmi2,avx512vnni")))
#elif defined(__aarch64__)
#define PL_HAS_NEON 1
#endif

/* For a function that is called only while `pl_use_simd` is set. */
#ifdef PL_HAS_AVX2
#define PL_VECTORS PL_AVX2
#else
#define PL_VECTORS
#endif
#if defined(PL_HAS_AVX2) || defined(PL_HAS_NEON)
#define PL_HAS_FAST_JPEG 1
#endif

#define PL_INLINE __attribute__((always_inline)) static inline

/* Loop pragmas. PL_INDEPENDENT promises that no iteration reads what another one writes. */
#ifdef __clang__
#define PL_NEVER_UNROLLED _Pragma("nounroll")
#define PL_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define PL_NEVER_UNROLLED _Pragma("GCC unroll 0")
#define PL_INDEPENDENT _Pragma("GCC ivdep")
#endif

/* Target attributes, for macros that take the name of a variant. */
#define PL_TARGET_portable
#define PL_TARGET_avx2 PL_AVX2
#define PL_TARGET_avx512 PL_AVX512

/* Compiles a PL_INLINE function once for the baseline, which has SSE2 or NEON, and once for AVX2.
   PL_DISPATCH names the one to call. */
#ifdef PL_HAS_AVX2
#define PL_DEFINE_VARIANTS(name, parameters, arguments) \
    static void name##_portable parameters { name arguments; } \
    PL_AVX2 static void name##_avx2 parameters { name arguments; }
#define PL_DISPATCH(name) (pl_use_simd ? name##_avx2 : name##_portable)
#else
#define PL_DEFINE_VARIANTS(name, parameters, arguments) \
    static void name##_portable parameters { name arguments; }
#define PL_DISPATCH(name) name##_portable
#endif

/* The same, and once more for AVX-512. Many loops gain nothing from that. */
#ifdef PL_HAS_AVX2
#define PL_DEFINE_WIDE_VARIANTS(name, parameters, arguments) \
    PL_DEFINE_VARIANTS(name, parameters, arguments) \
    PL_AVX512 static void name##_avx512 parameters { name arguments; }
#define PL_DISPATCH_WIDE(name) (pl_use_avx512 ? name##_avx512 : PL_DISPATCH(name))
#else
#define PL_DEFINE_WIDE_VARIANTS PL_DEFINE_VARIANTS
#define PL_DISPATCH_WIDE PL_DISPATCH
#endif

/* True while the AVX2 or NEON variants are in use. */
extern bool pl_use_simd;
/* True while the AVX-512 variants are in use too. */
extern bool pl_use_avx512;

/* Selects the widest variants that the CPU supports, with vectors of at most `bits`. */
void pl_cpu_limit_vectors(int bits);
/* Returns "avx512", "avx2", "neon" or "portable". */
const char *pl_cpu_variant(void);

#endif
