/* Chooses how many chunks a stage works on at once, and how many it holds.

   It is a pure function of counters: it reads no clock and takes no lock. */
#ifndef PL_TUNER_H
#define PL_TUNER_H

#include "base/platform.h"

/* What a stage did over some time. Times are in nanoseconds. */
typedef struct {
    int64_t elapsed;
    int64_t rows, cpu;                /* of the chunks that were finished */
    int64_t chunks, fresh_rows, wall; /* of those among them that were begun at this width */
    int64_t occupied;                 /* time, multiplied by the chunks under way */
    int64_t starved;                  /* time that its consumer waited */
    int64_t full;                     /* time that it could have worked, but for room */
    int64_t ran_dry;                  /* the part of `starved` that came after it was full */
    int64_t process_cpu;              /* of all threads; 0 where it is not measured */
    int busiest;                      /* the most chunks under way */
    int fewest_held, most_held;
} pl_window;

/* What the tuner may choose from. A value whose bounds are equal is fixed. */
typedef struct {
    int narrowest, widest, shallowest, deepest;
    int slots_per_worker; /* it holds at least this many for each unit of width */
    int cores;
    bool is_python; /* so one core's worth of computing may be all that it can get */
} pl_bounds;

/* A cost for each row: its moving average, and what it was when the trials ended. */
typedef struct {
    double average, settled;
} pl_drift;

typedef struct {
    pl_bounds bounds;
    int width, depth;

    /* A change of width is a trial, which the next window judges against the last. */
    int width_before; /* 0 unless a trial is under way */
    double latency_before, cores_before, others_before;
    int disputed_trials; /* in a row, which gained while other threads did no more work */
    int direction;       /* of the next trial: 1, -1, or 0 to go by the counters */
    int rest, backoff;   /* windows until that trial, and after it if it fails */
    pl_drift latency, cpu;

    pl_window period; /* the sum of the windows since the last review */
} pl_tuner;

pl_tuner pl_tuner_start(pl_bounds bounds, int width, int depth);
/* True once a window has seen enough to be given to pl_tune. */
bool pl_window_is_complete(const pl_tuner *tuner, const pl_window *window);
void pl_tune(pl_tuner *tuner, const pl_window *window);

static inline int pl_tuner_capacity(const pl_tuner *tuner) {
    return PL_MAX(tuner->depth, tuner->bounds.slots_per_worker * tuner->width);
}

static inline int pl_tuner_proven_width(const pl_tuner *tuner) {
    return tuner->width_before ? tuner->width_before : tuner->width;
}

/* Enough workers to keep up with a consumer that kept this many busy, on average. */
int pl_workers_for(double busy, int most);
/* For a consumer that computed for this share of the time, with a core to itself or not. */
static inline bool pl_needs_a_core(double share, bool had_one) {
    return share >= (had_one ? 0.75 : 0.55);
}

#endif
