/* Counter-based randomness. Saved states depend on every bit here, so none of it may change. */
#ifndef PL_RANDOM_H
#define PL_RANDOM_H

#include <stdint.h>

#define PL_GOLDEN UINT64_C(0x9e3779b97f4a7c15)

/* The SplitMix64 finaliser: a bijection in which each input bit reaches every output bit. */
static inline uint64_t pl_mix64(uint64_t x) {
    x = (x ^ x >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ x >> 27) * UINT64_C(0x94d049bb133111eb);
    return x ^ x >> 31;
}

static inline uint64_t pl_derive(uint64_t key, uint64_t part) {
    return pl_mix64(key + pl_mix64(part + PL_GOLDEN));
}

/* The random stream for one draw of one row. */
typedef struct {
    uint64_t counter;
} pl_stream;

static inline uint64_t pl_next_bits(pl_stream *stream) {
    return pl_mix64(stream->counter += PL_GOLDEN);
}

/* Returns a uniform value in [0, 1). */
static inline double pl_next_unit(pl_stream *stream) {
    return (double)(pl_next_bits(stream) >> 11) * 0x1p-53;
}

/* Returns an unbiased value in [0, bound). A bound of 0 means 2^64. */
static inline uint64_t pl_next_below(pl_stream *stream, uint64_t bound) {
    if (!bound) return pl_next_bits(stream);
    for (;;) {
        __uint128_t wide = (__uint128_t)pl_next_bits(stream) * bound;
        if ((uint64_t)wide >= bound || (uint64_t)wide >= -bound % bound)
            return (uint64_t)(wide >> 64);
    }
}

/* Where `index` goes under the permutation of [0, count) that `key` selects. */
uint64_t pl_permute(uint64_t key, uint64_t count, uint64_t index);

/* Philox4x32-10, as tf.data's shuffle uses it. */
typedef struct {
    uint64_t key, stream, block_number;
    uint32_t block[4];
} pl_philox;

void pl_philox_start(pl_philox *philox, uint64_t key, uint64_t stream);
/* Returns the number at any position of the stream. */
uint32_t pl_philox_at(pl_philox *philox, uint64_t position);

#endif
