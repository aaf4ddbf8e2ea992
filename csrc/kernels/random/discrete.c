/* NumPy's discrete distributions. Their parameters are NumPy's, in its order. */
#include "kernels/random/sampler.h"
#include "kernels/random/variates.h"

/* A mask is the usual binomial draw, and one comparison gives it. */
PL_PREPARED_SAMPLER(binomial, 2, int64_t, pl_binomial,
                    a == 1 ? pl_is_probability(b) : pl_set_binomial(&set, a, b),
                    a == 1 ? pl_next_unit(stream) < b : pl_next_binomial(stream, &set))
PL_PREPARED_SAMPLER(poisson, 1, int64_t, pl_poisson, pl_set_poisson(&set, a),
                    pl_next_poisson(stream, &set))
PL_PREPARED_SAMPLER(geometric, 1, int64_t, double,
                    (set = -1 / log1p(-a), a >= 1 / PL_LARGEST_COUNT && a <= 1),
                    1 + pl_next_exponential(stream) * set)

static int64_t negative_binomial(pl_stream *stream, const pl_gamma *gamma, double p) {
    pl_poisson poisson;
    pl_set_poisson(&poisson, pl_next_gamma(stream, gamma) * (1 - p) / p);
    return pl_next_poisson(stream, &poisson);
}

PL_PREPARED_SAMPLER(negative_binomial, 2, int64_t, pl_gamma,
                    a > 0 && pl_set_gamma(&set, a) && b <= 1 && a + 1 < b * PL_LARGEST_COUNT,
                    negative_binomial(stream, &set, b))

/* A geometric draw, whose chance of going on is itself drawn. */
static double log_series(pl_stream *stream, double log_of_rest) {
    double going_on = -expm1(log_of_rest * pl_next_unit(stream));
    double u = pl_next_open_unit(stream);
    return u >= going_on ? 1 : 1 + log(u) / log(going_on);
}

PL_PREPARED_SAMPLER(logseries, 1, int64_t, double,
                    (set = log1p(-a), a >= 0 && a < 1 - 1 / PL_LARGEST_COUNT),
                    log_series(stream, set))

/* Devroye's rejection from a Pareto draw. As in NumPy, a value must fit in an int64. */
static double zipf(pl_stream *stream, double power, double at_one) {
    for (;;) {
        double x = floor(exp(pl_next_exponential(stream) / power));
        if (x == 1) return x;
        if (x >= 0x1p63) continue;
        double share = -expm1(-power * log1p(1 / x));
        if (pl_next_unit(stream) * x * share <= at_one) return x;
    }
}

PL_PREPARED_SAMPLER(zipf, 1, int64_t, double, (set = 1 - exp2(1 - a), a > 1.001 && a < 1000),
                    zipf(stream, a - 1, set))

typedef struct {
    double good, bad, taken, mode, at_mode;
} urn;

static double log_choose(double n, double k) {
    return pl_log_factorial(n) - pl_log_factorial(k) - pl_log_factorial(n - k);
}

static bool set_urn(urn *set, double good, double bad, double taken) {
    if (!(good >= 0 && bad >= 0 && taken >= 1 && taken <= good + bad && good + bad < 1e9))
        return false;
    int64_t mode = (int64_t)(taken + 1) * (int64_t)(good + 1) / (int64_t)(good + bad + 2);
    double k = (double)mode, ways = log_choose(good, k) + log_choose(bad, taken - k);
    *set = (urn){good, bad, taken, k, exp(ways - log_choose(good + bad, taken))};
    return true;
}

/* Adds up probabilities outwards from the mode. Each becomes 0 at its end of the range. */
static double hypergeometric(pl_stream *stream, const urn *set) {
    double good = set->good, taken = set->taken, spare = set->bad - taken;
    for (;;) { /* again only if rounding has left some of `u` over */
        double u = pl_next_unit(stream) - set->at_mode, up = set->at_mode, down = up;
        if (u < 0) return set->mode;
        for (double high = set->mode, low = high; up + down > 1e-20; high++, low--) {
            up *= (good - high) * (taken - high) / ((high + 1) * (spare + high + 1));
            if ((u -= up) < 0) return high + 1;
            down *= low * (spare + low) / ((good - low + 1) * (taken - low + 1));
            if ((u -= down) < 0) return low - 1;
        }
    }
}

