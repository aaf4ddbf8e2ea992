#include "data/strided_copy.h"

#include <stdlib.h>
#include <string.h>

#include "base/cpu.h"
#include "data/buffer.h"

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
enum { PIECE = 16, LARGEST_BY_PIECES = 256, PREFETCHED_BYTES = 4096 };

static inline void copy_by_pieces(char *restrict into, const char *restrict from, int64_t size) {
    for (int64_t done = 0; done < size - PIECE; done += PIECE) {
        memcpy(into + done, from + done, PIECE);
        __asm__ volatile(""); /* or the compiler makes a call of it again */
    }
    memcpy(into + size - PIECE, from + size - PIECE, PIECE);
}

static void spread_line(char *restrict into, int64_t into_step, const char *restrict from,
                        int64_t step, int64_t count, int64_t unit) {
#define SPREAD(UNIT) \
    _Pragma("GCC unroll 4") for (int64_t i = 0; i < count; i++) \
        memcpy(into + i * into_step, from + i * step, UNIT)
    if (unit < PIECE) {
        PL_FOR_UNIT(unit, SPREAD)
    } else if (unit > LARGEST_BY_PIECES) {
        /* The hardware does not foresee the next line of a crop. */
        const int64_t ahead = (PREFETCHED_BYTES + unit - 1) / unit;
        const bool has_gaps = llabs(step) > unit + PL_ALIGNMENT && unit <= PREFETCHED_BYTES;
        const int64_t prefetched = has_gaps ? count - ahead : 0;
        for (int64_t i = 0; i < count; i++) {
            for (int64_t at = 0; i < prefetched && at < unit + PL_ALIGNMENT; at += PL_ALIGNMENT)
                __builtin_prefetch(from + (i + ahead) * step + PL_MIN(at, unit - 1));
            pl_copy_bytes(into + i * into_step, from + i * step, (size_t)unit);
        }
    } else {
        for (int64_t i = 0; i < count; i++)
            copy_by_pieces(into + i * into_step, from + i * step, unit);
    }
}

static void copy_any(char *restrict into, const char *restrict from, int64_t count, int64_t step,
                     int64_t unit) {
    spread_line(into, unit, from, step, count, unit);
}

static void repeat_unit(char *restrict into, const char *restrict from, int64_t count, int64_t step,
                        int64_t unit) {
    (void)step;
    size_t total = (size_t)(count * unit);
    memcpy(into, from, (size_t)unit);
    for (size_t done = (size_t)unit; done < total; done *= 2)
        memcpy(into + done, into, done < total - done ? done : total - done);
}

pl_line_copier *pl_choose_line_copier(int64_t unit, int64_t step) {
#ifdef PL_HAS_AVX2
    pl_line_copier *vector = pl_use_simd ? pl_choose_line_copier_avx2(unit, step) : NULL;
    if (vector) return vector;
#endif
    if (!step) return repeat_unit;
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

/* For a long line. `memset` need not read the memory that it fills. */
static void fill_line(char *restrict into, const char *restrict from, int64_t count, int64_t step,
                      int64_t unit) {
    if (memcmp(from, from + 1, (size_t)unit - 1))
        pl_choose_line_copier(unit, step)(into, from, count, step, unit);
    else memset(into, *from, (size_t)(count * unit));
}

/* A strip's source and destination stay in the first-level cache while it is crossed. */
enum { LONGEST_SHORT_LINE = 8, STRIP_BYTES = 8 << 10, SHORTEST_STRIP = 32 };
enum { SHORTEST_MEMSET = 256 };

pl_plane_copy pl_plan_plane_copy(pl_copy_axis inner, pl_copy_axis outer, int64_t unit) {
    pl_plane_copy plane = {.line = inner, .across = outer, .unit = unit, .strip = inner.size};
    bool is_short = inner.size <= LONGEST_SHORT_LINE && outer.size > inner.size && unit <= PIECE;
    if (outer.step == unit && inner.into_step == unit) {
        if (is_short && outer.into_step == inner.size * unit)
            plane.merge = pl_choose_merger(unit, (int)inner.size);
        if (inner.step) plane.transpose = pl_choose_transposer(unit, inner.size, outer.size);
        if (plane.merge || plane.transpose) return plane;
    }
    if (is_short) plane.line = outer, plane.across = inner;
    if (is_short || (outer.step && llabs(outer.step) < llabs(inner.step))) {
        int64_t stride = PL_MAX(llabs(plane.line.step), llabs(plane.line.into_step));
        plane.strip = PL_MAX(SHORTEST_STRIP, STRIP_BYTES / PL_MAX(stride, 1));
    }
    bool is_long_fill = !plane.line.step && plane.strip * unit >= SHORTEST_MEMSET;
    if (plane.line.into_step == unit)
        plane.pack_line = is_long_fill ? fill_line : pl_choose_line_copier(unit, plane.line.step);
    return plane;
}

void pl_copy_plane(const pl_plane_copy *plane, char *into, const char *from) {
    const pl_copy_axis line = plane->line, across = plane->across;
    if (plane->merge) {
        const char *planes[PL_MOST_MERGED];
        for (int64_t i = 0; i < line.size; i++) planes[i] = from + i * line.step;
        plane->merge(into, planes, across.size);
        return;
    }
    if (plane->transpose) {
        plane->transpose(into, across.into_step, from, line.step, line.size, across.size);
        return;
    }
    for (int64_t first = 0; first < line.size; first += plane->strip) {
        int64_t count = PL_MIN(plane->strip, line.size - first);
        for (int64_t i = 0; i < across.size; i++) {
            char *to = into + first * line.into_step + i * across.into_step;
            const char *source = from + first * line.step + i * across.step;
            if (plane->pack_line) plane->pack_line(to, source, count, line.step, plane->unit);
            else spread_line(to, line.into_step, source, line.step, count, plane->unit);
        }
    }
}
