/* Distributions of vectors. The first input is a contiguous float64 vector, and the result's last
   size is its length. */
#include "kernels/random/output.h"
#include "kernels/random/variates.h"

static bool draw_dirichlet(pl_stream *stream, const double *alpha, int64_t length, double *into) {
    double least = INFINITY, largest = -INFINITY, total = 0;
    for (int64_t i = 0; i < length; i++) least = alpha[i] < least ? alpha[i] : least;
    bool may_underflow = least < 0.1;
    for (int64_t i = 0; i < length; i++) {
        pl_gamma gamma;
        if (!(alpha[i] > 1e-300 && pl_set_gamma(&gamma, alpha[i]))) return false;
        double exponent = 0, factor = may_underflow ? pl_next_gamma_parts(stream, &gamma, &exponent)
                                                    : pl_next_gamma(stream, &gamma);
        into[i] = may_underflow ? log(factor) + exponent : factor;
        largest = into[i] > largest ? into[i] : largest;
    }
    for (int64_t i = 0; i < length; i++)
        total += into[i] = may_underflow ? exp(into[i] - largest) : into[i];
    for (int64_t i = 0; i < length; i++) into[i] /= total;
    return true;
}

PL_KERNEL(sample_dirichlet) {
    const pl_column *alpha = call->in[PL_DRAW_INPUTS];
    PL_EACH_ROW(call, row) {
        pl_stream stream = pl_row_stream(call, row);
        int64_t count, length = pl_cell_view(alpha, row)->shape[0];
        double *into = pl_sized_output(call, row, &count);
        bool is_valid = count > 0;
        for (int64_t at = 0; into && is_valid && at < count; at += length)
            is_valid =
                draw_dirichlet(&stream, (double *)pl_cell_data(alpha, row), length, into + at);
        if (into && !is_valid) PL_BAD_PARAMETER(call, row);
    }
}

/* As in NumPy, the last outcome has whatever chance the others leave. */
static bool draw_multinomial(pl_stream *stream, const double *chances, int64_t length,
                             int64_t trials, int64_t *into) {
    double rest = 1;
    for (int64_t i = 0; i < length - 1; rest -= chances[i++]) {
        pl_binomial binomial;
        double share = chances[i] < rest ? chances[i] / rest : 1;
        if (!pl_is_probability(chances[i])) return false;
        if (trials && !pl_set_binomial(&binomial, (double)trials, share)) return false;
        trials -= into[i] = trials ? pl_next_binomial(stream, &binomial) : 0;
    }
    into[length - 1] = trials;
    return trials >= 0 && rest >= -1e-12 && pl_is_probability(chances[length - 1]);
}

/* The second input is the number of trials. */
PL_KERNEL(sample_multinomial) {
    const pl_column *chances = call->in[PL_DRAW_INPUTS];
    PL_EACH_ROW(call, row) {
        pl_stream stream = pl_row_stream(call, row);
        int64_t count, length = pl_cell_view(chances, row)->shape[0];
        int64_t trials = pl_input_int(call, PL_DRAW_INPUTS + 1, row);
        int64_t *into = pl_sized_output(call, row, &count);
        bool is_valid = count > 0;
        for (int64_t at = 0; into && is_valid && at < count; at += length)
            is_valid = draw_multinomial(&stream, (double *)pl_cell_data(chances, row), length,
                                        trials, into + at);
        if (into && !is_valid) PL_BAD_PARAMETER(call, row);
    }
}