PL_PREPARED_SAMPLER(hypergeometric, 3, int64_t, urn, set_urn(&set, a, b, c),
                    hypergeometric(stream, &set))

/* One 64-bit draw gives several values of a small span, as the digits of a number below `product`.
   That is at most 2^60, so that Lemire's method seldom has to reject it. */
enum { FEWEST_BATCHED = 64 };
typedef struct {
    int digits;
    uint64_t product, least_rest;
} batch;

static batch batch_for(uint64_t span) {
    batch found = {0, 1, 0};
    for (uint64_t limit = (UINT64_C(1) << 60) / span; found.product <= limit; found.digits++)
        found.product *= span;
    found.least_rest = -found.product % found.product;
    return found;
}

PL_INLINE uint64_t next_digits(pl_stream *stream, batch each) {
    for (;;) {
        uint64_t bits = pl_next_bits(stream);
        if (bits * each.product >= each.least_rest) return bits;
    }
}

PL_INLINE uint64_t take_digit(uint64_t *digits, uint64_t span) {
    __uint128_t wide = (__uint128_t)*digits * span;
    *digits = (uint64_t)wide;
    return (uint64_t)(wide >> 64);
}

/* The same for a span of 2^`width`, which needs no multiplication. */
#define SPLIT_BITS(type, width) \
    for (; i + 64 / width <= count; i += 64 / width) { \
        uint64_t bits = pl_next_bits(&stream); \
        _Pragma("GCC unroll 16") for (int at = 0; at < 64 / width; at++, bits >>= width) \
            into[i + at] = (type)((uint64_t)low + bits % (1 << width)); \
    }

/* The parameters are int64: the lowest value, and the highest. */
#define INTEGERS(type, least, most) \
    static bool sample_##type(pl_stream *shared, const pl_sample_run *run) { \
        pl_stream stream = *shared; \
        type##_t *into = run->into; \
        bool varies = run->steps[0] | run->steps[1]; \
        for (int64_t i = 0, count = run->count; i < count;) { \
            int64_t low = *(const int64_t *)(run->parameters[0] + i * run->steps[0]); \
            int64_t high = *(const int64_t *)(run->parameters[1] + i * run->steps[1]); \
            if (low > high || low < (least) || high > (most)) return false; \
            uint64_t span = (uint64_t)high - (uint64_t)low + 1; \
            if (!varies && span == 2) SPLIT_BITS(type##_t, 1) \
            if (!varies && span == 256) SPLIT_BITS(type##_t, 8) \
            if (!varies && count >= FEWEST_BATCHED && span > 2 && span <= 1 << 20) \
                for (batch each = batch_for(span); i + 2 * each.digits <= count;) { \
                    /* Two at once, so that their multiplications overlap. */ \
                    uint64_t one = next_digits(&stream, each), two = next_digits(&stream, each); \
                    for (int left = each.digits; left--;) { \
                        into[i++] = (type##_t)((uint64_t)low + take_digit(&one, span)); \
                        into[i++] = (type##_t)((uint64_t)low + take_digit(&two, span)); \
                    } \
                } \
            for (int64_t end = varies ? i + 1 : count; i < end; i++) \
                into[i] = (type##_t)((uint64_t)low + pl_next_below(&stream, span)); \
        } \
        *shared = stream; \
        return true; \
    }

typedef uint8_t flag_t;
INTEGERS(flag, 0, 1)
INTEGERS(int8, INT8_MIN, INT8_MAX)
INTEGERS(uint8, 0, UINT8_MAX)
INTEGERS(int16, INT16_MIN, INT16_MAX)
INTEGERS(uint16, 0, UINT16_MAX)
INTEGERS(int32, INT32_MIN, INT32_MAX)
INTEGERS(uint32, 0, UINT32_MAX)
INTEGERS(int64, INT64_MIN, INT64_MAX)
INTEGERS(uint64, 0, INT64_MAX)

PL_KERNEL(sample_integers) {
    static pl_sampler *const by_kind[] = {
        [PL_BOOL] = sample_flag,  [PL_I8] = sample_int8,    [PL_U8] = sample_uint8,
        [PL_I16] = sample_int16,  [PL_U16] = sample_uint16, [PL_I32] = sample_int32,
        [PL_U32] = sample_uint32, [PL_I64] = sample_int64,  [PL_U64] = sample_uint64,
    };
    pl_sample(call, 2, by_kind[call->out[0]->type.kind]);
}
