#include "scheduler/tuner.h"

#include <math.h>

#define SHORTEST_WINDOW (15 * PL_MILLISECOND)
#define SHORTEST_PERIOD (500 * PL_MILLISECOND)
enum { FIRST_BACKOFF = 8, LONGEST_BACKOFF = 256, LARGEST_STEP = 8, MANY_THREADS = 32 };
enum { TRIALS_TO_CONFIRM = 3 };
/* In cores. It is low, since on a crowded machine a whole pool gets little. */
#define OTHERS_ARE_BUSY 0.1

/* Thresholds, as fractions of the elapsed time. */
#define NOTICEABLE 0.02
#define SATURATED 0.6
#define COMPUTING 0.8
#define ALL_CORES 0.96
#define HEADROOM 1.5

static int clamp(double value, int low, int high) {
    return (int)PL_MAX(low, PL_MIN(high, ceil(value - 1e-6)));
}

static double share_of(int64_t part, int64_t whole) {
    return (double)part / (double)PL_MAX(whole, 1);
}

static bool is_noticeable(int64_t time, const pl_window *window) {
    return share_of(time, window->elapsed) > NOTICEABLE;
}

static double cores_used(const pl_window *window) { return share_of(window->cpu, window->elapsed); }

/* The cores used by threads outside the stage. Without this, a function that uses its own thread
   pool, as a tokenizer does, would seem to be waiting. */
static double cores_of_others(const pl_window *window) {
    return share_of(PL_MAX(0, window->process_cpu - window->cpu), window->elapsed);
}

/* The fraction of the available cores in use. Python that is bound by the GIL has only one. */
static double share_used(const pl_tuner *tuner, const pl_window *window) {
    double cores = cores_used(window);
    return tuner->bounds.is_python && cores < 1.3 ? cores : cores / tuner->bounds.cores;
}

/* Latency per row. The GIL is unfair, so under load the finished chunks understate it. */
static double latency_of(const pl_window *window) {
    double finished = share_of(PL_MAX(window->wall, 1), window->rows_since_change);
    if (cores_used(window) < 0.7) return finished;
    return share_of(PL_MAX(window->busy_time, 1), window->rows);
}

static void set_parallelism(pl_tuner *tuner, double parallelism) {
    tuner->parallelism =
        clamp(parallelism, tuner->bounds.min_parallelism, tuner->bounds.max_parallelism);
}

pl_tuner pl_tuner_start(pl_tuning_bounds bounds, int parallelism, int depth) {
    pl_tuner tuner = {.bounds = bounds,
                      .depth = clamp(depth, bounds.min_depth, bounds.max_depth),
                      .backoff = FIRST_BACKOFF};
    set_parallelism(&tuner, parallelism);
    return tuner;
}

bool pl_window_is_complete(const pl_tuner *tuner, const pl_window *window) {
    int round = PL_MIN(tuner->parallelism, window->most_active);
    return window->elapsed >= SHORTEST_WINDOW && window->chunks >= PL_MAX(round, 1);
}

int pl_workers_for(double busy, int most) { return clamp(HEADROOM * busy, 1, most); }

static void end_trials(pl_tuner *tuner) {
    tuner->direction = -tuner->direction;
    tuner->cooldown = tuner->backoff;
    tuner->backoff = PL_MIN(2 * tuner->backoff, LONGEST_BACKOFF);
    tuner->latency.baseline = tuner->cpu.baseline = 0;
}

/* Throughput is parallelism over latency, so a trial is valid even if the consumer slowed down. A
   CPU-bound stage's gain is capped by its gain in cores used, which is far less noisy. The same cap
   applies to the cores of other threads, unless repeated trials show that they are unrelated. */
static void evaluate_trial(pl_tuner *tuner, const pl_window *window, double latency) {
    int before = tuner->parallelism_before;
    double cores = cores_used(window);
    double step = (double)tuner->parallelism / before,
           gain = step * tuner->latency_before / latency;
    double more_cores = tuner->cores_before >= 0.5 ? cores / tuner->cores_before : NAN;
    double helpful = PL_MIN(1.2, 1 + 0.2 * (step - 1));
    tuner->parallelism_before = 0;
    gain = step > 1 ? fmin(gain, more_cores) : fmax(gain, more_cores);
    if (step > 1 && tuner->others_before >= OTHERS_ARE_BUSY) {
        double more_others = cores_of_others(window) / tuner->others_before;
        bool is_ambiguous = gain >= helpful && more_others < (1 + gain) / 2;
        if (is_ambiguous && ++tuner->ambiguous_trials < TRIALS_TO_CONFIRM) {
            set_parallelism(tuner, before);
            tuner->cooldown = 1; /* to measure the old value again */
            return;
        }
        if (tuner->ambiguous_trials < TRIALS_TO_CONFIRM) gain = fmin(gain, more_others);
        if (gain < helpful) tuner->ambiguous_trials = 0;
    }
    if (gain >= (step > 1 ? 1 + 0.8 * (step - 1) : 0.93)) {
        tuner->backoff = FIRST_BACKOFF;
        return;
    }
    bool helped = step > 1 && gain >= helpful;
    set_parallelism(tuner, helped ? PL_MIN(tuner->parallelism, 1.1 * gain * before) : before);
    end_trials(tuner);
}

