#include "scheduler/tuner.h"

#include <math.h>

#define SHORTEST_WINDOW (15 * PL_MILLISECOND)
#define SHORTEST_PERIOD (500 * PL_MILLISECOND)
enum { FIRST_BACKOFF = 8, LONGEST_BACKOFF = 256, LARGEST_STEP = 8, MANY_THREADS = 32 };
enum { TRIALS_TO_CONVINCE = 3 };
/* In cores. It is low, since on a crowded machine a whole pool gets little. */
#define OTHERS_ARE_BUSY 0.1

/* Shares of the time. */
#define NOTICEABLE 0.02
#define SATURATED 0.6
#define COMPUTING 0.8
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

/* By threads other than the stage's. A function that hands its work to a pool of its own, as a
   tokenizer does, otherwise seems to wait. */
static double cores_of_others(const pl_window *window) {
    return share_of(PL_MAX(0, window->process_cpu - window->cpu), window->elapsed);
}

/* Of the cores that the stage could have, which for all it shows may be just the GIL's one. */
static double share_used(const pl_tuner *tuner, const pl_window *window) {
    double cores = cores_used(window);
    return tuner->bounds.is_python && cores < 1.3 ? cores : cores / tuner->bounds.cores;
}

/* For each row. The GIL is unfair: the chunks that finish are quick, while others starve. */
static double latency_of(const pl_window *window) {
    double finished = share_of(PL_MAX(window->wall, 1), window->fresh_rows);
    if (cores_used(window) < 0.7) return finished;
    return share_of(PL_MAX(window->occupied, 1), window->rows);
}

static void set_width(pl_tuner *tuner, double width) {
    tuner->width = clamp(width, tuner->bounds.narrowest, tuner->bounds.widest);
}

pl_tuner pl_tuner_start(pl_bounds bounds, int width, int depth) {
    pl_tuner tuner = {.bounds = bounds,
                      .depth = clamp(depth, bounds.shallowest, bounds.deepest),
                      .backoff = FIRST_BACKOFF};
    set_width(&tuner, width);
    return tuner;
}

bool pl_window_is_complete(const pl_tuner *tuner, const pl_window *window) {
    int round = PL_MIN(tuner->width, window->busiest);
    return window->elapsed >= SHORTEST_WINDOW && window->chunks >= PL_MAX(round, 1);
}

int pl_workers_for(double busy, int most) { return clamp(HEADROOM * busy, 1, most); }

static void end_trials(pl_tuner *tuner) {
    tuner->direction = -tuner->direction;
    tuner->rest = tuner->backoff;
    tuner->backoff = PL_MIN(2 * tuner->backoff, LONGEST_BACKOFF);
    tuner->latency.settled = tuner->cpu.settled = 0;
}

/* Throughput is width over latency, so a trial can be judged even if the consumer slowed in it.
   A stage that computes has gained no more than its cores in use, which are far less noisy. Nor
   has one that other threads compute for, unless repeated trials show that they do not. */
static void judge_trial(pl_tuner *tuner, const pl_window *window, double latency) {
    int before = tuner->width_before;
    double cores = cores_used(window);
    double step = (double)tuner->width / before, gain = step * tuner->latency_before / latency;
    double more_cores = tuner->cores_before >= 0.5 ? cores / tuner->cores_before : NAN;
    double helpful = PL_MIN(1.2, 1 + 0.2 * (step - 1));
    tuner->width_before = 0;
    gain = step > 1 ? fmin(gain, more_cores) : fmax(gain, more_cores);
    if (step > 1 && tuner->others_before >= OTHERS_ARE_BUSY) {
        double more_others = cores_of_others(window) / tuner->others_before;
        bool is_disputed = gain >= helpful && more_others < (1 + gain) / 2;
        if (is_disputed && ++tuner->disputed_trials < TRIALS_TO_CONVINCE) {
            set_width(tuner, before);
            tuner->rest = 1; /* to measure that width again */
            return;
        }
        if (tuner->disputed_trials < TRIALS_TO_CONVINCE) gain = fmin(gain, more_others);
        if (gain < helpful) tuner->disputed_trials = 0;
    }
    if (gain >= (step > 1 ? 1 + 0.8 * (step - 1) : 0.93)) {
        tuner->backoff = FIRST_BACKOFF;
        return;
    }
    bool helped = step > 1 && gain >= helpful;
    set_width(tuner, helped ? PL_MIN(tuner->width, 1.1 * gain * before) : before);
    end_trials(tuner);
}

/* Hundreds of threads that queue for the GIL slow it down, so many of them move in small steps. */
static double next_width(const pl_tuner *tuner, double spare_cores_factor) {
    bool are_many = tuner->width >= MANY_THREADS;
    if (tuner->direction < 0) return floor(tuner->width * (are_many ? 0.75 : 0.5));
    bool has_met_a_limit = tuner->backoff > FIRST_BACKOFF;
    double largest = has_met_a_limit ? 1 : LARGEST_STEP, least = are_many ? 1.25 : 2;
    return tuner->width * PL_MAX(least, PL_MIN(largest, spare_cores_factor));
}

