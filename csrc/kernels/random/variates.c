#include "kernels/random/variates.h"

/* Below this mean, a count is found by adding up its probabilities. */
enum { SMALL_MEAN = 10, TABULATED = 256 };

pl_ziggurat pl_normal_layers, pl_exponential_layers;
static double log_factorials[TABULATED], reciprocals[TABULATED];

static double normal_density(double x) { return exp(-x * x / 2); }
static double normal_width(double y) { return sqrt(-2 * log(y)); }
static double exponential_density(double x) { return exp(-x); }
static double exponential_width(double y) { return -log(y); }

/* `edge` is where the tail begins, and `tail` is its area. */
static void stack_layers(pl_ziggurat *layers, double density(double), double width(double),
                         double edge, double tail) {
    double *x = layers->x, *y = layers->y, area = edge * density(edge) + tail;
    x[1] = edge, y[1] = density(edge), x[0] = area / y[1];
    for (int i = 2; i < PL_LAYERS; i++) y[i] = y[i - 1] + area / x[i - 1], x[i] = width(y[i]);
    x[PL_LAYERS] = 0, y[PL_LAYERS] = 1;
}

__attribute__((constructor)) static void fill_tables(void) {
    /* With these edges, the last layer ends at the peak. */
    const double normal = 3.6541528853610088, exponential = 7.6971174701310497;
    stack_layers(&pl_normal_layers, normal_density, normal_width, normal,
                 sqrt(M_PI / 2) * erfc(normal / M_SQRT2));
    stack_layers(&pl_exponential_layers, exponential_density, exponential_width, exponential,
                 exp(-exponential));
    for (int k = 1; k < TABULATED; k++)
        log_factorials[k] = log_factorials[k - 1] + log(k), reciprocals[k] = 1.0 / k;
}

static double height_in(pl_stream *stream, const pl_ziggurat *layers, int layer) {
    return layers->y[layer] + pl_next_unit(stream) * (layers->y[layer + 1] - layers->y[layer]);
}

double pl_normal_at_edge(pl_stream stream, int layer, double x) {
    if (layer) {
        bool is_under = height_in(&stream, &pl_normal_layers, layer) < normal_density(x);
        return is_under ? x : pl_next_normal(&stream);
    }
    for (double edge = pl_normal_layers.x[1];;) {
        double beyond = pl_next_exponential(&stream) / edge;
        if (2 * pl_next_exponential(&stream) > beyond * beyond) return copysign(edge + beyond, x);
    }
}

double pl_exponential_at_edge(pl_stream stream, int layer, double x) {
    if (!layer) return pl_exponential_layers.x[1] + pl_next_exponential(&stream);
    bool is_under = height_in(&stream, &pl_exponential_layers, layer) < exponential_density(x);
    return is_under ? x : pl_next_exponential(&stream);
}

/* Marsaglia and Tsang's method, with its squeeze. */
double pl_next_gamma_parts(pl_stream *stream, const pl_gamma *gamma, double *exponent) {
    *exponent = gamma->shape >= 1 ? 0
                : gamma->shape    ? -pl_next_exponential(stream) / gamma->shape
                                  : -INFINITY;
    for (;;) {
        double x = pl_next_normal(stream), v = 1 + gamma->c * x, square = x * x;
        if (v <= 0) continue;
        double u = pl_next_open_unit(stream), cube = v * v * v;
        if (u < 1 - 0.0331 * square * square ||
            log(u) < square / 2 + gamma->d * (1 - cube + log(cube)))
            return gamma->d * cube;
    }
}

double pl_log_factorial(double k) {
    if (k < TABULATED) return log_factorials[(int)k];
    const double half_log_two_pi = 0.91893853320467274;
    return (k + 0.5) * log(k) - k + half_log_two_pi + (1.0 / 12 - 1 / (360 * k * k)) / k;
}

/* Proposes a count from 0 to `most`. If the squeeze accepts it, `height` is 0. Otherwise that is
   to be compared with its probability. */
