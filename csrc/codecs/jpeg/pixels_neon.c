#include "base/cpu.h"
#include "codecs/jpeg/dct.h"
#include "codecs/jpeg/pixels.h"

#ifdef PL_HAS_NEON
#include <arm_neon.h>
#include <string.h>

/* Eight values of 32 bits. */
typedef struct {
    int32x4_t low, high;
} wide;

PL_INLINE wide mixed(int16x8_t a, int16_t first, int16x8_t b, int16_t second) {
    return (wide){vmlal_n_s16(vmull_n_s16(vget_low_s16(a), first), vget_low_s16(b), second),
                  vmlal_high_n_s16(vmull_high_n_s16(a, first), b, second)};
}

PL_INLINE wide plus(wide a, wide b) { return (wide){a.low + b.low, a.high + b.high}; }

PL_INLINE wide minus(wide a, wide b) { return (wide){a.low - b.low, a.high - b.high}; }

/* Rounds, and saturates. */
PL_INLINE int16x8_t narrowed(wide a, int shift) {
    int32x4_t by = vdupq_n_s32(-shift);
    return vqmovn_high_s32(vqmovn_s32(vrshlq_s32(a.low, by)), vrshlq_s32(a.high, by));
}

PL_INLINE void butterflies(int16x8_t *v, const wide *even, const wide *odd, const int size,
                           int shift) {
    for (int i = 0; i < size / 2; i++) {
        v[i] = narrowed(plus(even[i], odd[i]), shift);
        v[size - 1 - i] = narrowed(minus(even[i], odd[i]), shift);
    }
}

/* A 1-D inverse DCT across the eight vectors. It leaves `size` results in the first ones. */
PL_INLINE void transform(int16x8_t *v, const int size, int shift) {
    if (size == 2) {
        wide mean = mixed(v[0], 2 * ONE, v[0], 2 * ONE);
        wide odd = plus(mixed(v[7], -F_0_720, v[5], F_0_850), mixed(v[3], -F_1_272, v[1], F_3_624));
        butterflies(v, &mean, &odd, 2, shift + 2);
    } else if (size == 4) {
        wide mean = mixed(v[0], ONE, v[0], ONE), middle = mixed(v[2], F_1_847, v[6], -F_0_765);
        wide even[] = {plus(mean, middle), minus(mean, middle)};
        wide odd[] = {
            plus(mixed(v[7], -F_0_509, v[5], -F_0_601), mixed(v[3], F_0_899, v[1], F_2_562)),
            plus(mixed(v[7], -F_0_211, v[5], F_1_451), mixed(v[3], -F_2_172, v[1], F_1_061))};
        butterflies(v, even, odd, 4, shift + 1);
    } else {
        wide sum = mixed(v[0], ONE, v[4], ONE), difference = mixed(v[0], ONE, v[4], -ONE);
        wide outer = mixed(v[2], F_0_541 + F_0_765, v[6], F_0_541);
        wide inner = mixed(v[2], F_0_541, v[6], F_0_541 - F_1_847);
        wide even[] = {plus(sum, outer), plus(difference, inner), minus(difference, inner),
                       minus(sum, outer)};
        wide first = mixed(v[7] + v[3], F_1_175 - F_1_961, v[5] + v[1], F_1_175);
        wide second = mixed(v[7] + v[3], F_1_175, v[5] + v[1], F_1_175 - F_0_390);
        wide odd[] = {plus(mixed(v[7], -F_0_899, v[1], F_1_501 - F_0_899), second),
                      plus(mixed(v[5], -F_2_562, v[3], F_3_072 - F_2_562), first),
                      plus(mixed(v[5], F_2_053 - F_2_562, v[3], -F_2_562), second),
                      plus(mixed(v[7], F_0_298 - F_0_899, v[1], -F_0_899), first)};
        butterflies(v, even, odd, 8, shift);
    }
}

PL_INLINE void transpose(int16x8_t *v) {
    for (int round = 0; round < 3; round++) {
        int16x8_t shuffled[8];
        for (int i = 0; i < 4; i++) {
            shuffled[2 * i] = vzip1q_s16(v[i], v[i + 4]);
            shuffled[2 * i + 1] = vzip2q_s16(v[i], v[i + 4]);
        }
        for (int i = 0; i < 8; i++) v[i] = shuffled[i];
    }
}

/* Puts the coefficients in rows. A table lookup takes half of the block. */
PL_INLINE void gather_rows(int16x8_t *rows, const int16x8_t *parts) {
    uint8x16x4_t halves[2];
    for (int i = 0; i < 8; i++) halves[i / 4].val[i % 4] = (uint8x16_t)parts[i];
#pragma GCC unroll 8
    for (int row = 0; row < 8; row++) {
#define BYTES(column) (uint16_t)(pl_zigzag(row, column) * 0x202 + 0x100)
        uint8x16_t places = (uint8x16_t)(uint16x8_t){BYTES(0), BYTES(1), BYTES(2), BYTES(3),
                                                     BYTES(4), BYTES(5), BYTES(6), BYTES(7)};
        rows[row] = (int16x8_t)vqtbx4q_u8(vqtbl4q_u8(halves[0], places), halves[1], places - 64);
    }
}

