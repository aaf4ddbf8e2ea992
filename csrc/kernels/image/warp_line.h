/* Vector forms of transform.c's bilinear interpolation, for pixels of three bytes. */
#ifndef PL_WARP_LINE_H
#define PL_WARP_LINE_H

#include <stdint.h>

enum { PL_WARP_SLACK = 8 };

/* Pixel i of the line lies xs[i] and ys[i] past a source's column and row. A column below -1 is
   outside the source, which has a border. */
typedef struct {
    const char *origin, *fill;
    int32_t step; /* from one row to the next */
    int64_t width;
    const double *xs, *ys;
    const int32_t *columns;
    int32_t *rows; /* with room for PL_WARP_SLACK more */
} pl_warp_line;

/* Writes the pixels from `at` on, while they lie inside. Returns the first that it has not done. */
int64_t pl_warp_run_avx2(char *into, const pl_warp_line *line, int64_t at);
/* Writes them all, and overwrites `rows`. */
void pl_warp_line_avx512(char *into, const pl_warp_line *line);

#endif
