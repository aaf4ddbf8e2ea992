/* The arithmetic of pixels.h, for vectors of either width. Each 128 bits hold one block.

   A file that includes this first defines `vector`, `half_vector`, `INLINE`, and `OP(name)`, which
   gives an intrinsic's full name. */
#include <string.h>

#include "codecs/jpeg/dct.h"

/* A vector's 16-bit values, as 32 bits each or as pairs of 16. */
typedef struct {
    vector low, high;
} wide;

INLINE wide paired(vector a, vector b) {
    return (wide){OP(unpacklo_epi16)(a, b), OP(unpackhi_epi16)(a, b)};
}

INLINE wide mixed(wide pairs, int first, int second) {
    vector factors = OP(set1_epi32)((int)((unsigned)second << 16 | (uint16_t)first));
    return (wide){OP(madd_epi16)(pairs.low, factors), OP(madd_epi16)(pairs.high, factors)};
}

INLINE wide plus(wide a, wide b) {
    return (wide){OP(add_epi32)(a.low, b.low), OP(add_epi32)(a.high, b.high)};
}

INLINE wide minus(wide a, wide b) {
    return (wide){OP(sub_epi32)(a.low, b.low), OP(sub_epi32)(a.high, b.high)};
}

INLINE vector narrowed(wide a, int shift) {
    return OP(packs_epi32)(OP(srai_epi32)(a.low, shift), OP(srai_epi32)(a.high, shift));
}

/* A 1-D inverse DCT across the eight vectors. 16-bit sums wrap, as libjpeg-turbo's do. */
INLINE void transform(vector *v, int shift) {
    vector half = OP(set1_epi32)(1 << (shift - 1));
    wide ends = paired(OP(add_epi16)(v[0], v[4]), OP(sub_epi16)(v[0], v[4]));
    wide sum = plus(mixed(ends, ONE, 0), (wide){half, half});
    wide difference = plus(mixed(ends, 0, ONE), (wide){half, half});
    wide middles = paired(v[2], v[6]);
    wide outer = mixed(middles, F_0_541 + F_0_765, F_0_541);
    wide inner = mixed(middles, F_0_541, F_0_541 - F_1_847);
    wide even[] = {plus(sum, outer), plus(difference, inner), minus(difference, inner),
                   minus(sum, outer)};

    wide crossed = paired(OP(add_epi16)(v[7], v[3]), OP(add_epi16)(v[5], v[1]));
    wide first = mixed(crossed, F_1_175 - F_1_961, F_1_175);
    wide second = mixed(crossed, F_1_175, F_1_175 - F_0_390);
    wide far = paired(v[7], v[1]), near = paired(v[5], v[3]);
    wide odd[] = {plus(mixed(far, -F_0_899, F_1_501 - F_0_899), second),
                  plus(mixed(near, -F_2_562, F_3_072 - F_2_562), first),
                  plus(mixed(near, F_2_053 - F_2_562, -F_2_562), second),
                  plus(mixed(far, F_0_298 - F_0_899, -F_0_899), first)};
    for (int i = 0; i < 4; i++) {
        v[i] = narrowed(plus(even[i], odd[i]), shift);
        v[7 - i] = narrowed(minus(even[i], odd[i]), shift);
    }
}

/* Transposes each block within its own 128 bits of the vectors. */
INLINE void transpose(vector *v) {
    for (int round = 0; round < 3; round++) {
        vector shuffled[8];
        for (int i = 0; i < 4; i++) {
            shuffled[2 * i] = OP(unpacklo_epi16)(v[i], v[i + 4]);
            shuffled[2 * i + 1] = OP(unpackhi_epi16)(v[i], v[i + 4]);
        }
        for (int i = 0; i < 8; i++) v[i] = shuffled[i];
    }
}

/* `v` holds columns. In each 128 bits, `lines[i]` gets that block's lines 2i and 2i + 1. They are
   transposed after packing to bytes, which halves the work. */
