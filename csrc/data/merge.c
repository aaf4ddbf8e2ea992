#include "data/merge.h"

#include <stddef.h>

#include "base/cpu.h"

/* The compiler vectorises these, since the number of planes is a constant. */
#define MERGER(BITS, PLANES) \
    PL_VECTORS static void merge_##BITS##_##PLANES(char *into, const char *const *planes, \
                                                   int64_t count) { \
        typedef uint##BITS##_t __attribute__((aligned(1), may_alias)) word; \
        const word *from[PLANES]; \
        for (int c = 0; c < PLANES; c++) from[c] = (const word *)planes[c]; \
        PL_INDEPENDENT for (int64_t i = 0; i < count; i++) for (int c = 0; c < PLANES; c++)( \
            (word *)into)[i * PLANES + c] = from[c][i]; \
    }
#define MERGERS(BITS) MERGER(BITS, 2) MERGER(BITS, 3) MERGER(BITS, 4)
#define ROW(BITS) [BITS / 8] = {[2] = merge_##BITS##_2, merge_##BITS##_3, merge_##BITS##_4}
MERGERS(8)
MERGERS(16)
MERGERS(32)
MERGERS(64)

pl_merger *pl_choose_merger(int64_t unit, int planes) {
    static pl_merger *const mergers[][PL_MOST_MERGED + 1] = {ROW(8), ROW(16), ROW(32), ROW(64)};
    return pl_use_simd && unit <= 8 && planes <= PL_MOST_MERGED ? mergers[unit][planes] : NULL;
}