/* Hundreds of threads contending for the GIL slow it down, so large counts take small steps. */
static double next_parallelism(const pl_tuner *tuner, double spare_cores_factor) {
    bool are_many = tuner->parallelism >= MANY_THREADS;
    if (tuner->direction < 0) return floor(tuner->parallelism * (are_many ? 0.75 : 0.5));
    bool has_met_a_limit = tuner->backoff > FIRST_BACKOFF;
    double largest = has_met_a_limit ? 1 : LARGEST_STEP, least = are_many ? 1.25 : 2;
    return tuner->parallelism * PL_MAX(least, PL_MIN(largest, spare_cores_factor));
}

/* A stage that is not the bottleneck may still shrink, since its consumer needs the GIL too. */
static void start_trial(pl_tuner *tuner, const pl_window *window, double latency,
                        bool is_bottleneck) {
    const pl_tuning_bounds *bounds = &tuner->bounds;
    double cores = cores_used(window);
    double spare = 0.8 / PL_MAX(share_used(tuner, window), 1e-3);
    bool computes = share_of(window->cpu, window->busy_time) >= COMPUTING;
    if (is_bottleneck && computes && tuner->parallelism > bounds->cores)
        set_parallelism(tuner, bounds->cores);
    int limit = computes ? PL_MIN(bounds->cores, bounds->max_parallelism) : bounds->max_parallelism;
    bool may_grow =
        is_bottleneck && tuner->parallelism < limit && cores < ALL_CORES * bounds->cores;
    bool may_shrink = tuner->parallelism > bounds->min_parallelism && !computes &&
                      (is_bottleneck || spare < 1.15);
    if (!may_grow && !may_shrink) return;
    if (!tuner->direction) tuner->direction = computes || spare > 1.15 ? 1 : -1;
    if (!may_grow || !may_shrink) tuner->direction = may_grow ? 1 : -1;

    tuner->parallelism_before = tuner->parallelism;
    tuner->latency_before = latency;
    tuner->cores_before = cores;
    tuner->others_before = cores_of_others(window);
    if (tuner->others_before >= OTHERS_ARE_BUSY) spare = PL_MIN(spare, 2);
    set_parallelism(tuner, PL_MIN(limit, next_parallelism(tuner, spare)));
}

static bool has_drifted(pl_drift *drift, double cost) {
    drift->average = drift->baseline ? (3 * drift->average + cost) / 4 : cost;
    if (!drift->baseline) drift->baseline = cost;
    return drift->average < drift->baseline / 2 || drift->average > drift->baseline * 2;
}

static void reset_on_drift(pl_tuner *tuner, double latency, double cpu) {
    if (!has_drifted(&tuner->latency, latency) && !has_drifted(&tuner->cpu, cpu)) return;
    tuner->direction = tuner->cooldown = 0;
    tuner->backoff = FIRST_BACKOFF;
    tuner->latency.baseline = tuner->cpu.baseline = 0;
}

static void tune_parallelism(pl_tuner *tuner, const pl_window *window) {
    double latency = latency_of(window);
    int tried = tuner->parallelism;
    if (tuner->parallelism_before) evaluate_trial(tuner, window, latency);
    else reset_on_drift(tuner, latency, share_of(PL_MAX(window->cpu, 1), window->rows));
    bool saturated = share_of(window->busy_time, window->elapsed) >= SATURATED * tried;
    if (tuner->cooldown) tuner->cooldown--;
    else start_trial(tuner, window, latency, saturated && is_noticeable(window->starved, window));
}

static void add_window(pl_window *sum, const pl_window *window) {
    sum->fewest_held =
        sum->elapsed ? PL_MIN(sum->fewest_held, window->fewest_held) : window->fewest_held;
    sum->most_held = PL_MAX(sum->most_held, window->most_held);
    sum->most_active = PL_MAX(sum->most_active, window->most_active);
    sum->elapsed += window->elapsed;
    sum->cpu += window->cpu;
    sum->chunks += window->chunks;
    sum->busy_time += window->busy_time;
    sum->starved += window->starved;
    sum->full += window->full;
    sum->starved_after_full += window->starved_after_full;
}

/* Lowers the parallelism and the depth to what the consumer's rate has needed. */
static void shrink_unused(pl_tuner *tuner) {
    const pl_window *period = &tuner->period;
    int needed = pl_workers_for(share_of(period->busy_time, period->elapsed), tuner->parallelism);
    if (!is_noticeable(period->starved, period))
        set_parallelism(tuner, PL_MAX(needed, tuner->parallelism / 2));
    set_parallelism(tuner, PL_MIN(tuner->parallelism, period->most_active));
    if (4 * (period->most_held - period->fewest_held) <= tuner->depth)
        tuner->depth = PL_MAX(tuner->bounds.min_depth, tuner->depth / 2);
}

void pl_tune(pl_tuner *tuner, const pl_window *window) {
    pl_window *period = &tuner->period;
    int parallelism = tuner->parallelism, capacity = pl_tuner_capacity(tuner);
    add_window(period, window);
    if (tuner->bounds.min_parallelism < tuner->bounds.max_parallelism)
        tune_parallelism(tuner, window);

    /* More depth helps only if the stage and its consumer each waited for the other, while a core
       was idle. */
    bool needs_depth = is_noticeable(PL_MIN(period->full, period->starved_after_full), period) &&
                       share_used(tuner, period) < ALL_CORES;
    bool is_due = period->elapsed >= SHORTEST_PERIOD && period->chunks >= 4 * capacity;
    if (needs_depth) tuner->depth = PL_MIN(2 * capacity, tuner->bounds.max_depth);
    else if (is_due && tuner->parallelism == parallelism) shrink_unused(tuner);
    if (needs_depth || is_due || tuner->parallelism > parallelism) *period = (pl_window){0};
}
