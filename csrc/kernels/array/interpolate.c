/* `np.interp`. Inputs, all contiguous float64: the keys, the points, their values, and the values
   to the left and right of all points. */
#include <math.h>

#include "kernels/array/bisect.h"
#include "program/kernel.h"

static const double *floats(const pl_call *call, int input, int64_t row) {
    return (const double *)pl_cell_data(call->in[input], row);
}

static bool is_sorted(const double *points, int64_t count) {
    int64_t ordered = !isnan(points[0]);
    for (int64_t i = 1; i < count; i++) ordered += points[i - 1] <= points[i];
    return ordered == count;
}

/* Between x[0] and x[1]. An infinite value at one end leaves the other end to go by. */
static double on_line(const double *x, const double *y, double key) {
    double slope = (y[1] - y[0]) / (x[1] - x[0]), value = slope * (key - x[0]) + y[0];
    if (isnan(value)) value = slope * (key - x[1]) + y[1];
    return isnan(value) && y[0] == y[1] ? y[0] : value;
}

static void interpolate(const pl_call *call, int64_t row, double *out, int64_t count,
                        int64_t last) {
    const double *keys = floats(call, 0, row), *x = floats(call, 1, row), *y = floats(call, 2, row);
    double left = *floats(call, 3, row), right = *floats(call, 4, row);
    for (int64_t i = 0, at = 0; i < count; i++) {
        double key = keys[i];
        if (!(key >= x[0] && key < x[last])) {
            out[i] = key < x[0] ? left : key > x[last] ? right : last && isnan(key) ? key : y[last];
            continue;
        }
        /* Keys often rise slowly, so look just past the last one first. */
        enum { NEAR = 4 };
        int64_t end = PL_MIN(at + NEAR, last);
        if ((x[at] <= key) & (key < x[end]))
            while (x[at + 1] <= key) at++;
        else at = pl_last_at_most(x, last, key);
        out[i] = key == x[at] ? y[at] : on_line(x + at, y + at, key);
    }
}

PL_KERNEL(interpolate) {
    bool checked = false;
    call->one_shape = !call->in[0]->cells;
    PL_EACH_ROW(call, row) {
        const int64_t *shape = pl_cell_view(call->in[0], row)->shape;
        int64_t count = pl_count(shape, 0, call->in[0]->type.rank);
        int64_t points = pl_cell_view(call->in[1], row)->shape[0];
        if (!points || points != pl_cell_view(call->in[2], row)->shape[0] ||
            (count && !checked && !is_sorted(floats(call, 1, row), points))) {
            PL_FAIL(call, row, PL_VALUE_ERROR, "the points are not sorted, or lack values");
            continue;
        }
        checked |= count && pl_is_uniform(call->in[1]);
        double *out = pl_output(call, 0, row, shape);
        if (out) interpolate(call, row, out, count, points - 1);
    }
}
