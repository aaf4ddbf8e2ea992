/* IEEE half precision, with NumPy's treatment of NaN. */
#ifndef PL_HALF_H
#define PL_HALF_H

#include <stdint.h>
#include <string.h>

static inline float pl_half_to_float(uint16_t half) {
    uint32_t magnitude = half & 0x7fffu, bits;
    if (magnitude >= 0x7c00) {
        bits = magnitude << 13 | 0x7f800000u;
    } else if (magnitude >= 0x400) {
        bits = (magnitude << 13) + ((127u - 15) << 23);
    } else {
        float subnormal = (float)magnitude * 0x1p-24f;
        memcpy(&bits, &subnormal, sizeof bits);
    }
    bits |= (uint32_t)(half & 0x8000) << 16;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Rounds once, to the nearest and then to even. */
static inline uint16_t pl_half_from_double(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    uint16_t sign = (uint16_t)(bits >> 48) & 0x8000;
    uint64_t fraction = bits & ((UINT64_C(1) << 52) - 1);
    int exponent = (int)(bits >> 52 & 0x7ff) - 1023;
    if (exponent == 1024 && fraction)
        return (uint16_t)(sign | 0x7c00 | (fraction >> 42 ? fraction >> 42 : 1));
    if (exponent > 15) return sign | 0x7c00;
    if (exponent < -25) return sign;

    int dropped = exponent < -14 ? 28 - exponent : 42;
    uint64_t significand = fraction | UINT64_C(1) << 52;
    significand += (UINT64_C(1) << (dropped - 1)) - 1 + (significand >> dropped & 1);
    /* The leading bit, and any carry out of the rounding, add themselves to the exponent. */
    uint64_t base = exponent < -14 ? 0 : (uint64_t)(exponent + 14) << 10;
    return (uint16_t)(sign | (base + (significand >> dropped)));
}

#endif
