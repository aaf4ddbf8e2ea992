/* The draws of pipeline.random, whose bits may not change. Each one's last inputs are sizes. */
#include <inttypes.h>
#include <math.h>

#include "kernels/random/output.h"

static double standard_normal(pl_stream *stream) {
    for (;;) { /* Marsaglia's polar method */
        double x = 2 * pl_next_unit(stream) - 1, y = 2 * pl_next_unit(stream) - 1;
        double radius = x * x + y * y;
        if (radius > 0 && radius < 1) return x * sqrt(-2 * log(radius) / radius);
    }
}

/* Marsaglia and Tsang's method. Returns the logarithm, since small shapes underflow. */
static double log_standard_gamma(pl_stream *stream, double shape) {
    if (shape == 0) return -INFINITY;
    double boost = shape < 1 ? log(1 - pl_next_unit(stream)) / shape : 0;
    double d = (shape < 1 ? shape + 1 : shape) - 1.0 / 3, c = 1 / sqrt(9 * d);
    for (;;) {
        double x = standard_normal(stream), v = 1 + c * x;
        if (v <= 0) continue;
        v = v * v * v;
        if (log(1 - pl_next_unit(stream)) <= x * x / 2 + d * (1 - v + log(v)))
            return log(d * v) + boost;
    }
}

/* float64 or float32 in [0, 1). */
PL_KERNEL(random_unit) {
    PL_EACH_ROW(call, row) {
        pl_stream stream = pl_row_stream(call, row);
        int64_t count;
        void *into = pl_sized_output(call, row, &count);
        if (into && call->out[0]->type.kind == PL_F32)
            for (int64_t i = 0; i < count; i++)
                ((float *)into)[i] = (float)(pl_next_bits(&stream) >> 40) * 0x1p-24f;
        else if (into)
            for (int64_t i = 0; i < count; i++) ((double *)into)[i] = pl_next_unit(&stream);
    }
}

PL_KERNEL(random_normal) {
    PL_EACH_ROW(call, row) {
        pl_stream stream = pl_row_stream(call, row);
        int64_t count;
        double *into = pl_sized_output(call, row, &count);
        for (int64_t i = 0; into && i < count; i++) into[i] = standard_normal(&stream);
    }
}

/* Input: the shape parameter. Gives the logarithm of the draw. */
PL_KERNEL(random_gamma) {
    PL_EACH_ROW(call, row) {
        double shape = *(const double *)pl_cell_data(call->in[PL_DRAW_INPUTS], row);
        if (!(shape >= 0) || isinf(shape)) {
            PL_FAIL(call, row, PL_VALUE_ERROR, "shape must be finite and at least 0, got %g",
                    shape);
            continue;
        }
        pl_stream stream = pl_row_stream(call, row);
        int64_t count;
        double *into = pl_sized_output(call, row, &count);
        for (int64_t i = 0; into && i < count; i++) into[i] = log_standard_gamma(&stream, shape);
    }
}

/* Inputs: the lowest and the highest value. */
PL_KERNEL(random_below) {
    PL_EACH_ROW(call, row) {
        int64_t low = pl_input_int(call, PL_DRAW_INPUTS, row);
        int64_t high = pl_input_int(call, PL_DRAW_INPUTS + 1, row), count;
        if (low > high) {
            PL_FAIL(call, row, PL_VALUE_ERROR, "no integer lies from %" PRId64 " to %" PRId64, low,
                    high);
            continue;
        }
        pl_stream stream = pl_row_stream(call, row);
        uint64_t *into = pl_sized_output(call, row, &count);
        uint64_t span = (uint64_t)high - (uint64_t)low + 1;
        for (int64_t i = 0; into && i < count; i++)
            into[i] = (uint64_t)low + pl_next_below(&stream, span);
    }
}

PL_KERNEL(random_permutation) {
    PL_EACH_ROW(call, row) {
        pl_stream stream = pl_row_stream(call, row);
        int64_t count, *into = pl_sized_output(call, row, &count);
        for (int64_t i = 0; into && i < count; i++) {
            uint64_t other = pl_next_below(&stream, (uint64_t)i + 1);
            into[i] = i;
            into[i] = into[other];
            into[other] = i;
        }
    }
}
