/* The autotuner: chooses a stage's parallelism and buffer depth.

   It is a pure function of counters: it reads no clock and takes no lock. */
#ifndef PL_TUNER_H
#define PL_TUNER_H

#include "base/platform.h"

/* A stage's metrics over one interval. Times are in nanoseconds. */
typedef struct {
    int64_t elapsed;
    int64_t rows, cpu;                       /* of the chunks that were finished */
    int64_t chunks, rows_since_change, wall; /* of those begun at the current parallelism */
    int64_t busy_time;                       /* time multiplied by the chunks in progress */
    int64_t starved;                         /* time that its consumer waited */
    int64_t full;                            /* time that it was idle with a full buffer */
    int64_t starved_after_full;              /* the part of `starved` that came after it was full */
    int64_t process_cpu;                     /* of all threads; 0 where it is not measured */
    int most_active;                         /* the peak of chunks in progress */
    int fewest_held, most_held;
} pl_window;

/* What the tuner may choose from. A value whose bounds are equal is fixed. */
typedef struct {
    int min_parallelism, max_parallelism, min_depth, max_depth;
    int slots_per_worker; /* the depth is at least this times the parallelism */
    int cores;
    bool is_python; /* so the GIL may limit it to one core */
} pl_tuning_bounds;

/* A per-row cost: its moving average, and its value when the trials ended. */
typedef struct {
    double average, baseline;
} pl_drift;

typedef struct {
    pl_tuning_bounds bounds;
    int parallelism, depth;

    /* A change of parallelism is a trial: the next window is compared with the last. */
    int parallelism_before; /* 0 unless a trial is under way */
    double latency_before, cores_before, others_before;
    int ambiguous_trials;  /* consecutive gains with no more work by other threads */
    int direction;         /* of the next trial: 1, -1, or 0 to go by the counters */
    int cooldown, backoff; /* windows until that trial, and after it if it fails */
    pl_drift latency, cpu;

    pl_window period; /* the sum of the windows since the last shrink_unused */
} pl_tuner;

pl_tuner pl_tuner_start(pl_tuning_bounds bounds, int parallelism, int depth);
/* True once a window has seen enough to be given to pl_tune. */
bool pl_window_is_complete(const pl_tuner *tuner, const pl_window *window);
void pl_tune(pl_tuner *tuner, const pl_window *window);

static inline int pl_tuner_capacity(const pl_tuner *tuner) {
    return PL_MAX(tuner->depth, tuner->bounds.slots_per_worker * tuner->parallelism);
}

static inline int pl_tuner_confirmed_parallelism(const pl_tuner *tuner) {
    return tuner->parallelism_before ? tuner->parallelism_before : tuner->parallelism;
}

/* Returns how many workers to allow when `busy` were occupied on average, with headroom. */
int pl_workers_for(double busy, int most);
/* True if a consumer that computed for this share of the time needs a core. It has hysteresis. */
static inline bool pl_needs_a_core(double share, bool had_one) {
    return share >= (had_one ? 0.75 : 0.55);
}

#endif
