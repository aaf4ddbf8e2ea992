/* The NEON forms of the kernels against the portable ones. `make fuzz-arm` runs it. */
#include <stdio.h>
#include <stdlib.h>

#include "base/cpu.h"
#include "kernels/array/byte_table.h"
#include "kernels/image/resize.h"

enum { CASES = 2000, SIDE = 80, VALUES = 3 * SIDE * SIDE };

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
        for (int simd = 0; simd < 2; simd++) {
            pl_cpu_limit_vectors(128 * simd);
            pl_resize_bilinear((char *)resized[simd], image, sides[2], sides[3], NULL);
            pl_map_bytes(mapped[simd], pixels, sides[0] * sides[1], pixels + VALUES - 256);
        }
        if (memcmp(resized[0], resized[1], sizeof *resized) ||
            memcmp(mapped[0], mapped[1], sizeof *mapped))
            return fprintf(stderr, "case %d differs\n", number), 1;
    }
    printf("%d cases: %s equals portable\n", CASES, pl_cpu_variant());
    return !pl_use_simd;
}
