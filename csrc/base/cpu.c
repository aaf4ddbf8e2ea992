#include "base/cpu.h"

bool pl_use_simd;

void pl_cpu_set_simd(bool wanted) {
#if defined(PL_HAS_AVX2)
    __builtin_cpu_init();
    /* Every CPU with these two also has F16C and SSE4.2. */
    pl_use_simd = wanted && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
#elif defined(PL_HAS_NEON)
    pl_use_simd = wanted;
#else
    (void)wanted;
#endif
}

const char *pl_cpu_variant(void) {
#ifdef PL_HAS_NEON
    return pl_use_simd ? "neon" : "portable";
#else
    return pl_use_simd ? "avx2" : "portable";
#endif
}

__attribute__((constructor)) static void choose_at_load(void) { pl_cpu_set_simd(true); }