PL_INLINE double propose(pl_stream *stream, const pl_hat *hat, double most, double *height) {
    for (;;) {
        double u = pl_next_open_unit(stream) - 0.5, v = pl_next_open_unit(stream);
        double margin = 0.5 - fabs(u), k = (2 * hat->a / margin + hat->b) * u + hat->centre;
        if (k < 0 || k >= most + 1) continue;
        bool is_sure = margin >= 0.07 && v <= hat->squeeze;
        *height = is_sure ? 0 : v * hat->scale / (hat->a / (margin * margin) + hat->b);
        return (double)(int64_t)k;
    }
}

/* Inverts a distribution in which P(k) / P(k - 1) is `rate / k - less`. */
PL_INLINE int64_t invert(pl_stream *stream, double at_zero, double rate, double less, double most) {
    for (;;) { /* again only if rounding has left some of `u` over */
        double u = pl_next_unit(stream), mass = at_zero;
        for (int k = 0; k <= most && k + 1 < TABULATED; mass *= rate * reciprocals[++k] - less)
            if ((u -= mass) < 0) return k;
    }
}

bool pl_set_poisson(pl_poisson *poisson, double mean) {
    poisson->mean = mean;
    if (mean < SMALL_MEAN) {
        poisson->at_zero = exp(-mean);
    } else {
        double b = 0.931 + 2.53 * sqrt(mean);
        poisson->hat = (pl_hat){-0.059 + 0.02483 * b, b, mean + 0.43, 0.9277 - 3.6224 / (b - 2),
                                1.1239 + 1.1328 / (b - 3.4)};
    }
    return mean >= 0 && mean <= PL_LARGEST_COUNT;
}

int64_t pl_next_poisson(pl_stream *stream, const pl_poisson *poisson) {
    double mean = poisson->mean, height;
    if (mean < SMALL_MEAN) return invert(stream, poisson->at_zero, mean, 0, TABULATED);
    for (;;) {
        double k = propose(stream, &poisson->hat, 0x1p52, &height);
        if (!height || log(height) <= k * log(mean) - mean - pl_log_factorial(k)) return (int64_t)k;
    }
}

bool pl_set_binomial(pl_binomial *binomial, double n, double chance) {
    double p = chance > 0.5 ? 1 - chance : chance;
    binomial->n = n, binomial->p = p, binomial->odds = p / (1 - p);
    binomial->counts_failures = chance > 0.5;
    if (n * p < SMALL_MEAN) {
        binomial->at_zero = n == 1 ? 1 - p : exp(n * log1p(-p));
    } else {
        double spread = sqrt(n * p * (1 - p)), b = 1.15 + 2.53 * spread;
        binomial->hat = (pl_hat){-0.0873 + 0.0248 * b + 0.01 * p, b, n * p + 0.5, 0.92 - 4.2 / b,
                                 (2.83 + 5.1 / b) * spread};
    }
    return n >= 0 && n <= PL_LARGEST_COUNT && pl_is_probability(chance);
}

static int64_t rarer_outcomes(pl_stream *stream, const pl_binomial *binomial) {
    double n = binomial->n, odds = binomial->odds, height;
    if (n * binomial->p < SMALL_MEAN)
        return invert(stream, binomial->at_zero, (n + 1) * odds, odds, n);
    for (double mode = (double)(int64_t)((n + 1) * binomial->p);;) {
        double k = propose(stream, &binomial->hat, n, &height);
        if (!height || log(height) <= pl_log_factorial(mode) + pl_log_factorial(n - mode) -
                                          pl_log_factorial(k) - pl_log_factorial(n - k) +
                                          (k - mode) * log(odds))
            return (int64_t)k;
    }
}

int64_t pl_next_binomial(pl_stream *stream, const pl_binomial *binomial) {
    int64_t count = rarer_outcomes(stream, binomial);
    return binomial->counts_failures ? (int64_t)binomial->n - count : count;
}
