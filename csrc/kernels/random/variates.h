/* Single draws from the distributions that the others are built on. */
#ifndef PL_VARIATES_H
#define PL_VARIATES_H

#include <math.h>

#include "base/cpu.h"
#include "base/random.h"

/* Counts above this are left to Python, since their log-factorials lose too many digits. */
#define PL_LARGEST_COUNT 0x1p33

/* These accept no NaN or infinity, and as in NumPy, -0.0 is negative. */
static inline bool pl_is_positive(double x) { return x > 0 && x < INFINITY; }
static inline bool pl_is_not_negative(double x) { return !signbit(x) && x < INFINITY; }
static inline bool pl_is_probability(double x) { return x >= 0 && x <= 1; }

/* A uniform value in (0, 1). */
PL_INLINE double pl_next_open_unit(pl_stream *stream) {
    return ((double)(pl_next_bits(stream) >> 12) + 0.5) * 0x1p-52;
}

/* Marsaglia and Tsang's ziggurat: layers of equal area under a falling density. Layer i has the
   width x[i], and lies between the heights y[i] and y[i + 1]. Layer 0 stands for the tail too. */
enum { PL_LAYERS = 256 };
typedef struct {
    double x[PL_LAYERS + 1], y[PL_LAYERS + 1];
} pl_ziggurat;

extern __attribute__((visibility("hidden"))) pl_ziggurat pl_normal_layers, pl_exponential_layers;

/* For the 1 or 2 in 100 points that are not inside the next layer's width. Each takes a stream of
   its own, so that the caller's can stay in a register. */
double pl_normal_at_edge(pl_stream stream, int layer, double x);
double pl_exponential_at_edge(pl_stream stream, int layer, double x);

PL_INLINE double pl_next_normal(pl_stream *stream) {
    uint64_t bits = pl_next_bits(stream);
    int layer = bits % PL_LAYERS;
    double x = (double)((int64_t)bits >> 11) * 0x1p-52 * pl_normal_layers.x[layer];
    if (__builtin_expect(fabs(x) < pl_normal_layers.x[layer + 1], 1)) return x;
    return pl_normal_at_edge((pl_stream){pl_next_bits(stream)}, layer, x);
}

PL_INLINE double pl_next_exponential(pl_stream *stream) {
    uint64_t bits = pl_next_bits(stream);
    int layer = bits % PL_LAYERS;
    double x = (double)(bits >> 11) * 0x1p-53 * pl_exponential_layers.x[layer];
    if (__builtin_expect(x < pl_exponential_layers.x[layer + 1], 1)) return x;
    return pl_exponential_at_edge((pl_stream){pl_next_bits(stream)}, layer, x);
}

/* Each distribution below has a set-up, which returns false unless its parameters are valid. */

typedef struct {
    double shape, d, c;
} pl_gamma;

static inline bool pl_set_gamma(pl_gamma *gamma, double shape) {
    double d = (shape < 1 ? shape + 1 : shape) - 1.0 / 3;
    *gamma = (pl_gamma){shape, d, 1 / sqrt(9 * d)};
    return pl_is_not_negative(shape);
}

/* A gamma draw is the result times exp(*exponent). Apart, they do not underflow. */
double pl_next_gamma_parts(pl_stream *stream, const pl_gamma *gamma, double *exponent);

static inline double pl_next_gamma(pl_stream *stream, const pl_gamma *gamma) {
    if (gamma->shape == 1) return pl_next_exponential(stream);
    double exponent, factor = pl_next_gamma_parts(stream, gamma, &exponent);
    return exponent ? factor * exp(exponent) : factor;
}

/* The hat of Hörmann's transformed rejection. */
typedef struct {
    double a, b, centre, squeeze, scale;
} pl_hat;

typedef struct {
    double mean, at_zero;
    pl_hat hat;
} pl_poisson;

bool pl_set_poisson(pl_poisson *poisson, double mean);
int64_t pl_next_poisson(pl_stream *stream, const pl_poisson *poisson);

typedef struct {
    double n, p, odds, at_zero;
    bool counts_failures; /* so that p is at most a half */
    pl_hat hat;
} pl_binomial;

bool pl_set_binomial(pl_binomial *binomial, double n, double p);
int64_t pl_next_binomial(pl_stream *stream, const pl_binomial *binomial);

/* Unlike lgamma, it is safe on threads. */
double pl_log_factorial(double k);

#endif
