/* Which form of each vector kernel runs. All forms give the same bits. */
#ifndef PL_CPU_H
#define PL_CPU_H

#include <stdbool.h>

#if defined(__x86_64__)
#define PL_HAS_AVX2 1
#define PL_AVX2 __attribute__((target("avx2,bmi2,f16c,sse4.2")))
#elif defined(__aarch64__)
#define PL_HAS_NEON 1
#endif

#define PL_INLINE __attribute__((always_inline)) static inline

/* Each goes before a loop. The second promises that no turn reads what another one writes. */
#ifdef __clang__
#define PL_NEVER_UNROLLED _Pragma("nounroll")
#define PL_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define PL_NEVER_UNROLLED _Pragma("GCC unroll 0")
#define PL_INDEPENDENT _Pragma("GCC ivdep")
#endif

/* For a macro that is given the name of a form. */
#define PL_TARGET_portable
#define PL_TARGET_avx2 PL_AVX2

/* Compiles a PL_INLINE function once for the baseline, which has SSE2 or NEON, and once for AVX2.
   PL_BEST_FORM names the one to call. */
#ifdef PL_HAS_AVX2
#define PL_TWO_FORMS(name, parameters, arguments) \
    static void name##_portable parameters { name arguments; } \
    PL_AVX2 static void name##_avx2 parameters { name arguments; }
#define PL_BEST_FORM(name) (pl_vectors ? name##_avx2 : name##_portable)
#else
#define PL_TWO_FORMS(name, parameters, arguments) \
    static void name##_portable parameters { name arguments; }
#define PL_BEST_FORM(name) name##_portable
#endif

/* True while the AVX2 or NEON forms are in use. */
extern bool pl_vectors;

/* Turns the vector forms on, where the CPU has them, or off. */
void pl_cpu_use_vectors(bool wanted);
/* "avx2", "neon" or "portable". */
const char *pl_cpu_variant(void);

#endif
