/* NumPy's continuous distributions. Their parameters are NumPy's, in its order. */
#include "kernels/random/sampler.h"
#include "kernels/random/variates.h"

#define LOCATION_AND_SCALE(name, standard) \
    PL_SAMPLER(name, 2, pl_is_not_negative(b), a + b * (standard))

static double laplace(pl_stream *stream) {
    double sign = (double)(int64_t)pl_next_bits(stream);
    return copysign(pl_next_exponential(stream), sign);
}

static double logit(double u) { return log(u / (1 - u)); }

LOCATION_AND_SCALE(normal, pl_next_normal(stream))
LOCATION_AND_SCALE(laplace, laplace(stream))
LOCATION_AND_SCALE(logistic, logit(pl_next_open_unit(stream)))
LOCATION_AND_SCALE(gumbel, -log(-log(pl_next_open_unit(stream))))

/* The third parameter is the least that `high - low` may be. */
PL_SAMPLER(uniform, 3, isfinite(b - a) && b - a >= c, a + (b - a) * pl_next_unit(stream))
PL_SAMPLER(lognormal, 2, pl_is_not_negative(b), exp(a + b * pl_next_normal(stream)))
PL_SAMPLER(exponential, 1, pl_is_not_negative(a), pl_next_exponential(stream) * a)
PL_SAMPLER(rayleigh, 1, pl_is_not_negative(a), sqrt(2 * pl_next_exponential(stream)) * a)
PL_SAMPLER(weibull, 1, pl_is_not_negative(a), a ? pow(pl_next_exponential(stream), 1 / a) : 0)
PL_SAMPLER(pareto, 1, pl_is_positive(a), expm1(pl_next_exponential(stream) / a))
PL_SAMPLER(power, 1, pl_is_positive(a), exp(-pl_next_exponential(stream) / a))

static double cauchy(pl_stream *stream) {
    double numerator = pl_next_normal(stream);
    return numerator / pl_next_normal(stream);
}

PL_SAMPLER(standard_cauchy, 0, true, cauchy(stream))

static double triangular(double u, double left, double mode, double right) {
    double width = right - left;
    bool is_left = u * width <= mode - left;
    double distance = sqrt(width * (is_left ? u * (mode - left) : (1 - u) * (right - mode)));
    return is_left ? left + distance : right - distance;
}

PL_SAMPLER(triangular, 3, a <= b && b <= c && pl_is_positive(c - a),
           triangular(pl_next_unit(stream), a, b, c))

/* Michael, Schucany and Haas's method. */
static double wald(pl_stream *stream, double mean, double scale) {
    double z = pl_next_normal(stream), y = mean * z * z / (2 * scale);
    double ratio = 1 + y + sqrt(y * (y + 2));
    return pl_next_unit(stream) * (1 + ratio) <= ratio ? mean / ratio : mean * ratio;
}

PL_SAMPLER(wald, 2, pl_is_positive(a) && pl_is_positive(b), wald(stream, a, b))

/* Best and Fisher's method, in terms of 1 - cos, so that a large `kappa` loses no digits. */
static double von_mises(pl_stream *stream, double mu, double kappa) {
    if (kappa < 1e-8) return M_PI * (2 * pl_next_unit(stream) - 1);
    double half = 0.5 / kappa, excess = half + half * half / (1 + sqrt(1 + half * half));
    for (;;) {
        /* A point in half a disc has a uniform angle, and needs no sine. */
        double across = pl_next_open_unit(stream), up = 2 * pl_next_open_unit(stream) - 1;
        double square = across * across + up * up;
        if (square > 1) continue;
        double fall = excess * up * up / (excess * square / 2 + across * across);
        double y = kappa * (excess + fall), u = pl_next_open_unit(stream);
        if (u > y * (2 - y) && log(y / u) + 1 < y) continue;
        double angle = mu + copysign(2 * asin(fall < 2 ? sqrt(fall / 2) : 1), up);
        return fabs(angle) <= M_PI ? angle : remainder(angle, 2 * M_PI);
    }
}

PL_SAMPLER(vonmises, 2, isfinite(a) && pl_is_not_negative(b), von_mises(stream, a, b))

/* Those that follow are built on gamma draws. */

typedef struct {
    pl_gamma first, second;
} gamma_pair;

static bool set_pair(gamma_pair *pair, double a, double b) {
    return a > 1e-300 && b > 1e-300 && pl_set_gamma(&pair->first, a) &&
           pl_set_gamma(&pair->second, b);
}

/* The second draw over the first. */
static double gamma_ratio(pl_stream *stream, const gamma_pair *pair) {
    double below, above, first = pl_next_gamma_parts(stream, &pair->first, &below);
    double ratio = pl_next_gamma_parts(stream, &pair->second, &above) / first;
    return above == below ? ratio : ratio * exp(above - below);
}

static double student(pl_stream *stream, const pl_gamma *gamma) {
    double z = pl_next_normal(stream);
    return z * sqrt(gamma->shape / pl_next_gamma(stream, gamma));
}

/* A Poisson mixture of central ones. With over 1 degree of freedom, one normal takes the shift. */
static double noncentral_chisquare(pl_stream *stream, double freedom, double shift) {
    pl_gamma gamma;
    pl_poisson poisson;
    double z = 0;
    if (freedom > 1) {
        z = pl_next_normal(stream) + sqrt(shift);
        pl_set_gamma(&gamma, (freedom - 1) / 2);
    } else {
        pl_set_poisson(&poisson, shift / 2);
        pl_set_gamma(&gamma, freedom / 2 + (double)pl_next_poisson(stream, &poisson));
    }
    return 2 * pl_next_gamma(stream, &gamma) + z * z;
}

static double noncentral_f(pl_stream *stream, double freedom, double shift, const pl_gamma *below) {
    double above = noncentral_chisquare(stream, freedom, shift) / freedom;
    return above * below->shape / pl_next_gamma(stream, below);
}

static bool is_noncentral(double freedom, double shift) {
    return pl_is_positive(freedom) && pl_is_not_negative(shift) && shift <= PL_LARGEST_COUNT;
}

PL_PREPARED_SAMPLER(gamma, 2, double, pl_gamma, pl_set_gamma(&set, a) && pl_is_not_negative(b),
                    pl_next_gamma(stream, &set) * b)
PL_PREPARED_SAMPLER(chisquare, 1, double, pl_gamma, a > 0 && pl_set_gamma(&set, a / 2),
                    pl_next_gamma(stream, &set) * 2)
PL_PREPARED_SAMPLER(standard_t, 1, double, pl_gamma, a > 0 && pl_set_gamma(&set, a / 2),
                    student(stream, &set))
PL_PREPARED_SAMPLER(beta, 2, double, gamma_pair, set_pair(&set, a, b),
                    1 / (1 + gamma_ratio(stream, &set)))
PL_PREPARED_SAMPLER(f, 2, double, gamma_pair, set_pair(&set, b / 2, a / 2),
                    gamma_ratio(stream, &set) * b / a)
PL_SAMPLER(noncentral_chisquare, 2, is_noncentral(a, b), noncentral_chisquare(stream, a, b))
PL_PREPARED_SAMPLER(noncentral_f, 3, double, pl_gamma,
                    is_noncentral(a, c) && b > 0 && pl_set_gamma(&set, b / 2),
                    noncentral_f(stream, a, c, &set))
