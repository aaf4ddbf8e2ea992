#include "kernels/image/filters.h"

#include <math.h>
#include <stdlib.h>

static const double RADII[] = {1, 2, 3, 5, 1.5, 2, 0.5};

static double response(pl_filter filter, double x) {
    double radius = RADII[filter];
    if ((x = fabs(x)) >= radius) return 0;
    switch (filter) {
    case PL_TRIANGLE: return 1 - x;
    case PL_KEYS: return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : (((x - 5) * x + 8) * x - 4) * -0.5;
    case PL_GAUSSIAN: return exp(-2 * x * x);
    case PL_MITCHELL:
        return x < 1 ? (7.0 / 6 * x - 2) * x * x + 8.0 / 9
                     : ((-7.0 / 18 * x + 2) * x - 10.0 / 3) * x + 16.0 / 9;
    default: x *= M_PI; return x < 1e-3 ? 1 : radius * sin(x) * sin(x / radius) / (x * x);
    }
}

typedef struct {
    pl_filter filter;
    double stretch; /* of the filter: more than 1 to antialias */
    int64_t from;
    pl_spans spans;
    double *exact;
} axis;

static bool start(axis *a, int64_t to) {
    int64_t reached = (int64_t)ceil(2 * RADII[a->filter] * a->stretch) + (a->filter == PL_AREA);
    int64_t count = PL_MIN(a->from, reached);
    int64_t *first = malloc((size_t)(to + count) * 8 + (size_t)(to * count) * sizeof(float));
    if (!first) return false;
    a->exact = (double *)(first + to);
    a->spans = (pl_spans){count, first, (float *)(a->exact + count)};
    return true;
}

/* Sets `exact` to weights that add up to 1. Every span has one length, so some are zero. */
static void compute_weights(axis *a, int64_t output, double centre) {
    int64_t count = a->spans.count;
    double reach = RADII[a->filter] * a->stretch, total = 0;
    int64_t first = (int64_t)floor(centre - reach + (a->filter == PL_AREA ? 0 : 0.5));
    a->spans.first[output] = first = PL_MAX(0, PL_MIN(first, a->from - count));
    for (int64_t i = 0; i < count; i++) {
        double left = (double)(first + i) - centre;
        total += a->exact[i] = a->filter == PL_AREA
                                   ? fmax(0, fmin(left + 1, reach) - fmax(left, -reach))
                                   : response(a->filter, (left + 0.5) * (1 / a->stretch));
    }
    for (int64_t i = 0; total && i < count; i++) a->exact[i] /= total;
}

pl_spans pl_spans_as_tensorflow(pl_filter filter, bool antialias, int64_t from, int64_t to) {
    enum { CUBIC_STEPS = 1024 };
    bool is_plain_cubic = filter == PL_KEYS && !antialias;
    float scale = is_plain_cubic || filter == PL_AREA ? (float)from / (float)to
                                                      : 1 / ((float)to / (float)from);
    axis a = {filter, filter == PL_AREA ? scale : antialias ? fmaxf(scale, 1) : 1, from, {0}, NULL};
    for (int64_t i = 0, ready = start(&a, to); ready && i < to; i++) {
        double centre = ((float)i + 0.5f) * scale;
        /* TensorFlow's bicubic takes its weights from a table. */
        if (is_plain_cubic) centre = nearbyint((centre - 0.5) * CUBIC_STEPS) / CUBIC_STEPS + 0.5;
        compute_weights(&a, i, centre);
        for (int64_t k = 0; k < a.spans.count; k++)
            a.spans.weights[i * a.spans.count + k] = (float)a.exact[k];
    }
    return a.spans;
}
