/* What the forms of pixels.h for each instruction set share. */
#ifndef PL_DCT_H
#define PL_DCT_H

#include "base/cpu.h"

/* The factors of Loeffler, Ligtenberg and Moschytz's transform, times 2^13. */
/* clang-format off */
enum {
    F_0_298 = 2446, F_0_390 = 3196, F_0_541 = 4433, F_0_765 = 6270, F_0_899 = 7373, F_1_175 = 9633,
    F_1_501 = 12299, F_1_847 = 15137, F_1_961 = 16069, F_2_053 = 16819, F_2_562 = 20995,
    F_3_072 = 25172, ONE = 8192,
};
/* Those of the reduced transforms, to four samples and to two. */
enum {
    F_0_211 = 1730, F_0_509 = 4176, F_0_601 = 4926, F_1_061 = 8697, F_1_451 = 11893,
    F_2_172 = 17799, F_0_720 = 5906, F_0_850 = 6967, F_1_272 = 10426, F_3_624 = 29692,
};
/* clang-format on */

/* The fractional parts of the colour conversion. They give libjpeg's rounding for every value. */
enum { RED_BY_RED = 13173, BLUE_BY_BLUE = -7471 };     /* times 2^15 */
enum { GREEN_BY_BLUE = -22554, GREEN_BY_RED = 18734 }; /* times 2^16 */

/* Below this, no step of a reduced transform leaves 16 bits. A photo's stay below 1,200. */
enum { PL_LARGEST_REDUCED = 1536 };

/* The zigzag position of the coefficient in this row and column. */
PL_INLINE int pl_zigzag(int row, int column) {
    bool is_late = row + column > 7;
    if (is_late) row = 7 - row, column = 7 - column;
    int diagonal = row + column,
        position = diagonal * (diagonal + 1) / 2 + (diagonal % 2 ? row : column);
    return is_late ? 63 - position : position;
}

#endif
