#include "scheduler/counters.h"

#include <stdlib.h>

/* A thread may read the clock once in this long on average, which keeps the cost under 1%. Beyond
   that it samples: the time until the coarse clock's next tick goes to the counters current
   then. */
#define TIME_PER_READING (10 * PL_MICROSECOND)
/* Reading the CPU clock is a system call, so shorter spans count entirely as CPU time. */
#define WORTH_THE_CPU_CLOCK (100 * PL_MICROSECOND)
#define SHORTEST_SPAN (5 * PL_MICROSECOND)
enum { MOST_READINGS_SAVED = 8192, ROWS_ALWAYS_SAMPLED = 4096, SAMPLE_EVERY = 13 };

typedef struct {
    pl_counters *current;
    int64_t clock, cpu_clock; /* up to which time has been charged */
    int64_t clock_budget;     /* for readings, in nanoseconds */
    int64_t tick, chunks;
    int64_t thread;
} thread_timing;

static _Thread_local thread_timing this_thread;
static _Atomic int64_t threads_seen;

static void add_span(pl_timeline *timeline, pl_time_span span) {
    pl_lock(&timeline->lock);
    if (timeline->count == timeline->capacity && timeline->capacity < timeline->limit) {
        int64_t capacity = PL_MIN(timeline->limit, 2 * timeline->capacity + 1024);
        pl_time_span *grown = realloc(timeline->spans, (size_t)capacity * sizeof span);
        if (grown) timeline->spans = grown, timeline->capacity = capacity;
    }
    if (timeline->count < timeline->capacity) timeline->spans[timeline->count++] = span;
    pl_unlock(&timeline->lock);
}

static void charge_elapsed(thread_timing *own, pl_counters *counters) {
    if (own->clock_budget < 0 && pl_now_coarsely() == own->tick) return;
    int64_t now = pl_now(), wall = now - own->clock, cpu = wall;
    if (wall >= WORTH_THE_CPU_CLOCK) {
        int64_t cpu_clock = pl_thread_cpu();
        cpu = PL_MAX(0, PL_MIN(wall, cpu_clock - own->cpu_clock));
        own->cpu_clock = cpu_clock;
    } else {
        own->cpu_clock += wall;
    }
    if (!own->thread) {
        own->thread = ++threads_seen;
    } else if (counters) {
        counters->wall += wall;
        counters->cpu += cpu;
        if (wall >= SHORTEST_SPAN)
            add_span(counters->timeline,
                     (pl_time_span){own->clock, now, own->thread, counters->number});
    }
    own->clock = now;
    own->clock_budget =
        PL_MIN(own->clock_budget + wall, MOST_READINGS_SAVED * TIME_PER_READING) - TIME_PER_READING;
    if (own->clock_budget < 0) own->tick = pl_now_coarsely();
}

static void switch_between(thread_timing *own, pl_counters *last, pl_counters *next) {
    charge_elapsed(own, last);
    pl_counters_set_running(last, false);
    pl_counters_set_running(next, true);
    own->current = next;
}

pl_counters *pl_current_counters(void) { return this_thread.current; }

pl_counters *pl_switch_counters(pl_counters *next) {
    thread_timing *own = &this_thread;
    pl_counters *last = own->current;
    switch_between(own, last, next);
    return last;
}

void pl_switch_counters_from(pl_counters *owner, pl_counters *next) {
    switch_between(&this_thread, owner, next);
}

int64_t pl_last_switch_time(void) { return this_thread.clock; }

pl_counters *pl_begin_opening(void) {
    pl_counters *counters = this_thread.current;
    return counters && counters->opening ? pl_switch_counters(counters->opening) : NULL;
}

bool pl_counters_add_rows(pl_counters *counters, int64_t rows) {
    counters->rows += rows;
    return counters->sampled_rows < ROWS_ALWAYS_SAMPLED || ++this_thread.chunks % SAMPLE_EVERY == 0;
}

void pl_counters_add_sample(pl_counters *counters, int64_t rows, int64_t bytes) {
    counters->sampled_rows += rows;
    counters->sampled_bytes += bytes;
}

void pl_counters_end_epoch(pl_counters *counters, int64_t length) {
    counters->epochs++;
    counters->length = length;
}

void pl_counters_add_held(pl_counters *counters, int64_t more_bytes) {
    int64_t held = counters->held += more_bytes, most = counters->most_held;
    while (held > most && !atomic_compare_exchange_weak(&counters->most_held, &most, held))
        continue;
}

void pl_timeline_init(pl_timeline *timeline, int64_t limit) {
    *timeline = (pl_timeline){.limit = limit};
    pl_mutex_init(&timeline->lock);
}

void pl_timeline_destroy(pl_timeline *timeline) {
    free(timeline->spans);
    pl_mutex_destroy(&timeline->lock);
}

pl_time_span *pl_timeline_close(pl_timeline *timeline, int64_t *count) {
    pl_lock(&timeline->lock);
    pl_time_span *spans = timeline->spans;
    *count = timeline->count;
    timeline->spans = NULL;
    timeline->count = timeline->capacity = timeline->limit = 0;
    pl_unlock(&timeline->lock);
    return spans;
}
