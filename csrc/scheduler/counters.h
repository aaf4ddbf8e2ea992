/* Per-stage counters for the profiler.

   Each thread has current counters, which are charged its time when it switches to others. So a
   stage's time excludes that of its inputs. */
#ifndef PL_COUNTERS_H
#define PL_COUNTERS_H

#include "base/platform.h"

/* An interval in which one thread was charged to one set of counters. */
typedef struct {
    int64_t began, ended, thread, counters;
} pl_time_span;

typedef struct {
    pl_mutex lock; /* guards the rest */
    pl_time_span *spans;
    int64_t count, capacity, limit;
} pl_timeline;

typedef struct pl_counters {
    int64_t number;
    pl_timeline *timeline;
    struct pl_counters *opening; /* for time spent opening files, or NULL */
    atomic_bool running;         /* the last switch was to these, not from them */
    _Atomic int64_t wall, cpu, rows;
    _Atomic int64_t sampled_rows, sampled_bytes;    /* a sample of the rows */
    _Atomic int64_t epochs, length;                 /* finished epochs, and the last one's rows */
    _Atomic int64_t held, most_held;                /* bytes */
    _Atomic int64_t parallelism, depth, chunk_rows; /* as last tuned; 0 without a ring */
} pl_counters;

/* Atomic, since a profile may start while workers run. */
typedef _Atomic(pl_counters *) pl_counters_slot;

static inline void pl_counters_set_running(pl_counters *counters, bool running) {
    if (counters) atomic_store_explicit(&counters->running, running, memory_order_relaxed);
}

pl_counters *pl_current_counters(void);
/* Makes `next` this thread's counters, and returns the previous ones. Either may be NULL. */
pl_counters *pl_switch_counters(pl_counters *next);
/* The same for a thread without counters, whose time since its last switch goes to `owner`. */
void pl_switch_counters_from(pl_counters *owner, pl_counters *next);
/* Returns the approximate time of this thread's last switch. */
int64_t pl_last_switch_time(void);
/* Switches to the current stage's `opening` counters, if any. Returns those to switch back to. */
pl_counters *pl_begin_opening(void);
/* Counts rows that a stage produced. True if their size should be sampled too. */
bool pl_counters_add_rows(pl_counters *counters, int64_t rows);
void pl_counters_add_sample(pl_counters *counters, int64_t rows, int64_t bytes);
void pl_counters_end_epoch(pl_counters *counters, int64_t length);
void pl_counters_add_held(pl_counters *counters, int64_t more_bytes);

void pl_timeline_init(pl_timeline *timeline, int64_t limit);
void pl_timeline_destroy(pl_timeline *timeline);
/* Stops recording, and returns the spans, which the caller frees. */
pl_time_span *pl_timeline_close(pl_timeline *timeline, int64_t *count);

#endif
