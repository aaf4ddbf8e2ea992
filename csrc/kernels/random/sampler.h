/* Kernels that draw each value of an array from a distribution, whose parameters broadcast. */
#ifndef PL_SAMPLER_H
#define PL_SAMPLER_H

#include "kernels/random/output.h"

enum { PL_MOST_PARAMETERS = 3 };

/* Some values that lie together in the result, and their parameters. */
typedef struct {
    void *into;
    int64_t count;
    const char *parameters[PL_MOST_PARAMETERS];
    int64_t steps[PL_MOST_PARAMETERS];
} pl_sample_run;

/* Fills a run. Returns false if a parameter is not valid. */
typedef bool pl_sampler(pl_stream *stream, const pl_sample_run *run);

/* The call's inputs are the number of its draw, `arity` arrays, and the sizes of its result. */
void pl_sample(pl_call *call, int arity, pl_sampler *sampler);

/* Defines the kernel sample_<name>, whose results have `type`.

   The expressions see the float64 parameters as `a`, `b` and `c`. Whenever those change, `is_valid`
   checks them, and may fill in `set`, of the type `setup`. `draw` uses `set` and `stream`. */
#define PL_PREPARED_SAMPLER(name, arity, type, setup, is_valid, draw) \
    static bool sample_##name(pl_stream *shared, const pl_sample_run *run) { \
        pl_stream own = *shared, *stream = &own; /* so that it stays in a register */ \
        type *into = run->into; \
        bool varies = run->steps[0] | run->steps[1] | run->steps[2]; \
        for (int64_t i = 0, count = run->count; i < count;) { \
            __attribute__((unused)) double a = pl_parameter(run, arity, 0, i), \
                                           b = pl_parameter(run, arity, 1, i), \
                                           c = pl_parameter(run, arity, 2, i); \
            __attribute__((unused)) setup set = {0}; \
            if (!(is_valid)) return false; \
            for (int64_t end = varies ? i + 1 : count; i < end; i++) into[i] = (type)(draw); \
        } \
        *shared = own; \
        return true; \
    } \
    PL_KERNEL(sample_##name) { pl_sample(call, arity, sample_##name); }

#define PL_SAMPLER(name, arity, is_valid, draw) \
    PL_PREPARED_SAMPLER(name, arity, double, int, is_valid, draw)

static inline double pl_parameter(const pl_sample_run *run, int arity, int which, int64_t at) {
    return which < arity ? *(const double *)(run->parameters[which] + at * run->steps[which]) : 0;
}

#endif