INLINE void to_lines(vector *lines, const vector *v) {
    for (int i = 0; i < 4; i++)
        lines[i] = OP(packs_epi16)(v[2 * i], v[2 * i + 1]) ^ OP(set1_epi8)(-128);
    for (int round = 0; round < 3; round++) {
        vector shuffled[4];
        for (int i = 0; i < 2; i++) {
            shuffled[2 * i] = OP(unpacklo_epi8)(lines[i], lines[i + 2]);
            shuffled[2 * i + 1] = OP(unpackhi_epi8)(lines[i], lines[i + 2]);
        }
        for (int i = 0; i < 4; i++) lines[i] = shuffled[i];
    }
}

/* `v` holds rows of coefficients. */
INLINE void transform_blocks(vector *lines, vector *v) {
    transform(v, 11);
    transpose(v);
    transform(v, 18);
    to_lines(lines, v);
}

INLINE vector samples_at(const uint8_t *at) {
    half_vector bytes;
    memcpy(&bytes, at, sizeof bytes);
    return OP(cvtepu8_epi16)(bytes);
}

INLINE vector thrice_plus(vector near, vector far) {
    return OP(add_epi16)(OP(add_epi16)(near, far), OP(add_epi16)(near, near));
}

INLINE void upsample(uint8_t *into, const uint8_t *near, const uint8_t *far, int64_t count) {
    vector left_bias = OP(set1_epi16)(far ? 8 : 4), right_bias = OP(set1_epi16)(far ? 7 : 8);
    far = far ? far : near;
    for (int64_t x = 0; x < count; x += sizeof(half_vector)) {
        vector sums[3];
        for (int i = 0; i < 3; i++)
            sums[i] = thrice_plus(samples_at(near + x + i - 1), samples_at(far + x + i - 1));
        vector left = thrice_plus(sums[1], OP(add_epi16)(sums[0], left_bias));
        vector right = thrice_plus(sums[1], OP(add_epi16)(sums[2], right_bias));
        right = OP(slli_epi16)(OP(srli_epi16)(right, 4), 8);
        right |= OP(srli_epi16)(left, 4);
        memcpy(into + 2 * x, &right, sizeof right);
    }
}

INLINE void colours_of(vector y, vector cb, vector cr, vector *rgb) {
    cb = OP(sub_epi16)(cb, OP(set1_epi16)(128));
    cr = OP(sub_epi16)(cr, OP(set1_epi16)(128));
    vector half = OP(set1_epi32)(1 << 15);
    vector green =
        narrowed(plus(mixed(paired(cb, cr), GREEN_BY_BLUE, GREEN_BY_RED), (wide){half, half}), 16);
    rgb[0] = OP(add_epi16)(OP(add_epi16)(y, cr), OP(mulhrs_epi16)(cr, OP(set1_epi16)(RED_BY_RED)));
    rgb[1] = OP(add_epi16)(OP(sub_epi16)(y, cr), green);
    rgb[2] = OP(add_epi16)(OP(add_epi16)(y, OP(add_epi16)(cb, cb)),
                           OP(mulhrs_epi16)(cb, OP(set1_epi16)(BLUE_BY_BLUE)));
}

/* Without `cb` and `cr`, each plane is the luma. */
INLINE void planes_at(vector *planes, const uint8_t *y, const uint8_t *cb, const uint8_t *cr,
                      int64_t x) {
    vector luma, blue, red, zero = {0}, low[3], high[3];
    memcpy(&luma, y + x, sizeof luma);
    planes[0] = planes[1] = planes[2] = luma;
    if (!cb) return;
    memcpy(&blue, cb + x, sizeof blue), memcpy(&red, cr + x, sizeof red);
    colours_of(OP(unpacklo_epi8)(luma, zero), OP(unpacklo_epi8)(blue, zero),
               OP(unpacklo_epi8)(red, zero), low);
    colours_of(OP(unpackhi_epi8)(luma, zero), OP(unpackhi_epi8)(blue, zero),
               OP(unpackhi_epi8)(red, zero), high);
    for (int i = 0; i < 3; i++) planes[i] = OP(packus_epi16)(low[i], high[i]);
}
