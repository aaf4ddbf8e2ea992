/* Tests keys for membership. Inputs: the members and the keys, contiguous, of int64 or float64. */
#include <stdlib.h>

#include "program/kernel.h"

enum { FILTER_BITS_PER_MEMBER = 6 };
#define NEGATIVE_ZERO (UINT64_C(1) << 63)

/* Integers in a narrow range have a bit each. Other values are in a hash table, and their bits
   filter out most keys that are absent, which spares a branch that cannot be predicted. */
typedef struct {
    uint64_t *bits, *slots; /* one allocation. `slots` is NULL for a range; 0 marks a free one */
    uint64_t low, range;
    int slot_bits;
    bool has_zero, holds_floats;
} set;

static void set_bit(uint64_t *bits, uint64_t at) { bits[at / 64] |= UINT64_C(1) << at % 64; }
static bool has_bit(const uint64_t *bits, uint64_t at) { return bits[at / 64] >> at % 64 & 1; }

static uint64_t hash(const set *s, uint64_t key) {
    return (key ^ key >> 32) * UINT64_C(0x9E3779B97F4A7C15) >>
           (64 - s->slot_bits - FILTER_BITS_PER_MEMBER);
}

static bool is_zero(const set *s, uint64_t key) {
    return !key || (s->holds_floats && key == NEGATIVE_ZERO);
}

/* The slot that holds the key, or else the free one where it belongs. */
static uint64_t *slot_of(const set *s, uint64_t key) {
    uint64_t at = hash(s, key) >> FILTER_BITS_PER_MEMBER, mask = (UINT64_C(1) << s->slot_bits) - 1;
    while (s->slots[at] && s->slots[at] != key) at = (at + 1) & mask;
    return s->slots + at;
}

static bool build(set *s, const int64_t *members, int64_t count, int64_t searches) {
    int64_t low = count ? INT64_MAX : 0, high = count ? INT64_MIN : 0;
    for (int64_t i = 0; i < count; i++)
        low = PL_MIN(low, members[i]), high = PL_MAX(high, members[i]);
    s->low = (uint64_t)low, s->range = (uint64_t)high - s->low;
    s->slot_bits = 65 - __builtin_clzll((uint64_t)count | 1);
    s->has_zero = false;
    bool is_range = !s->holds_floats && s->range / 64 < (uint64_t)(count + searches) + 1024;
    size_t slots = (size_t)1 << s->slot_bits;
    free(s->bits);
    s->bits = calloc(is_range ? s->range / 64 + 2 : 2 * slots, sizeof *s->bits);
    if (!s->bits) return false;
    s->slots = is_range ? NULL : s->bits + slots;
    for (int64_t i = 0; i < count; i++) {
        uint64_t key = (uint64_t)members[i];
        if (is_range) {
            set_bit(s->bits, key - s->low);
        } else if (is_zero(s, key)) {
            s->has_zero = true;
        } else if (!s->holds_floats || key << 1 <= UINT64_C(0x7FF) << 53) { /* not a NaN */
            set_bit(s->bits, hash(s, key));
            *slot_of(s, key) = key;
        }
    }
    return true;
}

static void look_up(const set s, uint8_t *restrict into, const uint64_t *keys, int64_t count) {
    for (int64_t i = 0; !s.slots && i < count; i++)
        into[i] = has_bit(s.bits, PL_MIN(keys[i] - s.low, s.range + 1));
    for (int64_t i = 0; s.slots && i < count; i++)
        into[i] = is_zero(&s, keys[i])
                      ? s.has_zero
                      : has_bit(s.bits, hash(&s, keys[i])) && *slot_of(&s, keys[i]);
}

PL_KERNEL(is_in) {
    set s = {.holds_floats = call->in[0]->type.kind == PL_F64};
    call->one_shape = !call->in[1]->cells;
    PL_EACH_ROW(call, row) {
        pl_view members = pl_cell(call->in[0], row), keys = pl_cell(call->in[1], row);
        int64_t count = pl_count(keys.shape, 0, call->in[1]->type.rank);
        uint8_t *into = pl_output(call, 0, row, keys.shape);
        if (!into) continue;
        if ((s.bits && pl_is_uniform(call->in[0])) ||
            build(&s, (const int64_t *)members.data, members.shape[0], count))
            look_up(s, into, (const uint64_t *)keys.data, count);
        else pl_fall_back_all_for_memory(call);
    }
    free(s.bits);
}
