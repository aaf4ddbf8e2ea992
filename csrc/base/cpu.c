#include "base/cpu.h"

bool pl_use_simd, pl_use_avx512;

void pl_cpu_limit_vectors(int bits) {
#if defined(PL_HAS_AVX2)
    __builtin_cpu_init();
    /* Every CPU with these also has F16C and SSE4.2. */
    pl_use_simd = bits >= 256 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") &&
                  __builtin_cpu_supports("fma");
    /* This leaves out the first CPUs with AVX-512, whose clocks slow down when they use it. */
    pl_use_avx512 = bits >= 512 && pl_use_simd && __builtin_cpu_supports("avx512bw") &&
                    __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
                    __builtin_cpu_supports("avx512vbmi") && __builtin_cpu_supports("avx512vbmi2") &&
                    __builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("vpclmulqdq");
#elif defined(PL_HAS_NEON)
    pl_use_simd = bits >= 128;
#else
    (void)bits;
#endif
}

const char *pl_cpu_variant(void) {
#ifdef PL_HAS_NEON
    return pl_use_simd ? "neon" : "portable";
#else
    return pl_use_avx512 ? "avx512" : pl_use_simd ? "avx2" : "portable";
#endif
}

__attribute__((constructor)) static void choose_at_load(void) { pl_cpu_limit_vectors(512); }