PL_INLINE int largest_of(const int16x8_t *v) {
    int16x8_t largest = vqabsq_s16(v[0]);
    for (int i = 1; i < 8; i++) largest = vmaxq_s16(largest, vqabsq_s16(v[i]));
    return vmaxvq_s16(largest);
}

PL_INLINE bool inverse_dct(int16_t *block, const uint16_t *quantisers, const int size,
                           uint8_t *into, int64_t stride) {
    if (size == 1) {
        int mean = block[0] * quantisers[0];
        memset(block, 0, 64 * sizeof *block);
        *into = (uint8_t)PL_MIN(PL_MAX(((mean + 4) >> 3) + 128, 0), 255);
        return -PL_LARGEST_REDUCED <= mean && mean <= PL_LARGEST_REDUCED;
    }
    int16x8_t parts[8], v[8];
    for (int i = 0; i < 8; i++) {
        parts[i] = vld1q_s16(block + 8 * i) * (int16x8_t)vld1q_u16(quantisers + 8 * i);
        vst1q_s16(block + 8 * i, vdupq_n_s16(0));
    }
    bool is_usual = largest_of(parts) <= (size == 8 ? ONE : PL_LARGEST_REDUCED);
    gather_rows(v, parts);
    transform(v, size, 11);
    /* Above this, libjpeg-turbo's forms for different CPUs overflow in different ways. */
    if (size == 8) is_usual &= largest_of(v) < 2 * ONE;
    transpose(v);
    transform(v, size, 18);
    transpose(v);
    for (int line = 0; line < size; line++) {
        uint8x8_t samples = (uint8x8_t)vqmovn_s16(v[line]) ^ 128;
        memcpy(into + line * stride, &samples, (size_t)size);
    }
    return is_usual;
}

bool pl_inverse_dct(int16_t *const *blocks, int count, const uint16_t *quantisers, int size,
                    uint8_t *into, int64_t stride) {
    bool usual = true;
    for (int i = 0; i < count; i++, into += size) switch (size) {
        case 8: usual &= inverse_dct(blocks[i], quantisers, 8, into, stride); break;
        case 4: usual &= inverse_dct(blocks[i], quantisers, 4, into, stride); break;
        case 2: usual &= inverse_dct(blocks[i], quantisers, 2, into, stride); break;
        default: usual &= inverse_dct(blocks[i], quantisers, 1, into, stride);
        }
    return usual;
}

void pl_upsample(uint8_t *into, const uint8_t *near, const uint8_t *far, int64_t count) {
    uint16_t left_bias = far ? 8 : 4, right_bias = far ? 7 : 8;
    far = far ? far : near;
    for (int64_t x = 0; x < count; x += 8) {
        uint16x8_t sums[3];
        for (int i = 0; i < 3; i++)
            sums[i] = vmlal_u8(vmovl_u8(vld1_u8(far + x + i - 1)), vld1_u8(near + x + i - 1),
                               vdup_n_u8(3));
        uint8x8x2_t doubled = {{vshrn_n_u16(3 * sums[1] + sums[0] + left_bias, 4),
                                vshrn_n_u16(3 * sums[1] + sums[2] + right_bias, 4)}};
        vst2_u8(into + 2 * x, doubled);
    }
}

PL_INLINE int16x8_t centred(const uint8_t *at) {
    return (int16x8_t)vsubl_u8(vld1_u8(at), vdup_n_u8(128));
}

void pl_to_rgb(uint8_t *into, const uint8_t *y, const uint8_t *cb, const uint8_t *cr,
               int64_t count) {
    uint8_t last[3 * 8];
    for (int64_t x = 0; x < count; x += 8) {
        if (x && count - x < 8) x = count - 8;
        uint8x8_t grey = vld1_u8(y + x);
        uint8x8x3_t rgb = {{grey, grey, grey}};
        if (cb) {
            int16x8_t luma = (int16x8_t)vmovl_u8(grey), blue = centred(cb + x),
                      red = centred(cr + x);
            int16x8_t green = narrowed(mixed(blue, GREEN_BY_BLUE, red, GREEN_BY_RED), 16);
            rgb.val[0] = vqmovun_s16(luma + red + vqrdmulhq_n_s16(red, RED_BY_RED));
            rgb.val[1] = vqmovun_s16(luma - red + green);
            rgb.val[2] = vqmovun_s16(luma + 2 * blue + vqrdmulhq_n_s16(blue, BLUE_BY_BLUE));
        }
        vst3_u8(count < 8 ? last : into + 3 * x, rgb);
    }
    if (count < 8) memcpy(into, last, 3 * (size_t)count);
}
#endif
