/* Elementwise steps that NumPy does not offer as ufunc loops. */
#include <math.h>

#include "kernels/elementwise.h"

#define AT(TYPE, operand) (*(TYPE *)(args[operand] + i * steps[operand]))

#define SELECT(BITS) \
    static void select_##BITS(char **args, const intptr_t *count, const intptr_t *steps, \
                              void *unused) { \
        (void)unused; \
        typedef uint##BITS##_t word; \
        const uint8_t *restrict condition = (const void *)args[0]; \
        const word *restrict yes = (const void *)args[1], *restrict no = (const void *)args[2]; \
        word *restrict into = (void *)args[3]; \
        intptr_t total = *count; \
        if (steps[0] && steps[1] && steps[2]) \
            for (intptr_t i = 0; i < total; i++) { \
                word a = yes[i], b = no[i]; \
                into[i] = condition[i] ? a : b; \
            } \
        else \
            for (intptr_t i = 0; i < total; i++) { \
                word a = AT(word, 1), b = AT(word, 2); \
                into[i] = AT(uint8_t, 0) ? a : b; \
            } \
    }
SELECT(8)
SELECT(16)
SELECT(32)
SELECT(64)

pl_loop *pl_select_loop(int itemsize) {
    switch (itemsize) {
    case 1: return select_8;
    case 2: return select_16;
    case 4: return select_32;
    case 8: return select_64;
    default: return NULL;
    }
}

#define POWER(TYPE, FUNCTION) \
    static void power_##TYPE(char **args, const intptr_t *count, const intptr_t *steps, \
                             void *unused) { \
        (void)unused; \
        for (intptr_t i = 0; i < *count; i++) AT(TYPE, 2) = FUNCTION(AT(TYPE, 0), AT(TYPE, 1)); \
    }
POWER(float, powf)
POWER(double, pow)

pl_loop *pl_scalar_power_loop(int kind) {
    return kind == PL_F32 ? power_float : kind == PL_F64 ? power_double : NULL;
}
