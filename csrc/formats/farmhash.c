#include "formats/farmhash.h"

#include <string.h>

static const uint64_t K0 = 0xc3a5c85c97cb3127u, K1 = 0xb492b66fbe98f273u, K2 = 0x9ae16a3b2f90404fu;

typedef struct {
    uint64_t low, high;
} pair;

typedef struct {
    uint64_t x, y, z;
    pair v, w;
} state;

static uint64_t load(const char *at, size_t bytes) {
    uint64_t value = 0;
    memcpy(&value, at, bytes);
    return value;
}

static uint64_t word(const char *at) { return load(at, 8); }
static uint64_t rotate(uint64_t value, int bits) { return value >> bits | value << (64 - bits); }
static uint64_t fold(uint64_t value) { return value ^ value >> 47; }

static uint64_t mix(uint64_t a, uint64_t b, uint64_t factor) {
    return fold((b ^ fold((a ^ b) * factor)) * factor) * factor;
}

static uint64_t up_to_16(const char *text, size_t size, uint64_t factor) {
    if (size >= 8) {
        uint64_t first = word(text) + K2, last = word(text + size - 8);
        return mix(rotate(last, 37) * factor + first, (rotate(first, 25) + last) * factor, factor);
    }
    if (size >= 4) return mix(size + 8 * load(text, 4), load(text + size - 4, 4), factor);
    if (!size) return K2;
    uint64_t front = load(text, 1) + 256 * load(text + size / 2, 1);
    return fold(front * K2 ^ (size + 4 * load(text + size - 1, 1)) * K0) * K2;
}

static pair of_four(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t key, uint64_t factor) {
    uint64_t low = rotate(a + b, 43) + rotate(c, 30) + d;
    return (pair){low, mix(low, a + rotate(b + key, 18) + c, factor)};
}

static uint64_t up_to_64(const char *text, size_t size, uint64_t factor) {
    const char *end = text + size;
    uint64_t first = word(text) * (size <= 32 ? K1 : K2);
    pair outer =
        of_four(first, word(text + 8), word(end - 8) * factor, word(end - 16) * K2, K2, factor);
    if (size <= 32) return outer.high;
    return of_four(word(text + 16) * factor, word(text + 24), (outer.low + word(end - 32)) * factor,
                   (outer.high + word(end - 24)) * factor, first, factor)
        .high;
}

static pair absorb_32(const char *at, uint64_t a, uint64_t b) {
    uint64_t first = a + word(at), three = first + word(at + 8) + word(at + 16);
    return (pair){three + word(at + 24),
                  rotate(b + first + word(at + 24), 21) + rotate(three, 44) + first};
}

static state absorb_64(state s, const char *at, uint64_t factor, uint64_t weight) {
    uint64_t x = rotate(s.x + s.y + s.v.low + word(at + 8), 37) * factor ^ s.w.high * weight;
    uint64_t y =
        rotate(s.y + s.v.high + word(at + 48), 42) * factor + s.v.low * weight + word(at + 40);
    uint64_t z = rotate(s.z + s.w.low, 33) * factor;
    return (state){z, y, x, absorb_32(at, s.v.high * factor, x + s.w.low),
                   absorb_32(at + 32, z + s.w.high, y + word(at + 16))};
}

uint64_t pl_fingerprint(const char *text, size_t size) {
    if (size <= 64) return (size <= 16 ? up_to_16 : up_to_64)(text, size, K2 + 2 * size);
    state s = {.x = 81 * K2 + word(text), .y = 81 * K1 + 113};
    s.z = fold(s.y * K2 + 113) * K2;
    for (size_t at = 0; at + 64 < size; at += 64) s = absorb_64(s, text + at, K1, 1);
    uint64_t factor = K1 + 2 * (s.z & 255);
    s.w.low += (size - 1) % 64;
    s.v.low += s.w.low;
    s.w.low += s.v.low;
    s = absorb_64(s, text + size - 64, factor, 9);
    return mix(mix(s.v.low, s.w.low, factor) + fold(s.y) * K0 + s.z,
               mix(s.v.high, s.w.high, factor) + s.x, factor);
}
