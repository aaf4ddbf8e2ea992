/* The NEON forms of the kernels against the portable ones. `make fuzz-arm` runs it. */
#include <stdio.h>
#include <stdlib.h>

#include "base/cpu.h"
#include "data/byte_table.h"
#include "kernels/image/fixed_filters.h"
#include "kernels/image/resize.h"

enum { CASES = 2000, SIDE = 80, VALUES = 3 * SIDE * SIDE };

/* Filtering across an image must equal filtering down its transpose. */
static bool filters_agree(const uint8_t *pixels, const int64_t *sides, pl_fixed_filter filter) {
    static uint8_t transposed[VALUES], across[VALUES], down[VALUES];
    int64_t height = sides[0], width = sides[1], wanted = sides[3];
    pl_axis axis = {filter, width, wanted, 0, (float)width, {0, wanted}};
    if (pl_axis_only_copies(&axis)) return true;
    for (int64_t i = 0; i < height * width; i++)
        transposed[i % width * height + i / width] = pixels[i];
    pl_range given = pl_axis_sources(&axis);
    pl_cpu_limit_vectors(128);
    pl_resample_across((pl_lines){across, height, wanted, wanted},
                       (pl_lines){(uint8_t *)pixels + given.start, height, given.count, width},
                       &axis);
    pl_cpu_limit_vectors(0);
    pl_resample_down((pl_lines){down, wanted, height, height},
                     (pl_lines){transposed + given.start * height, given.count, height, height},
                     &axis);
    for (int64_t i = 0; i < height * wanted; i++)
        if (across[i] != down[i % wanted * height + i / wanted]) return false;
    return true;
}

int main(void) {
    static uint8_t pixels[VALUES], mapped[2][VALUES];
    static float resized[2][VALUES];
    pl_stream random = {1};
    for (int number = 0; number < CASES; number++) {
        int64_t sides[4];
        for (int i = 0; i < 4; i++) sides[i] = 1 + (int64_t)pl_next_below(&random, SIDE);
        for (int i = 0; i < VALUES; i++) pixels[i] = (uint8_t)pl_next_below(&random, 256);
        pl_image image = {(const char *)pixels,
                          (int64_t[]){sides[0], sides[1], 3},
                          (int64_t[]){3 * sides[1], 3, 1},
                          {.kind = PL_U8, .itemsize = 1}};
        bool agrees = filters_agree(pixels, sides, PL_FIXED_BOX + number % 5);
        for (int simd = 0; simd < 2; simd++) {
            pl_cpu_limit_vectors(128 * simd);
            pl_resize_bilinear((char *)resized[simd], image, sides[2], sides[3], NULL);
            pl_map_bytes(mapped[simd], pixels, sides[0] * sides[1], pixels + VALUES - 256);
        }
        if (!agrees || memcmp(resized[0], resized[1], sizeof *resized) ||
            memcmp(mapped[0], mapped[1], sizeof *mapped))
            return fprintf(stderr, "case %d differs\n", number), 1;
    }
    printf("%d cases: %s equals portable\n", CASES, pl_cpu_variant());
    return !pl_use_simd;
}
