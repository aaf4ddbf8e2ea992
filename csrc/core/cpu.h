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

/* True while the AVX2 or NEON forms are in use. */
extern bool pl_vectors;

/* Turns the vector forms on, where the CPU has them, or off. */
void pl_cpu_use_vectors(bool wanted);
/* "avx2", "neon" or "portable". */
const char *pl_cpu_variant(void);

#endif
