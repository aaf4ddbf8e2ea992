#include "data/strided_copy.h"

#include <string.h>

#include "base/cpu.h"

#define LINE_COPIER(name, UNIT) \
    static void name(char *restrict into, const char *restrict from, int64_t count, int64_t step, \
                     int64_t unit) { \
        (void)unit; \
        _Pragma("GCC unroll 4") for (int64_t i = 0; i < count; i++) \
            memcpy(into + i * (UNIT), from + i * step, (size_t)(UNIT)); \
    }

LINE_COPIER(copy_1, 1)
LINE_COPIER(copy_2, 2)
LINE_COPIER(copy_3, 3)
LINE_COPIER(copy_4, 4)
LINE_COPIER(copy_8, 8)
LINE_COPIER(copy_12, 12)
LINE_COPIER(copy_16, 16)

/* For a line of a small image, a call of memcpy would cost more than the copy. */
enum { PIECE = 16, LARGEST_BY_PIECES = 256 };

static inline void copy_by_pieces(char *restrict into, const char *restrict from, int64_t size) {
    for (int64_t done = 0; done < size - PIECE; done += PIECE) {
        memcpy(into + done, from + done, PIECE);
        __asm__ volatile(""); /* or the compiler makes a call of it again */
    }
    memcpy(into + size - PIECE, from + size - PIECE, PIECE);
}

static void copy_any(char *restrict into, const char *restrict from, int64_t count, int64_t step,
                     int64_t unit) {
    pl_spread_line(into, unit, from, step, count, unit);
}

static void repeat_unit(char *restrict into, const char *restrict from, int64_t count, int64_t step,
                        int64_t unit) {
    (void)step;
    size_t total = (size_t)(count * unit);
    if (!memcmp(from, from + 1, (size_t)unit - 1)) {
        memset(into, *from, total);
        return;
    }
    memcpy(into, from, (size_t)unit);
    for (size_t done = (size_t)unit; done < total; done *= 2)
        memcpy(into + done, into, done < total - done ? done : total - done);
}

void pl_spread_line(char *restrict into, int64_t into_step, const char *restrict from, int64_t step,
                    int64_t count, int64_t unit) {
#define SPREAD(UNIT) \
    for (int64_t i = 0; i < count; i++) memcpy(into + i * into_step, from + i * step, UNIT)
    if (unit < PIECE || unit > LARGEST_BY_PIECES) {
        PL_FOR_UNIT(unit, SPREAD)
    } else {
        for (int64_t i = 0; i < count; i++)
            copy_by_pieces(into + i * into_step, from + i * step, unit);
    }
}

pl_line_copier *pl_choose_line_copier(int64_t unit, int64_t step) {
    if (!step) return repeat_unit;
#ifdef PL_HAS_AVX2
    pl_line_copier *vector = pl_use_simd ? pl_choose_line_copier_avx2(unit, step) : NULL;
    if (vector) return vector;
#endif
    switch (unit) {
    case 1: return copy_1;
    case 2: return copy_2;
    case 3: return copy_3;
    case 4: return copy_4;
    case 8: return copy_8;
    case 12: return copy_12;
    case 16: return copy_16;
    default: return copy_any;
    }
}
