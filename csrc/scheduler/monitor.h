/* Collects a stage's metrics in windows for the tuner. Its owner's lock guards it. */
#ifndef PL_MONITOR_H
#define PL_MONITOR_H

#include "scheduler/tuner.h"

/* The values tuned in one epoch, for the next to start from. 0 means unknown. */
typedef struct {
    atomic_int parallelism, depth;
    atomic_bool pull_waits, is_serial;
} pl_tuning_history;

typedef struct {
    pl_tuner tuner;
    pl_tuning_history *history;
    pl_window window;
    int64_t clock;       /* the window has been brought up to this time */
    int64_t process_cpu; /* at the start of the window */
    int64_t changed_at;  /* when the parallelism last changed */

    /* The present state. Call pl_monitor_advance before changing it. */
    int working, held;
    int waiting; /* consumers */
    bool full, was_full;
} pl_monitor;

/* The timing of one finished chunk. */
typedef struct {
    int64_t began, ended, cpu, rows;
} pl_work_sample;

void pl_monitor_start(pl_monitor *monitor, pl_tuning_bounds bounds, int parallelism,
                      pl_tuning_history *history);
void pl_monitor_advance(pl_monitor *monitor, int64_t now);
/* Discards the window, and excludes the chunks in progress from the next. */
void pl_monitor_restart(pl_monitor *monitor, int64_t now);
/* Records a chunk, which must still be counted in `working`. Tunes if the window is complete. */
void pl_monitor_record(pl_monitor *monitor, pl_work_sample sample);

#endif
