/* Strips of an image's lines, transposed so that a filter along the lines can use whole vectors. */
#ifndef PL_STRIPS_H
#define PL_STRIPS_H

#include "base/platform.h"

/* Lines of `length` bytes, which start `step` bytes apart. */
typedef struct {
    uint8_t *data;
    int64_t count, length, step;
} pl_lines;

/* A strip holds the first byte of each of this many lines, then the second of each, and so on. */
enum { PL_STRIP_LINES = 32 };

/* The lines of the strip that starts at `first`. The last strip may have fewer. */
static inline pl_lines pl_strip_at(pl_lines lines, int64_t first) {
    return (pl_lines){lines.data + first * lines.step, PL_MIN(lines.count - first, PL_STRIP_LINES),
                      lines.length, lines.step};
}

/* A short strip is filled up with copies of its last line, and must still be when it is stored. */
void pl_load_strip(uint8_t *strip, pl_lines from);
void pl_store_strip(pl_lines into, const uint8_t *strip);

#endif
