#include "base/random.h"

/* A Feistel network over the smallest power of two that holds `count`, walked until it lands in
   range. Adding, not xor, lets a round be an odd permutation, so that every order can occur. */
uint64_t pl_permute(uint64_t key, uint64_t count, uint64_t index) {
    if (count < 2) return index;
    int bits = 64 - __builtin_clzll((count - 1) | 3), low_bits = bits / 2;
    uint64_t low_mask = (UINT64_C(1) << low_bits) - 1;
    uint64_t high_mask = (UINT64_C(1) << (bits - low_bits)) - 1;
    /* Narrow halves mix slowly. */
    int double_rounds = bits < 12 ? 12 : 4;
    do {
        uint64_t low = index & low_mask, high = index >> low_bits, round_key = key;
        for (int round = 0; round < double_rounds; round++) {
            low = (low + pl_mix64((round_key += PL_GOLDEN) ^ high)) & low_mask;
            high = (high + pl_mix64((round_key += PL_GOLDEN) ^ low)) & high_mask;
        }
        index = high << low_bits | low;
    } while (index >= count);
    return index;
}

static void compute_block(pl_philox *philox, uint64_t number) {
    uint32_t a = (uint32_t)number, b = (uint32_t)(number >> 32);
    uint32_t c = (uint32_t)philox->stream, d = (uint32_t)(philox->stream >> 32);
    uint32_t key_low = (uint32_t)philox->key, key_high = (uint32_t)(philox->key >> 32);
    for (int round = 0; round < 10; round++) {
        uint64_t first = UINT64_C(0xD2511F53) * a, second = UINT64_C(0xCD9E8D57) * c;
        a = (uint32_t)(second >> 32) ^ b ^ key_low;
        b = (uint32_t)second;
        c = (uint32_t)(first >> 32) ^ d ^ key_high;
        d = (uint32_t)first;
        key_low += 0x9E3779B9;
        key_high += 0xBB67AE85;
    }
    *philox = (pl_philox){philox->key, philox->stream, number, {a, b, c, d}};
}

void pl_philox_start(pl_philox *philox, uint64_t key, uint64_t stream) {
    *philox = (pl_philox){.key = key, .stream = stream, .block_number = UINT64_MAX};
}

uint32_t pl_philox_at(pl_philox *philox, uint64_t position) {
    if (position / 4 != philox->block_number) compute_block(philox, position / 4);
    return philox->block[position % 4];
}