/* One that is not `pressed` may still crowd the GIL, which its consumer needs too. */
static void start_trial(pl_tuner *tuner, const pl_window *window, double latency, bool pressed) {
    const pl_bounds *bounds = &tuner->bounds;
    double cores = cores_used(window);
    double spare = 0.8 / PL_MAX(share_used(tuner, window), 1e-3);
    bool computes = share_of(window->cpu, window->occupied) >= COMPUTING;
    if (pressed && computes && tuner->width > bounds->cores) set_width(tuner, bounds->cores);
    int widest = computes ? PL_MIN(bounds->cores, bounds->widest) : bounds->widest;
    bool may_widen = pressed && tuner->width < widest && cores < 0.96 * bounds->cores;
    bool may_narrow = tuner->width > bounds->narrowest && !computes && (pressed || spare < 1.15);
    if (!may_widen && !may_narrow) return;
    if (!tuner->direction) tuner->direction = computes || spare > 1.15 ? 1 : -1;
    if (!may_widen || !may_narrow) tuner->direction = may_widen ? 1 : -1;

    tuner->width_before = tuner->width;
    tuner->latency_before = latency;
    tuner->cores_before = cores;
    tuner->others_before = cores_of_others(window);
    if (tuner->others_before >= OTHERS_ARE_BUSY) spare = PL_MIN(spare, 2);
    set_width(tuner, PL_MIN(widest, next_width(tuner, spare)));
}

static bool has_drifted(pl_drift *drift, double cost) {
    drift->average = drift->settled ? (3 * drift->average + cost) / 4 : cost;
    if (!drift->settled) drift->settled = cost;
    return drift->average < drift->settled / 2 || drift->average > drift->settled * 2;
}

static void notice_new_costs(pl_tuner *tuner, double latency, double cpu) {
    if (!has_drifted(&tuner->latency, latency) && !has_drifted(&tuner->cpu, cpu)) return;
    tuner->direction = tuner->rest = 0;
    tuner->backoff = FIRST_BACKOFF;
    tuner->latency.settled = tuner->cpu.settled = 0;
}

static void tune_width(pl_tuner *tuner, const pl_window *window) {
    double latency = latency_of(window);
    int tried = tuner->width;
    if (tuner->width_before) judge_trial(tuner, window, latency);
    else notice_new_costs(tuner, latency, share_of(PL_MAX(window->cpu, 1), window->rows));
    bool saturated = share_of(window->occupied, window->elapsed) >= SATURATED * tried;
    if (tuner->rest) tuner->rest--;
    else start_trial(tuner, window, latency, saturated && is_noticeable(window->starved, window));
}

static void add_window(pl_window *sum, const pl_window *window) {
    sum->fewest_held =
        sum->elapsed ? PL_MIN(sum->fewest_held, window->fewest_held) : window->fewest_held;
    sum->most_held = PL_MAX(sum->most_held, window->most_held);
    sum->busiest = PL_MAX(sum->busiest, window->busiest);
    sum->elapsed += window->elapsed;
    sum->cpu += window->cpu;
    sum->chunks += window->chunks;
    sum->occupied += window->occupied;
    sum->starved += window->starved;
    sum->full += window->full;
    sum->ran_dry += window->ran_dry;
}

/* Gives back the width and the room that the consumer's pace has not called for. */
static void review(pl_tuner *tuner) {
    const pl_window *period = &tuner->period;
    int needed = pl_workers_for(share_of(period->occupied, period->elapsed), tuner->width);
    if (!is_noticeable(period->starved, period)) set_width(tuner, PL_MAX(needed, tuner->width / 2));
    set_width(tuner, PL_MIN(tuner->width, period->busiest));
    if (4 * (period->most_held - period->fewest_held) <= tuner->depth)
        tuner->depth = PL_MAX(tuner->bounds.shallowest, tuner->depth / 2);
}

void pl_tune(pl_tuner *tuner, const pl_window *window) {
    pl_window *period = &tuner->period;
    int width = tuner->width, capacity = pl_tuner_capacity(tuner);
    add_window(period, window);
    if (tuner->bounds.narrowest < tuner->bounds.widest) tune_width(tuner, window);

    /* More room helps only where the stage and its consumer each waited for the other, and a
       core was idle meanwhile. */
    bool cramped = is_noticeable(PL_MIN(period->full, period->ran_dry), period) &&
                   share_used(tuner, period) < 0.85;
    bool is_due = period->elapsed >= SHORTEST_PERIOD && period->chunks >= 4 * capacity;
    if (cramped) tuner->depth = PL_MIN(2 * capacity, tuner->bounds.deepest);
    else if (is_due && tuner->width == width) review(tuner);
    if (cramped || is_due || tuner->width > width) *period = (pl_window){0};
}
