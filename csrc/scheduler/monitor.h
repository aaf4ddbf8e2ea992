/* Keeps a stage's counters, and hands each full window to its tuner. Its owner's lock guards it. */
#ifndef PL_MONITOR_H
#define PL_MONITOR_H

#include "scheduler/tuner.h"

/* What was tuned in one pass, for the next to start from. 0 means that nothing is known. */
typedef struct {
    atomic_int width, depth;
    atomic_bool pull_waits;
} pl_lesson;

typedef struct {
    pl_tuner tuner;
    pl_lesson *lesson;
    pl_window window;
    int64_t clock;       /* the window has been brought up to this time */
    int64_t process_cpu; /* at the start of the window */
    int64_t changed_at;  /* chunks begun before this ran at another width */

    /* The present state. Call pl_gauge_advance before changing it. */
    int working, held;
    int waiting; /* consumers */
    bool full, was_full;
} pl_gauge;

/* One finished chunk. */
typedef struct {
    int64_t began, ended, cpu, rows;
} pl_effort;

void pl_gauge_start(pl_gauge *gauge, pl_bounds bounds, int width, pl_lesson *lesson);
void pl_gauge_advance(pl_gauge *gauge, int64_t now);
/* Forgets the window, and the chunks under way. */
void pl_gauge_restart(pl_gauge *gauge, int64_t now);
/* Counts the chunk, which must still be among those `working`, and may tune. */
void pl_gauge_record(pl_gauge *gauge, pl_effort effort);

#endif
